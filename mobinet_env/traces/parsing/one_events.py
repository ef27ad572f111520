"""The ONE's event files, which may hold connection events and new messages together."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from mobinet_env.traces.parsing.cells import Rows
from mobinet_env.traces.parsing.source import make_line_error, quote_text, read_lines

EVENT = re.compile(r"(?i)\s*[-+\d.e]+\s+(?:CONN\s|C(?:\s+\S+){4})")
_FIELDS = {
    "CONN": ("time", "", "a", "b", "state", "interface"),
    "C": ("time", "", "", "source", "destination", "bytes"),
}
_MIN_FIELD_COUNTS = {"CONN": 5, "C": 6, "S": 4, "DE": 4, "A": 4, "DR": 4, "R": 4}
_HOST = re.compile(r"\D*0*(\d+)")


def read_events(path: Path, kind: str) -> tuple[Rows, Counter[str]]:
    """Return the events of one `kind`, "CONN" or "C", and the number of events of each other kind."""
    lines, words, other_counts, min_count = list[int](), list[str](), Counter[str](), _MIN_FIELD_COUNTS[kind]
    padding = [""] * (6 - min_count)
    for number, event in enumerate(map(str.split, read_lines(path)), 1):
        if not event or event[0][0] == "#":
            continue
        if len(event) == min_count and event[1] == kind:
            words += event
            words += padding
        elif len(event) < 2 or len(event) < _MIN_FIELD_COUNTS.get(event[1].upper(), np.inf):
            cause = "expected 'time CONN a b up', '... down' or 'time C id source destination bytes'"
            raise make_line_error(path, number, f"{cause}, not {quote_text(' '.join(event))}")
        elif event[1].upper() == kind:
            words += (*event, "")[:6]
        else:
            other_counts[event[1].upper()] += 1
            continue
        lines.append(number)
    cells = {role: words[index::6] for index, role in enumerate(_FIELDS[kind]) if role}
    return Rows(path, np.array(lines), cells), other_counts


def find_host_addresses(host_ids: Iterable[str]) -> dict[str, str]:
    """Map each id to The ONE's address for it, which is its number: `p3` is host `3`. Other ids map to themselves."""
    return {host_id: match[1] if (match := _HOST.fullmatch(host_id)) else host_id for host_id in host_ids}
