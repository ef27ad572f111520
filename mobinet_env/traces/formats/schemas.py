"""The column names of each kind of table, the likeliest first. A schema's order is that of a table without a header."""

from mobinet_env.traces.parsing.columns import TIME_NAMES, Schema

_OWNERS = ("node", "vehicle", "person", "device", "host", "user", "taxi", "bus", "agent", "uav", "drone")
TRACK_NAMES = ("trip id", "track id", "trajectory id", "traj id", "tag id", "callsign", "name")
# A bare "id" often numbers the rows, and one node may make several trips.
_NODES = (
    *(f"{owner} id" for owner in _OWNERS),
    *_OWNERS,
    "mmsi",
    "icao24",
    "individual local identifier",
    "id",
    *TRACK_NAMES,
)
_PAIRS = [(f"{owner}{a}", f"{owner}{b}") for owner in (*_OWNERS, "id") for a, b in ("12", "ab", "ij")]
_PAIRS += [("a", "b"), ("i", "j"), ("source", "target"), ("source", "destination"), ("src", "dst"), ("from", "to")]
_ENDS = dict(zip(("node", "peer"), zip(*_PAIRS, ("u", "v"), ("node", "peer"), strict=True), strict=True))
_STARTS = ("start time", "start", "t start", "begin time", "begin", "up", "first seen", "start date", *TIME_NAMES)
_POINTS = ("geometry", "geom", "wkt", "point", "position", "location")
_FIX = {"time": TIME_NAMES, "node": _NODES}
_HEIGHT = {"z": ("z", "pos z", "z pos", "position z", "altitude", "alt", "height", "depth", "elevation", "ele")}

PLANE: Schema = _FIX | {
    "x": ("x", "vehicle x", "person x", "pos x", "x pos", "position x", "easting"),
    "y": ("y", "vehicle y", "person y", "pos y", "y pos", "position y", "northing"),
    **_HEIGHT,
}
GEOGRAPHIC: Schema = _FIX | {
    "lat": ("latitude", "lat", "location lat", *_POINTS),
    "lon": ("longitude", "lon", "lng", "long", "location long", *_POINTS),
    **_HEIGHT,
}
CONTACTS: Schema = _ENDS | {
    "up": _STARTS,
    "down": ("end time", "end", "t end", "stop time", "stop", "down", "last seen", "end date"),
}
DURATIONS: Schema = _ENDS | {"up": _STARTS, "duration": ("duration", "contact duration", "dur", "length")}
SIGHTINGS: Schema = {"time": TIME_NAMES} | _ENDS
SCHEMAS_BY_FORMAT = {"table": [PLANE, GEOGRAPHIC], "contacts": [CONTACTS, DURATIONS], "sightings": [SIGHTINGS]}
