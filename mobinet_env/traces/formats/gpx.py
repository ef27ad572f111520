"""GPX files. Each track is a node."""

from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from mobinet_env.errors import InputError
from mobinet_env.traces.formats import position_table
from mobinet_env.traces.movement import Movement
from mobinet_env.traces.options import TraceOptions
from mobinet_env.traces.parsing.cells import CellFormat, Rows
from mobinet_env.traces.parsing.source import open_stream


def read(path: Path, options: TraceOptions) -> Movement:
    """A node's id is its track's name. A missing or repeated name gets the track's number, as in `#2`."""
    cell_format, options = CellFormat(), position_table.make_gps_options(options, "GPX")
    return position_table.assemble_trace(str(path), read_batches(path, cell_format), cell_format, options)


def read_batches(path: Path, cell_format: CellFormat, node_id: str | None = None) -> Iterator[Rows]:
    """Yield the points of each track that have a time. With `node_id`, all tracks belong to that node."""
    names, point_count, timed_count = set[str](), 0, 0
    for number, (name, values) in enumerate(_read_tracks(path, cell_format), 1):
        names.add(name := name if name and name not in names else f"{name}#{number}")
        cells = {role: values[index::4] for index, role in enumerate(("lat", "lon", "time", "z"))}
        has_time = np.array([bool(text.strip()) for text in cells["time"]], bool)
        lines, cells["node"] = np.arange(len(has_time)) + point_count + 1, [node_id or name] * len(has_time)
        point_count, timed_count = point_count + len(has_time), timed_count + int(has_time.sum())
        if not any(cells["z"]):
            del cells["z"]
        if has_time.any():
            yield Rows(path, lines, cells, cell_format).select_rows(has_time)
    if not timed_count:
        raise InputError(f"{path} holds no track points with a time")
    cell_format.notes["{} track points with no time are left out"] += point_count - timed_count


def _read_tracks(path: Path, cell_format: CellFormat) -> Iterator[tuple[str, list[str]]]:
    """Yield each track's name, and a flat list of the latitude, longitude, time and elevation of its points."""
    values: list[str] = []
    try:
        with open_stream(path) as stream:
            for _, element in ElementTree.iterparse(stream):
                if (tag := element.tag).endswith("trkpt"):
                    namespace = tag.removesuffix("trkpt")
                    values += element.get("lat", ""), element.get("lon", "")
                    values += element.findtext(f"{namespace}time", ""), element.findtext(f"{namespace}ele", "")
                    element.clear()
                elif tag.endswith("trk"):
                    yield element.findtext("{*}name", "").strip(), values
                    values = []
                    element.clear()
                elif tag.endswith(("wpt", "rtept")):
                    cell_format.notes["{} waypoints and route points are left out; only tracks are read"] += 1
    except (ElementTree.ParseError, LookupError, UnicodeError) as error:
        raise InputError(f"{path}: broken XML: {error}") from None
