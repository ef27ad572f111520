"""The ONE's routers, as policy specs and the scenario settings that give them The ONE's rules."""

from typing import Any, NamedTuple

from mobinet_env.scenario.one.settings import Section, Settings

_POLICIES = {
    "DirectDeliveryRouter": "direct",
    "FirstContactRouter": "first-contact",
    "EpidemicRouter": "epidemic",
    "SprayAndWaitRouter": "spray-wait",
    "ProphetRouter": "prophet-v1",
    "ProphetV2Router": "prophet-v2",
    "MaxPropRouter": "maxprop",
}
ROUTERS = tuple(_POLICIES)
_SEND_ORDERS = {"1": "random", "RANDOM": "random", "2": "oldest", "FIFO": "oldest"}
_MAX_HOPS = 10**9


class Router(NamedTuple):
    """The router of a settings file."""

    name: str  # The ONE's class.
    policy: str  # A spec for `make_policy`.
    settings: dict[str, Any]  # For `make_scenario`.


def translate_router(settings: Settings, groups: list[Section]) -> Router | None:
    """Return the router that all `groups` share. Problems are added to `settings`; the result may then be None."""
    values: dict[str, Any] = {}
    for name, read_value in (("router", _read_class), ("sendQueue", _read_order), ("deleteDelivered", _read_deletion)):
        for group in groups:
            with settings.collect_problems():
                value = read_value(group)
                if value != values.setdefault(name, value):
                    section = group if name in group else groups[0]
                    section.refuse_setting(name, f"groups that differ in {name}")
    if len(values) < 3:
        return None
    name = values["router"]
    deletes_copy = name in ("FirstContactRouter", "MaxPropRouter")
    if values["deleteDelivered"] and not deletes_copy and name != "DirectDeliveryRouter":
        groups[0].refuse_setting("deleteDelivered", f"deleteDelivered with {name}")
    scenario_settings = {
        "ttl": _MAX_HOPS,
        "drop_policy": "oldest",
        "make_room": "start",
        "arbitration": "last-sender",
        "free_control": True,
        "send_order": values["sendQueue"],
        "delivery_news": name == "MaxPropRouter",
        "keep_delivered": not (deletes_copy or values["deleteDelivered"]),
    }
    with settings.collect_problems():
        options = _read_options(settings.get_section(name), name)
        spec = ",".join([_POLICIES[name], *(f"{key}={value}" for key, value in options.items())])
        return Router(name, spec, scenario_settings)
    return None


def _read_class(group: Section) -> str:
    return group.get_choice("router", ROUTERS, "router")


def _read_order(group: Section) -> str:
    mode = group.get_text("sendQueue").upper() if "sendQueue" in group else "RANDOM"
    if mode not in _SEND_ORDERS:
        raise group.make_error("sendQueue", "expected RANDOM, FIFO, 1 or 2")
    return _SEND_ORDERS[mode]


def _read_deletion(group: Section) -> bool:
    return group.get_boolean("deleteDelivered", False)


def _read_options(section: Section, name: str) -> dict[str, object]:
    match name:
        case "FirstContactRouter":
            return {"refuse_late": "true"}
        case "SprayAndWaitRouter":
            mode = "binary" if section.get_boolean("binaryMode") else "source"
            return {"copies": section.get_integer("nrofCopies", minimum=1, maximum=10**9), "mode": mode}
        case "ProphetRouter" | "ProphetV2Router":
            factors = {key: section.get_number(key, maximum=1) for key in ("beta", "gamma") if key in section}
            return {"time_unit": section.get_integer("secondsInTimeUnit", minimum=1, maximum=10**9), **factors}
        case "MaxPropRouter":  # probSetMaxSize has no effect in The ONE 1.6.0.
            return {"alpha": section.get_number("alpha", 1.0), "max_entries": 0}
    return {}
