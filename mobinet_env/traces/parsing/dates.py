"""Clock times and dates as seconds."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime

import numpy as np

CLOCK = re.compile(r"(?:(\d{1,5}):)?(\d{1,9}):([0-5]\d):([0-5]\d(?:\.\d+)?)")  # SUMO puts days in front.
CLOCK_SUFFIX = re.compile(r"(?:^|[ T,_-]+)\d\d?:\d\d.*|(?<=^\d{8})\d{4,6}$")
ISO = "ISO8601"
_DAY_FORMATS = (
    *("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m-%d-%Y", "%d/%m/%y", "%m/%d/%y", "%d.%m.%y", "%Y/%m/%d"),
    *("%Y-%m-%d", "%Y%m%d", "%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%a, %d %b %Y"),
)
_CLOCK_FORMATS = (
    *(" %H:%M:%S", "", " %H:%M:%S.%f", " %H:%M", " %I:%M:%S %p", " %I:%M %p", " %H:%M:%S%z", " %H:%M:%S %z"),
    *(" %H:%M:%S %Z", ", %H:%M:%S", ", %I:%M:%S %p", "-%H:%M:%S", "%H%M", "%H%M%S"),
)


def parse_time(text: str) -> float:
    """Return one number, clock time or ISO date as seconds. A date with no offset is in UTC."""
    if clock := CLOCK.fullmatch(text):
        days, hours, minutes, seconds = map(float, clock.groups("0"))
        return ((days * 24 + hours) * 60 + minutes) * 60 + seconds
    try:
        return float(text)
    except ValueError:
        date = datetime.fromisoformat(text)
        return date.replace(tzinfo=date.tzinfo or UTC).timestamp()


def parse_dates(texts: Sequence[str], time_format: str) -> np.ndarray:
    """Return seconds since 1970 UTC, or NaN. A `time_format` of the day alone accepts any common clock after it."""
    import pandas as pd

    cells = np.array([text.removesuffix(" UTC") for text in texts] if texts[0].endswith("C") else texts, object)
    seconds, is_complete = np.full(len(cells), np.nan), time_format == ISO or re.search("%[HIM]", time_format)
    for clock_format in ("",) if is_complete else _CLOCK_FORMATS:
        if (is_pending := np.isnan(seconds)).any():
            dates = pd.to_datetime(cells[is_pending], format=time_format + clock_format, utc=True, errors="coerce")
            seconds[is_pending] = (dates.as_unit("us").to_numpy("M8[us]") - np.datetime64(0, "us")) / np.timedelta64(
                1, "s"
            )
    return seconds


def find_time_formats(text: str) -> list[str]:
    """Return the formats that the day of `text` fits, or else ISO 8601."""
    day = CLOCK_SUFFIX.sub("", text)
    is_iso = re.match(r"\d{4}-\d\d-\d\d(?!.*[AaPp][Mm]$)|\d{8}T", text)
    return [day_format for day_format in _DAY_FORMATS if not is_iso and _is_match(day, day_format)] or [ISO]


def _is_match(text: str, time_format: str) -> bool:
    try:
        return bool(datetime.strptime(text, time_format))
    except ValueError:
        return False
