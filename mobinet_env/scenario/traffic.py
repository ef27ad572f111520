"""The packets of a run: a list of messages, or the paper's traffic (V-B) of Poisson flows that come and go."""

import math

import numpy as np

from mobinet_env.compiled.arrays import Array
from mobinet_env.errors import InputError
from mobinet_env.records import MESSAGE
from mobinet_env.scenario.messages import Message
from mobinet_env.scenario.settings import UNLIMITED_STEPS, Scenario

_BLOCK_STEPS = 2048  # Drawn at a time, whatever is requested, so that chunking changes nothing.


class Traffic:
    """The packets of one run, in order of time. Sizes have their own stream, so they change nothing else."""

    def __init__(self, scenario: Scenario, seed: np.random.SeedSequence) -> None:
        self._scenario, self._rng = scenario, np.random.default_rng(seed)
        self._size_rng = np.random.default_rng(seed.spawn(1)[0]) if scenario.message_bytes else self._rng
        self._pending, self._drawn_until = np.zeros(0, MESSAGE), 0
        self._end, self.block_steps = scenario.steps - scenario.cooldown, _BLOCK_STEPS
        self.endpoints = np.flatnonzero(scenario.node_table.has_traffic)
        self._mean_flows = scenario.flows_per_node * len(self.endpoints)
        if scenario.messages is not None:
            self._pending, self._end = self._schedule_messages(scenario.messages), 0
            return
        if not self._mean_flows or not scenario.packet_rate:
            self._end = 0
            return
        if len(self.endpoints) < 2:
            raise InputError("generated traffic needs at least 2 nodes in groups with traffic=true")
        draws_per_step = max(1, self._mean_flows * scenario.packet_rate, self._mean_flows / scenario.flow_duration)
        longest_block = _BLOCK_STEPS * (16 if scenario.steps == UNLIMITED_STEPS else 1)
        self.block_steps = int(min(longest_block, 2**20 / draws_per_step))
        # Durations are memoryless, so the steady state is a Poisson number of flows that start at once.
        self._flows = self._draw_flows(np.zeros(self._rng.poisson(self._mean_flows)))

    def take_messages(self, end_step: int) -> Array:
        """Return the `MESSAGE` records before `end_step` that no earlier call returned."""
        while self._drawn_until < min(end_step, self._end):
            self._pending = np.concatenate([self._pending, self._draw_block()])
        count = self._pending["time"].searchsorted(end_step)
        messages, self._pending = self._pending[:count], self._pending[count:]
        return messages

    def create_messages(self, times: Array | float, sources: Array, destinations: Array) -> Array:
        """Return `MESSAGE` records whose sizes are drawn from `message_bytes`, or are 0 without it."""
        messages = np.zeros(len(sources), MESSAGE)
        messages["time"], messages["source"], messages["destination"] = times, sources, destinations
        if self._scenario.message_bytes:
            messages["size"] = self._size_rng.integers(*self._scenario.message_bytes, len(messages), endpoint=True)
        return messages

    def _schedule_messages(self, listed: tuple[Message, ...]) -> Array:
        """Without a link rate, a time between two seconds means the later one."""
        scenario, origin = self._scenario, self._scenario.origin
        indices = {node_id: node for node, node_id in enumerate(scenario.node_ids)}
        rows, is_timed = [], scenario.is_timed
        for row, message in enumerate(listed):
            location = message.place or f"message {row}"
            ends = (str(message.source), str(message.destination))
            source, destination = (end if end in indices else end.removesuffix(".0") for end in ends)  # From pandas.
            for node_id in {source, destination} - indices.keys():
                raise InputError(f"{location}: there is no node {node_id!r}")
            if source == destination:
                raise InputError(f"{location}: the source and the destination are both {source!r}")
            time = message.time if is_timed or not math.isfinite(message.time) else math.ceil(message.time)
            if not origin <= time < origin + scenario.steps:
                span = f"{origin} to {origin + scenario.steps - 1}"
                raise InputError(f"{location}: time {message.time:.12g} is outside the run, {span}")
            rows.append((time - origin, indices[source], indices[destination]))
        messages = self.create_messages(*np.reshape(rows, (-1, 3)).T)
        sized_rows = [row for row, message in enumerate(listed) if message.bytes is not None]
        messages["size"][sized_rows] = [listed[row].bytes for row in sized_rows]
        return messages[np.argsort(messages["time"], kind="stable")]

    def _draw_flows(self, starts: Array) -> Array:
        """Return [flow, (start, end, source, destination)]."""
        rng, count = self._rng, len(self.endpoints)
        sources = rng.integers(count, size=len(starts))
        destinations = (sources + rng.integers(1, count, size=len(starts))) % count
        ends = starts + rng.exponential(self._scenario.flow_duration, len(starts))
        return np.column_stack([starts, ends, self.endpoints[sources], self.endpoints[destinations]])

    def _draw_block(self) -> Array:
        rng, first, end = self._rng, self._drawn_until, self._drawn_until + self.block_steps
        arrival_count = rng.poisson(self._mean_flows / self._scenario.flow_duration * self.block_steps)
        flows = np.concatenate([self._flows, self._draw_flows(rng.uniform(first, end, arrival_count))])
        self._flows, self._drawn_until = flows[flows[:, 1] > end], end
        starts, ends = flows[:, :2].clip(first, end).T
        flow = np.repeat(np.arange(len(flows)), rng.poisson(self._scenario.packet_rate * (ends - starts)))
        times = rng.uniform(starts[flow], ends[flow])
        order = np.argsort(times)[: np.count_nonzero(times < self._end)]
        messages = self.create_messages(np.floor(times[order]), *flows[flow[order], 2:].T)
        return self._replace_absent_nodes(messages) if self._scenario.trace else messages

    def _replace_absent_nodes(self, messages: Array) -> Array:
        """An absent source sends nothing. An absent destination is replaced by a node that is present."""
        is_present, endpoints = self._scenario.is_present, self.endpoints
        messages = messages[is_present(messages["time"], messages["source"])]
        for row in np.flatnonzero(~is_present(messages["time"], messages["destination"])):
            is_eligible = is_present(np.full(len(endpoints), messages["time"][row]), endpoints)
            others = endpoints[is_eligible & (endpoints != messages["source"][row])]
            messages["destination"][row] = self._rng.choice(others) if len(others) else -1
        return messages[messages["destination"] >= 0]
