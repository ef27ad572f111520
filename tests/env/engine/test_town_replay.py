"""The contacts and messages that The ONE recorded on a town, replayed under its buffer rules."""

import os
from pathlib import Path

import pandas as pd
import pytest

from mobinet_env import Message, make_scenario, simulate

DATA = Path(os.environ.get("MOBINET_SHARED", Path(__file__).parents[4] / "shared")) / "data" / "one-town" / "replay"


@pytest.mark.skipif(not DATA.exists(), reason="the town data set is not available")
def test_direct_delivery_agrees_with_the_one():
    created = pd.read_csv(DATA / "town_CreatedMessagesReport.txt", sep=r"\s+", comment="#", header=None)
    messages = [Message(row[0], row[3][1:], row[4][1:], row[2]) for row in created.itertuples(index=False)]
    buses = {"buffer_bytes": "50M"}
    scenario = make_scenario(
        trace=DATA / "town_ConnectivityONEReport.txt.gz",
        messages=tuple(message for message in messages if message.time < 43_200),
        groups=[
            {"name": "fast buses", "ids": [120, 121], "link_rate": "10M", **buses},
            {"name": "buses", "ids": [122, 123, 124, 125], **buses},
        ],
        link_rate="250k",
        buffer_bytes="5M",
        ttl_seconds=18_000,
        deadline_resolution=60,
        drop_policy="oldest",
        make_room="start",
        send_order="random",
        keep_delivered=True,
    )
    lines = (DATA / "town_MessageStatsReport.txt").read_text().splitlines()[1:]
    expected, metrics = (
        {name: float(value) for name, value in (line.split(": ") for line in lines)},
        simulate(scenario).metrics(),
    )
    assert metrics["delivery_rate"] == pytest.approx(expected["delivery_prob"], abs=0.015)
    assert metrics["delay"] == pytest.approx(expected["latency_avg"], rel=0.05)
    assert metrics["aborted"] == pytest.approx(expected["aborted"], rel=0.1)
