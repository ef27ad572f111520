import numpy as np
import pytest

from mobinet_env import InputError
from mobinet_env.beacons import wire_sizes
from mobinet_env.beacons.answers import DELAY_FORMAT, round_delay
from mobinet_env.beacons.number_formats import STATISTIC_FORMATS, create_rounding_table, round_report
from mobinet_env.beacons.wire_format import Beacon, BeaconType, decode_beacon, encode_beacon
from mobinet_env.kernels import kernel

MOTION = (-12.5, 300.0625, 1.5, -3.0, 0.25, -0.5, 2.0, 12.0, 88.0, 0.0, 1.25)
BEACONS_AND_SIZES = [
    (Beacon(BeaconType.HELLO, 7, [(MOTION,)], range_m=50.0), 21),
    (Beacon(BeaconType.DIGEST, 7, [(1, 0), (65535, 65535), (3, 9)]), 5 + 3 * 4),
    (Beacon(BeaconType.REPORTS, 65535, [(1, 4, MOTION), (2, 60000, MOTION)]), 5 + 2 * 18),
    (Beacon(BeaconType.QUERY, 0, [(5,), (6,)]), 5 + 2 * 2),
    (Beacon(BeaconType.ANSWER, 7, [(5, 1.0), (6, 2.0**30)], fullness=51 / 255), 6 + 2 * 4),
]


@kernel
def round_reports(log, rounding):
    for index in range(len(log)):
        round_report(log, index, rounding)


@pytest.mark.parametrize(("beacon", "size"), BEACONS_AND_SIZES)
def test_round_trip_and_size(beacon, size):
    data = encode_beacon(beacon)
    assert (len(data), decode_beacon(data, 0, 0)) == (size, beacon)


def test_layout_matches_the_manual():
    assert encode_beacon(Beacon(BeaconType.DIGEST, 0x0102, [(3, 0x0405)])).hex(" ") == "11 02 01 01 00 03 00 05 04"
    hello = encode_beacon(Beacon(BeaconType.HELLO, 1, [((1.0, -1.0, *9 * [0.0]),)], range_m=2.0))
    assert hello[:13].hex(" ") == "10 01 00 00 00 00 40 10 00 00 f0 ff ff"
    assert int.from_bytes(hello[13:], "little") == 511 | 511 << 10 | 31 << 20 | 31 << 26
    assert (wire_sizes.HELLO_BYTES, wire_sizes.REPORT_BYTES) == (21, 18)


def test_rounded_reports_are_near_and_survive_encoding():
    rng = np.random.default_rng(0)
    exact = rng.choice([-1, 1], (500, 12)) * 10 ** rng.uniform(-3, 6, (500, 12))
    exact[:, 0], exact[:, 1:3] = rng.integers(10**9, size=500), 4e6 + rng.uniform(-5e5, 5e5, (500, 2))
    exact[:, 7:] = np.abs(exact[:, 7:])
    rounded = exact.copy()
    round_reports(rounded, create_rounding_table())
    assert (rounded[:, 0] == exact[:, 0]).all()
    assert np.abs(rounded - exact)[:, 1:3].max() <= 1 / 32
    for column, field in enumerate(STATISTIC_FORMATS.values(), 3):
        clamped = exact[:, column].clip(field.values[0], field.values[-1])
        tolerance = field.resolution / 2 + np.abs(clamped) * 2.0**-field.precision
        assert (np.abs(rounded[:, column] - clamped) <= tolerance).all()
    beacon = Beacon(BeaconType.REPORTS, 0, [(1, 0, tuple(row[1:])) for row in rounded.tolist()])
    assert decode_beacon(encode_beacon(beacon), 4e6, 4e6) == beacon


def test_rounded_delays_are_representable():
    delays = 10 ** np.random.default_rng(0).uniform(-1, 10, 500)
    rounded = np.array([round_delay(delay) for delay in delays])
    assert np.isin(rounded, DELAY_FORMAT.values).all()
    np.testing.assert_allclose(rounded, delays.clip(1, 2**30), rtol=2**-12)


@pytest.mark.parametrize("beacon", [beacon for beacon, _ in BEACONS_AND_SIZES])
def test_refuses_every_truncation_and_extension(beacon):
    data, rng = encode_beacon(beacon), np.random.default_rng(0)
    for length in range(len(data)):
        with pytest.raises(InputError, match="truncated beacon"):
            decode_beacon(data[:length], 0, 0)
    for length in (*range(1, 40), 10**6):
        with pytest.raises(InputError, match="oversized beacon"):
            decode_beacon(data + rng.bytes(length), 0, 0)


def test_refuses_more_entries_than_a_table_can_have():
    with pytest.raises(InputError, match="oversized beacon: it declares 10001 entries"):
        decode_beacon(encode_beacon(Beacon(BeaconType.QUERY, 0, 10_001 * [(1,)])), 0, 0)
