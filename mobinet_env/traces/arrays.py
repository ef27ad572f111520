"""Traces from arrays in Python."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mobinet_env.errors import InputError
from mobinet_env.traces.contacts import Contacts, Intervals, build_contacts
from mobinet_env.traces.cutting import build_movement
from mobinet_env.traces.fixes import Fixes, NodeIndexer, collect_fixes, connect_fixes, drop_duplicates
from mobinet_env.traces.movement import Movement
from mobinet_env.traces.options import TraceOptions, make_options


def trace_from_positions(
    positions: ArrayLike,
    times: ArrayLike | None = None,
    node_ids: Sequence[object] | None = None,
    *,
    name: str = "arrays",
    **keywords: Any,
) -> Movement:
    """Build movement from the positions of all nodes at common times.

    Args:
        positions: [time, node, (x, y)] in metres, with NaN where a node is absent.
        times: [time], ascending seconds or datetimes. By default 0, 1, 2...
        node_ids: [node]. By default 0, 1, 2...
        name: The trace's name.
        **keywords: `gap`, `units`, and the fields of `TraceOptions` that cut.
    """
    coordinates, options = _convert_to_floats("positions", positions), _make_array_options(keywords, "gap")
    if coordinates.ndim != 3 or coordinates.shape[2] != 2:
        raise InputError(f"positions must have the shape [time, node, 2], not {list(coordinates.shape)}")
    seconds = np.arange(float(len(coordinates))) if times is None else _convert_to_floats("times", times)
    if seconds.shape != coordinates.shape[:1] or not (np.isfinite(seconds).all() and (np.diff(seconds) > 0).all()):
        raise InputError(f"times must be {len(coordinates)} ascending numbers")
    ids = list(map(str, range(coordinates.shape[1]) if node_ids is None else node_ids))
    if not len(set(ids)) == len(ids) == coordinates.shape[1]:
        raise InputError(f"node_ids must be {coordinates.shape[1]} distinct ids")
    node, sample = np.nonzero(~np.isnan(coordinates).all(axis=2).T)
    x, y = coordinates[sample, node].T
    fixes = collect_fixes(name, [Fixes(node.astype(np.int32), seconds[sample], x, y, sample)])
    points = connect_fixes(fixes, options.gap)
    points.joined[:-1] &= np.diff(sample) == 1
    return build_movement(name, ids, points, options, span=(seconds[0], seconds[-1]))


def trace_from_fixes(
    time: ArrayLike, node: ArrayLike, x: ArrayLike, y: ArrayLike, *, name: str = "arrays", **keywords: Any
) -> Movement:
    """Build movement from columns of one length, in any order of rows.

    Args:
        time: Seconds or datetimes.
        node: Node ids.
        x: Metres, or longitudes with `units="degrees"`.
        y: Metres, or latitudes.
        name: The trace's name.
        **keywords: `gap`, `repeats`, `units`, and the fields of `TraceOptions` that cut. Without `gap`, all of a
            node's fixes are connected.
    """
    nodes, options = NodeIndexer(), _make_array_options(keywords, "gap", "repeats")
    columns = _validate_columns(
        node=nodes.get_indices(_format_node_ids(node)),
        time=_convert_to_floats("time", time),
        x=_convert_to_floats("x", x),
        y=_convert_to_floats("y", y),
    )
    fixes = collect_fixes(name, [Fixes._make([*columns, np.arange(1, len(columns[0]) + 1)])])
    fixes, notes = drop_duplicates(name, list(nodes.indices), fixes, options.repeats)
    return build_movement(name, list(nodes.indices), connect_fixes(fixes, options.gap), options, notes=notes)


def trace_from_contacts(
    a: ArrayLike, b: ArrayLike, up: ArrayLike, down: ArrayLike, *, name: str = "arrays", **keywords: Any
) -> Contacts:
    """Build contacts from columns of one length, in any order of rows.

    Args:
        a: Node ids.
        b: The ids of their peers.
        up: Each contact's start, in seconds or as a datetime.
        down: Its end, which is excluded.
        name: The trace's name.
        **keywords: `start` and `end`, as in `TraceOptions`.
    """
    nodes = NodeIndexer()
    columns = _validate_columns(
        a=nodes.get_indices(_format_node_ids(a)),
        b=nodes.get_indices(_format_node_ids(b)),
        up=_convert_to_floats("up", up),
        down=_convert_to_floats("down", down),
    )
    return build_contacts(name, list(nodes.indices), Intervals(*columns), _make_array_options(keywords))


def _make_array_options(keywords: dict[str, Any], *supported_names: str) -> TraceOptions:
    options = make_options(keywords)
    options.check_supported("arrays", *supported_names)
    return options


def _format_node_ids(nodes: ArrayLike) -> list[str]:
    # A column sliced from a float array still holds integer ids.
    values = np.asarray(nodes).ravel().tolist()
    return [str(int(value) if isinstance(value, float) and value.is_integer() else value) for value in values]


def _convert_to_floats(name: str, values: ArrayLike) -> np.ndarray:
    try:
        array = np.asarray(values)
        if array.dtype.kind in "mM":
            return (array - np.datetime64(0, "s") if array.dtype.kind == "M" else array) / np.timedelta64(1, "s")
        return array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers: {error}") from None


def _validate_columns(**columns: np.ndarray) -> list[np.ndarray]:
    if len({column.shape for column in columns.values()}) > 1:
        raise InputError(f"{', '.join(columns)} must be flat arrays of one length")
    for name, column in columns.items():
        if not np.isfinite(column).all():
            raise InputError(f"{name}[{np.isfinite(column).argmin()}] is not a number")
    return list(columns.values())
