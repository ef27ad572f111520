"""A picture of a trace: tracks, node count and degree over time, and contact and inter-contact times."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mobinet_env.errors import make_unknown_name_error
from mobinet_env.files import write_output
from mobinet_env.traces import Contacts, Movement, Trace, statistics

_MAX_WAYPOINTS = 400_000
_SAMPLE_COUNT = 1000


def draw_trace(trace: Trace, contacts: Contacts | None, title: str, path: Path, *, overwrite: bool = False) -> None:
    """Draw `trace` and, if given, its `contacts` to `path`, whose suffix selects the image format."""
    panel_count = 2 + (contacts is not None)
    figure = Figure(figsize=(5 * panel_count, 4.6), layout="constrained")
    if path.suffix[1:].lower() not in (known := figure.canvas.get_supported_filetypes()):
        raise make_unknown_name_error("image format", path.suffix[1:], known)
    figure.suptitle(title, parse_math=False)
    axes = figure.subplots(1, panel_count)
    if isinstance(trace, Movement):
        _draw_tracks(axes[0], trace)
    _draw_time_series(axes[1], trace, contacts)
    if contacts is not None:
        _draw_durations(axes[2], contacts)
        if not trace.has_positions:
            _draw_contact_matrix(axes[0], contacts)
    with write_output(path, overwrite=overwrite) as temporary_path:
        figure.savefig(temporary_path, dpi=130)


def _draw_tracks(axes: Axes, trace: Movement) -> None:
    points = trace.waypoints
    stride = -(-len(points.node) // _MAX_WAYPOINTS)
    points = points.take(points.node % stride == 0)
    x, y = (np.insert(axis, np.flatnonzero(~points.joined) + 1, np.nan) for axis in (points.x, points.y))
    axes.plot(x, y, color="0.55", linewidth=0.4, rasterized=True)
    middle = trace.steps // 2
    axes.plot(*trace.positions(middle, 1)[0], ".", color="C3", markersize=5)
    tracks = "Tracks" if stride == 1 else f"Tracks of 1 node in {stride}"
    axes.set(title=f"{tracks}, and nodes at step {middle}", xlabel="x (m)", ylabel="y (m)")
    axes.set_aspect("equal", adjustable="datalim")


def _draw_contact_matrix(axes: Axes, contacts: Contacts) -> None:
    a, b, seconds = *contacts.intervals[:2], statistics.compute_contact_times(contacts)
    nodes = len(contacts.node_ids)
    edges = np.linspace(-0.5, nodes - 0.5, min(nodes, 300) + 1)
    total = np.histogram2d(np.append(a, b), np.append(b, a), (edges, edges), weights=np.tile(seconds, 2))[0]
    mesh = axes.pcolormesh(edges, edges, np.ma.masked_equal(total, 0), rasterized=True)
    axes.figure.colorbar(mesh, label="seconds")
    axes.set(title="Time in contact", xlabel="node", ylabel="node", aspect="equal")


def _draw_time_series(axes: Axes, trace: Trace, contacts: Contacts | None) -> None:
    steps = np.unique(np.linspace(0, trace.steps - 1, _SAMPLE_COUNT).round())

    def count_active(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        started, ended = (np.sort(times).searchsorted(steps + trace.origin, "right") for times in (starts, ends))
        return started - ended

    present = count_active(*statistics.get_presence_intervals(trace))
    axes.plot(steps, present, color="C0")
    axes.set(title="Over time", xlabel="step (s)", ylim=(0, 1.05 * max(1, present.max())))
    axes.set_ylabel("nodes present", color="C0")
    if contacts is not None:
        right = axes.twinx()
        degree = 2 * count_active(*contacts.intervals[2:]) / np.where(present, present, np.nan)
        right.plot(steps, degree, color="C1", linewidth=0.9)
        right.set_ylim(0, 1.2 * right.get_ylim()[1])
        right.set_ylabel("mean degree", color="C1")


def _draw_durations(axes: Axes, contacts: Contacts) -> None:
    series = {"contact": statistics.compute_contact_times, "inter-contact": statistics.compute_inter_contact_times}
    for (label, compute_times), colour in zip(series.items(), ("C2", "C4"), strict=True):
        seconds, counts = np.unique(compute_times(contacts), return_counts=True)
        if len(seconds):
            fraction = counts[::-1].cumsum()[::-1] / counts.sum()
            axes.loglog(seconds, fraction, drawstyle="steps-pre", color=colour, label=f"{label} ({counts.sum():,})")
            axes.legend(loc="lower left")
    axes.set(title="Durations", xlabel="seconds", ylabel="fraction at least this long")
