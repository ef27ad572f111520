"""How `make_scenario` combines settings."""

import pytest

from mobinet_env import InputError, Message, make_scenario, simulate
from mobinet_env.mobility import Manhattan
from mobinet_env.options import split_options
from mobinet_env.traces import trace_from_contacts


def test_naming_the_same_model_keeps_the_scenario():
    assert make_scenario("rwp-fast", mobility={"model": "waypoint"}) == make_scenario("rwp-fast")


def test_another_model_keeps_the_settings_that_apply_and_changes_the_name():
    base = make_scenario("rwp-mix3", mobility={"pause_s": [0, 9], "slow_speed": [2, 3]})
    scenario = make_scenario(base, mobility={"model": "manhattan"})
    assert (scenario.name, scenario.movement) == ("rwp-mix3+manhattan", Manhattan(fast_share=0.2, slow_speed=(2, 3)))


@pytest.mark.parametrize("setting", ["range_m", "position_noise"])
def test_contact_trace_refuses_settings_that_need_positions(setting):
    trace = trace_from_contacts([0], [1], [0], [100])
    with pytest.raises(InputError, match=setting):
        make_scenario(trace=trace, **{setting: 50})
    with pytest.raises(InputError, match=setting):
        make_scenario(make_scenario(trace=trace), **{setting: 50})


def test_timed_run_includes_the_second_in_which_its_trace_starts():
    trace = trace_from_contacts([0], [1], [20.25], [20.75])
    result = simulate(make_scenario(trace=trace, link_rate="250k", messages=(Message(20.25, 0, 1, 100_000),)))
    assert result.get_packet_table()["delivered"].tolist() == [20.65]


def test_options_may_be_nested_lists_and_tables():
    text = 'x,points=[[0,0],[10,0]],sizes=[500k, 1M],groups=[{"name":"a","nodes":2}],n=1,n=1'
    expected = {"points": [[0, 0], [10, 0]], "sizes": ["500k", "1M"], "groups": [{"name": "a", "nodes": 2}], "n": 1}
    assert split_options(text) == ("x", expected)
