"""The environments' render modes."""

import itertools
from typing import Any, Literal

import gymnasium
import numpy as np

from mobinet_env.compiled.arrays import Array
from mobinet_env.constants import IN_FLIGHT, NO_INDEX
from mobinet_env.options import validate_value
from mobinet_env.simulation import Simulation
from mobinet_env.views.coordinates import get_scaled_positions, get_viewport
from mobinet_env.views.render.scene import PacketMarker, Scene, describe_packet, get_link_pairs, get_scaled_ranges
from mobinet_env.views.render.text import format_scene

METADATA: dict[str, Any] = {"render_modes": ["human", "rgb_array", "ansi"], "render_fps": 20}
_MAX_TRAIL_POINTS = 20  # For each packet, when several are shown.


class Renderer:
    """Draws one environment. A packet's trail joins the positions at which it has been drawn."""

    def __init__(self, mode: str | None) -> None:
        self._mode = validate_value("render_mode", mode, Literal["human", "rgb_array", "ansi"] | None)
        self._simulation: Simulation | None = None
        self._trails: dict[int, list[tuple[float, ...]]] = {}
        self._window: Any = None

    def render_frame(self, simulation: Simulation, packets: Array) -> Any:
        """Return what `render()` returns for a network and the `TRACKED_PACKET` records of its agents."""
        if self._mode is None:
            gymnasium.logger.warn("render() draws nothing unless the environment was made with a render_mode")
            return None
        scene = self._build_scene(simulation, packets[packets["copy"] != NO_INDEX])
        if self._mode == "ansi":
            return format_scene(scene)
        from mobinet_env.views.render.picture import draw_scene

        pixels = np.array(draw_scene(scene))
        if self._mode == "rgb_array":
            return pixels
        self._update_window(pixels)
        return None

    def close(self) -> None:
        if self._window:
            from matplotlib import pyplot

            pyplot.close(self._window.figure)
            self._window = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_window": None}

    def _build_scene(self, simulation: Simulation, packets: Array) -> Scene:
        scenario, positions, markers = simulation.scenario, get_scaled_positions(simulation), []
        previous_trails = self._trails if simulation is self._simulation else {}
        self._simulation, self._trails, is_single = simulation, {}, len(packets) == 1
        copies = simulation.get_copies()
        for packet in packets if is_single else packets[packets["fate"] == IN_FLIGHT]:
            holder, destination = packet["next_holder"], packet["destination"]
            if simulation.world.settings.multi_copy:  # Every holder is shown, and no trail.
                holders = {holder, *copies["holder"][copies["id"] == packet["packet"]]}
                markers += [PacketMarker(node, destination, np.zeros((0, 3))) for node in holders]
                continue
            trail = previous_trails.get(packet["packet"], [])
            trail = [*(trail if is_single else trail[-_MAX_TRAIL_POINTS:]), (*positions[holder], holder)]
            self._trails[packet["packet"]] = trail
            markers.append(PacketMarker(holder, destination, np.array(trail)))
        status = f"{np.count_nonzero(packets['fate'] == IN_FLIGHT)} packets in flight"
        if is_single:
            status = describe_packet(*packets[["fate", "exact_age", "forwards"]].item())
        title = f"{scenario.name} at {simulation.world.time + scenario.origin} s"
        links, ranges = get_link_pairs(simulation), get_scaled_ranges(simulation)
        return Scene(get_viewport(scenario), positions, links, ranges, markers, title, status)

    def _update_window(self, pixels: Array) -> None:
        from matplotlib import pyplot

        if self._window is None:
            user_figure = pyplot.gcf() if pyplot.get_fignums() else None
            names = (f"MobiNet {number}" if number > 1 else "MobiNet" for number in itertools.count(1))
            figure = pyplot.figure(next(name for name in names if not pyplot.fignum_exists(name)), figsize=(5, 5.6))
            self._window = figure.add_axes((0, 0, 1, 1), xticks=[], yticks=[], frameon=False).imshow(pixels)
            figure.show(warn=False)
            if user_figure:  # Otherwise the user's next plot would be drawn over the network.
                pyplot.figure(user_figure)
        self._window.set_data(pixels)
        self._window.figure.canvas.draw_idle()
        self._window.figure.canvas.start_event_loop(1 / METADATA["render_fps"])
