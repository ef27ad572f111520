"""Recording one packet's path under several policies, on the same movement."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from mobinet_env.compiled.arrays import Array
from mobinet_env.constants import IN_FLIGHT
from mobinet_env.engine.loop import LINKED
from mobinet_env.errors import InputError
from mobinet_env.policy import Policy
from mobinet_env.scenario import Scenario
from mobinet_env.simulation import Simulation, simulate
from mobinet_env.views.coordinates import Viewport, get_scaled_positions, get_viewport
from mobinet_env.views.render.scene import PacketMarker, Scene, describe_packet, get_link_pairs, get_scaled_ranges

MAX_POLICIES = 4
_MAX_FRAMES, _MAX_STORED_NUMBERS = 3000, 1_000_000  # Past either, every second frame is removed.
_MIN_FRAMES = 20


@dataclass
class Track:
    """The packet under one policy. `links`, `holders` and `statuses` have an entry for each frame."""

    name: str
    links: list[Array] = field(default_factory=list)
    holders: list[list[int]] = field(default_factory=list)
    statuses: list[str] = field(default_factory=list)
    trail: list[tuple[float, ...]] = field(default_factory=list)  # [second] (x, y, holder); empty if multi-copy.
    end_age: int = 2**53  # s, at delivery or drop. Later frames show `end_positions`.
    end_positions: Array = field(default_factory=lambda: np.zeros((0, 2)))


class Replay(NamedTuple):
    title: str
    viewport: Viewport
    ages: list[int]  # [frame] of the packet, s.
    positions: list[Array]  # [frame] of [node, (x, y)]
    ranges: Array  # [node]
    destination: int
    tracks: list[Track]

    def build_scene(self, track: Track, frame: int) -> Scene:
        trail = np.array(track.trail[: self.ages[frame] + 1]).reshape(-1, 3)
        markers = [PacketMarker(holder, self.destination, trail) for holder in track.holders[frame]]
        positions = self.positions[frame] if self.ages[frame] < track.end_age else track.end_positions
        links, status = track.links[frame], track.statuses[frame]
        return Scene(self.viewport, positions, links, self.ranges, markers, track.name, status)


class _Snapshot(NamedTuple):
    links: Array
    holders: list[int]
    status: str
    is_final: bool


def record(scenario: Scenario, policies: Mapping[str, Policy], seed: int = 0, packet: int | None = None) -> Replay:
    """Follow one packet, among all the run's others, until it has ended under every policy.

    Args:
        scenario: The network.
        policies: One to four policies, by the names to show.
        seed: The run's seed.
        packet: The packet's id. By default, of the packets that all policies deliver, the one nearest to each policy's
            median delay.
    """
    if not 1 <= len(policies) <= MAX_POLICIES:
        raise InputError(f"a replay shows 1 to {MAX_POLICIES} policies, not {len(policies)}")
    runs = [simulate(scenario, policy, seed).packets for policy in policies.values()]
    if not 0 <= (packet or 0) < len(runs[0]):
        raise InputError(f"there is no packet {packet or 0}: this run has {len(runs[0])}")
    packet = _choose_typical_packet(runs) if packet is None else packet
    records = [run[packet] for run in runs]
    simulations = [Simulation(scenario, policy, seed, keep_packets=False) for policy in policies.values()]
    tracks = [Track(name + " *" * policy.knows_more) for name, policy in policies.items()]
    source, destination, node_ids = int(records[0]["source"]), int(records[0]["destination"]), scenario.node_ids
    title = (
        f"{scenario.name}, seed {seed}: packet {packet}, from node {node_ids[source]} to node {node_ids[destination]}"
    )
    replay = Replay(title, get_viewport(scenario), [], [], get_scaled_ranges(simulations[0]), destination, tracks)
    frame_lists: list[list] = [replay.ages, replay.positions]
    frame_lists += [values for track in tracks for values in (track.links, track.holders, track.statuses)]
    stride, stored_numbers = 1, 0
    for age, snapshots in enumerate(zip(*map(_follow_packet, simulations, records, tracks, strict=True), strict=True)):
        is_final = all(snapshot.is_final for snapshot in snapshots)
        if age % stride == 0 or is_final:
            replay.ages.append(age)
            replay.positions.append(get_scaled_positions(simulations[0]))
            for track, snapshot in zip(tracks, snapshots, strict=True):
                track.links.append(snapshot.links)
                track.holders.append(snapshot.holders)
                track.statuses.append(snapshot.status)
            stored_numbers += replay.positions[-1].size + sum(snapshot.links.size for snapshot in snapshots)
        if is_final:
            break
        if len(replay.ages) > (_MIN_FRAMES if stored_numbers > _MAX_STORED_NUMBERS else _MAX_FRAMES):
            stride, stored_numbers = 2 * stride, stored_numbers // 2
            for values in frame_lists:
                del values[1::2]
    return replay


def _choose_typical_packet(runs: Sequence[Array]) -> int:
    delays = np.array([np.where(run["delivered"] >= 0, run["delivered"] - run["created"], 0) for run in runs])
    (delivered_by_all,) = np.nonzero(delays.all(axis=0))
    if not len(delivered_by_all):
        return 0
    log_delays = np.log(delays[:, delivered_by_all])
    distances = np.abs(log_delays - np.median(log_delays, axis=1, keepdims=True)).sum(axis=0)
    return int(delivered_by_all[distances.argmin()])


def _follow_packet(simulation: Simulation, final_record: np.void, track: Track) -> Iterator[_Snapshot]:
    """Yield a snapshot for each second from the packet's creation on, and fill in `track`'s trail and end."""
    first_step, settings = math.floor(final_record["created"]), simulation.world.settings
    simulation.run(until=first_step)
    is_multi_copy, seconds = settings.multi_copy or settings.floods, simulation.events(LINKED)
    holders, hops, status, has_ended = [int(final_record["source"])], 0, describe_packet(IN_FLIGHT, 0, 0), False
    for age in range(simulation.scenario.steps - first_step + 1):
        is_run_over = next(seconds, None) is None
        if not has_ended:
            if age:
                present_holders, hops = _find_holders(simulation, final_record["id"]) or ([], hops)
                is_delivered = 0 <= final_record["delivered"] <= first_step + age
                has_ended = is_delivered or not present_holders
                if is_delivered:
                    holders = [*(present_holders if is_multi_copy else ()), int(final_record["destination"])]
                    delay = final_record["delivered"] - final_record["created"]
                    status = describe_packet(final_record["fate"], delay, final_record["forwards"])
                elif has_ended:
                    status = describe_packet(final_record["fate"], age, hops)
                else:
                    holders, status = present_holders, describe_packet(IN_FLIGHT, age, hops)
                    if is_multi_copy:
                        status = f"in flight for {age} s, at {len(holders)} {'nodes' if len(holders) > 1 else 'node'}"
            links, positions = get_link_pairs(simulation), get_scaled_positions(simulation)
            if not is_multi_copy:
                track.trail.append((*positions[holders[0]].tolist(), holders[0]))
            if has_ended:
                track.end_age, track.end_positions = age, positions
        yield _Snapshot(links, holders, status, has_ended or is_run_over)


def _find_holders(simulation: Simulation, packet_id: int) -> tuple[list[int], int] | None:
    """Return the nodes that have the packet and the hop count of its first copy, or None if no copy is left."""
    world, copies = simulation.world, simulation.get_copies()
    copies = copies[(copies["id"] == packet_id) & (copies["tokens"] > 0)]
    if not len(copies):
        return None
    if world.settings.floods:
        return np.flatnonzero(world.packets.reach[:, copies["packet"][0]] > 0).tolist(), int(copies["hops"][0])
    return copies["holder"].tolist(), int(copies["hops"][0])
