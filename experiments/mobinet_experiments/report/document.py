"""A report, assembled from top to bottom and then written to a directory."""

import base64
import io
import json
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure

from mobinet_agents.registry import POLICIES, get_policy_class
from mobinet_env import __version__
from mobinet_env.files import write_output
from mobinet_experiments.report.directory import MANIFEST_NAME, read_manifest, write_report_files
from mobinet_experiments.report.formats import format_cells, format_csv, format_latex, list_numeric_flags
from mobinet_experiments.report.plots import STYLE
from mobinet_experiments.runs.identity import compute_digest

MAX_DISPLAYED_ROWS = 2000  # Of a table on the page. Its files have all rows.
# Without a date, an unchanged report has identical files.
_SAVE_OPTIONS: dict[str, Any] = {
    "png": {"pil_kwargs": {"compress_level": 4}},
    "pdf": {"metadata": {"CreationDate": None}},
}


class Verdict(NamedTuple):
    claim: str  # Includes the criterion by which it is judged.
    measured: str
    holds: bool
    source: str  # Who makes the claim, and where.


class Report:
    """An HTML page with its tables and figures. The `name` of a table or figure is the stem of its files."""

    def __init__(self, title: str, command: str = "") -> None:
        self.title, self.command = title, command
        self.verdicts: list[Verdict] = []
        self.notice = ""  # Displayed at the top of the page.
        self._blocks: list[dict[str, Any]] = []
        self._files: dict[str, bytes] = {}
        self._runs: list[pd.DataFrame] = []

    def heading(self, text: str) -> None:
        """Start a section."""
        self._blocks.append({"kind": "heading", "text": text})

    def text(self, text: str) -> None:
        """Add a paragraph."""
        self._blocks.append({"kind": "text", "text": text})

    def verdict(self, claim: str, measured: str, holds: Any, source: str = "MobiNet's target") -> None:
        """Add a row to the table of verdicts at the top of the page."""
        self.verdicts.append(Verdict(claim, measured, bool(holds), source))

    def table(self, name: str, table: pd.DataFrame, caption: str) -> None:
        """Add a table, also as CSV and LaTeX. The columns `x_ci95` and `x_runs` are displayed as part of `x`."""
        self.add_text_table(name, format_cells(table), caption, list_numeric_flags(table), csv_table=table)

    def add_text_table(
        self,
        name: str,
        texts: pd.DataFrame,
        caption: str,
        numeric_flags: Sequence[bool],
        bold: Collection[tuple[int, int]] = (),
        csv_table: pd.DataFrame | None = None,
    ) -> None:
        """Add a table that is already formatted, as for `format_latex`. Its CSV file has `csv_table`, or the text."""
        self._files[f"{name}.csv"] = format_csv(texts.replace("-", "") if csv_table is None else csv_table).encode()
        self._files[f"{name}.tex"] = format_latex(texts, numeric_flags, bold).encode()
        rows = texts.head(MAX_DISPLAYED_ROWS).to_numpy().tolist()
        content = {"header": list(texts), "rows": rows, "row_count": len(texts), "numeric": numeric_flags, "bold": bold}
        self._blocks.append({"kind": "table", "name": name, "caption": caption, **content})

    @rc_context(STYLE)
    def figure(self, name: str, figure: Figure, caption: str) -> None:
        """Add a figure, also as PNG and PDF."""
        for suffix, options in _SAVE_OPTIONS.items():
            figure.savefig(buffer := io.BytesIO(), format=suffix, dpi=150, **options)
            self._files[f"{name}.{suffix}"] = buffer.getvalue()
            figure.set_layout_engine(None)  # The layout is done, and computing it takes longer than drawing.
        image = {
            "png": base64.b64encode(self._files[f"{name}.png"]).decode(),
            "width": int(100 * figure.get_figwidth()),
        }
        self._blocks.append({"kind": "figure", "name": name, "caption": caption, **image})

    def add_runs(self, runs: pd.DataFrame) -> None:
        """Add rows from a `Runner` to results.csv."""
        self._runs.append(runs)

    def write(self, directory: Path, overwrite: bool = False) -> Path:
        """Write all files, and return the page's path. A different report in `directory` moves to `earlier/`.

        Args:
            directory: The report's directory.
            overwrite: Replace other files that have the name of one of the report's, instead of raising `InputError`.
        """
        files, runs = dict(self._files), pd.concat(self._runs or [pd.DataFrame(columns=["key", "code", "settings"])])
        if self._runs:
            files["results.csv"] = format_csv(runs).encode()
        if self.verdicts:
            files["verdicts.csv"] = format_csv(pd.DataFrame(self.verdicts)).encode()
        all_policies = (json.loads(text)["policy"] for text in runs["settings"].unique())
        policies = list({compute_digest(policy): policy for policy in all_policies}.values())
        names = dict.fromkeys(policy["name"] for policy in policies)
        nonlocal_names = [name for name in names if name in POLICIES and get_policy_class(name).knows_more]
        values = {
            "blocks": self._blocks,
            "run_count": len(runs),
            "policies": policies,
            "nonlocal_names": nonlocal_names,
        }
        files["report.html"] = _render_template("report.html", report=self, **values)
        runs_digest = compute_digest([*runs["key"], *runs["code"]])
        manifest = {"title": self.title, "notice": self.notice, "runs": runs_digest, "verdicts": self.verdicts}
        write_report_files(directory, files, manifest, overwrite)
        return directory / "report.html"


def write_index(directory: Path, overwrite: bool = False) -> Path:
    """Write a page with the verdicts of the reports in the subdirectories of `directory`, and return its path."""
    reports = {path.parent.name: read_manifest(path) for path in sorted(directory.glob(f"*/{MANIFEST_NAME}"))}
    with write_output(directory / "index.html", overwrite=overwrite, headers=[get_index_header()]) as temporary_path:
        temporary_path.write_bytes(_render_template("index.html", reports=reports))
    return directory / "index.html"


def get_index_header() -> bytes:
    """Return the start of an index page, up to its title, which identifies the page in every release."""
    return b"".join(_render_template("index.html", reports={}).partition(b"</title>")[:2])


def _render_template(name: str, **values: Any) -> bytes:
    loader = jinja2.PackageLoader("mobinet_experiments.report", "templates")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    return environment.get_template(name).render(version=__version__, **values).encode()
