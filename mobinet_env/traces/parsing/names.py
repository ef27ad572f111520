"""Column names: their normal form, and the unit that they end in."""

import functools
import re
from collections.abc import Iterable

from mobinet_env.traces.parsing.source import quote_text

_UNIT_SPELLINGS = {
    **{"ns": "ns|nanos|nanoseconds?", "us": "us|μs|usecs?|micros|microseconds?", "serial": "serial"},
    **{"ms": "ms|msecs?|millis|milliseconds?", "s": "s|secs?|seconds?", "min": "mins?|minutes?"},
    **{"h": "h|hrs?|hours?", "day": "days?", "mm": "mm|millimet(?:er|re)s?", "cm": "cm|centimet(?:er|re)s?"},
    **{"m": "m|met(?:er|re)s?", "km": "kms?|kilomet(?:er|re)s?", "ft": "ft|feet|foot", "mi": "mi|miles?"},
    **{"nmi": "nmi|nautical miles?", "degrees": r"°.?|(?:decimal )?deg(?:rees?)?(?:[ _]\w+)?", "B": "b|bytes?"},
    **{
        "kB": "kb?|kilobytes?",
        "MB": "mb|megabytes?",
        "GB": "gb?|gigabytes?",
        "KiB": "kib",
        "MiB": "mib",
        "bit": "bits?",
    },
    "": "utc|gmt|local|unix|epoch|wgs ?84",
}


@functools.lru_cache(4096)
def normalise_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def split_words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z](?!\b))", " ", name).casefold())


def parse_unit(text: str) -> str | None:
    """Return the symbol of the unit that `text` spells, "" for a qualifier such as UTC, or None."""
    return next((unit for unit, pattern in _UNIT_SPELLINGS.items() if re.fullmatch(pattern, text.casefold())), None)


@functools.lru_cache(4096)
def split_unit(name: str) -> tuple[str, str]:
    """Return the normalised name and its unit, as in `time (ms)` or `x_km`. An unknown unit in brackets is kept."""
    if match := re.fullmatch(r"([^(\[]+)[(\[] *(?:in )?(.*?) *[)\]]\s*", name[:200]):
        return normalise_name(match[1]), match[2] if (unit := parse_unit(match[2])) is None else unit
    *words, last = split_words(name) or [""]
    unit = parse_unit(last) if words[-1:] != ["of"] and (words or len(last) > 1) else None  # Not "time of day".
    if unit is not None:
        return "".join(words[:-1] if words[-1:] == ["in"] else words), unit
    leading_units = (parse_unit(word) for word in words if word in ("km", "ms") or (len(word) > 3 and word[-1] in "st"))
    return normalise_name(name), next(filter(None, leading_units), "")  # As in "minutes since start".


def quote_names(names: Iterable[str]) -> str:
    return ", ".join(map(quote_text, list(names)[:20]))
