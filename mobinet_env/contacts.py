"""A scenario's positions and contacts, chunk by chunk, with no packets and no policy."""

from typing import NamedTuple

import numpy as np

from mobinet_env.compiled.arrays import Array, FloatCube
from mobinet_env.engine.contact_detection import ContactDetector
from mobinet_env.errors import InputError
from mobinet_env.records import CONTACT
from mobinet_env.scenario import Scenario
from mobinet_env.scenario.movement import MovementSampler
from mobinet_env.seeds import split_seed
from mobinet_env.traces import Contacts

MAX_CONTACTS = 100_000_000
_CHUNK_POSITIONS = 2**15  # Node-steps of movement made at a time: few enough to stay in the processor's cache.
_CONTACT_CHUNK_STEPS = 2048


class TopologyChunk(NamedTuple):
    positions: FloatCube  # [step, (x, y), node], m. Empty on a contact trace.
    contacts: Array  # The `CONTACT` records that overlap these steps or end at their start, in order of `up`.


class Topology:
    """The positions and contacts of one run.

    Args:
        scenario: Its movement and radios are used.
        seed: The seed of the movement.
        detects_contacts: Whether to derive contacts from positions. Otherwise such chunks list none.
    """

    def __init__(self, scenario: Scenario, seed: np.random.SeedSequence, *, detects_contacts: bool) -> None:
        self._scenario, table = scenario, scenario.node_table
        self._sampler = MovementSampler(scenario.movement_parts, seed)
        self._lasting, self._next_interval = np.zeros(0, CONTACT), 0
        self._detectors = [
            ContactDetector(radio, table.ranges[:, radio], table.rates[:, radio], is_exact=scenario.is_timed)
            for radio in range(len(table.radio_names) if detects_contacts and scenario.has_positions else 0)
        ]
        self.chunk_steps = _CONTACT_CHUNK_STEPS
        if scenario.has_positions:
            self.chunk_steps = max(8, _CHUNK_POSITIONS * (4 if self._detectors else 1) // scenario.node_count)

    def load_kernels(self) -> None:
        """Compile the kernels, or load them from the cache, without advancing."""
        if self._scenario.has_positions:
            positions = self._sampler.sample_positions(0, 1)
            for detector in self._detectors[:1]:
                detector.detect_contacts(positions, 0, 0)

    def read_chunk(self, first_step: int, step_count: int) -> TopologyChunk:
        """Return these steps, which must follow those of the previous call."""
        scenario, end = self._scenario, first_step + step_count
        if isinstance(scenario.movement, Contacts):
            return TopologyChunk(np.zeros((0, 2, 0)), self._read_contacts(scenario.movement, end))
        if not self._detectors:
            return TopologyChunk(self._sampler.sample_positions(first_step, step_count), self._lasting)
        positions = self._sampler.sample_positions(first_step, step_count + (end < scenario.steps))
        parts = [detector.detect_contacts(positions, first_step, step_count) for detector in self._detectors]
        contacts = np.concatenate(parts, dtype=CONTACT)
        return TopologyChunk(positions[:step_count], contacts[np.argsort(contacts["up"], kind="stable")])

    def _read_contacts(self, trace: Contacts, end: int) -> Array:
        """A listed contact uses the fastest radio that its nodes share, and is no contact if they share none."""
        scenario, table = self._scenario, self._scenario.node_table
        intervals = trace.exact_intervals if scenario.is_timed else trace.intervals
        begun = slice(self._next_interval, int(intervals.up.searchsorted(trace.origin + end)))
        contacts, self._next_interval = np.zeros(begun.stop - begun.start, CONTACT), begun.stop
        contacts["up"], contacts["down"] = intervals.up[begun] - trace.origin, intervals.down[begun] - trace.origin
        contacts["a"], contacts["b"] = a, b = intervals.a[begun], intervals.b[begun]
        contacts["rate"] = np.minimum(table.rates[a], table.rates[b]).max(axis=1, initial=0)
        shares_radio = np.minimum(table.ranges[a], table.ranges[b]).any(axis=1)
        contacts = np.concatenate([self._lasting, contacts[shares_radio]], dtype=CONTACT)
        self._lasting = contacts[contacts["down"] > end]
        return contacts


def find_contacts(scenario: Scenario, seed: int = 0) -> Array:
    """Return every contact of a run, without simulating its packets.

    Args:
        scenario: Its movement and radios are used. With a `link_rate`, times fall between whole seconds.
        seed: As for `simulate`.

    Returns:
        `records.CONTACT` records, in order of `up` and then of pair. Times are seconds from step 0, and a contact
        that lasts to the end has `down == scenario.steps`.
    """
    topology = Topology(scenario, split_seed(seed).movement, detects_contacts=True)
    parts, count, lasting = [], 0, np.zeros(0, CONTACT)
    for first in range(0, scenario.steps, topology.chunk_steps):
        end = min(first + topology.chunk_steps, scenario.steps)
        contacts = topology.read_chunk(first, end - first).contacts
        lasting = contacts[contacts["down"] > end]
        parts.append(contacts[contacts["down"] <= end])
        if (count := count + len(parts[-1])) > MAX_CONTACTS:
            raise InputError(f"{scenario.name} has more than {MAX_CONTACTS:,} contacts; shorten it")
    lasting["down"] = scenario.steps
    contacts = np.concatenate([*parts, lasting], dtype=CONTACT)
    return contacts[np.lexsort([contacts[name] for name in ("radio", "b", "a", "up")])]
