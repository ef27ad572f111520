"""The encoding of compact beacons as bytes. docs/beacons.md describes the layout."""

import enum
import math
import struct
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from mobinet_env.beacons.answers import DELAY_FORMAT, FULLNESS_LEVELS
from mobinet_env.beacons.number_formats import POSITION_BITS, POSITION_RESOLUTION, STATISTIC_FORMATS, NumberFormat
from mobinet_env.beacons.tables import MAX_TABLE_NODES
from mobinet_env.beacons.wire_sizes import MOTION_BYTES
from mobinet_env.errors import InputError

VERSION = 1
MAX_NODE_ID = 2**16 - 1
_POSITION_MODULUS = 2**POSITION_BITS


class BeaconType(enum.IntEnum):
    """The beacons of one step, in the order in which they are sent."""

    HELLO = 0
    DIGEST = 1
    REPORTS = 2
    QUERY = 3
    ANSWER = 4


class Beacon(NamedTuple):
    """A decoded beacon.

    `entries` holds, by type: one (motion,); (origin, age); (origin, age, motion); (destination,); (destination, delay).
    A motion is the columns of a report from X on. Ages and delays are in seconds.
    """

    type: BeaconType
    sender: int
    entries: Sequence[tuple[Any, ...]]
    range_m: float = 0.0  # In a hello only.
    fullness: float = 0.0  # In an answer only.


# For each type: the header, which starts with the version and type byte and the sender; and one entry.
_LAYOUTS = {
    BeaconType.HELLO: (struct.Struct("<BHf"), struct.Struct(f"<{MOTION_BYTES}s")),
    BeaconType.DIGEST: (struct.Struct("<BHH"), struct.Struct("<HH")),
    BeaconType.REPORTS: (struct.Struct("<BHH"), struct.Struct(f"<HH{MOTION_BYTES}s")),
    BeaconType.QUERY: (struct.Struct("<BHH"), struct.Struct("<H")),
    BeaconType.ANSWER: (struct.Struct("<BHHB"), struct.Struct("<HH")),
}


def encode_beacon(beacon: Beacon) -> bytes:
    """Return the bytes of `beacon`, whose numbers must already be rounded to their formats."""
    (header, entry), entries = _LAYOUTS[beacon.type], beacon.entries
    fields: tuple[float, ...] = (len(entries),)
    if beacon.type == BeaconType.HELLO:
        fields = (beacon.range_m,)
    if beacon.type == BeaconType.ANSWER:
        fields = (len(entries), round(beacon.fullness * FULLNESS_LEVELS))
        entries = [(destination, _encode_number(DELAY_FORMAT, delay)) for destination, delay in entries]
    if beacon.type in (BeaconType.HELLO, BeaconType.REPORTS):
        entries = [(*keys, _encode_motion(motion)) for *keys, motion in entries]
    body = b"".join(entry.pack(*values) for values in entries)
    return header.pack(VERSION << 4 | beacon.type, beacon.sender, *fields) + body


def decode_beacon(data: bytes, x: float, y: float) -> Beacon:
    """Return the beacon that `data` encodes.

    Args:
        data: Exactly one beacon.
        x: The receiver's coordinate in metres. A position decodes to the congruent one that is nearest to it.
        y: Its other coordinate.

    Raises:
        InputError: If `data` is truncated, oversized, of an unknown version or type, or has an invalid field.
    """
    if not data:
        raise InputError("truncated beacon: it has 0 bytes")
    version, type_code = divmod(data[0], 16)
    if version != VERSION or type_code not in BeaconType:
        raise InputError(f"unknown beacon: version {version}, type {type_code}; expected version {VERSION}, type 0-4")
    beacon_type = BeaconType(type_code)
    header, entry = _LAYOUTS[beacon_type]
    if len(data) < header.size:
        raise InputError(f"truncated beacon: it has {len(data)} bytes, and its header needs {header.size}")
    _, sender, *fields = header.unpack_from(data)
    entry_count = 1 if beacon_type == BeaconType.HELLO else fields[0]
    if entry_count > MAX_TABLE_NODES:
        raise InputError(f"oversized beacon: it declares {entry_count} entries, and the limit is {MAX_TABLE_NODES}")
    if len(data) != (expected_size := header.size + entry_count * entry.size):
        fault = "truncated" if len(data) < expected_size else "oversized"
        raise InputError(f"{fault} beacon: it has {len(data)} bytes, and its header implies {expected_size}")
    entries = list(entry.iter_unpack(data[header.size :]))
    if beacon_type in (BeaconType.HELLO, BeaconType.REPORTS):
        entries = [(*keys, _decode_motion(motion, x, y)) for *keys, motion in entries]
    if beacon_type == BeaconType.HELLO:
        if not 0 < fields[0] < math.inf:
            raise InputError(f"invalid beacon: range_m={fields[0]} is not a positive, finite number")
        return Beacon(beacon_type, sender, entries, range_m=fields[0])
    if beacon_type == BeaconType.ANSWER:
        entries = [(destination, _decode_number(DELAY_FORMAT, code)) for destination, code in entries]
        if any(delay < 1 for _, delay in entries):
            raise InputError("invalid beacon: an answer has a delay below 1 s")
        return Beacon(beacon_type, sender, entries, fullness=fields[1] / FULLNESS_LEVELS)
    return Beacon(beacon_type, sender, entries)


def _encode_motion(motion: Iterable[float]) -> bytes:
    x, y, *statistics = motion
    packed, shift = 0, 0
    for coordinate in (x, y):
        packed |= round(coordinate / POSITION_RESOLUTION) % _POSITION_MODULUS << shift
        shift += POSITION_BITS
    for number_format, value in zip(STATISTIC_FORMATS.values(), statistics, strict=True):
        packed |= _encode_number(number_format, value) << shift
        shift += number_format.bits
    return packed.to_bytes(MOTION_BYTES, "little")


def _decode_motion(data: bytes, x: float, y: float) -> tuple[float, ...]:
    packed, motion = int.from_bytes(data, "little"), []
    for coordinate in (x, y):
        packed, code = divmod(packed, _POSITION_MODULUS)
        lowest = round(coordinate / POSITION_RESOLUTION) - _POSITION_MODULUS // 2
        motion.append((lowest + (code - lowest) % _POSITION_MODULUS) * POSITION_RESOLUTION)
    for number_format in STATISTIC_FORMATS.values():
        packed, code = divmod(packed, 2**number_format.bits)
        motion.append(_decode_number(number_format, code))
    return tuple(motion)


def _encode_number(number_format: NumberFormat, value: float) -> int:
    code = int(np.searchsorted(number_format.values, value))
    if code == len(number_format.values) or number_format.values[code] != value:
        raise ValueError(f"{value} is not representable in {number_format}")
    return code


def _decode_number(number_format: NumberFormat, code: int) -> float:
    if code >= len(number_format.values):
        raise InputError(f"invalid beacon: code {code} is unused in a field of {number_format.bits} bits")
    return float(number_format.values[code])
