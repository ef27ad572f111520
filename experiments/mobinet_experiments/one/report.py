"""The base class of The ONE's reports: their common settings, file names and number format."""

from collections.abc import Iterator
from decimal import ROUND_HALF_UP, Context, Decimal
from math import isfinite
from pathlib import Path
from typing import ClassVar, NamedTuple

import numpy as np

from mobinet_env.records import CONTACT
from mobinet_env.scenario.one import OneRun
from mobinet_env.scenario.one.settings import Settings

_MAX_PRECISION = 20
_DECIMAL_CONTEXT = Context(prec=100, rounding=ROUND_HALF_UP)


class ReportOptions(NamedTuple):
    """The settings of one report."""

    name: str  # The ONE's class.
    path: Path
    warmup: int  # s
    precision: int  # Decimal places.
    bin_seconds: float  # `granularity` or `occupancyInterval`, for the reports that have one.


class Report:
    """Accumulates a run's events, and then formats them. A subclass has the name of The ONE's class."""

    bin_setting: ClassVar[tuple[str, float] | None] = None  # The key and default of `ReportOptions.bin_seconds`.
    needs_contacts: ClassVar[bool] = False

    def __init__(self, run: OneRun, options: ReportOptions) -> None:
        self.run, self.options = run, options
        self.contacts: np.ndarray = np.zeros(0, CONTACT)  # Set before `format_lines` if `needs_contacts`.

    @classmethod
    def read_options(cls, settings: Settings) -> ReportOptions:
        """Return the report's settings, from its own namespace or else from `Report`."""
        section = settings.get_section(cls.__name__, "Report")
        if "interval" in section:
            section.refuse_setting("interval", "reports that are split into intervals")
        if "output" in section:
            path = section.get_filled_text("output")
        else:
            scenario_name = settings.get_section("Scenario").get_filled_text("name")
            path = f"{settings.get_section('Report').get_text('reportDir')}/{scenario_name}_{cls.__name__}.txt"
        if "\0" in path or " = " in path:
            problem = "the report's path is invalid; a backslash at the end of a line joins the next line to it"
            raise section.make_error("output" if "output" in section else "reportDir", problem)
        return ReportOptions(
            name=cls.__name__,
            path=settings.directory / path.replace("\\", "/"),
            warmup=section.get_integer("warmup", 0),
            precision=max(0, section.get_integer("precision", 4, -_MAX_PRECISION, _MAX_PRECISION)),
            bin_seconds=section.get_number(*cls.bin_setting, minimum=1e-3) if cls.bin_setting else 0.0,
        )

    def add_events(self, events: np.ndarray) -> None:
        """Take the next batch of the event log, cut at the run's end time."""

    def format_lines(self) -> Iterator[str]:
        """Yield the lines of the file."""
        raise NotImplementedError

    def format_number(self, value: float) -> str:
        """Return `value` with the report's precision."""
        return format_fixed(value, self.options.precision)


def format_fixed(value: float, precision: int) -> str:
    """Return `value` as Java's `%.Nf` does: its shortest decimal form, rounded half up to `precision` places."""
    if not isfinite(value):
        return "NaN"
    return f"{_DECIMAL_CONTEXT.quantize(Decimal(repr(float(value))), Decimal(1).scaleb(-precision)):f}"
