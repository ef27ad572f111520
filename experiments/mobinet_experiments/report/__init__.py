"""Reports: one self-contained HTML page, with its tables and figures as files."""

from mobinet_experiments.report.document import Report, Verdict

__all__ = ["Report", "Verdict"]
