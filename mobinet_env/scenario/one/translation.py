"""The translation of one run of a settings file into a `Scenario`."""

import functools
import math
import statistics
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mobinet_env.errors import InputError
from mobinet_env.scenario.builder import build_scenario
from mobinet_env.scenario.messages import Message
from mobinet_env.scenario.one.event_files import LinkEvent, load_events
from mobinet_env.scenario.one.generators import MAX_MESSAGE_COUNT, MessageEvent, generate_messages
from mobinet_env.scenario.one.hosts import HostGroup, read_host_groups
from mobinet_env.scenario.one.network import translate_listed_links, translate_simulated_links
from mobinet_env.scenario.one.routers import Router, translate_router
from mobinet_env.scenario.one.settings import MAX_INTEGER, MAX_SECTION_COUNT, Settings
from mobinet_env.scenario.settings import Scenario

_MAX_END_TIME = 1e9  # s
_MAX_SUMMED_UPDATES = 10**7
_UNLIMITED_COPIES = 10**9
_TTL_CHECK_INTERVAL = 60  # s


@dataclass(frozen=True)
class OneRun:
    """One run of a settings file."""

    scenario: Scenario  # Movement, radios, buffers, messages and deadlines, with MobiNet's rules for any policy.
    router: Router | None  # None if it was not requested.
    seed: int  # MovementModel.rngSeed, modulo 2**32.
    notes: tuple[str, ...]  # What the user should know about the translation.
    end_time: float  # s: The ONE's clock when it stops. The scenario lasts until the next whole second.
    update_interval: float  # s
    groups: list[HostGroup]
    messages: list[MessageEvent]  # In order of time, and so indexed by packet id.

    @functools.cached_property
    def router_scenario(self) -> Scenario:
        """`scenario` with the rules of the file's router, to be run under `router.policy`."""
        if self.router is None:
            raise InputError(f"{self.scenario.name} was loaded with with_router=False")
        return build_scenario(self.scenario, **self.router.settings)


def load_one_settings(
    *files: str | Path,
    run_index: int = 0,
    overrides: Mapping[str, object] | None = None,
    directory: str | Path = ".",
    with_router: bool = True,
) -> OneRun:
    """Translate settings files of The ONE.

    Args:
        files: Later files override earlier ones, and all override `default_settings.txt`.
        run_index: Selects the item of each run array `[a; b; c]`. It counts from 0.
        overrides: The ONE's keys and values, such as `{"Group.bufferSize": "20M"}`, as if in one more file.
        directory: The working directory for `default_settings.txt` and relative paths.
        with_router: Whether to translate the router too, and refuse an unsupported one.

    Raises:
        InputError: The message lists every invalid or unsupported setting, one line each.
    """
    if not files:
        raise InputError("give at least one settings file")
    return translate_settings(Settings(files, run_index, overrides, directory), with_router)


def translate_settings(settings: Settings, with_router: bool = True) -> OneRun:
    """Translate `settings`, or raise a `SettingsError` with all problems, including those recorded earlier."""
    run = None
    with settings.collect_problems():
        run = _translate_run(settings, with_router)
    settings.raise_problems()
    assert run is not None
    return run


def _translate_run(settings: Settings, with_router: bool) -> OneRun:
    section = settings.get_section("Scenario")
    name, seed, end_time, update_interval, simulates_links = "", 0, 1.0, 1.0, True
    with settings.collect_problems():
        name = section.get_filled_text("name")
    with settings.collect_problems():
        seed = settings.get_section("MovementModel").get_integer("rngSeed", 0, minimum=-MAX_INTEGER - 1) % 2**32
    with settings.collect_problems():
        update_interval = section.get_number("updateInterval", minimum=1e-6, maximum=_MAX_END_TIME)
    with settings.collect_problems():
        end_time = _compute_end_time(section.get_number("endTime", minimum=1, maximum=_MAX_END_TIME), update_interval)
    with settings.collect_problems():
        simulates_links = section.get_boolean("simulateConnections")
    groups = read_host_groups(settings)
    router = translate_router(settings, [group.section for group in groups]) if with_router else None
    if router:
        router.settings["transfer_resolution"] = update_interval
    messages, link_events = _read_events(settings, groups[-1].addresses.stop, end_time)
    steps = math.floor(end_time) + 1

    if simulates_links and any(interface.range_m for group in groups for interface in group.interfaces):
        network = translate_simulated_links(settings, groups, link_events)
    else:
        network = translate_listed_links(name, groups, link_events, steps)
    settings.raise_problems()
    if not with_router:
        _note_coarse_updates(settings, groups, messages, update_interval)
    try:
        scenario = build_scenario(
            name=name,
            steps=steps,
            cooldown=0,
            buffer=_UNLIMITED_COPIES,
            deadline_resolution=_TTL_CHECK_INTERVAL,
            messages=tuple(_convert_message(message) for message in messages),
            **network,
        )
    except InputError as error:
        raise InputError(f"{settings.files[-1]}: {error}") from None
    return OneRun(scenario, router, seed, tuple(settings.notes), end_time, update_interval, groups, messages)


def _compute_end_time(end_time: float, update_interval: float) -> float:
    """Return the first time at or after `end_time` that repeated floating-point addition of the interval reaches."""
    update_count = math.ceil(end_time / update_interval)
    if update_count > _MAX_SUMMED_UPDATES:
        return end_time
    times = np.cumsum(np.full(update_count + 2, update_interval))
    return float(times[np.searchsorted(times, end_time)])


def _read_events(settings: Settings, host_count: int, end_time: float) -> tuple[list[MessageEvent], list[LinkEvent]]:
    messages: list[MessageEvent] = []
    link_events: list[LinkEvent] = []
    source_count = 0
    with settings.collect_problems():
        source_count = settings.get_section("Events").get_integer("nrof", maximum=MAX_SECTION_COUNT)
    for number in range(1, source_count + 1):
        section = settings.get_section(f"Events{number}")
        with settings.collect_problems():
            if "filePath" in section:
                if not (events := load_events(settings, section.get_input_path("filePath"), host_count)):
                    settings.add_note(f"{section.get_text('filePath')} has no events")
                messages += [event for event in events if isinstance(event, MessageEvent) and event.time <= end_time]
                link_events += [event for event in events if isinstance(event, LinkEvent) and event.time <= end_time]
            elif "class" in section:
                messages += generate_messages(section, host_count, end_time, MAX_MESSAGE_COUNT - len(messages))
    messages.sort(key=lambda message: message.time)
    first_uses: dict[str, MessageEvent] = {}
    for message in messages:
        if (first := first_uses.setdefault(message.id, message)) is not message:
            problem = f"the message id {message.id} is also used at {first.location}, and The ONE confuses the two"
            settings.add_problem(InputError(f"{message.location}: {problem}"))
            break
    return messages, link_events


def _convert_message(message: MessageEvent) -> Message:
    return Message(message.time, message.source, message.destination, message.size, message.location)


def _note_coarse_updates(
    settings: Settings, groups: list[HostGroup], messages: list[MessageEvent], update_interval: float
) -> None:
    rates = [interface.link_rate for group in groups for interface in group.interfaces]
    if messages and rates:
        seconds = statistics.fmean(message.size for message in messages) / min(rates)
        if update_interval > seconds / 4:
            settings.add_note(
                f"transfers are short compared with Scenario.updateInterval = {update_interval:g}; The ONE's routers"
                " take whole intervals for each, and other policies do so only if you set transfer_resolution"
            )
