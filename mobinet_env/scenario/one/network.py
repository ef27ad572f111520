"""The ONE's host groups as node groups, with links from movement or from event files.

What groups inherit from `Group.*`, and the first interface, become settings of the scenario. So `buffer_bytes`,
`ttl_seconds`, `range_m` and `link_rate` can be changed as for any other scenario.
"""

from typing import Any

from mobinet_env.scenario.groups import NodeGroup, Radio
from mobinet_env.scenario.one.event_files import LinkEvent
from mobinet_env.scenario.one.hosts import HostGroup
from mobinet_env.scenario.one.links import build_contact_trace, resolve_interfaces
from mobinet_env.scenario.one.movement import MovementTranslator
from mobinet_env.scenario.one.settings import Settings

type _Fields = dict[str, Any]


def translate_simulated_links(settings: Settings, groups: list[HostGroup], link_events: list[LinkEvent]) -> _Fields:
    """Return the scenario settings of hosts that link when they are in range. Problems are added to `settings`."""
    main = next(interface for group in groups for interface in group.interfaces if interface.range_m)
    translator, group_fields = MovementTranslator(settings), []
    for group in groups:
        radios = tuple(Radio(item.name) if item == main else Radio(*item) for item in group.interfaces if item.range_m)
        group_fields.append({"nodes": len(group.addresses), "radios": radios})
        with settings.collect_problems():
            group_fields[-1]["mobility"] = translator.translate_group(group.section, len(group.addresses))
    with settings.collect_problems():
        optimization = settings.get_section("Optimization")
        if optimization.get_boolean("simulateConnectionsOnce", False) and not all(map(_is_stationary, groups)):
            optimization.refuse_setting("simulateConnectionsOnce", "fixed links between moving hosts")
    if link_events:
        zero_range_names = {item.name for group in groups for item in group.interfaces if not item.range_m}
        if zero_range_names:  # The ONE never updates such an interface, so its link events do take effect.
            for name in sorted(
                zero_range_names & {item.interface for item in resolve_interfaces(link_events, groups)[0]}
            ):
                settings.get_section(name).refuse_setting("transmitRange", "link events beside simulated connections")
        settings.add_note("link events are ignored, as in The ONE, because Scenario.simulateConnections is true")
    return {"range_m": main.range_m, "link_rate": main.link_rate, **_create_node_groups(groups, group_fields)}


def translate_listed_links(name: str, groups: list[HostGroup], events: list[LinkEvent], steps: int) -> _Fields:
    """Return the scenario settings of hosts that link only through event files. Their movement is irrelevant."""
    for group in groups:
        for key in ("net.activeTimes", "net.activePeriods"):
            if key in group.section:
                group.section.refuse_setting(key, "inactive radios with link events")
    events, rates = resolve_interfaces(events, groups)
    group_fields: list[_Fields] = [
        {"ids": tuple(map(str, group.addresses)), "link_rate": None if rate == rates[0] else rate}
        for group, rate in zip(groups, rates, strict=True)
    ]
    trace = build_contact_trace(name, events, groups[-1].addresses.stop, steps)
    return {"trace": trace, "link_rate": rates[0], **_create_node_groups(groups, group_fields)}


def _is_stationary(group: HostGroup) -> bool:
    return group.section.get_text("movementModel") == "StationaryMovement"


def _create_node_groups(groups: list[HostGroup], group_fields: list[_Fields]) -> _Fields:
    """Return `groups`, `buffer_bytes` and `ttl_seconds` as scenario settings."""
    shared: _Fields = {}
    for field, key, values in (
        ("buffer_bytes", "bufferSize", [group.buffer_bytes for group in groups]),
        ("ttl_seconds", "msgTtl", [group.ttl_minutes and 60 * group.ttl_minutes for group in groups]),
    ):
        for group, fields, value in zip(groups, group_fields, values, strict=True):
            is_inherited = None not in values and group.section.get_entry(key).key == f"Group.{key}"
            (shared if is_inherited else fields)[field] = value
    names = [group.section.namespaces[0] for group in groups]
    return shared | {
        "groups": tuple(NodeGroup(name, **fields) for name, fields in zip(names, group_fields, strict=True))
    }
