"""What a run will need, estimated before it starts. What cannot be foreseen is checked as the arrays grow."""

import math

from mobinet_env.errors import InputError
from mobinet_env.memory import require_memory
from mobinet_env.records import PACKET
from mobinet_env.scenario.settings import UNLIMITED_STEPS, Scenario

MAX_DRAWS_PER_SECOND = 100_000  # Of new packets, and of new flows.
MAX_FLOWS = 200_000_000  # In a run.
_ENDLESS_RUN_STEPS = 50_000  # What a run with no end counts for.
_LINK_BYTES = 42  # For each direction, with room to grow.
_RECORD_COPIES = 4  # Held at once while a result is sorted and measured.


def check_limits(scenario: Scenario, keeps_packets: bool) -> None:
    """Raise an `InputError` if the scenario's links, flows or packet records would exhaust memory or time."""
    if scenario.trace is None:
        x_min, y_min, x_max, y_max = scenario.get_bounds()
        area = max(1.0, x_max - x_min) * max(1.0, y_max - y_min)
        link_count = sum(
            len(ranges) ** 2 * min(1.0, math.pi * float((ranges.clip(max=math.sqrt(area)) ** 2).mean()) / area)
            for ranges in (column[column > 0] for column in scenario.node_table.ranges.T)
        )
        require_memory(link_count * _LINK_BYTES, f"about {link_count / 2:,.0f} links")
    if scenario.messages is not None or not scenario.packet_rate:
        return
    is_endless = scenario.steps == UNLIMITED_STEPS
    steps = _ENDLESS_RUN_STEPS if is_endless else scenario.steps - scenario.cooldown
    mean_flows = scenario.node_count * scenario.flows_per_node
    packet_rate, flow_rate = mean_flows * scenario.packet_rate, mean_flows / scenario.flow_duration
    if packet_rate > MAX_DRAWS_PER_SECOND:
        raise InputError(f"{packet_rate:g} packets a second exceed the limit of {MAX_DRAWS_PER_SECOND}")
    if flow_rate > MAX_DRAWS_PER_SECOND or flow_rate * steps > MAX_FLOWS:
        raise InputError(
            f"flows_per_node={scenario.flows_per_node:g} and flow_duration={scenario.flow_duration:g} start "
            f"{flow_rate:,.0f} flows a second; the limits are {MAX_DRAWS_PER_SECOND:,} a second and {MAX_FLOWS:,} a run"
        )
    if keeps_packets and not is_endless:
        packet_count = packet_rate * steps
        description = f"the records of about {packet_count:,.0f} packets"
        require_memory(packet_count * PACKET.itemsize * _RECORD_COPIES, description)
