"""The public names that a compiled policy is written with. docs/policies.md has an example."""

from mobinet_env.beacons.tables import node_table
from mobinet_env.beacons.timers import TIMER_BYTES, Timers, new_timers, timer, update_timers
from mobinet_env.compiled.kernel import kernel, routine
from mobinet_env.compiled.random import between, uniform
from mobinet_env.compiled.struct import Stateless, Struct
from mobinet_env.constants import Fate
from mobinet_env.engine.decisions import copy_of, header_of, move
from mobinet_env.engine.gossip import spread
from mobinet_env.engine.links import are_linked, degree, distance
from mobinet_env.engine.packets import has_packet
from mobinet_env.engine.signal import battery_share, link_quality, send_control, send_cost
from mobinet_env.engine.state import World
from mobinet_env.policy import Compiled, Needs, Policy

__all__ = [
    "TIMER_BYTES",
    "Compiled",
    "Fate",
    "Needs",
    "Policy",
    "Stateless",
    "Struct",
    "Timers",
    "World",
    "are_linked",
    "battery_share",
    "between",
    "copy_of",
    "degree",
    "distance",
    "has_packet",
    "header_of",
    "kernel",
    "link_quality",
    "move",
    "new_timers",
    "node_table",
    "routine",
    "send_control",
    "send_cost",
    "spread",
    "timer",
    "uniform",
    "update_timers",
]
