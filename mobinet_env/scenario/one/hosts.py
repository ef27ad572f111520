"""The ONE's host groups: their addresses, buffers, lifetimes and interfaces."""

from typing import NamedTuple

from mobinet_env.scenario.groups import MAX_NODES
from mobinet_env.scenario.one.settings import MAX_INTEGER, MAX_SECTION_COUNT, Section, Settings

_MAX_TTL_MINUTES = 10**7
_MAX_INTERFACE_COUNT = 16


class Interface(NamedTuple):
    """A `SimpleBroadcastInterface`."""

    name: str
    range_m: float
    link_rate: int  # bytes/s


class HostGroup(NamedTuple):
    """The settings of a group that do not depend on its movement or router."""

    section: Section
    group_id: str  # The prefix of its hosts' names.
    addresses: range
    buffer_bytes: int | None  # None is The ONE's default, which is never full.
    ttl_minutes: int | None  # Of the messages that its hosts create.
    interfaces: list[Interface]


def read_host_groups(settings: Settings) -> list[HostGroup]:
    """Return the groups that have hosts. Problems are added to `settings`, unless they leave the addresses unknown."""
    groups: list[HostGroup] = []
    scenario = settings.get_section("Scenario")
    for number in range(1, scenario.get_integer("nrofHostGroups", minimum=1, maximum=MAX_SECTION_COUNT) + 1):
        section = settings.get_section(f"Group{number}", "Group")
        first_address = groups[-1].addresses.stop if groups else 0
        addresses = range(first_address, first_address + section.get_integer("nrofHosts"))
        if addresses.stop > MAX_NODES:
            raise section.make_error("nrofHosts", f"the scenario exceeds the limit of {MAX_NODES:,} hosts")
        if addresses:
            groups.append(_read_group(settings, section, addresses))
    if sum(len(group.addresses) for group in groups) < 2:
        raise scenario.make_error("nrofHostGroups", "the groups have fewer than 2 hosts in total")
    return groups


def _read_group(settings: Settings, section: Section, addresses: range) -> HostGroup:
    group_id, buffer_bytes, ttl_minutes, interfaces = "", None, None, []
    with settings.collect_problems():
        group_id = section.get_text("groupID")
    with settings.collect_problems():
        size = section.get_integer("bufferSize", MAX_INTEGER, minimum=1, maximum=10**15)
        buffer_bytes = None if size == MAX_INTEGER else size
    with settings.collect_problems():
        if section.get_integer("msgTtl", -1, minimum=-1) != -1:
            ttl_minutes = section.get_integer("msgTtl", minimum=1, maximum=_MAX_TTL_MINUTES)
    with settings.collect_problems():
        for number in range(1, section.get_integer("nrofInterfaces", maximum=_MAX_INTERFACE_COUNT) + 1):
            with settings.collect_problems():
                interfaces.append(_read_interface(settings, section.get_text(f"interface{number}")))
    with settings.collect_problems():
        if section.get_integer("nrofApplications", 0):
            section.refuse_setting("nrofApplications", "applications")
    with settings.collect_problems():
        if section.get_number("net.scanInterval", 0):
            section.refuse_setting("net.scanInterval", "scan intervals")
    for name, feature in (("initialEnergy", "The ONE's energy model"), ("mtaPolicy", "transfer accept policies")):
        if name in section:
            section.refuse_setting(name, feature)
    return HostGroup(section, group_id, addresses, buffer_bytes, ttl_minutes, list(dict.fromkeys(interfaces)))


def _read_interface(settings: Settings, name: str) -> Interface:
    """After a problem, the result has placeholder values, so that the other settings can still be checked."""
    section, range_m, link_rate = settings.get_section(name), 1.0, 1
    with settings.collect_problems():
        section.get_choice("type", ["SimpleBroadcastInterface"], "interface")
        range_m = section.get_number("transmitRange", maximum=1e9)
        link_rate = section.get_integer("transmitSpeed", minimum=1, maximum=10**15)
    return Interface(name, range_m, link_rate)
