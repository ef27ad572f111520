"""Links with a rate in plain Python, written from docs/links.md. It shares no code with the engine."""

import math
from dataclasses import dataclass


@dataclass(eq=False)
class Copy:
    packet: int
    holder: int
    destination: int
    size: int
    deadline: float
    received: float
    tokens: int
    hops: int = 0


@dataclass(eq=False)
class Send:
    copy: Copy
    sender: int
    receiver: int
    tokens: int
    keeps_tokens: bool = False
    end: float = math.inf
    abort: float = math.inf


class TimedReference:
    """Runs one of three rules: "direct"; "uphill", to the greatest neighbour above the holder; and "spray", which
    gives half of its tokens to the least neighbour that lacks the packet.

    Contacts are (a, b, up, down), and messages are (time, source, destination, size), in order of time.
    """

    def __init__(self, rule, nodes, contacts, messages, steps, *, link_rate, **settings):
        self.rule, self.contacts, self.rate = rule, contacts, link_rate
        self.capacity = settings.get("buffer_bytes") or math.inf
        self.ttl_seconds = settings.get("ttl_seconds") or math.inf
        self.evicts = settings.get("drop_policy") == "oldest"
        self.makes_room_at_start = settings.get("make_room") == "start"
        self.keeps_delivered = settings.get("keep_delivered", False)
        self.buffers = [[] for _ in range(nodes)]
        self.listed = [set() for _ in range(nodes)]  # Packets that a node has delivered or taken delivery of.
        self.delivered, self.active, self.events = set(), [], []
        for step in range(steps):
            creation_times = {}
            for packet, (time, source, destination, size) in enumerate(messages):
                if math.floor(time) == step:
                    tokens = 4 if rule == "spray" else 1
                    self.log_event(time, "created", packet, source, destination)
                    self.store_copy(
                        Copy(packet, source, destination, size, time + self.ttl_seconds, time, tokens), time
                    )
                    creation_times[source] = time
            for source, time in creation_times.items():
                self.make_room(source, 0, time)
            self.run_transfers(step, self.list_sends(step))
            for copy in [copy for buffer in self.buffers for copy in buffer if copy.deadline <= step + 1]:
                self.drop_copy(copy, copy.deadline, "expired")

    def log_event(self, time, event, packet, node, peer=-1, cause=""):
        self.events.append((time, event, packet, node, peer, cause))

    def drop_copy(self, copy, time, cause):
        self.buffers[copy.holder].remove(copy)
        self.log_event(time, "dropped", copy.packet, copy.holder, cause=cause)

    def has_packet(self, node, packet):
        return packet in self.listed[node] or any(copy.packet == packet for copy in self.buffers[node])

    def has_room(self, node, size):
        return sum(copy.size for copy in self.buffers[node]) + size <= self.capacity

    def make_room(self, node, size, time):
        while not self.has_room(node, size):
            waiting = [copy for copy in self.buffers[node] if all(send.copy is not copy for send in self.active)]
            self.drop_copy(min(waiting, key=lambda copy: (copy.received, copy.packet)), time, "buffer")

    def store_copy(self, copy, time):
        if self.evicts or self.has_room(copy.holder, copy.size):
            self.buffers[copy.holder].append(copy)
        else:
            self.log_event(time, "dropped", copy.packet, copy.holder, cause="buffer")

    def list_contacts(self, node, start, end):
        """The node's (neighbour, up, down) that overlap the closed interval."""
        ends = [(a + b - node, up, down) for a, b, up, down in self.contacts if node in (a, b)]
        return [(other, up, down) for other, up, down in ends if up <= end and down > start]

    def list_sends(self, step):
        sends = []
        for copy in (copy for buffer in self.buffers for copy in buffer):
            neighbours = {other for other, up, _ in self.list_contacts(copy.holder, step, step + 1) if up < step + 1}
            if any(send.copy is copy for send in self.active):
                continue
            if copy.destination in neighbours and not (self.keeps_delivered and copy.packet in self.delivered):
                sends.append(Send(copy, copy.holder, copy.destination, copy.tokens, self.keeps_delivered))
            elif self.rule == "uphill" and max(neighbours, default=-1) > copy.holder:
                if max(neighbours) != copy.destination:
                    sends.append(Send(copy, copy.holder, max(neighbours), 1))
            elif self.rule == "spray" and copy.tokens > 1:
                for other in sorted(other for other in neighbours if not self.has_packet(other, copy.packet))[:1]:
                    sends.append(Send(copy, copy.holder, other, copy.tokens // 2))
        had_packet = {send: self.has_packet(send.receiver, send.copy.packet) for send in sends}
        sends.sort(key=lambda send: (send.receiver != send.copy.destination, send.copy.received, send.copy.packet))
        return {send: had_packet[send] for send in sends}

    def run_transfers(self, step, sends):
        now = step
        while True:
            for send in sorted(self.active, key=lambda send: send.sender):
                if min(send.end, send.abort) == now:
                    self.finish_transfer(send, now)
            if now == step + 1:
                return
            for send, had_packet in list(sends.items()):
                if self.start_transfer(send, had_packet, now):
                    del sends[send]
            times = [min(send.end, send.abort) for send in self.active] + [up for _, _, up, _ in self.contacts]
            now = min(time for time in [*times, *(send.copy.received for send in sends), step + 1] if time > now)

    def start_transfer(self, send, had_packet, now):
        """Returns whether the send has had its turn."""
        copy, busy = send.copy, {node for each in self.active for node in (each.sender, each.receiver)}
        downs = [down for other, _, down in self.list_contacts(send.sender, now, now) if other == send.receiver]
        if not downs or busy & {send.sender, send.receiver} or copy.received > now:
            return False
        if copy not in self.buffers[send.sender] or now >= copy.deadline:
            return True
        if self.rule == "spray" and self.has_packet(send.receiver, copy.packet) and not had_packet:
            return True
        if self.makes_room_at_start and self.evicts:
            self.make_room(send.receiver, copy.size, now)
        elif (
            self.makes_room_at_start
            and send.receiver != copy.destination
            and not self.has_room(send.receiver, copy.size)
        ):
            return True
        send.end, send.abort = now + copy.size / self.rate, min(downs[0], copy.deadline)
        self.active.append(send)
        self.log_event(now, "started", copy.packet, send.sender, send.receiver)
        return True

    def finish_transfer(self, send, now):
        copy = send.copy
        self.active.remove(send)
        if send.end > send.abort:
            cause = "expired" if now >= copy.deadline else "link_down"
            self.log_event(now, "aborted", copy.packet, send.sender, send.receiver, cause)
            return
        self.log_event(now, "sent", copy.packet, send.sender, send.receiver)
        copy.tokens -= 0 if send.keeps_tokens else send.tokens
        if not copy.tokens:
            self.buffers[send.sender].remove(copy)
        if send.receiver != copy.destination:
            fields = (copy.packet, send.receiver, copy.destination, copy.size, copy.deadline)
            self.store_copy(Copy(*fields, now, send.tokens, copy.hops + 1), now)
            self.make_room(send.receiver, 0, now)
            return
        if copy.packet not in self.delivered:
            self.log_event(now, "delivered", copy.packet, send.receiver, send.sender)
        self.delivered.add(copy.packet)
        for node in [send.receiver] if self.keeps_delivered else [send.receiver, send.sender]:
            self.listed[node].add(copy.packet)
