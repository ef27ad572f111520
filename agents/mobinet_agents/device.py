"""One node of a real network: the simulator's routines and a policy's kernel, driven by beacons as bytes."""

import math
from collections.abc import Iterable
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from mobinet_agents.motion.delays import DelayPredictor, predict_batch_delays
from mobinet_agents.motion.policy import DrlMotion
from mobinet_agents.registry import make_policy
from mobinet_agents.routers.dtn.geographic import Geographic, estimate_batch_delays
from mobinet_env import InputError, Policy, make_scenario
from mobinet_env.beacons.answers import FULLNESS_LEVELS, get_fullness
from mobinet_env.beacons.local_table import LocalTable
from mobinet_env.beacons.tables import MAX_TABLE_NODES
from mobinet_env.beacons.wire_format import Beacon, BeaconType, decode_beacon, encode_beacon
from mobinet_env.constants import NO_INDEX
from mobinet_env.engine.assembly import create_world
from mobinet_env.kernels import World, kernel
from mobinet_env.mobility import Static
from mobinet_env.options import ByteRate, NonNegativeInt, PositiveFloat, UnitFloat, validate_value
from mobinet_env.records import CONTACT
from mobinet_env.seeds import split_seed

ROUND_COUNT = len(BeaconType)  # Calls of `emit_beacon` in a step.


@kernel
def _predict_batch_delays(world: World, predictor: DelayPredictor) -> None:
    predict_batch_delays(world, predictor)


class Device:
    """One node, which knows only its own position and the beacons that it receives.

    Once a second, call `start_step`. Then, `ROUND_COUNT` times, broadcast the result of `emit_beacon` and pass each
    neighbour's beacon of that round to `receive_beacon`. Then call `choose_next_hop` for each packet.

    Args:
        node_id: This node's id, from 0 to `max_nodes - 1`.
        policy: `drl-motion` or `geographic` with `beacons=compact`, as a spec or an object.
        range_m: The range of this node's radio in metres.
        link_rate: Its rate in bytes a second, or None if the time that a transfer takes is negligible.
        max_nodes: An upper bound on the ids. It changes no decision; memory grows with its square.
        keep_failed: Whether this node keeps a packet after the last retry of a transmission.
        retries: The attempts that this node makes after a lost transmission.
        send_limit: The transmissions that it can start in a second, or None for no limit. The caller enforces it.
    """

    def __init__(
        self,
        node_id: int,
        policy: str | Policy = "drl-motion,beacons=compact",
        *,
        range_m: float = 50.0,
        link_rate: float | str | None = None,
        max_nodes: int = 256,
        keep_failed: bool = True,
        retries: int = 3,
        send_limit: int | None = None,
    ) -> None:
        self.max_nodes = validate_value("max_nodes", max_nodes, Annotated[int, Field(ge=2, le=MAX_TABLE_NODES)])
        self.node_id = self._validate_id("node_id", node_id)
        self.range_m = validate_value("range_m", range_m, PositiveFloat)
        policy = make_policy(policy) if isinstance(policy, str) else policy
        if not isinstance(policy, DrlMotion | Geographic):
            raise InputError(f"a device runs drl-motion or geographic, not {type(policy).__name__}")
        if policy.beacons != "compact":
            raise InputError("a device needs compact beacons: give the policy the option beacons=compact")
        settings: dict[str, Any] = {"keep_failed": keep_failed, "retries": retries, "send_limit": send_limit}
        scenario = make_scenario(
            mobility=Static(), nodes=self.max_nodes, range_m=self.range_m, link_loss=1, loss_exponent=1, **settings
        )
        # The policy's kernels read a world. This one holds what the node knows: itself, and links to its neighbours.
        self._world = world = create_world(scenario, policy.needs, 0, split_seed(0), logs_events=False)
        world.chunk.positions = np.zeros((1, 2, self.max_nodes))
        if link_rate is not None:  # Every link refers to one contact, which has the rate.
            world.settings.is_timed, world.transfers.first_contact = True, np.zeros(2 * self.max_nodes, np.int32)
            world.chunk.set_contacts(np.zeros(1, CONTACT))
            world.chunk.contacts["rate"] = validate_value("link_rate", link_rate, ByteRate)
            world.chunk.next_parallel[0] = NO_INDEX
        world.buffers.byte_capacity[:] = FULLNESS_LEVELS
        world.decisions.reserve(self.max_nodes)
        world.copies.required_capacity = 1
        world.copies.grow()
        self._compiled: Any = policy.compile(world)
        is_learned = isinstance(policy, DrlMotion)
        state: Any = self._compiled.state
        self._estimator: Any = state.predictor if is_learned else state
        self._estimate_delays: Any = _predict_batch_delays if is_learned else estimate_batch_delays
        self._table = LocalTable(world, self._estimator.motion, self.node_id)
        self._next_round: int | None = None
        self._destinations: set[int] = set()
        self._queried: set[int] = set()
        self._answers: dict[int, dict[int, float]] = {}  # Neighbour -> destination -> delay.

    def start_step(self, x: float, y: float, destinations: Iterable[int] = (), fullness: float = 0.0) -> None:
        """Begin the next second.

        Args:
            x: The node's position in metres, in a planar frame that all nodes share. NaN if it has none: it then
                sends nothing and has no neighbours in this step.
            y: The other coordinate.
            destinations: The destinations of the packets that it holds.
            fullness: The used fraction of its buffer.
        """
        if math.isinf(x) or math.isinf(y):
            raise InputError(f"the position must be finite or NaN, not ({x}, {y})")
        fullness = validate_value("fullness", fullness, UnitFloat)
        self._destinations = {self._validate_id("destination", node) for node in destinations} - {self.node_id}
        self._world.time += self._next_round is not None
        self._world.chunk.first = self._world.time
        self._world.buffers.used_bytes[self.node_id] = int(fullness * FULLNESS_LEVELS + 0.5)
        self._table.start_step(x, y)
        self._next_round, self._queried, self._answers = BeaconType.HELLO, set(), {}

    def emit_beacon(self) -> bytes:
        """Begin the step's next round, and return the beacon to broadcast in it. If it is empty, send nothing."""
        if self._next_round is None or self._next_round == ROUND_COUNT:
            raise RuntimeError(f"call start_step first: a step has {ROUND_COUNT} calls of emit_beacon")
        beacon_type, self._next_round = BeaconType(self._next_round), self._next_round + 1
        create_entries = (
            self._table.create_hello,
            self._table.create_digest,
            self._table.create_reports,
            self._create_query,
            self._create_answer,
        )[beacon_type]
        entries, fullness = create_entries(), get_fullness(self._world, self.node_id)
        return encode_beacon(Beacon(beacon_type, self.node_id, entries, self.range_m, fullness)) if entries else b""

    def receive_beacon(self, data: bytes, link_quality: float = 1.0) -> None:
        """Process a neighbour's beacon. One that arrives after its round, or that is this node's own, is ignored.

        Args:
            data: The bytes that the neighbour's `emit_beacon` returned.
            link_quality: The radio's estimate of the probability that a transmission to the sender is not lost.
                It is read with the sender's hello.

        Raises:
            InputError: If the beacon is truncated, oversized or invalid. The node's state is then unchanged.
        """
        link_quality = validate_value("link_quality", link_quality, UnitFloat)
        position = self._table.position
        beacon = decode_beacon(data, *position or (0.0, 0.0))
        ids = [beacon.sender, *(entry[0] for entry in beacon.entries if beacon.type != BeaconType.HELLO)]
        if max(ids) >= self.max_nodes:
            raise InputError(f"invalid beacon: node id {max(ids)} is not below max_nodes={self.max_nodes}")
        sender = beacon.sender
        if self._next_round is None or not position or sender == self.node_id or beacon.type < self._next_round - 1:
            return
        if beacon.type == BeaconType.HELLO:
            self._table.receive_hello(beacon)
            # With link_loss=1 and loss_exponent=1, this distance makes the engine's `link_quality` return the estimate.
            self._world.chunk.positions[0, 0, sender] = (1 - link_quality) * min(self.range_m, beacon.range_m)
        elif sender not in self._table.neighbours:
            return
        elif beacon.type == BeaconType.DIGEST:
            self._table.receive_digest(beacon)
        elif beacon.type == BeaconType.REPORTS:
            self._table.receive_reports(beacon)
        elif beacon.type == BeaconType.QUERY:
            self._queried.update(destination for (destination,) in beacon.entries if destination != self.node_id)
        else:
            self._answers[sender] = dict(beacon.entries)
            self._world.buffers.used_bytes[sender] = round(beacon.fullness * FULLNESS_LEVELS)

    def choose_next_hop(self, destination: int, size: int = 0) -> int | None:
        """Return the neighbour to which to send a packet for `destination` now, or None to keep it.

        A neighbour whose answer was lost is not chosen.

        Args:
            destination: One of the destinations passed to `start_step`.
            size: The packet's size in bytes. It matters only with a `link_rate`.
        """
        if self._next_round != ROUND_COUNT:
            raise RuntimeError(f"call choose_next_hop after the step's {ROUND_COUNT} calls of emit_beacon")
        if destination in self._table.neighbours:
            return destination
        if destination not in self._destinations:
            raise InputError(f"destination={destination} is not among the destinations passed to start_step")
        candidates = sorted(node for node, delays in self._answers.items() if destination in delays)
        if not candidates:
            return None
        self._set_decision(destination, candidates)
        self._world.copies.records[0]["size"] = validate_value("size", size, NonNegativeInt)
        self._estimator.seconds[candidates, destination] = [self._answers[node][destination] for node in candidates]
        self._compiled.choose(self._world, self._compiled.state)
        row = int(self._world.decisions.give[: 1 + len(candidates)].argmax())
        return candidates[row - 1] if row else None

    def _create_query(self) -> list[tuple[Any, ...]]:
        self._table.store_received_reports()
        neighbours = self._table.neighbours
        return [(destination,) for destination in sorted(self._destinations - neighbours) if neighbours]

    def _create_answer(self) -> list[tuple[Any, ...]]:
        seconds, entries = self._estimator.seconds[self.node_id], []
        for destination in sorted(self._queried):
            self._set_decision(destination, [])
            self._estimate_delays(self._world, self._estimator)
            entries.append((destination, float(seconds[destination])))
            seconds[destination] = 0
        return entries

    def _set_decision(self, destination: int, candidates: list[int]) -> None:
        """Make the world's batch one decision, on a copy at this node for `destination`."""
        batch, copy, row_count = self._world.decisions, self._world.copies.records[0], 1 + len(candidates)
        copy["holder"], copy["destination"], copy["tokens"], copy["deadline"] = self.node_id, destination, 1, math.inf
        batch.count, batch.start[1], batch.candidate[:row_count] = 1, row_count, [self.node_id, *candidates]
        batch.give[0], batch.give[1:row_count] = 1, 0

    def _validate_id(self, name: str, node: int) -> int:
        if not isinstance(node, int | np.integer) or not 0 <= node < self.max_nodes:
            raise InputError(f"{name} must be an integer from 0 to {self.max_nodes - 1} (max_nodes - 1), not {node!r}")
        return int(node)
