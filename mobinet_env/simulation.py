"""One run of one policy: feeds the compiled loop, and serves the events at which it needs Python."""

import time
from collections.abc import Callable, Iterator
from typing import Any, cast

import numpy as np

from mobinet_env.batch import Batch, Step, validate_priorities
from mobinet_env.compiled.arrays import Array
from mobinet_env.compiled.hooks import Hooks
from mobinet_env.compiled.struct import Stateless, Struct
from mobinet_env.contacts import Topology
from mobinet_env.engine import loop
from mobinet_env.engine.assembly import add_engine_hooks, add_summary_vectors, create_world, grow_world
from mobinet_env.engine.state import World
from mobinet_env.engine.stepper import Stepper, create_stepper
from mobinet_env.errors import InputError
from mobinet_env.features import FeatureSet
from mobinet_env.features.joined import has_functions, load_features
from mobinet_env.features.sets import FeatureRequest, compute_batch_features
from mobinet_env.options import NonNegativeInt, validate_value
from mobinet_env.policy import (
    Compiled,
    Needs,
    Network,
    Policy,
    check_decision_method,
    check_needs,
    is_overridden,
)
from mobinet_env.records import EVENT, MESSAGE
from mobinet_env.result import Result, create_result
from mobinet_env.scenario import Scenario
from mobinet_env.scenario.limits import check_limits
from mobinet_env.scenario.traffic import Traffic
from mobinet_env.seeds import split_seed

_SLICE_SECONDS = 0.05  # A kernel cannot be interrupted, so a run is cut into calls of about this length.
# The events at which the loop pauses for each method that a policy overrides.
_METHOD_EVENTS = {
    "act": loop.DECIDE,
    "score": loop.DECIDE,
    "on_step": loop.LINKED,
    "on_contact": loop.LINKED,
    "on_sent": loop.SENT,
    "rank_sends": loop.RANK_SENDS,
    "rank_drops": loop.RANK_DROPS,
}


class Simulation:
    """A scenario, a seed and a policy. `run()` gives the result; to decide yourself, loop over `batches()` first.

    Args:
        scenario: From `make_scenario`.
        policy: With None, packets wait for their destination.
        seed: Determines movement, traffic, the radio and the policy's random numbers.
        keep_packets: If false, the records of finished packets are discarded, so that memory stays flat.
        events: Keep the event log, as `Result.events`.
        on_events: Called with each part of the event log (`records.EVENT`), in order of time.
    """

    def __init__(
        self,
        scenario: Scenario,
        policy: Policy | None = None,
        seed: int = 0,
        *,
        keep_packets: bool = True,
        events: bool = False,
        on_events: Callable[[Array], None] | None = None,
    ) -> None:
        self.scenario, self.policy = scenario, policy or Policy()
        self.seed = validate_value("seed", seed, NonNegativeInt)
        check_limits(scenario, keep_packets)
        check_needs(self.policy)
        self._keep_packets, self._finished_packets = keep_packets, list[Array]()
        self._event_parts, self._on_events = [np.zeros(0, EVENT)] if events else None, on_events
        self._feature_tables: dict[FeatureSet, Struct] = {}
        self._cpu_seconds, self._is_driven_by_caller = 0.0, False
        self._methods = {method for method in _METHOD_EVENTS if is_overridden(self.policy, method)}
        needs, seeds = self.policy.needs, split_seed(self.seed)
        if needs.positions:
            self._require_positions(type(self.policy).__name__)
        features = load_features(needs.features) if needs.features else None
        columns = features.columns if features else ()
        self.world = create_world(scenario, needs, len(columns), seeds, logs_events=events or bool(on_events))
        self.batch, self.step = Batch(self.world, features), Step(self.world)
        self._traffic = Traffic(scenario, seeds.traffic)
        self._topology = Topology(scenario, seeds.movement, detects_contacts=self.world.settings.uses_contacts)
        self._beacon_bytes = sum(self._count_beacon_bytes(sender) for sender in (needs, features) if sender)
        rng = np.random.default_rng(seeds.policy)
        self.policy.reset(Network(scenario.node_count, scenario.range_m, scenario.ttl, scenario.buffer, rng))
        self._attach_policy(needs, features)
        # Compile now, or load from the cache, so that `cpu_seconds` leaves start-up out.
        cast(Any, loop.advance_world).compile((World._numba_type_,))
        self._topology.load_kernels()
        scenario.is_present(np.zeros(1), np.zeros(1, int))

    def __del__(self) -> None:
        # The states of hooks may refer back to the world. Left to the cycle collector, runs would pile up in memory.
        if hasattr(self, "world"):
            self.world.hooks.on_decide.clear()
            self.world.hooks.on_step.clear()

    def _attach_policy(self, needs: Needs, features: FeatureSet | None) -> None:
        world, hooks = self.world, self.world.hooks
        world.control.beacon_bytes = self._count_beacon_bytes(needs)
        add_summary_vectors(world)
        if features:
            hooks.on_decide.add(compute_batch_features, self.request(features, for_policy=True), World)
        compiled = self.policy.compile(world)
        kernels = compiled or Compiled(Stateless())
        if kernels.choose and has_functions(features):
            raise InputError(f"{type(self.policy).__name__} is compiled, so its features cannot be Python functions")
        if kernels.step:
            hooks.on_step.add(kernels.step, kernels.state, World)
        add_engine_hooks(world, ranks_drops=bool(kernels.rank_drops) or "rank_drops" in self._methods)
        for hook_list, hook in (
            (hooks.on_decide, kernels.choose),
            (hooks.on_sent, kernels.sent),
            (hooks.on_rank_sends, kernels.rank_sends),
            (hooks.on_overflow, kernels.rank_drops),
        ):
            if hook:
                hook_list.add(hook, kernels.state, World)
        world.loop.pauses = self._policy_events = sum({_METHOD_EVENTS[method] for method in self._methods})
        world.settings.decides = bool(self._policy_events & loop.DECIDE or kernels.choose)
        if not self._policy_events & loop.DECIDE:
            world.settings.min_tokens = max(1, kernels.min_tokens)
            world.settings.skips_holders = kernels.skips_holders and world.settings.multi_copy
        # Control bytes are reported for each contact. Any hook can send some, and so do acknowledgements.
        has_hooks = compiled or self._policy_events & (loop.LINKED | loop.SENT) or world.settings.multi_copy
        sends_control = has_hooks or self._beacon_bytes or world.link_layer.link_loss
        world.settings.tracks_contacts = bool(needs.contacts or sends_control)

    def request(self, features: FeatureSet, *, for_policy: bool = False) -> FeatureRequest:
        """Keep the tables of a feature set from now on, and return the means to compute its rows."""
        if features.positions:
            self._require_positions(f"the {features.name!r} feature set")
        if features not in self._feature_tables:
            self._feature_tables[features] = features.start(self.world)
            self.world.hooks.on_step.add(features.step, self._feature_tables[features], World)
            self.world.control.beacon_bytes += self._count_beacon_bytes(features)
        rows = np.zeros((0 if for_policy else self.world.nodes, len(features.columns)), np.float32)
        request = FeatureRequest(world=self.world, own=rows, describe=Hooks())
        request.describe.add(features.describe, self._feature_tables[features], FeatureRequest)
        return request

    def create_stepper(self) -> Stepper:
        """Return the state through which a kernel steps this run, pausing at every `LINKED` and `GATHERED`."""
        self.world.loop.pauses |= loop.LINKED | loop.GATHERED
        return create_stepper(self.world, self._policy_events | loop.GATHERED * bool(self._policy_events & loop.DECIDE))

    def enable_decisions(self) -> None:
        """List every packet's decisions from now on, even if the policy makes none."""
        settings, self._is_driven_by_caller = self.world.settings, True
        settings.decides, settings.min_tokens, settings.skips_holders = True, 1, False

    def reserve_decision_rows(self, row_count: int) -> None:
        """Make room for `row_count` rows in `world.decisions`."""
        self.world.decisions.reserve(row_count)

    def add_packets(self, sources: Array, destinations: Array) -> None:
        """Create packets between these node indices in this step. Call it while paused at `LINKED`."""
        chunk, messages = self.world.chunk, self._traffic.create_messages(self.world.time, sources, destinations)
        chunk.messages = np.concatenate([messages, chunk.messages[chunk.next_message :]], dtype=MESSAGE)
        chunk.next_message = 0

    def get_copies(self) -> Array:
        """Return the records of the copies in all buffers (`records.COPY`), in order of packet id."""
        copies = self.world.copies
        records = copies.records[copies.order[: copies.allocated]]
        records = records[records["tokens"] > 0]
        return records[np.lexsort((records["serial"], records["id"]))]

    def serve(self, event: int) -> None:
        """Do Python's part for an event that the loop returned."""
        world = self.world
        match event:
            case loop.DECIDE | loop.GATHERED if self._policy_events & loop.DECIDE and world.decisions.count:
                self._call_act()
            case loop.REFILL:
                self._refill_chunk()
            case loop.GROW:
                self._collect_packets()
                grow_world(world)
            case loop.FLUSH:
                self._collect_events()
            case loop.LINKED:
                if "on_contact" in self._methods and len(pairs := self.step.get_new_pairs()):
                    self.policy.on_contact(self.step, pairs)
                self.policy.on_step(self.step)
            case loop.SENT:
                self.policy.on_sent(self.step, world.sends.records[: world.sends.count].copy())
            case loop.RANK_SENDS if "rank_sends" in self._methods:
                sends = world.sends.records[: world.sends.count]
                priorities = self.policy.rank_sends(self.step, sends.copy())
                sends["priority"] = validate_priorities("rank_sends", priorities, len(sends))
            case loop.RANK_DROPS if "rank_drops" in self._methods and world.evictions.count:
                evictions = world.evictions.records[: world.evictions.count]
                priorities = self.policy.rank_drops(self.step, world.copies.records[evictions["copy"]])
                evictions["priority"] = validate_priorities("rank_drops", priorities, len(evictions))

    def events(self, pauses: int, until: int | None = None) -> Iterator[int]:
        """Run to step `until` or the end, yielding the loop's events in the mask `pauses` once they are served."""
        world, previous_pauses = self.world, self.world.loop.pauses
        world.loop.until = self.scenario.steps if until is None else min(until, self.scenario.steps)
        world.loop.pauses |= pauses
        try:
            while (event := loop.advance_world(world)) != loop.DONE:
                self.serve(event)
                if event & pauses:
                    yield event
        finally:
            world.loop.pauses = previous_pauses

    def batches(self, until: int | None = None) -> Iterator[Batch]:
        """Yield each batch up to step `until`, with the policy's choices. Change them with `choose` or `give`."""
        self.enable_decisions()
        for _ in self.events(loop.DECIDE, until):
            yield self.batch

    def run(self, until: int | None = None) -> Result:
        """Run to step `until` or the end, and return the result so far."""
        if not self._is_driven_by_caller:
            check_decision_method(self.policy)
        end, stride = self.scenario.steps if until is None else min(until, self.scenario.steps), 1
        while self.world.time < end:
            start_time = time.process_time()
            for _ in self.events(0, min(end, self.world.time + stride)):
                pass
            seconds = time.process_time() - start_time
            self._cpu_seconds += seconds
            stride = 2 * stride if seconds < _SLICE_SECONDS else max(1, stride // 2)
        return self.result()

    def result(self) -> Result:
        """Return the result of the run so far."""
        self._collect_packets()
        self._collect_events()
        counters = self.world.counters
        return create_result(
            self.scenario,
            self.world,
            self._finished_packets,
            events=None if self._event_parts is None else np.concatenate(self._event_parts),
            control_bytes=counters.control_bytes + counters.beacon_steps * self._beacon_bytes,
            cpu_seconds=self._cpu_seconds,
        )

    def _call_act(self) -> None:
        self.batch.is_answered = False
        if (choices := self.policy.act(self.batch)) is not None:
            self.batch.choose(choices)
        elif not self.batch.is_answered:
            raise InputError(f"{type(self.policy).__name__}.act returned None; return the choices, or call batch.give")

    def _count_beacon_bytes(self, sender: Needs | FeatureSet) -> float:
        return sender.beacon_bytes + sender.table_bytes * self.world.nodes

    def _require_positions(self, subject: str) -> None:
        if not self.scenario.has_positions:
            raise InputError(f"{subject} needs positions, and {self.scenario.name} lists only contacts")

    def _refill_chunk(self) -> None:
        chunk = self.world.chunk
        first = chunk.end
        count = min(self._topology.chunk_steps, max(8, self._traffic.block_steps), self.scenario.steps - first)
        chunk.positions, contacts = self._topology.read_chunk(first, count)
        if self.world.settings.uses_contacts:
            chunk.set_contacts(contacts)
        chunk.messages = self._traffic.take_messages(first + count)
        chunk.first, chunk.end, chunk.next_message = first, first + count, 0

    def _collect_packets(self) -> None:
        packets = self.world.packets
        if self._keep_packets and packets.finished_count:
            self._finished_packets.append(packets.finished[: packets.finished_count].copy())
        packets.finished_count = 0

    def _collect_events(self) -> None:
        log = self.world.events
        if log.count:
            events, log.count = log.records[np.argsort(log.records["time"][: log.count], kind="stable")], 0
            if self._event_parts is not None:
                self._event_parts.append(events)
            if self._on_events:
                self._on_events(events)


def simulate(scenario: Scenario, policy: Policy | None = None, seed: int = 0, *, events: bool = False) -> Result:
    """Run a policy through a whole scenario. The arguments are those of `Simulation`."""
    return Simulation(scenario, policy, seed, events=events).run()
