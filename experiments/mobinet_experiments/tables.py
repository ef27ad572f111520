"""Results as text: for the terminal, and for CSV files that a spreadsheet may open."""

import re
import shutil
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from mobinet_agents.registry import get_policy_class
from mobinet_env.metrics import DROP_METRICS
from mobinet_env.options import split_options

KNOWS_MORE = "* uses more than local knowledge"


def escape_spreadsheet_text(text: str) -> str:
    """`text` with an apostrophe in front, if a spreadsheet would otherwise run it as a formula."""
    return "'" + text if re.match(r"\s*[=+\-@]|[\t\r]", text) and not re.fullmatch(r"[-+]?[\d.]+", text) else text


def mark_policy_name(policy: str) -> str:
    """A policy's name, with a star if it uses more than local knowledge."""
    return policy + " *" * get_policy_class(split_options(policy)[0]).knows_more


def format_mean(row: Mapping[str, Any], metric: str, scale: float = 1, digits: int = 1) -> str:
    """Return a mean with its interval, and with its number of runs if the metric is undefined in some."""
    mean, half_width, run_count = (row.get(metric + suffix) for suffix in ("", "_ci95", "_runs"))
    if mean is None:
        return "-"
    interval = "" if half_width is None else f" ± {half_width * scale:.{digits}f}"
    coverage = f" ({run_count} of {row['runs']} runs)" if run_count and run_count < row.get("runs", 0) else ""
    return f"{mean * scale:.{digits}f}{interval}{coverage}"


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], left: int = 1) -> None:
    """The first `left` columns are words, the rest numbers. A cell is never cut short."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for index, name in enumerate(header):
        table.add_column(name, justify="left" if index < left else "right", no_wrap=True)
    for row in rows:
        table.add_row(*map(Text, row))
    width = max(shutil.get_terminal_size().columns, Console(width=1000).measure(table).maximum)
    Console(width=width).print(table, crop=False)


def print_comparison(summaries: Sequence[Mapping[str, Any]]) -> None:
    """Print one row for each policy's `summarize`d runs, and a second table if any packet was dropped."""
    columns = {
        "delivered\n%": ("delivery_rate", 100, 1),
        "delay\ns": ("delay", 1, 1),
        "delay_all\ns": ("delay_all", 1, 1),
        "forwards": ("forwards", 1, 1),
        "trans-\nmissions": ("transmissions", 1, 1),
        "peak\nbuffer": ("peak_buffer", 1, 0),
        "control kB\n/ contact": ("control_bytes_per_contact", 1e-3, 1),
    }
    _print_metrics(summaries, columns)
    if any(mark_policy_name(row["policy"]).endswith(" *") for row in summaries):
        print(KNOWS_MORE)
    causes = {name.replace("_", "\n"): (name, 1, 0) for name in DROP_METRICS if any(row[name] for row in summaries)}
    if causes:
        print()
        _print_metrics(summaries, causes)


def print_link_metrics(summaries: Sequence[Mapping[str, Any]]) -> None:
    """Print the metrics of a network that is not ideal, where they are defined."""
    columns = {
        "throughput\npackets/s": ("throughput", 1, 3),
        "median\ndelay s": ("delay_median", 1, 1),
        "p95\ndelay s": ("delay_p95", 1, 1),
        "overhead\nratio": ("overhead_ratio", 1, 1),
        "aborted": ("aborted", 1, 0),
        "control B/s\n/ node": ("control_bytes_per_second", 1, 1),
        "energy /\ndelivery": ("energy_per_delivery", 1, 1),
        "lifetime\ns": ("network_lifetime", 1, 0),
        "dead\nnodes": ("dead_nodes", 1, 1),
        "relays by\nbad nodes %": ("bad_relay_share", 100, 1),
    }
    print()
    _print_metrics(
        summaries,
        {title: column for title, column in columns.items() if any(row[column[0]] is not None for row in summaries)},
    )
    if any(row["peak_buffer"] is None for row in summaries):
        print("The Oracle is a bound: it has no queues, no loss, no batteries and no misbehaving nodes.")


def _print_metrics(summaries: Sequence[Mapping[str, Any]], columns: Mapping[str, tuple[str, float, int]]) -> None:
    """`columns` maps each title to its metric, scale and digits."""
    rows = [
        [mark_policy_name(row["policy"]), *(format_mean(row, *column) for column in columns.values())]
        for row in summaries
    ]
    print_table(["policy", *columns], rows)
