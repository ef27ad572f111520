"""The registry of trace formats, and `load_trace`."""

import dataclasses
import importlib
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mobinet_env.errors import InputError, make_unknown_name_error
from mobinet_env.options import split_options, validate_value
from mobinet_env.traces.formats.parquet import is_parquet
from mobinet_env.traces.options import TraceOptions, make_options
from mobinet_env.traces.parsing.source import read_head, strip_compression_suffix
from mobinet_env.traces.plausibility import report_node_ids
from mobinet_env.traces.trace import Trace


class Format(NamedTuple):
    module: str  # In `formats`.
    pattern: str | None  # Matches the file's start, without comments and empty lines.
    options: tuple[str, ...] = ()  # Those that it supports beside the common ones.


_NUMBER = r"[-+]?[\d.]++(?:[eE][-+]?\d+)?"
_GPS_OPTIONS = ("gap", "repeats", "flatten")
_TABLE_OPTIONS = ("node", "date", "decimal", "time_unit", "time_format")
_POSITION_OPTIONS = (*_TABLE_OPTIONS, *_GPS_OPTIONS, "time", "x", "y", "lat", "lon", "point_order", "only", "riders")
_CONTACT_OPTIONS = ("peer", "up", "down", "duration", "period")
FORMATS = {
    "native": Format("native", None),
    "gpx": Format("gpx", r"(?s)(?=<).{0,5000}?<(?:\w+:)?gpx\b", _GPS_OPTIONS),
    "sumo": Format("sumo", r"<", ("gap", "repeats", "only", "riders")),
    "ns2": Format("ns2", r"\\?\$(?:node|ns|god)|set god_", ("flatten", "activity")),
    "ns3": Format("ns3", r"now=\S+\s+node=", ("flatten",)),
    "contact-plan": Format("contact_plan", r"(?i)(?:[@1a-z](?:[ \t].*)?\n)*?a[ \t]+(?:contact|fixed)[ \t]"),
    "one-contacts": Format("one_contacts", rf"(?i)(?:{_NUMBER}[ \t]+[A-Z]+[ \t].*\n)*?{_NUMBER}[ \t]+CONN\s"),
    "one": Format(
        "one_movement",
        rf"(?:{_NUMBER}[ \t]+){{5}}(?:{_NUMBER}[ \t]+{_NUMBER}[ \t]+)?{_NUMBER}\n(?:(?:\S+[ \t]+){{3}}\S+\n|\Z)",
        ("gap", "repeats"),
    ),
    "geolife": Format("geolife", r".*\nWGS 84\nAltitude is in Feet\n", _GPS_OPTIONS),
    "bonnmotion": Format("bonnmotion", None, ("flatten", "dimensions")),
    "table": Format("table", None, _POSITION_OPTIONS),
    "contacts": Format("table", None, (*_TABLE_OPTIONS, "peer", "up", "down", "duration")),
    "sightings": Format("table", None, (*_TABLE_OPTIONS, "time", "peer", "period")),
}
_ANY_TABLE = Format("table", None, _POSITION_OPTIONS + _CONTACT_OPTIONS)
_SUFFIXES = {".mntrace": "native", ".movements": "bonnmotion", ".plt": "geolife"}


def load_trace(path: str | os.PathLike[str], options: TraceOptions | None = None, **keywords: Any) -> Trace:
    """Read a trace.

    Args:
        path: A file in one of `FORMATS`, or a directory of tables, GPX files or GeoLife files.
        options: How to read and cut it.
        **keywords: Fields of `TraceOptions`, which override those of `options`.

    Raises:
        InputError: The file is unreadable, invalid or ambiguous, or an option does not apply to it.
    """
    path, options = Path(path), make_options(keywords, options)
    if options.format and options.format not in FORMATS:
        raise make_unknown_name_error("trace format", options.format, FORMATS)
    if options.period and not options.format:
        options = dataclasses.replace(options, format="sightings")
    name = options.format or _detect_format(path)
    trace_format = FORMATS[name] if name else _ANY_TABLE
    if options.format and trace_format.module == "table" and _detect_format(path) in ("contact-plan", "one-contacts"):
        raise InputError(f"{path} is in the format {_detect_format(path)}; read it without format= or column options")
    options.check_supported(f"the format {name or 'table'}", *trace_format.options)
    is_directory = path.is_dir() and trace_format.module in ("table", "gpx", "geolife")
    module = importlib.import_module(
        f"mobinet_env.traces.formats.{'directory' if is_directory else trace_format.module}"
    )
    with np.errstate(over="ignore"):  # An extreme value gives an infinite speed, which the checks handle.
        trace = module.read(path, options)
    notes = trace.notes if name == "native" else (*trace.notes, *report_node_ids(trace.node_ids))
    return dataclasses.replace(trace, name=path.resolve().name if is_directory else path.name, notes=notes)


def open_trace(source: Trace | os.PathLike[str] | str | Mapping[str, Any], /) -> Trace:
    """Return the trace that a scenario names: a `Trace`, `FILE[,key=value...]`, or a dict of `file` and options."""
    if isinstance(source, Trace):
        return source
    if isinstance(source, Mapping):
        options = dict(source)
        return load_trace(validate_value("the trace's file", options.pop("file", None), Path), make_options(options))
    text = str(validate_value("trace", source, str | Path))
    first_option = re.search(r",\s*[\w-]+\s*=", text)
    if not first_option or Path(text).exists():
        return load_trace(text)
    return load_trace(text[: first_option.start()], make_options(split_options(text[first_option.start() :])[1]))


def _detect_format(path: Path) -> str | None:
    """Return the format that the suffix or the content shows, or None for a table of any kind."""
    if path.is_dir():
        return None
    if (name := _SUFFIXES.get(strip_compression_suffix(path).suffix.lower())) or is_parquet(path):
        return name
    content = "".join(f"{line}\n" for line in map(str.strip, read_head(path, 10_000)) if line and line[0] != "#")
    return next((name for name, known in FORMATS.items() if known.pattern and re.match(known.pattern, content)), None)
