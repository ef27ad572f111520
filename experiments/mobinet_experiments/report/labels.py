"""The names and units under which reports show settings and metrics."""

import re
from collections.abc import Iterable
from typing import Any

import pandas as pd

LABELS = {
    "steps": "duration (s)",
    "buffer": "buffer (packets)",
    "buffer_bytes": "buffer (bytes)",
    "message_bytes": "message size (bytes)",
    "link_rate": "link rate (bytes/s)",
    "ttl": "TTL (hops)",
    "ttl_seconds": "TTL (s)",
    "packet_rate": "packets per flow (1/s)",
    "position_noise": "position noise (m)",
    "mobility.slow_speed": "slow speed (m/s)",
    "mobility.fast_speed": "fast speed (m/s)",
    "delay": "delay (s)",
    "delay_all": "delay, undelivered included (s)",
    "delay_median": "median delay (s)",
    "delay_p95": "95th percentile of delay (s)",
    "forwards": "forwards per delivery",
    "transmissions": "transmissions per packet",
    "throughput": "throughput (packets/s)",
    "peak_buffer": "peak buffer (packets)",
    "aborted": "aborted transfers",
    "network_lifetime": "network lifetime (s)",
    "cpu_seconds": "CPU time (s)",
}
FRACTION_METRICS = ("delivery_rate", "preference")
MAXIMIZED_METRICS = ("delivery_rate", "delivered", "throughput", "network_lifetime")  # For all others, less is better.
_BYTE_SETTINGS = ("buffer_bytes", "message_bytes", "link_rate")


def get_label(column: str) -> str:
    """Return a column's name in words, with its unit."""
    name = re.sub(r"_([ms])$", r" (\1)", column.rpartition(".")[2])
    return LABELS.get(column, name.replace("_", " "))


def format_setting(column: str, value: Any) -> str:
    """Return a setting's value as text. A size has the suffix that settings take, as in `250k`."""
    if pd.isna(value):
        return "-"
    if not pd.api.types.is_number(value) or pd.api.types.is_bool(value):
        return str(value)
    for factor, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")) if column in _BYTE_SETTINGS else ():
        if value >= factor:
            return f"{value / factor:.10g}{suffix}"
    return f"{value:.10g}"


def format_cell_title(columns: Iterable[str], values: Iterable[Any]) -> str:
    """Return a title such as `rwp-slow, 50 m, buffer 5`. Settings that do not apply to the cell are omitted."""
    templates = {"scenario": "{1}", "range_m": "{1} m", "nodes": "{1} nodes"}
    return ", ".join(
        templates.get(column, "{0} {1}").format(column.rpartition(".")[2], format_setting(column, value))
        for column, value in zip(columns, values, strict=True)
        if not pd.isna(value)
    )
