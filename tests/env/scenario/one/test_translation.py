"""The translation of settings into scenarios: messages, groups, movement and refusals."""

import pickle
import random

import numpy as np
import pytest

from mobinet_env import InputError, make_scenario, mobility
from mobinet_env.contacts import find_contacts
from mobinet_env.scenario.one import SettingsError, load_one_settings
from mobinet_env.scenario.one.routers import ROUTERS
from support.one_settings import BASE_SETTINGS, GENERATOR, LISTED_LINKS, load_settings, write_settings

MAP = """\
Group.movementModel = ShortestPathMapBasedMovement
MapBasedMovement.nrofMapFiles = 1
MapBasedMovement.mapFile1 = map.wkt
"""
ROUTE = MAP + "Group.movementModel = MapRouteMovement\nGroup.routeFile = route.wkt\nGroup.routeType = 1\n"
STREET = "LINESTRING (100 100, 130 100, 130 140)"


def sample_positions(run, steps, group=0):
    group = run.scenario.groups[group]
    return group.mobility.walk(group.nodes, np.random.SeedSequence(0)).positions(0, steps)


def list_contacts(run):
    return find_contacts(run.scenario)[["a", "b", "up", "down"]].tolist()


def test_generator_creates_the_messages_of_the_one(tmp_path):
    run = load_settings(
        tmp_path, GENERATOR + "Group.nrofHosts = 126\nEvents1.hosts = 0, 126\nMovementModel.rngSeed = 7"
    )
    # From The ONE's CreatedMessagesReport.
    expected = [(32, "M1", 42, 46, 618834), (58, "M2", 13, 28, 977273), (84, "M3", 65, 35, 968122)]
    assert [message[:5] for message in run.messages] == expected
    assert run.seed == 7


@pytest.mark.parametrize(("window", "expected"), [("20, 60", [40, 60]), ("60, 500", [80, 100]), ("20, 21", [40])])
def test_generator_window_includes_its_end(tmp_path, window, expected):
    run = load_settings(tmp_path, GENERATOR + f"Events1.interval = 20\nEvents1.time = {window}")
    assert [message.time for message in run.messages] == expected


def test_burst_sends_from_every_source_to_every_other_destination(tmp_path):
    run = load_settings(tmp_path, GENERATOR + "Events1.class = MessageBurstGenerator\nEvents1.interval = 50")
    pairs = [(0, 1), (0, 2), (1, 0), (1, 2), (2, 0), (2, 1)]
    expected = [(time, *pair) for time in (50, 100) for pair in pairs]
    assert [(message.time, message.source, message.destination) for message in run.messages] == expected


@pytest.mark.parametrize(  # The expected pairs are from The ONE's CreatedMessagesReport.
    ("hosts", "tohosts", "expected"),
    [("0, 4", "0, 2", [(0, 1), (1, 0)]), ("0, 3", "2, 3", [(0, 2), (1, 2), (2, 3)])],
)
def test_burst_deviates_as_the_one_at_the_last_destination(tmp_path, hosts, tohosts, expected):
    text = f"Events1.class = MessageBurstGenerator\nEvents1.hosts = {hosts}\nEvents1.tohosts = {tohosts}\n"
    run = load_settings(tmp_path, GENERATOR + text + "Events1.interval = 99\nGroup.nrofHosts = 6")
    assert [(message.source, message.destination) for message in run.messages] == expected


def test_groups_keep_their_own_settings_when_the_scenario_changes(tmp_path):
    text = """
        Scenario.nrofHostGroups = 3
        Group.bufferSize = 5M
        Group.msgTtl = 2
        Group2.nrofHosts = 0
        Group3.nrofHosts = 1
        Group3.bufferSize = 9M
        Group3.nrofInterfaces = 2
        Group3.interface2 = long
        long.type = SimpleBroadcastInterface
        long.transmitSpeed = 2M
        long.transmitRange = 70
    """
    scenario = load_settings(tmp_path, text).scenario
    table = scenario.node_table
    assert (table.buffer_bytes.tolist(), table.ttl_seconds.tolist()) == ([5e6, 5e6, 5e6, 9e6], [120] * 4)
    assert (table.ranges[2:].tolist(), table.rates[2:].tolist()) == ([[10, 0], [10, 70]], [[1e3, 0], [1e3, 2e6]])
    table = make_scenario(scenario, buffer_bytes="1M", range_m=15).node_table
    assert (table.buffer_bytes[2:].tolist(), table.ranges[3].tolist()) == ([1e6, 9e6], [15, 70])


@pytest.mark.parametrize("router", ROUTERS)
def test_router_rules_apply_only_to_the_router(tmp_path, router):
    text = f"Group.router = {router}\n{router}.secondsInTimeUnit = 30\n{router}.nrofCopies = 4\n{router}.binaryMode = 0"
    run = load_settings(tmp_path, text)
    assert (run.router_scenario.free_control, run.router_scenario.make_room) == (True, "start")
    assert (run.scenario.free_control, run.scenario.make_room, run.scenario.delivery_news) == (False, "arrival", True)


def test_unsupported_router_does_not_matter_to_another_policy(tmp_path):
    path = write_settings(tmp_path, "Group.router = WaveRouter")
    assert load_one_settings(path, directory=tmp_path, with_router=False).scenario.node_count == 3


@pytest.mark.parametrize("switch", ["Scenario.simulateConnections = false", "radio.transmitRange = 0"])
def test_link_events_give_contacts_and_keep_unlinked_hosts(tmp_path, switch):
    events = "# links\n5.5 CONN n11 n2 up\n6 CONN 2 11 UP\n7.25 CONN 2 11 down\n8 CONN 0 1 down\n90 CONN 2 3 up radio"
    run = load_settings(tmp_path, f"{switch}\nEvents1.filePath = events.txt\nGroup.nrofHosts = 12", events_txt=events)
    assert run.scenario.node_ids == tuple(map(str, range(12)))
    assert list_contacts(run) == [(2, 11, 5.5, 7.25), (2, 3, 90, 101)]


def test_link_events_are_ignored_when_connections_are_simulated(tmp_path):
    run = load_settings(tmp_path, "Events1.filePath = events.txt\nGroup.nrofHosts = 2", events_txt="5 CONN 0 1 down")
    assert list_contacts(run) == [(0, 1, 0, 101)]
    assert "link events are ignored" in run.notes[0]


def test_radio_active_times_limit_contacts(tmp_path):
    run = load_settings(tmp_path, "Group.nrofHosts = 2\nGroup.net.activeTimes = 10, 20, 50, 70")
    assert list_contacts(run) == [(0, 1, 10, 20), (0, 1, 50, 70)]


def test_external_movement_numbers_hosts_by_first_timestep(tmp_path):
    text = "Group.movementModel = ExternalMovement\nExternalMovement.file = moves.txt"
    moves = "10 30 100 200 5 50\n20 b 110 5\n20 a 120 6\n30 a 140 6\n30 b 110 5\n30 late 100 5\n"
    track = sample_positions(load_settings(tmp_path, text, moves_txt=moves), 31)
    assert track[[0, 15, 30], 0].tolist() == [[10, 20, 0], [10, 30, 0], [10, 40, 0]]
    assert track[0, 1].tolist() == [0, 1, 0]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("RandomWaypoint", mobility.UniformWaypoint),
        ("RandomWalk", mobility.RandomSteps),
        ("RandomDirection", mobility.RandomDirection),
        ("ClusterMovement", mobility.Cluster),
        ("MapBasedMovement", mobility.MapWalk),
        ("ShortestPathMapBasedMovement", mobility.MapTrips),
        ("MapRouteMovement", mobility.MapRoute),
    ],
)
def test_movement_models_get_speed_pause_warmup_and_active_times(tmp_path, name, expected):
    text = f"Group.movementModel = {name}\nGroup.speed = 2, 3\nGroup.waitTime = 4, 5\nGroup.activeTimes = 6, 7"
    run = load_settings(tmp_path, ROUTE + text + "\nMovementModel.warmup = 1k", map_wkt=STREET, route_wkt=STREET)
    model = run.scenario.groups[0].mobility
    assert type(model) is expected
    assert (model.slow_speed, model.pause_s, model.warmup_s, model.active_s) == ((2, 3), (4, 5), 1000, ((6, 7),))


def test_scenario_identity_follows_map_content(tmp_path):
    first, second = (load_settings(tmp_path, MAP, map_wkt=text).scenario for text in (STREET, STREET + " POINT (1 1)"))
    assert first.get_bounds() == (0, 0, 30, 40)
    assert pickle.loads(pickle.dumps(first)).settings() == first.settings() != second.settings()


def test_all_unsupported_settings_are_listed_with_their_lines(tmp_path):
    lines = [
        "Group.router = LifeRouter",
        "Group.movementModel = WorkingDayMovement",
        "Group.initialEnergy = 100",
        "Group.nrofApplications = 1",
        "Group.net.scanInterval = 60",
        "Group.mtaPolicy = strict",
        "radio.type = InterferenceLimitedInterface",
        "Events1.class = OneToEachMessageGenerator",
    ]
    with pytest.raises(SettingsError) as raised:
        load_settings(tmp_path, "\n".join([*lines, "Events2.class = Unused", "Group.unknownKey = 1"]))
    assert len(raised.value.problems) == len(lines)
    for number, line in enumerate(lines, 1):
        assert f"settings.txt, line {number}: {line}: MobiNet does not support" in str(raised.value)


@pytest.mark.parametrize(
    ("text", "files", "message"),
    [
        (MAP, {}, r"line 3: MapBasedMovement.mapFile1 = map.wkt: there is no file"),
        (MAP, {"map_wkt": STREET + "\nLINESTRING (0 0, 1 1)"}, r"map.wkt, line 2: the map is not connected"),
        (MAP + "MovementModel.worldSize = 20, 50", {"map_wkt": STREET}, "line 4: .* the map needs 30 by 40 m"),
        (ROUTE, {"map_wkt": STREET, "route_wkt": "LINESTRING (100 100, 9 9)"}, r"route.wkt, line 1: the stop \(9 9\)"),
        (GENERATOR + "Events1.hosts = 0, 4", {}, "line 6: .* includes host 3, but the last host is 2"),
        (GENERATOR + "Events1.tohosts = 1, 2", {}, "host 1 is a source and the only destination"),
        (GENERATOR + "Events1.interval = 0, 1", {}, "every interval would be 0 s"),
        (GENERATOR + "Scenario.endTime = 1G", {}, "past the limit of 5,000,000"),
        (GENERATOR + "Group.bufferSize = 1k", {}, "larger than every buffer"),
        ("Group.msgTtl = 10 # was 5M", {}, "a comment needs a line of its own"),
        ("Group.nrofHosts = 1M", {}, "limit of 100,000 hosts"),
        ("Scenario.nrofHostGroups = 2\nGroup2.router = EpidemicRouter", {}, "line 2: .* groups that differ in router"),
        ("Group.router = SprayAndWaitRouter\nSprayAndWaitRouter.binaryMode = 1", {}, "nrofCopies is missing"),
        (LISTED_LINKS, {"events_txt": "1 CONN 0 1 up\n2 CONN 0 n3 up"}, "events.txt, line 2: there is no host n3"),
        (LISTED_LINKS, {"events_txt": "1 C M1 0 1 1k 1k"}, "line 1: .* messages that request a response"),
        (LISTED_LINKS, {"events_txt": "1 DR M1 0\n2 DR M2 0"}, r"line 1: .* external drop events"),
        (LISTED_LINKS, {"events_txt": "1 C M1 0 1 1k\n2 C M1 0 1 1k"}, "line 2: the message id M1 is also used"),
    ],
)
def test_invalid_input_gets_one_line(tmp_path, text, files, message):
    with pytest.raises(InputError, match=message) as raised:
        load_settings(tmp_path, text, **files)
    assert "\n" not in str(raised.value)


def test_mutated_settings_translate_or_raise_input_error(tmp_path):
    rng, outcomes = random.Random(0), set()
    lines = (BASE_SETTINGS + GENERATOR + ROUTE + "Group.speed = 1, 2\nGroup.okMaps = 1\nGroup.msgTtl = 5").split("\n")
    values = [
        "",
        "0",
        "-1",
        "2",
        "0.5",
        "1e300",
        "9G",
        "0, 0",
        "5, 1",
        "1,2,3",
        "x",
        "[;]",
        "%%",
        "\\",
        "\0",
        "map.wkt",
    ]
    for _ in range(200):
        mutated = list(lines)
        for index in rng.sample(range(len(lines)), 2):
            mutated[index] = f"{lines[index].partition('=')[0]} = {rng.choice(values)}"
        try:
            run = load_settings(tmp_path, "\n".join(mutated), map_wkt=STREET, route_wkt=STREET)
            outcomes.add(run.scenario.node_count >= 2)
        except InputError as error:
            outcomes.add(
                "refused" if all(".txt" in line or ".wkt" in line for line in str(error).split("\n")) else error
            )
    assert outcomes == {True, "refused"}
