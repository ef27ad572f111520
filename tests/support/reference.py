"""The model of docs/model.md and docs/features.md in plain, slow Python. It shares no code with the package."""

import math
from dataclasses import dataclass, field


@dataclass
class Packet:
    id: int
    created: int
    source: int
    destination: int
    delivered: int = -1
    forwards: int = 0
    transmissions: int = 0
    drop_cause: str = ""


@dataclass
class Copy:
    packet: Packet
    path: list
    tokens: int

    @property
    def holder(self):
        return self.path[-1]


@dataclass
class Node:
    queue: dict = field(default_factory=dict)  # Packet id -> copy.
    handed_over: set = field(default_factory=set)
    news: set = field(default_factory=set)
    timers: dict = field(default_factory=dict)
    reports: dict = field(default_factory=dict)  # Node -> (time, position).
    met: dict = field(default_factory=dict)
    dispersion: dict = field(default_factory=lambda: {10: 1500 / 20, 100: 1500 / 5})


class Reference:
    """`choose(reference, copy)` gives {node: tokens}; the holder's entry is what it keeps."""

    def __init__(self, positions, messages, *, ttl=3000, buffer=2000, copies=None, delivery_news=True, speed=1.0):
        self.track = [list(zip(*step, strict=True)) for step in positions.tolist()]
        self.messages, self.ttl, self.buffer, self.speed = messages, ttl, buffer, speed
        self.copies, self.delivery_news = copies, delivery_news
        self.nodes = [Node() for _ in self.track[0]]
        self.packets, self.peak_buffer = [], 0

    def run(self, choose):
        arrivals = []  # Copies in the order in which they came to their holders.
        for time, current_positions in enumerate(self.track):
            self.time, self.current_positions = time, current_positions
            self.update_links()
            self.exchange_tables()
            arrivals += self.create_packets()
            live = [copy for copy in arrivals if self.nodes[copy.holder].queue.get(copy.packet.id) is copy]
            live.sort(key=lambda copy: copy.packet.id)
            choices = [self.decide_copy(copy, choose) for copy in live]
            arrivals = live + self.transmit_copies(live, choices)
        return self

    def update_links(self):
        self.neighbours = [
            [
                other
                for other, other_position in enumerate(self.current_positions)
                if other != node and math.dist(position, other_position) <= 50
            ]
            for node, position in enumerate(self.current_positions)
        ]

    def exchange_tables(self):
        for index, node in enumerate(self.nodes):
            node.timers = {other: seconds + 1 for other, seconds in node.timers.items()}
            node.reports[index] = (self.time, self.current_positions[index])
            self.update_dispersion(index)
        before = [(dict(node.timers), dict(node.reports), set(node.news)) for node in self.nodes]
        for index, node in enumerate(self.nodes):
            for neighbour in self.neighbours[index]:
                timers, reports, news = before[neighbour]
                for other, seconds in timers.items():
                    through = (
                        seconds
                        + math.dist(self.current_positions[index], self.current_positions[neighbour]) / self.speed
                    )
                    node.timers[other] = min(node.timers.get(other, math.inf), through)
                for other, report in reports.items():
                    node.reports[other] = max(node.reports.get(other, report), report)
                if self.delivery_news:
                    node.news |= news
            for neighbour in self.neighbours[index]:
                node.timers[neighbour], node.met[neighbour] = 0, self.time
            node.queue = {key: copy for key, copy in node.queue.items() if key not in node.news}

    def update_dispersion(self, index):
        for interval, value in self.nodes[index].dispersion.items():
            if self.time and self.time % interval == 0:
                path = [step[index] for step in self.track[self.time - interval : self.time + 1]]
                if reached := [distance_m for point in path if not math.isnan(distance_m := math.dist(path[0], point))]:
                    self.nodes[index].dispersion[interval] = 0.5 * max(reached) + 0.5 * value

    def create_packets(self):
        created = []
        for time, source, destination in self.messages:
            if time == self.time:
                self.packets.append(Packet(len(self.packets), time, source, destination))
                created.append(self.enqueue_copy(Copy(self.packets[-1], [source], self.copies or 1)))
        return created

    def enqueue_copy(self, copy):
        queue = self.nodes[copy.holder].queue
        if len(queue) >= self.buffer:
            copy.packet.drop_cause = "BUFFER"
        else:
            queue[copy.packet.id] = copy
            self.peak_buffer = max(self.peak_buffer, len(queue))
        return copy

    def has(self, node, packet):
        node = self.nodes[node]
        return packet.id in node.queue or packet.id in node.handed_over or packet.id in node.news

    def decide_copy(self, copy, choose):
        if copy.packet.destination in self.neighbours[copy.holder]:
            return {copy.packet.destination: copy.tokens}
        return choose(self, copy) if self.neighbours[copy.holder] else {copy.holder: copy.tokens}

    def transmit_copies(self, live, choices):
        sent = []
        for copy, choice in zip(live, choices, strict=True):
            sent += [Copy(copy.packet, [*copy.path, to], n) for to, n in choice.items() if n and to != copy.holder]
            copy.tokens = choice.get(copy.holder, 0)
            if not copy.tokens:
                del self.nodes[copy.holder].queue[copy.packet.id]
            if not any(choice.values()):
                copy.packet.drop_cause = "POLICY"
        for copy in sorted(sent, key=lambda copy: copy.holder != copy.packet.destination):
            self.receive_copy(copy)
        return sent

    def receive_copy(self, copy):
        packet, node, hops = copy.packet, self.nodes[copy.holder], len(copy.path) - 1
        packet.transmissions += 1
        if copy.holder == packet.destination:
            if packet.delivered < 0 or (packet.delivered == self.time + 1 and hops < packet.forwards):
                packet.delivered, packet.forwards = self.time + 1, hops
            node.news.add(packet.id)
            self.nodes[copy.path[-2]].handed_over.add(packet.id)
        elif hops >= self.ttl:
            packet.drop_cause = "TTL"
        elif held := node.queue.get(packet.id):
            held.tokens = min(held.tokens + copy.tokens, max(self.copies, held.tokens))
        elif packet.id not in node.handed_over:
            self.enqueue_copy(copy)

    def fate(self, packet):
        if packet.delivered >= 0:
            return "DELIVERED"
        return "IN_FLIGHT" if any(packet.id in node.queue for node in self.nodes) else packet.drop_cause

    def flood(self, created, source, destination):
        """The Oracle's (arrival, forwards)."""
        hops = {source: 0}
        for time in range(created, len(self.track)):
            current_positions = self.track[time]
            for node, count in list(hops.items()):
                for other in range(len(current_positions)):
                    if count < self.ttl and math.dist(current_positions[node], current_positions[other]) <= 50:
                        hops[other] = min(hops.get(other, math.inf), count + 1)
            if destination in hops:
                return time + 1, hops[destination]
        return -1, 0

    def node_features(self, index, destination):
        node, count, degree = self.nodes[index], len(self.nodes), len(self.neighbours[index])
        seen = node.reports.get(destination)

        def stale(seconds):
            return 1 / (1 + math.exp(-0.01 * (seconds - 200)))

        values = {
            "queue": (len(node.queue) + 1) / (self.buffer + 1),
            "density": (degree + 1) / (count + 1),
            "degree": (degree + 1) / 11,
            "connectivity_short": (sum(time >= self.time - 100 for time in node.met.values()) + 1) / count,
            "connectivity_long": (sum(time >= self.time - 500 for time in node.met.values()) + 1) / count,
            "dispersion_short": (node.dispersion[10] + 1) / 1501,
            "dispersion_long": (node.dispersion[100] + 1) / 1501,
            "destination_queue": (sum(copy.packet.destination == destination for copy in node.queue.values()) + 1)
            / (self.buffer + 1),
            "distance": ((math.dist(self.current_positions[index], seen[1]) if seen else 750) + 1) / 1501,
            "timer": stale(node.timers.get(destination, 200)),
            "aoi": stale(self.time - seen[0] if seen else 200),
        }
        return {name: min(1, value) for name, value in values.items()}

    def features(self, copy):
        """{candidate: {column: value}}"""
        neighbours = self.neighbours[copy.holder]
        of = {node: self.node_features(node, copy.packet.destination) for node in [copy.holder, *neighbours]}
        shared = {"ttl": (self.ttl - (len(copy.path) - 1) + 1) / (self.ttl + 1)}
        for name, own in of[copy.holder].items():
            around = [of[node][name] for node in neighbours]
            shared |= {f"holder_{name}": own, f"min_{name}": min(around), f"max_{name}": max(around)}
            shared[f"mean_{name}"] = sum(around) / len(around)
        return {
            node: shared
            | {f"candidate_{name}": value for name, value in of[node].items()}
            | {f"visited_{ago}": copy.path[::-1][ago : ago + 1] == [node] for ago in range(5)}
            | {"stay": node == copy.holder, "transmit": node != copy.holder}
            for node in of
        }
