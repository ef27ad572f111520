"""The movement of all of a scenario's nodes: its trace or mobility model, and its groups' own models."""

from typing import Any, NamedTuple

import numpy as np

from mobinet_env.compiled.arrays import Array, FloatCube
from mobinet_env.mobility import Mobility
from mobinet_env.scenario.groups import Membership, NodeGroup
from mobinet_env.traces import Movement, Trace

Bounds = tuple[float, float, float, float]  # (x_min, y_min, x_max, y_max), m


class MovementPart(NamedTuple):
    source: Mobility | Trace
    nodes: Array  # The indices of the nodes that it moves.
    requested_count: int  # What a model is asked for. It may give fewer nodes.
    offset: tuple[float, float] = (0.0, 0.0)  # m

    def get_bounds(self) -> Bounds:
        if isinstance(self.source, Mobility):
            x_min, y_min, x_max, y_max = self.source.get_bounds(self.requested_count)
            return x_min + self.offset[0], y_min + self.offset[1], x_max + self.offset[0], y_max + self.offset[1]
        if isinstance(self.source, Movement):
            x, y = self.source.waypoints.x, self.source.waypoints.y
            return float(x.min()), float(y.min()), float(x.max()), float(y.max())
        return 0.0, 0.0, 1.0, 1.0


def split_movement(
    movement: Mobility | Trace, groups: tuple[NodeGroup, ...], membership: Membership, requested_count: int
) -> list[MovementPart]:
    """Return one part for the scenario's own movement, if any node follows it, and one for each group's model.

    A model with no area of its own gets the scenario's.
    """
    node_count = len(membership.node_ids)
    whole = MovementPart(movement, np.arange(node_count), requested_count)
    own_models = [
        (group.mobility, nodes) for group, nodes in zip(groups, membership.members, strict=True) if group.mobility
    ]
    if not own_models:
        return [whole]
    x_min, y_min, x_max, y_max = whole.get_bounds()
    area = (max(1.0, x_max - x_min), max(1.0, y_max - y_min))

    def create_part(source: Mobility | Trace, nodes: Array) -> MovementPart:
        if isinstance(source, Trace) or source.has_own_area:
            return MovementPart(source, nodes, len(nodes))
        return MovementPart(source.with_default_area(area), nodes, len(nodes), (x_min, y_min))

    others = np.setdiff1d(whole.nodes, np.concatenate([nodes for _, nodes in own_models]))
    return [create_part(source, nodes) for source, nodes in [(movement, others), *own_models] if len(nodes)]


class MovementSampler:
    """The positions of all nodes in one run."""

    def __init__(self, parts: list[MovementPart], seed: np.random.SeedSequence) -> None:
        self._parts = parts
        seeds = [seed] if len(parts) == 1 else seed.spawn(len(parts))
        self._sources: list[Any] = [
            part.source.walk(part.requested_count, part_seed) if isinstance(part.source, Mobility) else part.source
            for part, part_seed in zip(parts, seeds, strict=True)
        ]

    def sample_positions(self, first_step: int, step_count: int) -> FloatCube:
        """Return [step, (x, y), node] in metres, NaN where absent. `first_step` may repeat only the last step."""
        if len(self._parts) == 1 and not any(self._parts[0].offset):
            return self._sources[0].positions(first_step, step_count)
        positions = np.empty((step_count, 2, sum(len(part.nodes) for part in self._parts)))
        for part, source in zip(self._parts, self._sources, strict=True):
            first, last = part.nodes[0], part.nodes[-1]
            nodes = slice(first, last + 1) if last - first + 1 == len(part.nodes) else part.nodes  # A slice is faster.
            positions[:, :, nodes] = source.positions(first_step, step_count)
            if any(part.offset):
                positions[:, :, nodes] += np.array(part.offset)[:, None]
        return positions
