import numpy as np
import pytest

from mobinet_env import InputError, Message, make_scenario, simulate
from mobinet_env.scenario.traffic import Traffic


def draw_messages(seed=0, **settings):
    scenario = make_scenario("rwp-slow", **settings)
    return Traffic(scenario, np.random.SeedSequence(seed)).take_messages(scenario.steps)


def test_rate_is_steady_from_the_first_step_to_the_cool_down():
    times = draw_messages(nodes=20_000, steps=9000, cooldown=1000)["time"]
    assert np.bincount(times.astype(int) // 1000, minlength=9) == pytest.approx([40_000] * 8 + [0], rel=0.06)
    assert (np.diff(times) >= 0).all()


def test_flows_last_5000_s_on_average():
    messages = draw_messages(nodes=5000, steps=6000, cooldown=0)
    pair = messages["source"].astype(np.int64) * 5000 + messages["destination"]
    early = np.unique(pair[messages["time"] < 500])
    assert np.isin(early, pair[messages["time"] >= 5250]).mean() == pytest.approx(np.exp(-1), abs=0.05)


def test_every_pair_of_different_nodes_is_equally_likely():
    messages = draw_messages(nodes=4, flows_per_node=50, flow_duration=5, steps=20_000, cooldown=0)
    counts = np.bincount(messages["source"] * 4 + messages["destination"], minlength=16).reshape(4, 4)
    assert counts == pytest.approx((1 - np.eye(4)) * len(messages) / 12, rel=0.08)


def test_traffic_is_independent_of_chunk_size():
    traffic = Traffic(make_scenario("rwp-slow"), np.random.SeedSequence(0))
    assert (np.concatenate([traffic.take_messages(step) for step in range(0, 50_000, 777)]) == draw_messages()).all()


def test_listed_messages_are_sorted_and_rounded_up():
    assert draw_messages(messages=(Message(7.2, 1, 2), Message(3, 0, 1))).tolist() == [(3, 0, 0, 1), (8, 0, 1, 2)]


@pytest.mark.parametrize(
    ("message", "cause"),
    [((0, 0, 100), "no node '100'"), ((0, 1, 1), "both '1'"), ((50_000, 0, 1), "outside"), ((-1, 0, 1), "outside")],
)
def test_invalid_message_is_refused(message, cause):
    with pytest.raises(InputError, match=cause):
        draw_messages(messages=(Message(*message),))


def test_node_numbers_saved_as_floats_name_the_same_nodes(tmp_path):
    (tmp_path / "messages.csv").write_text("time,source,destination\n5.0,1.0,2.0\n")
    scenario = make_scenario("rwp-slow", nodes=4, steps=10, messages=tmp_path / "messages.csv")
    assert simulate(scenario).packets[["created", "source", "destination"]].tolist() == [(5, 1, 2)]
