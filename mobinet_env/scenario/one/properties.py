"""Java's properties format, in which The ONE's settings are written."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from mobinet_env.errors import InputError

MAX_FILE_BYTES = 10_000_000
_WHITESPACE = " \t\f"
_ENTRY = re.compile(r"((?:\\.|[^=: \t\f])*+)[ \t\f]*+[=:]?+(.*)", re.DOTALL)
# Any other backslash is kept: in `data\roads.wkt` it separates directories, though Java would read a carriage return.
_ESCAPE = re.compile(r"\\([\\=:#! ])|\\u([0-9a-fA-F]{4})")


class Entry(NamedTuple):
    """One `key = value` line."""

    key: str
    value: str
    path: str
    line_number: int  # 0 for a value that was passed in Python.

    @property
    def location(self) -> str:
        """The file and line, for messages."""
        return f"{self.path}, line {self.line_number}" if self.line_number else self.path


def load_properties(path: Path) -> dict[str, Entry]:
    """Read a settings file. The last entry of a repeated key is kept."""
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(MAX_FILE_BYTES + 1)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
    if len(text) > MAX_FILE_BYTES:
        raise InputError(f"{path} exceeds the limit of {MAX_FILE_BYTES // 10**6} MB for a settings file")
    if "\0" in text:
        raise InputError(f"{path} is binary or UTF-16; save the settings as UTF-8 text")
    return parse_properties(text, str(path))


def parse_properties(text: str, path: str) -> dict[str, Entry]:
    """Parse the content of a settings file, whose lines end in a line feed. `path` is recorded in each entry."""
    entries = {}
    for line_number, line in _join_continued_lines(text):
        if match := _ENTRY.fullmatch(line):
            key, value = (_ESCAPE.sub(_decode_escape, part).strip() for part in match.groups())
            entries[key] = Entry(key, value, path, line_number)
    return entries


def _join_continued_lines(text: str) -> Iterator[tuple[int, str]]:
    """Yield the first line number and the content of each logical line that is not blank or a comment."""
    parts: list[str] = []
    for line_number, physical_line in enumerate([*text.split("\n"), ""], 1):
        line = physical_line.lstrip(_WHITESPACE)
        if not parts and line[:1] in ("", "#", "!"):
            continue
        if (len(line) - len(line.rstrip("\\"))) % 2:
            parts.append(line[:-1])
        else:
            yield line_number - len(parts), "".join([*parts, line])
            parts = []


def _decode_escape(match: re.Match[str]) -> str:
    return match[1] or chr(int(match[2], 16)).encode(errors="replace").decode()
