"""Text cells as numbers and node ids. An ambiguous cell is refused, with its line."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from mobinet_env.traces.parsing.source import make_line_error, quote_text
from mobinet_env.traces.trace import TimeBase

MISSING_VALUES = frozenset(("", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "\\n", "-"))  # Casefolded.
_NUMBER = r"[+-]?(?:[1-9]\d{{0,2}}(?:[{0} '\xa0\u202f]\d{{3}})+|(?={1}?\d)\d*)(?:{1}\d*)?(?:[eE][+-]?\d+)?"
_NUMBER_PATTERNS = {"point": re.compile(_NUMBER.format(",", r"\.")), "comma": re.compile(_NUMBER.format(".", ","))}
_TO_PLAIN = {"point": str.maketrans("", "", ", '\xa0\u202f"), "comma": str.maketrans(",", ".", ". '\xa0\u202f")}
_FLOAT_ID = re.compile(r"(-?\d+)[.,](?:00?|0{4,})|-?\d\.(\d+)[eE]\+(\d\d)")  # As pandas and NumPy save integers.


@dataclass
class CellFormat:
    """How one file writes numbers and times. What no option sets is inferred from the cells."""

    decimal: str | None = "point"
    time_format: str | None = None
    preferred_time_format: str | None = None  # Used if it fits, where the dates alone would be ambiguous.
    units: dict[str, str] = field(default_factory=dict)  # By column role.
    time_kind: str = "number"  # Or "clock", for times of day without a date, or "date".
    is_zoned: bool | None = None
    is_point_ambiguous: bool = False  # Whether 1.234 may mean 1234, as in a file with semicolons.
    has_options: bool = True  # False for message tables, where only editing the file resolves an ambiguity.
    unused_dates: set[str] = field(default_factory=set)  # The values of a date column beside numeric times.
    notes: Counter[str] = field(default_factory=Counter)  # A leading "{}" stands for the count.

    def choose_advice(self, option: str, edit: str) -> str:
        return option if self.has_options else edit

    def list_notes(self) -> list[str]:
        return [re.sub(r"^\{\}", str(count), note) for note, count in self.notes.items() if count]

    def get_time_base(self) -> TimeBase:
        unit = self.units.get("time", "s") if self.time_kind == "number" else "s"
        return TimeBase(unit, self.time_kind, self.time_format, self.is_zoned)

    def infer_decimal(self, cells: Iterable[str]) -> None:
        point, comma = (pattern.fullmatch for pattern in _NUMBER_PATTERNS.values())
        votes = 0 if self.decimal else sum(bool(point(cell)) - bool(comma(cell)) for cell in map(str.strip, cells))
        self.decimal = self.decimal or ("point" if votes > 0 else "comma" if votes < 0 else None)


@dataclass
class Rows:
    """A batch of a file's rows: `cells[role][i]` is a cell of line `lines[i]`."""

    name: object  # The file, for error messages.
    lines: np.ndarray
    cells: Mapping[str, Sequence[str]]
    cell_format: CellFormat = field(default_factory=CellFormat)

    def __len__(self) -> int:
        return len(self.lines)

    def select_rows(self, mask: np.ndarray) -> Rows:
        if mask.all():
            return self
        cells = {role: np.array(texts, object)[mask].tolist() for role, texts in self.cells.items()}
        return replace(self, lines=self.lines[mask], cells=cells)

    def replace_cells(self, **cells: Sequence[str]) -> Rows:
        return replace(self, cells={**self.cells, **cells})

    def check_cells(self, role: str, is_invalid: np.ndarray | list[bool], cause: str) -> None:
        """Raise an `InputError` that quotes the first invalid cell of the column, if there is one."""
        for row in np.flatnonzero(is_invalid)[:1]:
            cell = quote_text(self.cells[role][row].strip())
            raise make_line_error(self.name, self.lines[row], f"{role} {cell} {cause}")

    def parse_texts(self, role: str) -> list[str]:
        """Return the stripped cells. None may be empty."""
        if "" in (texts := list(map(str.strip, self.cells[role]))):
            raise make_line_error(self.name, self.lines[texts.index("")], f"{role} is empty")
        return texts

    def parse_node_ids(self, role: str) -> list[str]:
        """Return the cells as ids, with 7 for 7.0 and 7.000e+00."""
        texts, integers = self.parse_texts(role), {}
        for match in filter(None, map(_FLOAT_ID.fullmatch, dict.fromkeys(texts))):
            if not match[1] and int(match[3]) > len(match[2]):
                self.check_cells(role, [text == match[0] for text in texts], "has lost digits; save the ids as text")
            if match[1] or float(match[0]).is_integer():
                integers[match[0]] = match[1] or str(int(float(match[0])))
        return [integers.get(text, text) for text in texts] if integers else texts

    def parse_numbers(self, role: str, invalid: str = "raise") -> np.ndarray:
        """Return finite float64 values, or NaN: for missing values if `invalid="missing"`, for any text if "any"."""
        cells, cell_format = self.cells[role], self.cell_format
        joined = "".join(cells)
        if cell_format.decimal is None and ("," in joined or (cell_format.is_point_ambiguous and "." in joined)):
            cell_format.infer_decimal(cells)
            is_ambiguous = [not cell_format.decimal and bool(re.fullmatch(r" *[+-]?\d+[.,]\d{3} *", c)) for c in cells]
            edit = "leave out a thousands mark, or write a fourth decimal"
            advice = cell_format.choose_advice("add decimal=comma or decimal=point", edit)
            self.check_cells(role, is_ambiguous, f"could hold a decimal mark or a thousands mark; {advice}")
        decimal = cell_format.decimal or "point"
        has_other_mark = {"point": ",", "comma": "."}[decimal] in joined
        try:
            if "_" in joined or has_other_mark:
                raise ValueError
            plain = cells if decimal == "point" else [cell.replace(",", ".") for cell in cells]
            numbers = np.fromiter(map(float, plain), np.float64, len(cells))
        except ValueError:
            numbers = np.array([_parse_number(cell.strip().replace("\N{MINUS SIGN}", "-"), decimal) for cell in cells])
        is_invalid = ~np.isfinite(numbers)
        numbers[is_invalid] = np.nan
        for row in np.flatnonzero(is_invalid).tolist() if invalid != "raise" else ():
            is_invalid[row] = invalid == "missing" and cells[row].strip().casefold() not in MISSING_VALUES
        self.check_cells(role, is_invalid, "is not a number" + f" with a decimal {decimal}" * has_other_mark)
        return numbers


def _parse_number(cell: str, decimal: str) -> float:
    return float(cell.translate(_TO_PLAIN[decimal])) if _NUMBER_PATTERNS[decimal].fullmatch(cell) else np.nan
