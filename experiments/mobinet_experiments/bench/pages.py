"""A group's results as a table, and putting that table into a Markdown page."""

import re
from collections.abc import Sequence
from pathlib import Path

from mobinet_env.files import write_atomically
from mobinet_experiments.bench.cases import Row


def format_table(rows: Sequence[Row]) -> list[list[str]]:
    """Return the header and the rows, without the columns that would be empty."""
    cells = [
        {
            "case": row["case"],
            "CPU s": _format_number(row["cpu_seconds"]),
            "a second": f"{_format_number(row['rate'])} {row['unit']}" if row["rate"] else "",
            "peak MB": _format_number(row["peak_mb"]) if row["peak_mb"] else "",
            "speed": f"{_format_number(row['speed'])}x" if row["speed"] else "",
            "against": row["against"],
            "target": row["target"],
            "met": {True: "yes", False: "NO", None: ""}[row["met"]],
        }
        for row in rows
    ]
    header = [name for name in cells[0] if any(row[name] for row in cells)]
    return [header, *([row[name] for name in header] for row in cells)]


def update_page(page: Path, group: str, rows: Sequence[Row]) -> None:
    """Replace the text between `<!-- bench GROUP -->` and `<!-- end -->`, if the page has them."""
    header, *body = format_table(rows)
    lines = [f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *body)]
    pattern = re.compile(rf"(<!-- bench {group} -->\n).*?(<!-- end -->)", re.DOTALL)
    text = pattern.sub(lambda match: "".join([match[1], *lines, match[2]]), page.read_text(encoding="utf-8"))
    with write_atomically(page) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8")


def _format_number(value: float) -> str:
    """Round `value` to three significant digits."""
    return f"{float(f'{value:.3g}'):,.10g}"
