"""Contact plans of ION (`a contact +10 +40 1 2 5000`) and of CORE, which adds `a fixed hub mast 10mbit`."""

import math
import re
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from mobinet_env.errors import InputError
from mobinet_env.traces.contacts import Contacts, Intervals, build_contacts, merge_intervals
from mobinet_env.traces.fixes import NodeIndexer
from mobinet_env.traces.options import TraceOptions
from mobinet_env.traces.parsing.source import make_line_error, quote_text, read_content_lines

_OTHER_COMMAND = re.compile(r"[1a-z]$|[1a-z]\s")  # ION's commands are one character long.
_OFFSET = re.compile(r"\+?\d+(?:\.\d*)?")


def read(path: Path, options: TraceOptions) -> Contacts:
    """A contact in either direction links both nodes. Times are `+SECONDS` after the last `@`, or UTC dates."""
    ends, times, reference, is_absolute = list[str](), list[float](), None, set[bool]()
    notes = ["the plan's rates, losses and delays are not used; the setting link_rate gives links a rate"]
    for number, line in read_content_lines(path):
        words = line.split()
        command = " ".join(words[:2]).lower()
        try:
            if command == "a contact" and len(words) >= 6:
                up, down = (_parse_time(word, reference or 0.0) for word in words[2:4])
                is_absolute.update(reference is not None or "/" in word for word in words[2:4])
                if down < up or len(is_absolute) > 1:
                    cause = (
                        "ends before it starts" if len(is_absolute) == 1 else "mixes dates with offsets; add '@ DATE'"
                    )
                    raise make_line_error(path, number, f"this contact {cause}")
                ends += words[4:6]
                times += up, down
            elif command == "a fixed" and len(words) >= 4:
                ends += words[2:4]
                times += -math.inf, math.inf
            elif words[0] == "@" and len(words) == 2:
                reference = _parse_time(words[1], reference or 0.0) or None
            elif command == "s loop" and words[2:] not in ([], ["0"]):
                notes.append("the plan is set to loop, and is read once")
            elif command in ("a contact", "a fixed", "d contact") or not _OTHER_COMMAND.match(command):
                raise ValueError
        except InputError:
            raise
        except ValueError:
            cause = f"expected 'a contact START END NODE NODE RATE', not {quote_text(line)}"
            raise make_line_error(path, number, cause) from None

    nodes, seconds = NodeIndexer(), np.array(times)
    finite = seconds[np.isfinite(seconds)]
    if not len(finite) and not (times and math.isfinite(options.time_range[1])):
        raise InputError(f"{path} holds no timed contacts" + "; give the plan's length as end=" * bool(times))
    start = finite.min() if True in is_absolute or len(finite) == len(seconds) else 0.0
    span = (start, finite.max() if len(finite) else options.time_range[1])
    a, b = np.sort(nodes.get_indices(ends).reshape(-1, 2)).T
    listed = merge_intervals(Intervals(a, b, seconds[::2].clip(start), seconds[1::2]))
    return build_contacts(str(path), list(nodes.indices), listed, options, span=span, notes=notes)


def _parse_time(word: str, reference: float) -> float:
    if _OFFSET.fullmatch(word):
        return reference + float(word[:30])
    return datetime.strptime(word, "%Y/%m/%d-%H:%M:%S").replace(tzinfo=UTC).timestamp()
