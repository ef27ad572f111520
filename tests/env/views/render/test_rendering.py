import json
import re
import shutil
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from PIL import Image, ImageColor
from playwright import sync_api

from mobinet_agents import make_policy
from mobinet_env import InputError, load_trace, make_scenario, parallel_env, simulate
from mobinet_env.views.render import replay as recording
from mobinet_env.views.render.formats import write_gif, write_html
from mobinet_env.views.render.replay import record
from mobinet_env.views.render.scene import COLOURS
from support.one_settings import GENERATOR, write_settings

ID = "MobiNet-RWPmix-v0"


def record_replay(relay_network, *names, **settings):
    scenario = make_scenario(trace=relay_network["trace"], messages=relay_network["messages"], **settings)
    return record(scenario, {name: make_policy(name) for name in names})


def find_columns(pixels, colour):
    return np.nonzero((pixels == ImageColor.getrgb(COLOURS[colour])).all(axis=2))[1]


def test_picture_shows_the_packet_at_its_holder(relay_network):
    env = gymnasium.make(ID, **relay_network, render_mode="rgb_array")
    env.reset(seed=0)
    pixels = env.render()
    assert find_columns(pixels, "packet").max() < 25 and find_columns(pixels, "destination").min() > 375
    env.step(0), env.step(1)
    assert find_columns(env.render(), "packet").max() > 375


def test_text_shows_every_packet_and_environment(relay_network):
    env = parallel_env(**relay_network, render_mode="ansi")
    env.reset(seed=0)
    assert [line for line in env.render().splitlines() if line.startswith("|P")] == [f"|P{' ' * 19}.{' ' * 18}D|"]
    cohort = parallel_env(cohort=5, render_mode="ansi")
    cohort.reset(seed=0)
    assert "5 packets in flight" in cohort.render()
    envs = gymnasium.make_vec(ID, 2, render_mode="ansi")
    envs.reset(seed=0)
    assert len(set(envs.render())) == 2
    with pytest.raises(InputError, match="render_mode"):
        parallel_env(render_mode="gif")


def test_window_updates_at_each_step_and_closes(relay_network, monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "agg")
    from matplotlib import pyplot

    env = gymnasium.make(ID, **relay_network, render_mode="human")
    env.reset(seed=0)
    (image,) = pyplot.figure("MobiNet").axes[0].images
    before = image.get_array().copy()
    env.step(1)
    assert (image.get_array() != before).any()
    env.close()
    assert not pyplot.fignum_exists("MobiNet")


def test_each_environment_has_its_own_window_and_keeps_the_current_figure(relay_network, monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "agg")
    from matplotlib import pyplot

    user_figure, envs = pyplot.figure(), gymnasium.make_vec(ID, 2, "sync", **relay_network, render_mode="human")
    envs.reset(seed=0)
    envs.step([0, 0])
    assert {"MobiNet", "MobiNet 2"} <= set(pyplot.get_figlabels()) and pyplot.gcf() is user_figure
    envs.close()
    pyplot.close(user_figure)


def test_replay_follows_one_packet_under_each_policy(relay_network):
    direct, relayed, flood, copies = record_replay(
        relay_network, "direct", "first-contact", "oracle", "epidemic"
    ).tracks
    assert direct.holders == [[0]] * 29 and direct.statuses[-1] == "in flight for 28 s, 0 forwards"
    assert [holders[0] for holders in relayed.holders[:10]] == [0] * 4 + [1] * 5 + [2]
    assert relayed.statuses[-1] == flood.statuses[-1] == "delivered after 9 s, 2 forwards"
    assert flood.name == "oracle *" and flood.holders[4] == copies.holders[4] == [0, 1]
    assert [len(links) for links in direct.links[:6]] == [0, 0, 0, 1, 1, 0]
    assert (
        record_replay(relay_network, "first-contact", ttl=1)
        .tracks[0]
        .statuses[-1]
        .startswith("dropped (ttl) after 4 s")
    )


def test_long_replay_is_subsampled_and_keeps_its_last_frame(monkeypatch):
    monkeypatch.setattr(recording, "_MAX_FRAMES", 25)
    scenario = make_scenario("rwp-mix2", nodes=25, steps=2000)
    delays = simulate(scenario).packets["delivered"] - simulate(scenario).packets["created"]
    replay = record(scenario, {"direct": make_policy("direct")}, packet=int(delays.argmax()))
    assert len(replay.ages) <= 26 and replay.ages[-1] == delays.max() > 200
    assert len(set(np.diff(replay.ages[:-1]))) == 1


def test_page_plays_and_seeks_in_a_browser(relay_network, tmp_path):
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium")
    replay, name = record_replay(relay_network, "direct", "first-contact"), "</script><i>mine</i>"
    replay.tracks[0].name = name
    write_html(replay, tmp_path / "replay.html")
    read_pixel = """([index, x]) => [...document.querySelectorAll("canvas")[index].getContext("2d")
        .getImageData(x, 500, 1, 1).data].slice(0, 3)"""
    with sync_api.sync_playwright() as playwright:
        page, errors = playwright.chromium.launch(executable_path=chromium).new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: request.url.startswith("file:") or errors.append(request.url))
        page.goto((tmp_path / "replay.html").as_uri())
        assert page.locator("figcaption b").all_text_contents() == [name, "first-contact"]
        page.fill("#frame", "6")
        assert page.locator(".status").all_text_contents()[1] == "in flight for 6 s, 1 forward"
        orange = list(ImageColor.getrgb(COLOURS["packet"]))
        assert page.evaluate(read_pixel, [0, 30]) == page.evaluate(read_pixel, [1, 500]) == orange
        assert page.evaluate(read_pixel, [0, 500]) != orange
        page.select_option("#speed", "300")
        page.click("#play")
        sync_api.expect(page.locator("#age")).to_have_text("28 s", timeout=30_000)
        assert page.text_content("#play") == "Play"
    assert errors == []


def test_gif_shows_every_holder_of_a_multi_copy_policy(relay_network, tmp_path):
    write_gif(record_replay(relay_network, "epidemic", "oracle"), tmp_path / "replay.gif")
    with Image.open(tmp_path / "replay.gif") as animation:
        animation.seek(6)
        columns = find_columns(np.array(animation.convert("RGB")), "packet")
    assert set(columns // 100) == {0, 1, 2, 4, 5, 6}  # In each half: the source on the left, the relay at the centre.


RENDER = "render rwp-fast --steps 300 --range 120 --policy direct"


def test_command_writes_an_animation_and_refuses_invalid_input(mobinet):
    assert mobinet(f"{RENDER} --policy random --out a.gif")[0] == 0
    with Image.open("a.gif") as animation:
        assert animation.size == (800, 448) and animation.n_frames > 1
    assert mobinet(f"{RENDER} --out a.mp4")[0] == 2
    status, _, (error,) = mobinet(f"{RENDER} --packet 9999 --out b.gif")
    assert status == 2 and "no packet 9999" in error
    assert [path.name for path in Path().iterdir()] == ["a.gif"]


@pytest.mark.parametrize("name", ["user.html", "user.gif"])
def test_command_replaces_a_users_file_only_with_overwrite(mobinet, name):
    Path(name).write_text("notes")
    status, _, (error,) = mobinet(f"{RENDER} --out new.html --out {name}")
    assert status == 2 and "--overwrite" in error
    assert Path(name).read_text() == "notes" and not Path("new.html").exists()
    assert mobinet(f"{RENDER} --out {name} --overwrite")[0] == mobinet(f"{RENDER} --out {name}")[0] == 0


def test_command_prints_the_notes_of_the_trace(mobinet):
    Path("contacts.csv").write_text("start,end,a,b\n0,50,x,y\n40,90,x,y\n95,99,y,z\n")
    Path("messages.csv").write_text("time,source,destination\n1,x,y\n")
    status, _, errors = mobinet("render --trace contacts.csv --messages messages.csv --out a.html")
    notes = load_trace("contacts.csv").notes
    assert status == 0 and notes and errors == [f"mobinet: contacts.csv: {note}" for note in notes]


@pytest.fixture
def street_settings(tmp_path):
    """Return a settings file of The ONE: three hosts on an L-shaped street, 200 m by 100 m."""
    text = (
        "Group.movementModel = ShortestPathMapBasedMovement\nGroup.speed = 5, 9\nGroup.waitTime = 0, 1\n"
        "Group.router = EpidemicRouter\nMapBasedMovement.nrofMapFiles = 1\nMapBasedMovement.mapFile1 = map.wkt\n"
        "MovementModel.worldSize = 200, 100\nMovementModel.rngSeed = 3\nScenario.endTime = 400\n"
        "radio.transmitSpeed = 1M\n"
    )
    return write_settings(tmp_path, text + GENERATOR, map_wkt="LINESTRING (0 0, 100 0, 200 0, 200 100)")


def count_street_pixels(pixels):
    """Return the most street pixels in one row, and in one column."""
    is_street = np.abs(pixels[48:].astype(int) - ImageColor.getrgb(COLOURS["street"])).max(axis=2) < 22
    is_street &= pixels[48:, :, 0] > pixels[48:, :, 2]  # The border is as pale, but bluish.
    return is_street.sum(axis=1).max(), is_street.sum(axis=0).max()


def test_render_modes_draw_the_streets_of_a_settings_file(street_settings):
    picture, text = (gymnasium.make(ID, scenario=street_settings, render_mode=mode) for mode in ("rgb_array", "ansi"))
    picture.reset(seed=0), text.reset(seed=0)
    width, height = count_street_pixels(picture.render())
    assert 300 < width <= 378 and 140 < height <= 190  # 376 and 188 pixels, less what the nodes cover.
    assert max(line.count("'") for line in text.render().splitlines()) > 30


def test_command_replays_a_settings_file_with_its_router_and_seed(street_settings, mobinet):
    status, output, _ = mobinet(f"render {street_settings.name} --out a.gif --out a.html")
    assert status == 0 and "seed 3" in output and "epidemic" in output and "delivered after" in output
    with Image.open("a.gif") as animation:
        assert count_street_pixels(np.array(animation.convert("RGB")))[0] > 300
    assert len(json.loads(re.search(r"const data = (.*);", Path("a.html").read_text())[1])["streets"]) == 3 * 4
