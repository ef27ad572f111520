"""From positions to the contacts of one radio. Nothing here depends on a running simulation.

A node moves in a straight line from one whole second to the next, so the times at which a pair enters and leaves its
range are the roots of a quadratic. Candidate pairs are searched once for each block of steps.
"""

import math

import numpy as np

from mobinet_env.compiled.arrays import Array, FloatCube, Floats, Ints, enlarge_array
from mobinet_env.compiled.kernel import kernel, routine
from mobinet_env.compiled.struct import Struct
from mobinet_env.constants import NO_INDEX
from mobinet_env.engine.neighbour_search import allocate_coordinates, search_neighbours
from mobinet_env.engine.state.topology import Links
from mobinet_env.records import CONTACT, ContactArray

_BLOCK_STEPS = 8
_MIN_SECONDS = 1e-6  # A shorter contact is a rounding error.


class ContactDetector(Struct):
    """Per-member arrays are indexed by position in `members`."""

    members: Ints  # The nodes that have the radio, ascending.
    ranges: Floats  # [member] m
    rates: Floats  # [member] bytes/s
    radio: int
    is_exact: bool  # Solve for the times. Otherwise a pair that is in range at t is linked during [t, t + 1).
    x: Floats  # [member] the centre of its path during the block, m.
    y: Floats
    radius: Floats  # [member] of a circle around that path, m.
    candidates: Links
    contacts: ContactArray
    open_contacts: Ints  # The first `open_count` are the indices of the contacts that last, in order of pair.
    next_open_contacts: Ints
    count: int = 0
    open_count: int = 0
    done_steps: int = 0
    required_capacity: int = 0

    def __init__(self, radio: int, ranges: Array, rates: Array, *, is_exact: bool) -> None:
        """`ranges` and `rates` are [node], with a range of 0 for a node that lacks the radio."""
        members = np.flatnonzero(ranges).astype(np.int32)
        Struct.__init__(
            self,
            members=members,
            ranges=ranges[members],
            rates=rates[members],
            radio=radio,
            is_exact=is_exact,
            candidates=Links(len(members)),
            contacts=np.zeros(0, CONTACT),
            **{name: allocate_coordinates(len(members)) for name in ("x", "y", "radius")},
            **{name: np.zeros(0, np.int32) for name in ("open_contacts", "next_open_contacts")},
        )

    def detect_contacts(self, positions: FloatCube, first_step: int, step_count: int) -> ContactArray:
        """Return the contacts that overlap these steps, which must follow those of the previous call.

        Args:
            positions: [step, (x, y), node] in metres from `first_step` on, NaN where absent. One further step, if
                given, ends the last second's movement.
            first_step: The step of `positions[0]`.
            step_count: The number of steps to search.

        Returns:
            Unordered `CONTACT` records. One that lasts has an infinite `down`, and the next call returns it again.
        """
        lasting = self.contacts[self.open_contacts[: self.open_count]]
        self.contacts[: len(lasting)], self.open_contacts[: len(lasting)] = lasting, np.arange(len(lasting))
        self.count, self.done_steps = len(lasting), 0
        while not _detect_blocks(self, positions, first_step, step_count):
            self.candidates.grow()
            if self.required_capacity > len(self.contacts):
                for name in ("contacts", "open_contacts", "next_open_contacts"):
                    setattr(self, name, enlarge_array(getattr(self, name), 2 * self.required_capacity))
        return self.contacts[: self.count].copy()


@kernel
def _detect_blocks(detector: ContactDetector, positions: FloatCube, first_step: int, step_count: int) -> bool:
    """Returns false if an array must grow first; then call it again."""
    while detector.done_steps < step_count:
        steps = min(_BLOCK_STEPS, step_count - detector.done_steps)
        block = positions[detector.done_steps : detector.done_steps + steps + 1]
        search_range = _bound_paths(detector, block)
        if not search_neighbours(detector.candidates, detector.x, detector.y, search_range):
            return False
        detector.required_capacity = detector.count + steps * detector.candidates.required_capacity // 2
        if detector.required_capacity > len(detector.contacts):
            return False
        _follow_candidates(detector, block, first_step + detector.done_steps, steps)
        detector.done_steps += steps
    return True


@routine
def _bound_paths(detector: ContactDetector, block: FloatCube) -> float:
    """Enclose each member's path in a circle. Returns the distance of centres beyond which no pair meets."""
    greatest_radius = greatest_range = 0.0
    for member in range(len(detector.members)):
        node = np.uint32(detector.members[member])
        x_min, x_max, y_min, y_max = math.inf, -math.inf, math.inf, -math.inf
        for step in range(len(block)):  # NaN compares false.
            x, y = block[step, 0, node], block[step, 1, node]
            x_min, x_max = x if x < x_min else x_min, x if x > x_max else x_max
            y_min, y_max = y if y < y_min else y_min, y if y > y_max else y_max
        detector.x[member], detector.y[member] = (x_min + x_max) / 2, (y_min + y_max) / 2  # NaN if always absent.
        radius = math.sqrt((x_max - x_min) ** 2 + (y_max - y_min) ** 2) / 2 if x_min <= x_max else 0.0
        detector.radius[member] = radius + 1e-6  # A margin for rounding.
        greatest_radius = max(greatest_radius, detector.radius[member])
        greatest_range = max(greatest_range, detector.ranges[member])
    return greatest_range + 2 * greatest_radius


@routine
def _follow_candidates(detector: ContactDetector, block: FloatCube, first_step: int, steps: int) -> None:
    """Candidates and open contacts are both in order of pair, so one merge matches them."""
    links, cursor, open_count = detector.candidates, 0, 0
    for member in range(len(detector.members)):
        for link in range(links.start[member], links.start[member + 1]):
            other = links.neighbour[link]
            range_m = min(detector.ranges[member], detector.ranges[other])
            squared = (detector.x[member] - detector.x[other]) ** 2 + (detector.y[member] - detector.y[other]) ** 2
            if (other < member) | (squared > (range_m + detector.radius[member] + detector.radius[other]) ** 2):
                continue
            pair, index = (detector.members[member], detector.members[other]), NO_INDEX
            while cursor < detector.open_count:
                contact = detector.contacts[detector.open_contacts[cursor]]
                if (contact.a, contact.b) > pair:
                    break
                if (contact.a, contact.b) == pair:
                    index = detector.open_contacts[cursor]
                else:
                    contact.down = first_step
                cursor += 1
            index = _follow_pair(detector, block, first_step, steps, member, other, index)
            if index != NO_INDEX:
                detector.next_open_contacts[open_count] = index
                open_count += 1
    for position in range(cursor, detector.open_count):
        detector.contacts[detector.open_contacts[position]].down = first_step
    for position in range(open_count):
        detector.open_contacts[position] = detector.next_open_contacts[position]
    detector.open_count = open_count


@routine
def _follow_pair(
    detector: ContactDetector, block: FloatCube, first_step: int, steps: int, member: int, other: int, index: int
) -> int:
    """Continue the pair's open contact `index`, or -1, through the block. Returns the contact that is open then."""
    a, b = detector.members[member], detector.members[other]
    squared_range = min(detector.ranges[member], detector.ranges[other]) ** 2
    for step in range(steps):
        up, down = _solve_second(block, step, a, b, squared_range, detector.is_exact)
        time, is_linked = first_step + step, down - up >= _MIN_SECONDS
        if index != NO_INDEX and not (is_linked and up == 0):
            detector.contacts[index].down, index = time, NO_INDEX
        if is_linked and index == NO_INDEX:
            index, contact = detector.count, detector.contacts[detector.count]
            contact.a, contact.b, contact.radio, contact.up, contact.down = a, b, detector.radio, time + up, math.inf
            contact.rate = min(detector.rates[member], detector.rates[other])
            detector.count += 1
        if is_linked and down < 1:
            detector.contacts[index].down, index = time + down, NO_INDEX
    return index


@routine
def _solve_second(
    block: FloatCube, step: int, a: int, b: int, squared_range: float, is_exact: bool
) -> tuple[float, float]:
    """Return the part of [0, 1] in which the pair is in range. A node that is about to leave stands still."""
    x, y = block[step, 0, a] - block[step, 0, b], block[step, 1, a] - block[step, 1, b]
    excess = x * x + y * y - squared_range
    if not is_exact or math.isnan(excess):
        return 0.0, 1.0 if excess <= 0 else 0.0
    a_step = step + (step + 1 < len(block) and not math.isnan(block[step + 1, 0, a]))
    b_step = step + (step + 1 < len(block) and not math.isnan(block[step + 1, 0, b]))
    end_x, end_y = block[a_step, 0, a] - block[b_step, 0, b], block[a_step, 1, a] - block[b_step, 1, b]
    starts_inside, ends_inside = excess <= 0, end_x * end_x + end_y * end_y <= squared_range
    if starts_inside and ends_inside:
        return 0.0, 1.0
    vx, vy = end_x - x, end_y - y
    squared_speed, along = vx * vx + vy * vy, x * vx + y * vy
    discriminant = along * along - squared_speed * excess
    if discriminant <= 0:
        return 0.0, 0.0
    root = math.sqrt(discriminant)
    up = 0.0 if starts_inside else max(0.0, (-along - root) / squared_speed)
    return up, 1.0 if ends_inside else min(1.0, (root - along) / squared_speed)
