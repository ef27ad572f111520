"""The encoded sizes of compact beacons in bytes, which the simulator counts and `wire_format` produces."""

from mobinet_env.beacons.number_formats import POSITION_BITS, STATISTIC_FORMATS

ID_BYTES = AGE_BYTES = COUNT_BYTES = DELAY_BYTES = 2
RANGE_BYTES, FULLNESS_BYTES = 4, 1
MOTION_BYTES = (2 * POSITION_BITS + sum(field.bits for field in STATISTIC_FORMATS.values())) // 8

HELLO_BYTES = 1 + ID_BYTES + RANGE_BYTES + MOTION_BYTES
HEADER_BYTES = 1 + ID_BYTES + COUNT_BYTES  # Of every other beacon: its type, its sender and its entry count.
DIGEST_ENTRY_BYTES = ID_BYTES + AGE_BYTES
REPORT_BYTES = ID_BYTES + AGE_BYTES + MOTION_BYTES

MAX_REPORT_AGE = 2 ** (8 * AGE_BYTES) - 1  # s. An older report stays in its table, but no digest lists it.
