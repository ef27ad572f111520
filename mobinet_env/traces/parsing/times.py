"""A column of numbers, clock times or dates as seconds."""

import re

import numpy as np

from mobinet_env.errors import InputError
from mobinet_env.traces.options import SECONDS_PER_UNIT
from mobinet_env.traces.parsing import dates
from mobinet_env.traces.parsing.cells import Rows

TIME_OF_DAY = re.compile(r"\d\d?:\d\d")
DATE = re.compile(r"\d[-/.]\d\d?[-/.]\d|\d[ -][A-Za-z]{3,9}[ -]\d|[A-Za-z]{3} \d+, \d")
SERIAL_DATE_1970 = 25569  # Spreadsheets count days from 1899-12-30.
_COMPACT_DATE = re.compile(r"20\d\d[01]\d[0-3]\d(?:[0-2]\d[0-5]\d(?:[0-5]\d)?)")
_ZONE = re.compile(r"0:00[0:.]* ?(?:Z|UTC|GMT|[+-]00(?::?00)?)$")  # Matches a text whose digits are all zeroed.
_MAX_SECONDS = 1e11  # The year 5000.
_WRITE_ISO = "write dates as 2024-02-13 10:00:00"


def parse_times(rows: Rows, role: str) -> np.ndarray:
    """Return the column as seconds. The column `f"{role} date"`, if there is one, gives each time's day."""
    cell_format, first = rows.cell_format, rows.cells[role][0].strip()
    if f"{role} date" in rows.cells:
        return _parse_dated_clocks(rows, role)
    cell_format.unused_dates.update(rows.cells.get("date", ()))
    if dates.CLOCK.fullmatch(first) and not cell_format.time_format:
        cell_format.time_kind = "clock"
    elif cell_format.time_format or ":" in first or DATE.search(first) or _COMPACT_DATE.fullmatch(first):
        return _parse_dates(rows, role)
    return parse_durations(rows, role)


def parse_durations(rows: Rows, role: str) -> np.ndarray:
    """Return a column of clock times, or of numbers in the column's unit, as seconds."""
    if ":" in rows.cells[role][0]:
        texts = rows.parse_texts(role)
        seconds = {text: dates.parse_time(text) if dates.CLOCK.fullmatch(text) else np.nan for text in set(texts)}
        values = np.array([seconds[text] for text in texts])
        rows.check_cells(role, np.isnan(values), "is not a time in the format H:MM:SS")
        return values
    unit, numbers = rows.cell_format.units.get(role, "s"), rows.parse_numbers(role).clip(-1e30, 1e30)
    if unit not in SECONDS_PER_UNIT:
        advice = rows.cell_format.choose_advice("give time_unit=", "name one in the header")
        raise InputError(f"{rows.name}: unknown {role} unit {unit!r}; {advice} {', '.join(SECONDS_PER_UNIT)}")
    scale = SECONDS_PER_UNIT[unit]
    values = numbers / round(1 / scale) if scale <= 1 else np.round(numbers * scale, 6)
    if scale == 86400:  # Restore the whole seconds that rounding to the printed decimals has shifted.
        decimal_count = max(len(re.sub(r"^[^.,]*.?", "", cell.strip())) for cell in rows.cells[role])
        values = np.where(
            np.abs(values - values.round()) <= 5e4 / 10.0 ** min(decimal_count, 8), values.round(), values
        )
        values -= 86400 * SERIAL_DATE_1970 * (unit == "serial" and role != "duration")
    if (is_too_large := np.abs(values) > _MAX_SECONDS).any():
        likely_unit = ("ms", "us", "ns")[np.searchsorted((1e14, 1e17), abs(numbers[is_too_large.argmax()]))]
        advice = rows.cell_format.choose_advice(f"give time_unit={likely_unit}", f"head it 'time ({likely_unit})'")
        rows.check_cells(role, is_too_large, f"is too large for the unit {unit}; correct it, or {advice}")
    return values


def _parse_dated_clocks(rows: Rows, role: str) -> np.ndarray:
    date_role, cell_format = f"{role} date", rows.cell_format
    days, clocks = rows.parse_texts(date_role), rows.parse_texts(role)
    if not cell_format.time_format and re.fullmatch(r"\d{1,5}(?:\.0+)?", days[0]):  # Day numbers, or serial dates.
        numbers = rows.parse_numbers(date_role)
        cell_format.time_kind = "date"
        return 86400 * (numbers - SERIAL_DATE_1970 * (numbers > SERIAL_DATE_1970)) + parse_durations(rows, role)
    stripped = {day: dates.CLOCK_SUFFIX.sub("", day) for day in set(days)}
    days = [stripped[day] for day in days]
    is_elapsed = ":" not in clocks[0] or dates.CLOCK.fullmatch(clocks[0])  # Timetables go past 24:00:00.
    if is_elapsed and not re.search("%[HI]", cell_format.time_format or ""):
        return _parse_dates(rows.replace_cells(**{date_role: days}), date_role) + parse_durations(rows, role)
    return _parse_dates(rows.replace_cells(**{role: list(map(" ".join, zip(days, clocks, strict=True)))}), role)


def _parse_dates(rows: Rows, role: str) -> np.ndarray:
    texts, cell_format = rows.parse_texts(role), rows.cell_format
    formats = [cell_format.time_format] if cell_format.time_format else dates.find_time_formats(texts[0])
    if not cell_format.time_format and TIME_OF_DAY.match(texts[0]):
        formats = ["%I:%M:%S %p", "%I:%M %p"] if texts[0][-1] in "Mm" else ["%H:%M", "%M:%S", "%H:%M:%S%z"]
    try:
        results = {name: dates.parse_dates(texts, name) for name in formats}
        if preferred := cell_format.preferred_time_format:
            results = {preferred: dates.parse_dates(texts, preferred)} | results
    except (ValueError, re.error) as error:
        raise InputError(f"{rows.name}: time_format: {error}") from None
    best = min(results, key=lambda name: np.isnan(results[name]).sum())
    shapes = "\0".join(texts).translate(str.maketrans("123456789", "0" * 9)).split("\0", len(texts) - 1)
    # pandas would read "now" as the current time, and a short number as an ISO year.
    invalid_shapes = {shape for shape in set(shapes) if "0" not in shape or (best == dates.ISO and len(shape) < 8)}
    is_invalid = np.isnan(results[best]) | ([shape in invalid_shapes for shape in shapes] if invalid_shapes else False)
    advice = cell_format.choose_advice("give time_format= in the codes of strptime", _WRITE_ISO)
    rows.check_cells(role, is_invalid, f"is not a date in the format {best}; {advice}")
    rivals = [name for name in results if name != best != preferred and not np.isnan(results[name]).any()]
    for rival in rivals:
        advice = cell_format.choose_advice(f"add time_format={best} or time_format={rival}", _WRITE_ISO)
        rows.check_cells(role, results[rival] != results[best], f"fits two layouts; {advice}")
    cell_format.time_format = None if rivals else best
    zones = {shape: bool(_ZONE.search(shape)) for shape in set(shapes)}
    cell_format.is_zoned = zones[shapes[0]] if cell_format.is_zoned is None else cell_format.is_zoned
    if set(zones.values()) != {cell_format.is_zoned}:
        is_mixed = [zones[shape] != cell_format.is_zoned for shape in shapes]
        rows.check_cells(role, is_mixed, "mixes dates with and without a time zone")
    cell_format.time_kind = "date" if best == dates.ISO or re.search("%[Yydj]", best) else "clock"
    return results[best] if cell_format.time_kind == "date" else results[best] % 86400
