"""ns-2 movement: `$node_(i) set X_ x` and `$ns_ at t "$node_(i) setdest x y speed"`. No Tcl is run."""

import math
import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from mobinet_env.errors import InputError
from mobinet_env.traces import waypoints
from mobinet_env.traces.cutting import build_movement
from mobinet_env.traces.fixes import Fixes, check_flat, collect_fixes, connect_fixes
from mobinet_env.traces.movement import Movement
from mobinet_env.traces.options import TraceOptions
from mobinet_env.traces.parsing.source import make_line_error, quote_text, read_content_lines, strip_compression_suffix
from mobinet_env.traces.waypoints import Waypoints

_NODE = r'\\?\$\w+\(([^\s")]{1,200}+)\)'
_LINE_END = r"\s*;?\s*(?:#.*)?"
_INITIAL_COMMAND = re.compile(rf"(){_NODE}\s+set\s+([XYZ]_)\s+([^\s;#]+){_LINE_END}")
_TIMED_COMMAND = re.compile(rf'\$ns_?\s+at\s+(\S+)\s+"\s*{_NODE}\s+(?:set\s+)?(switch\s+\w++|\w++)([^"]*+)"{_LINE_END}')
_UNRELATED_COMMAND = re.compile(r'(?:\$ns_?\s+at\s+\S+\s+"\s*)?\\?\$god_\s|set\s+god_\s')
_DURATION = re.compile(r"set val\(duration\) (\S+)")
_MOVEMENT_VERBS = {"X_": 1, "Y_": 1, "Z_": 1, "setdest": 3, "switch ON": 0, "switch OFF": 0}  # Argument counts.
_ACTIVITY_VERBS = {"start": 0, "stop": 0}
_MAX_VALUE = 1e11


# (time, line, verb, values), with time -inf for an initial position. The garbage collector skips plain tuples.
type _Command = tuple[float, int, str, tuple[float, ...]]
type _Commands = dict[str, list[_Command]]  # By node id, in the order in which they take effect.


def get_activity_path(path: Path) -> Path:
    """Return the path of the start and stop times that are written beside the movement file `path`."""
    return path.with_name(f"{strip_compression_suffix(path).stem}.activity.tcl")


def read(path: Path, options: TraceOptions) -> Movement:
    """As in ns-2, a new move interrupts the last, ties keep the file's order, and speed 0 does not move a node.

    Commands before time 0 are a warm-up: they move the nodes, and the trace starts at 0.
    """
    name, commands = str(path), _read_commands(path, _MOVEMENT_VERBS)
    node_ids = list(commands)
    others = {node: [command for command in own if command[2] != "setdest"] for node, own in commands.items()}
    heights = [(values[0], line) for own in others.values() for _, line, verb, values in own if verb == "Z_"]
    z, z_lines = np.reshape(heights, (-1, 2)).T
    notes = check_flat(name, z, z_lines.astype(int), options.flatten)
    first_time = min(0.0, *(next((time for time, *_ in own if time > -math.inf), 0.0) for own in commands.values()))
    stalled_lines: list[int] = []
    tracks = (
        _replay_commands(path, node, own, first_time, stalled_lines) for node, own in enumerate(commands.values())
    )
    fixes = collect_fixes(path, tracks)
    if stalled_lines:
        notes.append(f"{len(stalled_lines)} setdest commands have speed 0, so as in ns-2 the node does not move")
    notes += [f"commands from {first_time:g} s are a warm-up, and the trace starts at 0"] * (first_time < 0)

    # A speed that was rounded for printing makes the last arrival miss its second slightly.
    last_time = max(0.0, round(float(fixes.time.max()), 6), *(own[-1][0] for own in commands.values()))
    stated_end = _read_duration(path) if options.end is None else options.time_range[1]
    span, points = (0.0, last_time if stated_end is None else stated_end), connect_fixes(fixes)
    switches = {node: [command for command in own if command[2].startswith("switch")] for node, own in others.items()}
    activity = _read_activity(path, node_ids, options, notes)
    if not activity and any(switches.values()):
        notes.append("nodes are present from 'switch ON' to 'switch OFF'")
        activity = switches
    if activity:
        return build_movement(name, node_ids, _clip_to_activity(path, activity, points, span[1]), options, notes=notes)
    notes += ["the file states no end, so it lasts until every node rests; end= sets one"] * (stated_end is None)
    return build_movement(name, node_ids, points, options, lines=fixes.line, span=span, hold=True, notes=notes)


def _read_commands(path: Path, verbs: dict[str, int]) -> _Commands:
    commands = defaultdict(list)
    for number, line in read_content_lines(path):
        if match := _TIMED_COMMAND.fullmatch(line) or _INITIAL_COMMAND.fullmatch(line):
            time, node, verb, arguments = match.groups()
            words = arguments.split()
            verb = verb if verb in verbs else f"switch {verb[6:].strip().upper()}" * verb.startswith("switch")
        elif _UNRELATED_COMMAND.match(line):
            continue
        if not match or verbs.get(verb) != len(words):
            raise make_line_error(path, number, f"expected one of {', '.join(verbs)}, not {quote_text(line)}")
        if verb == "setdest":
            x, y = _parse_number(path, number, words[0]), _parse_number(path, number, words[1])
            values: tuple[float, ...] = (x, y, _parse_number(path, number, words[2], 0))
        else:
            values = tuple(_parse_number(path, number, word) for word in words)
        node = node.lstrip("0") or "0" if node.isdecimal() else node
        commands[node].append((_parse_number(path, number, time) if time else -math.inf, number, verb, values))
    if not commands:
        raise InputError(f"{path} holds no commands for nodes")
    return {node: sorted(own) for node, own in commands.items()}


def _parse_number(path: Path, line: int, text: str, minimum: float = -_MAX_VALUE) -> float:
    try:
        if "_" not in text and minimum <= (number := float(text)) <= _MAX_VALUE:
            return number
    except ValueError:
        pass
    raise make_line_error(path, line, f"{quote_text(text)} is not a number from {minimum:g} to {_MAX_VALUE:g}")


def _replay_commands(
    path: Path, node: int, commands: list[_Command], first_time: float, stalled_lines: list[int]
) -> Fixes:
    """Return one node's waypoints. Append the line of each `setdest` elsewhere at speed 0 to `stalled_lines`."""
    fixes: list[tuple[float, float, float, int]] = []
    x = y = math.nan
    arrival = None  # The time, x, y and line at which the current move ends.
    for time, line, verb, values in commands:
        now = max(time, first_time)
        if arrival and arrival[0] <= now:
            fixes.append(arrival)
            x, y, arrival = arrival[1], arrival[2], None
        elif arrival:
            fraction = (now - fixes[-1][0]) / (arrival[0] - fixes[-1][0])
            x, y = x + fraction * (arrival[1] - x), y + fraction * (arrival[2] - y)
        if fixes and fixes[-1][0] < now:
            fixes.append((now, x, y, line))
        if verb == "setdest":
            if not fixes:
                raise make_line_error(path, line, "this node moves before X_ and Y_ are set")
            target_x, target_y, speed = values
            metres = math.hypot(target_x - x, target_y - y)
            arrival = (now + metres / speed, target_x, target_y, line) if metres and speed > 1e-12 else None
            if metres > 1 and not arrival:
                stalled_lines.append(line)
        elif verb in ("X_", "Y_"):
            x, y, arrival = (values[0], y, None) if verb == "X_" else (x, values[0], None)
            fixes += [] if math.isnan(x + y) else [(now, x, y, line)]
    if not fixes:
        raise make_line_error(path, commands[-1][1], "this node lacks X_ or Y_; is the file cut off?")
    times, xs, ys, lines = np.array(fixes + [arrival] * bool(arrival)).T
    return Fixes(np.full(len(times), node, np.int32), times, xs, ys, lines.astype(int))


def _read_duration(path: Path) -> float | None:
    """Return the duration in the .ns_params file that BonnMotion writes beside its export."""
    params_path = strip_compression_suffix(path).with_suffix(".ns_params")
    for number, line in read_content_lines(params_path) if params_path.is_file() else ():
        if match := _DURATION.fullmatch(line):
            return _parse_number(params_path, number, match[1], minimum=0)
    return None


def _read_activity(path: Path, node_ids: list[str], options: TraceOptions, notes: list[str]) -> _Commands | None:
    """Return each node's `start` and `stop` commands, if there is an activity file, and add a note to `notes`."""
    # SUMO's documentation names the two files mobility.tcl and activity.tcl, with any prefix.
    sumo_names = [path.name.replace(*pair) for pair in (("mobility", "activity"), ("Mobility", "Activity"))]
    candidates = [get_activity_path(path), *(path.with_name(name) for name in sumo_names if name != path.name)]
    activity_path = Path(options.activity) if options.activity else next(filter(Path.is_file, candidates), None)
    if not activity_path:
        for other in sorted(path.parent.glob("*activ*.tcl*", case_sensitive=False))[:1]:
            if other != path and ".activity." not in other.name:
                notes.append(f"{other.name} is not used; if it says when these nodes are present, give it as activity=")
        return None
    commands = _read_commands(activity_path, _ACTIVITY_VERBS)
    if unmatched := commands.keys() ^ node_ids:
        raise InputError(f"{activity_path}: node {min(unmatched)} is not both here and in the movement file")
    for index, (_, line, verb, _) in (pair for own in commands.values() for pair in enumerate(own)):
        if verb != ("start", "stop")[index % 2]:
            raise make_line_error(activity_path, line, "a node's start and stop commands must alternate")
    notes.append(f"nodes are present from their start to their stop in {activity_path.name}")
    return {node_id: commands[node_id] for node_id in node_ids}


def _clip_to_activity(path: Path, activity: _Commands, points: Waypoints, end: float) -> Waypoints:
    points = waypoints.hold_last_position(points, max([end, *(own[-1][0] for own in activity.values() if own)]))
    parts = []
    for commands, first, last in zip(activity.values(), *points.get_node_ranges(), strict=True):
        track = points.take(np.arange(first, last + 1))
        for start, stop in _list_active_intervals(commands, end):
            after_start, after_stop = np.searchsorted(track.time, (start, stop), "right").tolist()
            part = track.take(np.arange(max(0, after_start - 1), min(len(track.time), after_stop + 1)))
            part.joined[-1] = False
            parts.append(waypoints.clip_to_bounds(part, (start, -math.inf, -math.inf), (stop, math.inf, math.inf)))
    if not any(len(part.node) for part in parts):
        raise InputError(f"{path}: no node is ever active")
    return Waypoints(*map(np.concatenate, zip(*parts, strict=True)))


def _list_active_intervals(commands: list[_Command], end: float) -> list[tuple[float, float]]:
    """Return one node's (start, stop) times from 0 on. It is active at first unless its first command activates it."""
    is_initially_active = not commands or (commands[0][2] == "switch OFF" and commands[0][0] > 0)
    intervals, start = [], 0.0 if is_initially_active else None
    for time, _, verb, _ in commands:
        if verb in ("start", "switch ON"):
            start = max(time, 0.0) if start is None else start
        elif start is not None:
            intervals += [(start, time)] * (time >= start)
            start = None
    return intervals if start is None or start > end else [*intervals, (start, end)]
