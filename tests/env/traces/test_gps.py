"""GPS tracks: failed and wild fixes, heights, gaps, and the containers that tracks come in."""

import gzip
import zipfile

import numpy as np
import pandas as pd
import pytest

from mobinet_env import InputError
from mobinet_env.traces import load_trace, trace_from_fixes

HEADER = "time,node,lat,lon"


def make_track(node, speed, count=20, period=20, lon=9.3):
    """Return rows of a node that moves north at `speed` m/s."""
    return [[1_700_000_000 + k * period, node, 47 + k * period * speed / 111_195, lon] for k in range(count)]


def format_table(rows, header=HEADER):
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n"


def build_expected(rows):
    time, node, lat, lon = zip(*rows, strict=True)
    return trace_from_fixes(time, node, lon, lat, units="degrees")


@pytest.mark.parametrize("speed", [0, 1.4, 30, 250])
@pytest.mark.parametrize("indices", [[7], [0], [19], [1], [18], [7, 8, 9], [4, 6, 15]], ids=str)
@pytest.mark.parametrize("fix", [(47.6, 9.9), (-47, 9.3), (0, 0), (91, 181), ("", "NA"), (47, 0)], ids=str)
def test_bad_fixes_are_dropped_and_counted(load, speed, indices, fix):
    rows = make_track("a", speed) + make_track("b", speed, lon=9.301)
    trace = load(format_table([[*row[:2], *fix] if index in indices else row for index, row in enumerate(rows)]))
    assert trace == build_expected([row for index, row in enumerate(rows) if index not in indices])
    assert [note.split()[0] for note in trace.notes] == [str(len(indices))]


@pytest.mark.parametrize(
    "speeds",
    [[250] * 9, [0] * 30 + [60, 120, 250, 250, -250, -250, -90, 0], [600] * 9, [30, -30] * 5, [0] * 9 + [80]],
    ids=["cruise", "takeoff and return", "supersonic", "shuttle", "departure"],
)
def test_fast_tracks_are_kept(load, speeds):
    lats = 47 + np.cumsum([0, *speeds]) * 60 / 111_195
    rows = [[1_700_000_000 + 60 * k, "a", lat, 9.3] for k, lat in enumerate(lats.tolist())]
    assert load(format_table(rows)) == build_expected(rows)


@pytest.mark.parametrize(("count", "good_count"), [(2, 1), (40, 15)])
def test_sign_flip_of_track_end_is_dropped(load, count, good_count):
    track, others = make_track("a", 1, count), make_track("b", 1, 60)
    flipped = [[*row[:3], -row[3]] for row in track[good_count:]]
    assert load(format_table(track[:good_count] + flipped + others)) == build_expected(track[:good_count] + others)


def test_teleporting_sumo_vehicle_is_kept(load):
    rows = [[t, "a", 9.3 + t / 1e5 + 0.05 * (t == 5), 47] for t in range(12)]
    trace = load(format_table(rows, "timestep_time,vehicle_id,vehicle_x,vehicle_y"))
    assert trace.degrees("a", 5) == pytest.approx((9.35005, 47))


def test_track_through_null_island_is_kept(load):
    assert load(f"{HEADER}\n0,a,0,0\n30,a,0.001,0\n").end == 30


@pytest.mark.parametrize("column", ["alt", "Altitude (ft)", "elevation"])
def test_heights_are_refused_only_in_the_air(load, column):
    rows, rng = make_track("a", 1.4) + make_track("b", 1.4, lon=9.3001), np.random.default_rng(0)
    ground = [[*row, 400 + 2e4 * (row[2] - 47) + rng.normal(0, 15)] for row in rows]
    assert load(format_table(ground, f"{HEADER},{column}")).notes == ("heights are ignored",)
    with pytest.raises(InputError, match="flatten=true"):
        load(format_table([[*row, 500 * (row[1] == "b")] for row in rows], f"{HEADER},{column}"))


def test_vehicle_with_one_fix_does_not_stay(load):
    trace = load(format_table(make_track("a", 1, count=1) + make_track("b", 1)))
    assert trace.present([0, 1], [0, 0]).tolist() == [True, False]


def test_gap_note_counts_gaps_in_cut(load):
    track = make_track("a", 1, count=60)
    rows = track[:10] + track[20:30] + track[40:]
    assert "2 gaps of more than 100 s" in load(format_table(rows)).notes[0]
    assert "1 gaps of more than 100 s" in load(format_table(rows), end=track[25][0]).notes[0]
    slow_node = make_track("b", 1, count=12, period=120)
    assert "2 gaps longer than 5 of their own" in load(format_table(rows + slow_node)).notes[0]


def test_point_order_is_refused_unless_known(load):
    rows = make_track("a", 1)
    text = format_table([[t, node, f"POINT ({lon} {lat})"] for t, node, lat, lon in rows], "time,node,geometry")
    with pytest.raises(InputError, match="point_order=lon_lat"):
        load(text)
    assert load(text, point_order="lon_lat") == build_expected(rows)
    assert load(text.replace("(9.3", "(109.3")).degrees("a", rows[0][0]) == pytest.approx((109.3, 47))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("container", ["gpx", "gpx files", "geolife", "directory", "parquet", "zip", "wkt"])
def test_containers_give_same_trace(tmp_path, seed, container):
    rng, path = np.random.default_rng(seed), tmp_path / "data"
    table = pd.DataFrame({"node": np.repeat(["a", "b", "c"], 8)})
    seconds = 1_700_000_000 + rng.integers(10, 30, (3, 8)).cumsum(axis=1).ravel()
    table["lat"], table["lon"] = np.c_[[-33.9, 151.2]] + rng.normal(0, 1e-4, (2, 24)).cumsum(axis=1)
    table["time"] = pd.to_datetime(seconds, unit="s", utc=True)
    expected = trace_from_fixes(seconds, table.node, table.lon, table.lat, units="degrees")
    files, tracks = {}, {node: list(rows.itertuples()) for node, rows in table.groupby("node")}
    point = '<trkpt lat="{0.lat}" lon="{0.lon}"><ele>5</ele><time>{0.time:%FT%TZ}</time></trkpt>'
    gpx = {
        node: f"<trk><name>{node}</name><trkseg>{''.join(map(point.format, rows))}</trkseg></trk>"
        for node, rows in tracks.items()
    }
    if container == "gpx":
        path.write_text(f'<gpx xmlns="http://www.topografix.com/GPX/1/0">{"".join(gpx.values())}</gpx>')
    elif container == "gpx files":
        files = {f"{node}.gpx": f"<gpx>{track}</gpx>" for node, track in gpx.items()}
    elif container == "geolife":
        line = "{0.lat},{0.lon},0,-777,0,{0.time:%F,%T}\n"
        files = {
            f"{node}/Trajectory/1.plt": "-\n" * 6 + "".join(map(line.format, rows)) for node, rows in tracks.items()
        }
        files["a/labels.txt"] = "Start Time"
    elif container == "directory":
        files = {
            f"{node}.csv": rows.drop(columns="node").to_csv(index_label="id") for node, rows in table.groupby("node")
        }
        files |= {"README.txt": "Three taxis", "d.csv": "", "0.csv": "id,lat,lon,time\n"}
    elif container == "parquet":
        table.to_parquet(path)
    elif container == "zip":
        with zipfile.ZipFile(path := tmp_path / "data.zip", "w") as archive:
            archive.writestr("tracks/all.csv", table.to_csv())
            archive.writestr("__MACOSX/._all.csv", "x")
    else:
        path.write_text("".join(f"{row.node};{row.time};POINT({row.lat} {row.lon})\n" for row in table.itertuples()))
    for name, text in files.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_text(text)
    assert load_trace(path) == expected


@pytest.mark.parametrize("name", ["large.csv.gz", "large.zip"])
def test_refuse_archive_past_compression_limit(tmp_path, name):
    data = b"a,b,start,end\n" + b"1,2,3,4\n" * 5_000_000
    if name.endswith(".gz"):
        (tmp_path / name).write_bytes(gzip.compress(data, 6))
    else:
        with zipfile.ZipFile(tmp_path / name, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("large.csv", data)
    with pytest.raises(InputError, match="limit of 200 times its size"):
        load_trace(tmp_path / name)


def test_refuse_zip_of_several_tables(tmp_path):
    with zipfile.ZipFile(tmp_path / "two.zip", "w") as archive:
        for name in "ab":
            archive.writestr(f"{name}.csv", format_table(make_track(name, 1)))
    with pytest.raises(InputError, match="one data file, found 2"):
        load_trace(tmp_path / "two.zip")
