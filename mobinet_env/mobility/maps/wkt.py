"""Reading files of points and lines in well-known text (WKT)."""

import functools
import hashlib
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mobinet_env.errors import InputError
from mobinet_env.mobility.model import MAX_COORDINATE

MAX_FILE_BYTES = 200_000_000
_NESTING_DEPTHS = {"POINT": 1, "LINESTRING": 1, "MULTIPOINT": 2, "MULTILINESTRING": 2, "POLYGON": 2, "MULTIPOLYGON": 3}
_SEPARATOR = re.compile(r"(?:\s++|#[^\n]*+)*+")
_HEADER = re.compile(r"([A-Z]++)\s*+(?:ZM|Z|M)?\s*+(EMPTY|(?=\())", re.IGNORECASE)
_PARENTHESIS = re.compile(r"[()]")
_NUMBER = r"[-+]?+(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:[eE][-+]?+[0-9]++)?+"
_POINT = re.compile(rf"\s*+({_NUMBER})\s++({_NUMBER})(?:\s++{_NUMBER}){{0,2}}\s*+")


class Geometry(NamedTuple):
    """One coordinate list. A MULTI geometry gives one for each of its parts."""

    kind: str  # Such as "LINESTRING".
    line_number: int
    points: list[tuple[float, float]]  # (x, y), m


class WktFile:
    """The content of a WKT file. Two are equal if they have the same geometries."""

    def __init__(self, path: Path, geometries: list[Geometry]) -> None:
        self.path, self.geometries = path, geometries
        content = hashlib.sha256(repr([(geometry.kind, len(geometry.points)) for geometry in geometries]).encode())
        content.update(np.array([point for geometry in geometries for point in geometry.points]).tobytes())
        self.digest = content.hexdigest()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, WktFile) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def __repr__(self) -> str:
        return f"<WktFile {str(self.path)!r}>"

    def select_geometries(self, *kinds: str) -> list[Geometry]:
        """Return the geometries of these kinds, in file order."""
        return [geometry for geometry in self.geometries if geometry.kind in kinds]


def load_wkt(path: str | Path | WktFile) -> WktFile:
    """Read a file of WKT geometries separated by white space. Z and M values are ignored.

    Raises:
        InputError: The file is missing or malformed. The message has the line number.
    """
    if isinstance(path, WktFile):
        return path
    if not isinstance(path, str | Path):
        raise InputError(f"expected the path of a WKT file, not {path!r}")
    try:
        with Path(path).open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(MAX_FILE_BYTES + 1)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
    if len(text) > MAX_FILE_BYTES:
        raise InputError(f"{path} exceeds the limit of {MAX_FILE_BYTES // 10**6} MB for a WKT file")
    return parse_wkt(text, Path(path))


@functools.lru_cache(maxsize=32)
def parse_wkt(text: str, path: Path) -> WktFile:
    """Parse the content of a WKT file. `path` is used in error messages."""
    geometries: list[Geometry] = []
    index = previous_index = 0
    line_number = 1
    while (separator := _SEPARATOR.match(text, index)) and (index := separator.end()) < len(text):
        line_number += text.count("\n", previous_index, index)
        previous_index = index
        header = _HEADER.match(text, index)
        try:
            if not header or (kind := header[1].upper()) not in _NESTING_DEPTHS:
                found = text[index : index + 30].partition("\n")[0]
                raise InputError(f"expected a WKT geometry such as LINESTRING (0 0, 10 0), found {found!r}")
            parts, index = ([], header.end()) if header[2] else _split_parts(text, header.end(), kind)
            geometries += [Geometry(kind, line_number, _parse_points(part, kind)) for part in parts]
        except InputError as error:
            raise InputError(f"{path}, line {line_number}: {error}") from None
    return WktFile(path, geometries)


def _split_parts(text: str, index: int, kind: str) -> tuple[list[str], int]:
    """Return the innermost coordinate lists of the geometry whose "(" is at `index`, and the index after its end."""
    parts, depth, previous = [], 0, ""
    for parenthesis in _PARENTHESIS.finditer(text, index):
        content, pair = text[index : parenthesis.start()], previous + parenthesis[0]
        if pair == "()":
            if depth != _NESTING_DEPTHS[kind] and kind != "MULTIPOINT":
                raise InputError(f"{kind} needs {_NESTING_DEPTHS[kind]} levels of parentheses, found {depth}")
            parts.append(content)
        elif content.strip() != ("," if pair == ")(" else ""):
            raise InputError(f"{kind} has unbalanced parentheses or a missing comma near {content.strip()[-30:]!r}")
        index, previous = parenthesis.end(), parenthesis[0]
        depth += 1 if previous == "(" else -1
        if depth == 0:
            return parts, index
    raise InputError(f"{kind} has no closing parenthesis; is the file truncated?")


def _parse_points(text: str, kind: str) -> list[tuple[float, float]]:
    points = []
    for item in text.split(","):
        if not (match := _POINT.fullmatch(item)):
            raise InputError(f"expected the coordinates 'x y', found {item.strip()[:40]!r}")
        x, y = float(match[1]) + 0.0, float(match[2]) + 0.0  # Adding 0.0 turns -0.0 into 0.0.
        if abs(x) > MAX_COORDINATE or abs(y) > MAX_COORDINATE:
            raise InputError(f"the point ({x:g} {y:g}) exceeds the coordinate limit of {MAX_COORDINATE:g} m")
        points.append((x, y))
    if kind == "POINT" and len(points) > 1:
        raise InputError(f"POINT needs one pair of coordinates, found {len(points)}")
    return points
