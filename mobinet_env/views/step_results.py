"""From `TRACKED_PACKET` records to what `step` returns. These run at every step, so they are written for speed."""

import struct
from typing import Any

import numpy as np

from mobinet_env.compiled.arrays import Array
from mobinet_env.views.tracked_packet import TRACKED_PACKET

INFO_KEYS = (
    "elapsed", "discount", "discounted_reward", "omitted", "age", "forwards", "fate", "stage",
    "packet", "holder", "receiver", "next_holder", "destination", "sending",
)  # fmt: skip


def _create_layout(age_field: str) -> struct.Struct:
    """Return a layout that unpacks a record to its reward, its two end flags and its `INFO_KEYS`."""
    codes, end = "", 0
    for name in ("reward", "terminated", "truncated", *INFO_KEYS):
        dtype, offset, *_ = TRACKED_PACKET.fields[age_field if name == "age" else name]  # type: ignore[index]
        codes, end = f"{codes}{offset - end}x{dtype.char}", offset + dtype.itemsize
    return struct.Struct(f"{codes}{TRACKED_PACKET.itemsize - end}x")


# By whether links have a rate. Only then is `info["age"]` a float.
_AGE_FIELDS = {False: "age", True: "exact_age"}
_LAYOUTS = {is_timed: _create_layout(field) for is_timed, field in _AGE_FIELDS.items()}


def unpack_results(packets: Array, is_timed: bool) -> list[tuple[float, bool, bool, dict[str, Any]]]:
    """Return (reward, terminated, truncated, info) for each record. A dict display is thrice as fast as `zip`."""
    return [
        (reward, terminated, truncated, {
            "elapsed": elapsed, "discount": discount, "discounted_reward": discounted_reward, "omitted": omitted,
            "age": age, "forwards": forwards, "fate": fate, "stage": stage, "packet": packet, "holder": holder,
            "receiver": receiver, "next_holder": next_holder, "destination": destination, "sending": sending,
        })
        for (
            reward, terminated, truncated, elapsed, discount, discounted_reward, omitted, age, forwards, fate, stage,
            packet, holder, receiver, next_holder, destination, sending,
        ) in _LAYOUTS[is_timed].iter_unpack(packets)
    ]  # fmt: skip


def copy_info_arrays(packets: Array, is_timed: bool) -> dict[str, Any]:
    """Return an array with one entry a record for each of `INFO_KEYS`. They are views of one copy of the records."""
    records = np.frombuffer(bytearray(packets.tobytes()), TRACKED_PACKET)  # `copy` would go field by field.
    infos = {key: records[key] for key in INFO_KEYS}
    infos["age"] = records[_AGE_FIELDS[is_timed]]
    return infos
