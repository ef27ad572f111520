"""A run's packets and events as pandas tables, with names in place of codes."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from mobinet_env.compiled.arrays import Array
from mobinet_env.constants import CAUSE_NAMES, FATE_NAMES, Event

_TIME_DECIMALS = 6


def create_packet_table(packets: Array, node_ids: Sequence[str], origin: int) -> pd.DataFrame:
    """Return `Result.packets` as a table. `delivered` and `forwards` are missing for a packet that did not arrive."""
    is_delivered = packets["delivered"] >= 0
    return pd.DataFrame(
        {
            "id": packets["id"],
            "source": _decode_names(packets["source"], node_ids),
            "destination": _decode_names(packets["destination"], node_ids),
            "created": _convert_times(packets["created"], origin),
            "delivered": pd.Series(pd.array(_convert_times(packets["delivered"], origin))).where(is_delivered),
            "forwards": pd.Series(packets["forwards"], dtype="Int64").where(is_delivered),
            "transmissions": packets["transmissions"],
            "status": _decode_names(packets["fate"], FATE_NAMES),
            "bytes": packets["size"],
        }
    )


def create_event_table(events: Array, node_ids: Sequence[str], origin: int) -> pd.DataFrame:
    """Return `records.EVENT` records as a table. `peer` and `cause` are missing where there is none."""
    return pd.DataFrame(
        {
            "time": _convert_times(events["time"], origin),
            "event": _decode_names(events["event"], [event.name.lower() for event in Event]),
            "packet": events["packet"],
            "node": _decode_names(events["node"], node_ids),
            "peer": _decode_names(events["peer"], node_ids),
            "cause": _decode_names(events["cause"] - 1, CAUSE_NAMES[1:]),
            "bytes": events["size"],
            "hops": events["hops"],
        }
    )


def _decode_names(codes: Array, names: Sequence[str]) -> pd.Categorical:
    return pd.Categorical.from_codes(codes, names)


def _convert_times(times: Array, origin: int) -> Array:
    return np.round(times + origin, _TIME_DECIMALS)
