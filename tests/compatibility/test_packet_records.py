"""With the settings of 0.2.0, the packet records are those that 0.2.0 gave."""

import hashlib
import json
from pathlib import Path

import pytest

from mobinet_agents import make_policy
from mobinet_env import make_scenario, simulate

CASES = json.loads((Path(__file__).parent / "release_0_2" / "packet_digests.json").read_text())
FIELDS = ["id", "created", "delivered", "source", "destination", "forwards", "transmissions", "copies", "fate"]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["scenario"]["base"])
def test_packet_records_are_unchanged(case):
    settings = dict(case["scenario"])
    scenario = make_scenario(settings.pop("base"), **settings)
    records = {policy: simulate(scenario, make_policy(policy), 1).packets[FIELDS].tolist() for policy in case["sha256"]}
    digests = {policy: hashlib.sha256(json.dumps(rows).encode()).hexdigest()[:16] for policy, rows in records.items()}
    assert digests == case["sha256"]
