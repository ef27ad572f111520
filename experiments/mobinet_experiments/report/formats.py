"""A table as CSV, as LaTeX, and as display text. Users' names stay text in each format."""

import math
from collections.abc import Collection, Sequence
from typing import Any

import pandas as pd

from mobinet_experiments.tables import escape_spreadsheet_text

_LATEX_ESCAPES = str.maketrans(
    {symbol: f"\\{symbol}" for symbol in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "*": "{*}", "±": r"$\pm$", "\n": " ", "\r": " "}
)


def format_cells(table: pd.DataFrame) -> pd.DataFrame:
    """Return the table as text. A mean includes its `_ci95` column, and its `_runs` column if that is below `runs`."""
    texts = {}
    for name in _list_displayed_columns(table):
        half_widths = table.get(f"{name}_ci95", [math.nan] * len(table))
        texts[name] = [format_mean(*figures) for figures in zip(table[name], half_widths, strict=True)]
        if f"{name}_runs" in table and "runs" in table:
            counts = zip(texts[name], table[f"{name}_runs"], table["runs"], strict=True)
            texts[name] = [text + format_run_count(count, total) for text, count, total in counts]
    return pd.DataFrame(texts)


def format_mean(value: Any, half_width: float = math.nan) -> str:
    """Return `value ± half_width` with at least three significant digits. A value that is no float is unchanged."""
    if pd.isna(value):
        return "-"
    if not pd.api.types.is_float(value) or math.isinf(value):
        return str(value)
    magnitude = max(abs(value), 0 if pd.isna(half_width) else half_width)
    decimals = min(5, max(0, 2 - math.floor(math.log10(magnitude)))) if magnitude else 0
    decimals += 0.99 < magnitude < 1  # So that 0.9996 is not rounded to 1.
    if pd.isna(half_width):
        return f"{value:.{0 if value == int(value) else decimals}f}"
    return f"{value:.{decimals}f} ± {half_width:.{decimals}f}"


def format_run_count(count: float, total: float) -> str:
    """Return the suffix for a mean that covers only `count` of `total` runs, or an empty string if it covers all."""
    return f" ({count:.0f} of {total:.0f} runs)" if 0 < count < total else ""


def list_numeric_flags(table: pd.DataFrame) -> list[bool]:
    """Return whether each displayed column holds numbers."""
    return [pd.api.types.is_numeric_dtype(table[name]) for name in _list_displayed_columns(table)]


def format_csv(table: pd.DataFrame) -> str:
    """Return the table at full precision, without columns of lists."""
    table = table.loc[:, [not any(isinstance(value, list) for value in column) for _, column in table.items()]]
    escaped = table.apply(
        lambda column: column if pd.api.types.is_numeric_dtype(column) else column.map(_escape_if_text)
    )
    return escaped.rename(columns=escape_spreadsheet_text).to_csv(index=False, lineterminator="\n")


def format_latex(texts: pd.DataFrame, numeric_flags: Sequence[bool], bold: Collection[tuple[int, int]] = ()) -> str:
    """Return a `tabular` for the booktabs package.

    Args:
        texts: The table, as text.
        numeric_flags: Whether to align each column to the right.
        bold: The (row index, column index) of each entry to print in bold.
    """

    def format_row(row_index: int, row: Sequence[str]) -> str:
        entries = [text.translate(_LATEX_ESCAPES) for text in row]
        entries = [rf"\textbf{{{text}}}" if (row_index, index) in bold else text for index, text in enumerate(entries)]
        return " & ".join(entries) + r" \\"

    begin = r"\begin{tabular}{" + "".join("r" if is_numeric else "l" for is_numeric in numeric_flags) + "}"
    header, rows = format_row(-1, texts.columns), [format_row(*item) for item in enumerate(texts.to_numpy())]
    return "\n".join([begin, r"\toprule", header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}", ""])


def _escape_if_text(value: Any) -> Any:
    return escape_spreadsheet_text(value) if isinstance(value, str) else value


def _list_displayed_columns(table: pd.DataFrame) -> list[str]:
    suffixes = ("_ci95", "_runs") if "runs" in table else ("_ci95",)
    return [name for name in table if not (name.endswith(suffixes) and name.rpartition("_")[0] in table)]
