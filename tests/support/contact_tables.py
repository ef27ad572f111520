"""Scenarios from hand-written contact tables."""

from mobinet_env import Message, make_scenario
from mobinet_env.traces import trace_from_contacts


def make_contact_scenario(contacts, messages, end=None, **settings):
    """Contacts are (a, b, up, down), and messages are (time, source, destination[, bytes]). The run starts at 0."""
    trace = trace_from_contacts(*zip(*contacts, strict=True))
    trace = trace.extend(0, end or trace.end)
    return make_scenario(trace=trace, messages=tuple(Message(*message) for message in messages), cooldown=0, **settings)


def list_events(result, *kinds):
    """Return (time, event, packet, node, peer, cause) with ids as text, for the given kinds of event or for all."""
    table = result.get_event_table()[["time", "event", "packet", "node", "peer", "cause"]].astype(object).fillna("")
    return [row for row in table.itertuples(index=False, name=None) if not kinds or row[1] in kinds]
