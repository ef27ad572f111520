"""The contacts that a trace of positions has at a range."""

import numpy as np

from mobinet_env.contacts import find_contacts
from mobinet_env.errors import InputError
from mobinet_env.options import PositiveFloat, validate_value
from mobinet_env.records import CONTACT
from mobinet_env.scenario import make_scenario
from mobinet_env.traces.contacts import Contacts, Intervals
from mobinet_env.traces.trace import Trace


def compute_contacts(trace: Trace, range_m: float) -> Contacts:
    """Return the links that a simulation of `trace` has at `range_m` metres, with the same nodes and steps."""
    range_m = validate_value("the range", range_m, PositiveFloat)
    if not trace.has_positions:
        raise InputError(f"{trace.name} lists its contacts, so it takes no range")
    contacts = np.zeros(0, CONTACT)
    if len(trace.node_ids) > 1:
        contacts = find_contacts(make_scenario(trace=trace, range_m=range_m))
    up, down = (contacts[name].astype(np.int64) + trace.origin for name in ("up", "down"))
    return Contacts(
        name=trace.name,
        node_ids=trace.node_ids,
        start=trace.start,
        end=trace.end,
        intervals=Intervals(contacts["a"].copy(), contacts["b"].copy(), up, down),
        notes=trace.notes,
    )
