"""BonnMotion's NAME.movements.gz: a line of `time x y time x y ...` for each node, or of `time x y z ...`."""

from pathlib import Path

import numpy as np

from mobinet_env.errors import InputError
from mobinet_env.traces.cutting import build_movement
from mobinet_env.traces.fixes import Fixes, check_flat, collect_fixes, connect_fixes
from mobinet_env.traces.movement import Movement
from mobinet_env.traces.options import TraceOptions
from mobinet_env.traces.parsing.cells import Rows
from mobinet_env.traces.parsing.source import make_line_error, read_content_lines, read_head, strip_compression_suffix


def read(path: Path, options: TraceOptions) -> Movement:
    """Nodes count from 0. NAME.params, if it is beside the file, gives the duration and the node count."""
    params_path = strip_compression_suffix(path).with_suffix(".params")
    params = _read_params(params_path)
    tracks = {number: _parse_numbers(path, number, "value", line.split()) for number, line in read_content_lines(path)}
    stated = 3 if read_head(path, 1)[0].strip() == "#3D" else {"2D": 2, "3D": 3}.get(params.get("J", ""))
    width = 1 + (options.dimensions or stated or _infer_dimensions(path, list(tracks.values())))
    batches, heights = [], []
    for node, (number, values) in enumerate(tracks.items()):
        if len(values) % width:
            raise make_line_error(
                path, number, f"{len(values)} values, not a multiple of {width}; is the file cut off?"
            )
        time, x, y, *z = values.reshape(-1, width).T
        for index in np.flatnonzero(time[1:] < time[:-1])[:1]:
            raise make_line_error(path, number, f"time '{time[index + 1]:.12g}' is before the previous one")
        batches.append(Fixes(np.full(len(time), node, np.int32), time, x, y, np.full(len(time), number)))
        heights += z
    fixes = collect_fixes(path, batches)
    if params.get("nn", str(len(tracks))) != str(len(tracks)):
        cause = f"the file ends after {len(tracks)} nodes, but its .params has nn={params['nn']}"
        raise make_line_error(path, fixes.line[-1], cause)
    notes = check_flat(str(path), np.concatenate(heights), fixes.line, options.flatten) if heights else []
    end = (
        _parse_numbers(params_path, 1, "duration", [params["duration"]])[0]
        if "duration" in params
        else fixes.time.max()
    )
    node_ids, span = list(map(str, range(len(tracks)))), (fixes.time.min(), end)
    points = connect_fixes(fixes)
    return build_movement(str(path), node_ids, points, options, lines=fixes.line, span=span, hold=True, notes=notes)


def _infer_dimensions(path: Path, tracks: list[np.ndarray]) -> int:
    """Return 2, unless only waypoints of four values give whole lines and ascending times."""
    fits_2d, fits_3d = (
        all(len(values) % width == 0 and (values[width::width] >= values[:-width:width]).all() for values in tracks)
        for width in (3, 4)
    )
    if fits_2d and fits_3d and tracks:
        raise InputError(f"{path}: waypoints could be 'time x y' or 'time x y z'; add dimensions=2 or dimensions=3")
    return 3 if fits_3d and any(len(values) > 4 for values in tracks) else 2


def _parse_numbers(path: Path, line: int, role: str, words: list[str]) -> np.ndarray:
    return Rows(path, np.broadcast_to(line, len(words)), {role: words}).parse_numbers(role)


def _read_params(path: Path) -> dict[str, str]:
    settings = [line.partition("=") for _, line in read_content_lines(path)] if path.is_file() else []
    return {key.strip(): value.strip() for key, _, value in settings}
