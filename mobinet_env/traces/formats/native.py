"""MobiNet's own format: a safetensors file of a trace's arrays, with the other fields as JSON in its metadata."""

import dataclasses
import json
import math
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from mobinet_env.errors import InputError
from mobinet_env.traces.contacts import Contacts, Intervals, build_contacts
from mobinet_env.traces.cutting import cut_movement
from mobinet_env.traces.movement import Movement
from mobinet_env.traces.options import SECONDS_PER_UNIT, TraceOptions
from mobinet_env.traces.trace import TimeBase, Trace, check_span
from mobinet_env.traces.waypoints import Waypoints

VERSION = 2  # Version 1 has no fractional contact times, `time_base` or `cut_range`.
SUFFIX = ".mntrace"
_METADATA_KEY = "mobinet-trace"
_WAYPOINT_DTYPES = dict(zip(Waypoints._fields, ("int32", "float64", "float64", "float64", "bool"), strict=True))
_INTERVAL_DTYPES = dict(zip(Intervals._fields, ("int32", "int32", "int64", "int64"), strict=True))
_FRACTIONAL_DTYPES = {"exact_a": "int32", "exact_b": "int32", "exact_up": "float64", "exact_down": "float64"}


def write(trace: Trace, path: Path) -> None:
    metadata = {key: getattr(trace, key) for key in ("node_ids", "start", "end", "notes", "digest", "cut_range")}
    metadata |= {"version": VERSION, "centre": getattr(trace, "centre", None), "time_base": trace.time_base._asdict()}
    names = _WAYPOINT_DTYPES if trace.has_positions else _INTERVAL_DTYPES | _FRACTIONAL_DTYPES
    arrays = dict(zip(names, map(np.ascontiguousarray, trace.get_arrays()), strict=False))
    path.write_bytes(safetensors.numpy.save(arrays, {_METADATA_KEY: json.dumps(metadata)}))


def read(path: Path, options: TraceOptions) -> Trace:
    options.check_unused("a converted trace, which is in metres", "units")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata = json.loads((file.metadata() or {})[_METADATA_KEY])
            if metadata["version"] not in (1, VERSION):
                raise InputError(f"{path} has version {metadata['version']!r}; this MobiNet reads 1 to {VERSION}")
            trace = _build_trace(str(path), metadata, {name: file.get_tensor(name) for name in list(file.keys())})
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path}: {error}") from None
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError, IndexError) as error:
        raise InputError(f"{path} is cut off, damaged or not a MobiNet trace ({error})") from None
    if dataclasses.replace(options, format=None) == TraceOptions():
        return trace
    if isinstance(trace, Movement):
        return cut_movement(trace, options)
    span, exact = (trace.start, trace.end), trace.exact_intervals
    part = build_contacts(
        trace.name, trace.node_ids, trace.intervals, options, span=span, notes=trace.notes, exact=exact
    )
    cut_range = max(trace.cut_range[0], part.cut_range[0]), min(trace.cut_range[1], part.cut_range[1])
    return dataclasses.replace(part, time_base=trace.time_base, cut_range=cut_range)


def _build_trace(name: str, metadata: dict[str, Any], arrays: dict[str, np.ndarray]) -> Movement | Contacts:
    """Check every invariant that the compiled code relies on, since it reads out of bounds silently."""
    fields: dict[str, Any] = {key: tuple(map(str, metadata[key])) for key in ("node_ids", "notes")}
    fields |= {"name": name, "start": float(metadata["start"]), "end": float(metadata["end"])}
    min_time, max_time = map(float, metadata.get("cut_range", (-math.inf, math.inf)))
    fields |= {"cut_range": (min_time, max_time), "time_base": TimeBase(**metadata.get("time_base", {}))}
    check_span(name, fields["start"], fields["end"])
    if fields["time_base"].unit not in SECONDS_PER_UNIT:
        raise ValueError(f"unknown time unit {fields['time_base'].unit!r}")
    dtypes, node_count = {key: array.dtype.name for key, array in arrays.items()}, len(fields["node_ids"])
    if dtypes not in (_WAYPOINT_DTYPES, _INTERVAL_DTYPES, _INTERVAL_DTYPES | _FRACTIONAL_DTYPES):
        raise ValueError(f"expected the arrays {list(_WAYPOINT_DTYPES)} or {list(_INTERVAL_DTYPES)}, found {dtypes}")
    shapes = {(key in _FRACTIONAL_DTYPES, array.shape) for key, array in arrays.items()}
    if len(shapes) != len(dict(shapes)) or any(len(shape) != 1 for _, shape in shapes):
        raise ValueError("expected one-dimensional arrays of one length")
    trace: Movement | Contacts
    if dtypes == _WAYPOINT_DTYPES:
        points = Waypoints(**arrays)
        first, last = points.get_node_ranges()
        is_valid = np.array_equal(points.node[first], np.arange(node_count)) and not points.joined[last].any()
        is_valid = is_valid and points.node[-1] == node_count - 1 and first[0] == 0
        centre = metadata["centre"] and (float(metadata["centre"][0]), float(metadata["centre"][1]))
        trace = Movement(**fields, waypoints=points, centre=centre)
    else:
        intervals = Intervals(*(arrays[key] for key in _INTERVAL_DTYPES))
        fractional = Intervals(*(arrays[key] for key in _FRACTIONAL_DTYPES)) if "exact_up" in arrays else None
        trace = Contacts(**fields, intervals=intervals, fractional_intervals=fractional)
        is_valid = all(
            ((a >= 0) & (a < b) & (b < node_count) & (up < down)).all()
            for a, b, up, down in (intervals, fractional or intervals)
        )
    if not is_valid or trace.digest != metadata["digest"]:
        raise ValueError("its content does not match its checksum")
    return trace
