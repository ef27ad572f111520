"""Every trace reader, on a file and on one ten times as long, which may take twelve times the time."""

import functools
import zipfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow.csv
import pyarrow.parquet

from mobinet_env.traces import load_trace, save_trace, trace_from_contacts, trace_from_positions
from mobinet_experiments.bench.cases import Case, Options, timed

_NODE_COUNT = 100
_FCD_ROW = '        <vehicle id="v{}" x="{:.2f}" y="{:.2f}" speed="8.25" angle="90.00" lane="e12_0"/>\n'


def cases(options: Options) -> Iterator[Case]:
    for factor in (1, 10):
        directory, steps = options.scratch / str(factor), factor * options.size(500)
        directory.mkdir()
        for name, path in write_samples(directory, steps):
            timer, rows = timed(functools.partial(load_trace, path)), steps * _NODE_COUNT
            if factor == 1:
                yield Case(name, timer, rows, "rows", warm_up=True)
            else:
                yield Case(f"{name}, 10x", timer, rows, "rows", against=name, at_least=10 / 12)


def generate_random_walk(steps: int, nodes: int) -> Iterator[np.ndarray]:
    """Yield each step's [node, (x, y)], to the centimetre."""
    rng, coordinates = np.random.default_rng(0), np.full((nodes, 2), 5000.0)
    for _ in range(steps):
        coordinates = (coordinates + rng.uniform(-8, 8, coordinates.shape)).round(2)
        yield coordinates


def write_fcd(path: Path, positions: Iterable[np.ndarray]) -> Path:
    with path.open("w", encoding="utf-8") as file:
        file.write("<fcd-export>\n")
        for step, coordinates in enumerate(positions):
            rows = "".join(map(_FCD_ROW.format, range(len(coordinates)), *coordinates.T.tolist(), strict=True))
            file.write(f'    <timestep time="{step}.00">\n{rows}    </timestep>\n')
        file.write("</fcd-export>\n")
    return path


def write_samples(directory: Path, steps: int) -> Iterator[tuple[str, Path]]:
    """Yield the name and path of a file of each kind, with a position or a contact for each step and node."""
    positions = np.array(list(generate_random_walk(steps, _NODE_COUNT)))
    dates = np.datetime_as_string(np.datetime64("2024-05-01T00:00:00") + np.arange(steps))

    def write_lines(name: str, lines: Iterable[str]) -> Path:
        (directory / name).write_text("\n".join(lines), encoding="utf-8")
        return directory / name

    def write_table(name: str, header: str, row: Callable[[int, int, float, float], str]) -> tuple[str, Path]:
        rows = (row(t, node, x, y) for t in range(steps) for node, (x, y) in enumerate(positions[t].tolist()))
        return name, write_lines(f"{name}.csv", [header, *rows])

    yield "SUMO XML", write_fcd(directory / "fcd.xml", positions)
    yield write_table("SUMO CSV", "timestep_time;vehicle_id;vehicle_x;vehicle_y", "{};v{};{};{}".format)
    yield write_table("position table", "time,node,x,y", "{},{},{},{}".format)
    yield write_table("GPS table", "time,id,lat,lon", lambda t, n, x, y: f"{dates[t]}Z,{n},{x / 1e5:.7f},{y / 1e5:.7f}")
    yield write_table("contact table", "a,b,start,end", lambda t, n, x, y: f"{n},{n + 1},{5 * t},{5 * t + 2}")
    yield write_table("sightings", "t,i,j", lambda t, n, x, y: f"{20 * (t + t // 3)},{n},{n + 1}")
    yield write_table(
        "dated contacts",
        "date,a,b,start,duration",
        lambda t, n, x, y: f"{dates[t][:10]},{n},{n + 1},{dates[t][11:]},0.5",
    )
    yield write_table(
        "WKT table", "time,id,wkt", lambda t, n, x, y: f"{t},{n},POINT({100 + x / 1e5:.7f} {y / 1e5:.7f})"
    )
    yield write_table(
        "ION plan", "m horizon +0", lambda t, n, x, y: f"a contact +{5 * t} +{5 * t + 2} {n} {n + 1} 1000"
    )
    yield write_table("ns-3", "", lambda t, n, x, y: f"now=+{t * 1e9:g}ns node={n} pos={x}:{y}:0 vel=0:0:0")
    yield from _write_gps_samples(directory, positions / 1e5, dates)
    with zipfile.ZipFile(directory / "table.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(directory / "position table.csv", "table.csv")
    yield "zip", directory / "table.zip"
    pyarrow.parquet.write_table(pyarrow.csv.read_csv(directory / "position table.csv"), directory / "table.parquet")
    yield "Parquet", directory / "table.parquet"
    tracks = (np.column_stack((np.arange(steps), positions[:, node])).ravel().tolist() for node in range(_NODE_COUNT))
    yield "BonnMotion", write_lines("walk.movements", (" ".join(map(str, track)) for track in tracks))
    movement = trace_from_positions(positions)
    for name, file in (("ns-2", "walk.tcl"), ("The ONE movement", "walk.one"), ("native", "walk.mntrace")):
        yield name, save_trace(movement, directory / file)[0]
    up, node = np.divmod(np.arange(steps * _NODE_COUNT // 2), _NODE_COUNT)  # A contact takes two rows.
    contacts = trace_from_contacts(node, node + 1, 5 * up, 5 * up + 2)
    yield "The ONE contacts", save_trace(contacts, directory / "contacts.txt", "one-contacts")[0]


def _write_gps_samples(directory: Path, degrees: np.ndarray, dates: np.ndarray) -> Iterator[tuple[str, Path]]:
    """Yield a GPX file and two directories of the tracks `degrees[step, node, (latitude, longitude)]`."""
    tracks = []
    for name in ("tables", "geolife"):
        (directory / name).mkdir()
    for node, track in enumerate(degrees.transpose(1, 0, 2).round(7).tolist()):
        fixes = [(lat, lon, date) for (lat, lon), date in zip(track, dates.tolist(), strict=True)]
        table = "".join(f"{lat},{lon},{date}\n" for lat, lon, date in fixes)
        (directory / "tables" / f"{node}.csv").write_text(f"lat,lon,time\n{table}", encoding="utf-8")
        table = "".join(f"{lat},{lon},0,0,0,{date[:10]},{date[11:]}\n" for lat, lon, date in fixes)
        (directory / "geolife" / f"{node}.plt").write_text("header\n" * 6 + table, encoding="utf-8")
        points = "".join(f'<trkpt lat="{lat}" lon="{lon}"><time>{date}Z</time></trkpt>\n' for lat, lon, date in fixes)
        tracks.append(f"<trk><name>{node}</name><trkseg>\n{points}</trkseg></trk>\n")
    (directory / "tracks.gpx").write_text(f"<gpx>{''.join(tracks)}</gpx>", encoding="utf-8")
    yield from {
        "GPX": directory / "tracks.gpx",
        "directory": directory / "tables",
        "GeoLife": directory / "geolife",
    }.items()
