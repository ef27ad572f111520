"""The ONE's external event files: lines of `time C id source destination size` and `time CONN a b up|down`."""

import re
from pathlib import Path
from typing import NamedTuple

from mobinet_env.errors import InputError
from mobinet_env.scenario.one.generators import MessageEvent
from mobinet_env.scenario.one.settings import MAX_INTEGER, Settings, parse_number

_HOST = re.compile(r"[^0-9]*+([0-9]{1,9})")
_UNSUPPORTED_ACTIONS = {"S": "send", "DE": "delivered", "A": "abort", "DR": "drop", "R": "remove"}


class LinkEvent(NamedTuple):
    """A link that comes up or goes down."""

    time: float  # s
    a: int  # Host addresses, a < b.
    b: int
    is_up: bool
    interface: str | None  # None means each host's first interface.


class _UnsupportedEventError(InputError):
    """A well-formed event that MobiNet cannot simulate."""


def load_events(settings: Settings, path: Path, host_count: int) -> list[MessageEvent | LinkEvent]:
    """Return the events of a file, in file order. The first unsupported event of each kind is added to `settings`."""
    events: list[MessageEvent | LinkEvent] = []
    refusals: dict[str, int] = {}
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            for line_number, line in enumerate(file, 1):
                words = line.partition("#")[0].split()
                try:
                    if words:
                        events.append(_parse_event(words, host_count, path, line_number))
                except _UnsupportedEventError as error:
                    refusals.setdefault(str(error), line_number)
                except InputError as error:
                    raise InputError(f"{path}, line {line_number}: {error}") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    for feature, line_number in refusals.items():
        settings.add_problem(InputError(f"{path}, line {line_number}: MobiNet does not support {feature}"))
    return events


def _parse_event(words: list[str], host_count: int, path: Path, line_number: int) -> MessageEvent | LinkEvent:
    match words:
        case [time, "CONN", a, b, state, *interface] if len(interface) < 2 and state.lower() in ("up", "down"):
            low, high = sorted(_parse_hosts(a, b, host_count))
            return LinkEvent(_parse_time(time), low, high, state.lower() == "up", interface[0] if interface else None)
        case [time, "C", message_id, source, destination, size_text, *response_size] if len(response_size) < 2:
            if response_size and parse_number(response_size[0]):
                raise _UnsupportedEventError("messages that request a response")
            size = parse_number(size_text)
            if not (size.is_integer() and 1 <= size <= MAX_INTEGER):
                raise InputError(f"the size must be an integer from 1 to {MAX_INTEGER} bytes, not {size_text}")
            hosts = _parse_hosts(source, destination, host_count)
            return MessageEvent(_parse_time(time), message_id, *hosts, int(size), f"{path}, line {line_number}")
        case [_, action, *_] if action in _UNSUPPORTED_ACTIONS:
            raise _UnsupportedEventError(f"external {_UNSUPPORTED_ACTIONS[action]} events ({action})")
    found = " ".join(words)[:60]
    raise InputError(f"expected 'time C id source destination size' or 'time CONN a b up|down', found {found!r}")


def _parse_time(text: str) -> float:
    try:
        if 0 <= (time := float(text)) <= 1e12:
            return time
    except ValueError:
        pass
    raise InputError(f"expected a time of at least 0 seconds, found {text[:40]!r}")


def _parse_hosts(first: str, second: str, host_count: int) -> tuple[int, int]:
    addresses = []
    for name in (first, second):
        if not (match := _HOST.fullmatch(name)) or name.startswith("-"):
            raise InputError(f"expected a host such as 3 or n3, found {name[:40]!r}")
        if int(match[1]) >= host_count:
            raise InputError(f"there is no host {name}; the last host is {host_count - 1}")
        addresses.append(int(match[1]))
    if addresses[0] == addresses[1]:
        raise InputError(f"the two hosts are both {addresses[0]}")
    return addresses[0], addresses[1]
