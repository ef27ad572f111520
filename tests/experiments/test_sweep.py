import json
import shutil
from html.parser import HTMLParser
from pathlib import Path

import pandas as pd
import pytest

from mobinet_agents import make_policy
from mobinet_env import __version__, simulate
from mobinet_env.scenario.one import load_one_settings
from mobinet_experiments.report import Report
from mobinet_experiments.reproduce.town import SETTINGS_PATH

SWEEP = "sweep s.toml --workers 1"
MARKUP = "=<script>alert(1)</script> $\\input{x}$ & 5%_"


@pytest.fixture
def figures(monkeypatch):
    """Collect figures by name instead of saving them, which takes most of a small sweep's time."""
    collected = {}
    monkeypatch.setattr(Report, "figure", lambda self, name, figure, caption: collected.update({name: figure}))
    return collected


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts, self.sources = set(), [], []
        self.feed(Path(path).read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name == "src"]

    def handle_data(self, text):
        self.texts.append(text)


def test_results_have_every_combination_with_resolved_settings(study, mobinet, figures):
    vary = "[vary]\nmobility.fast_share = [0.0, 0.5]"
    study('ranges = [40, 60]\nseeds = [3, 7]\nbaseline = "direct"', ["direct", "utility"], settings=vary)
    assert mobinet(SWEEP)[0] == 0
    runs, differences = pd.read_csv("out/s/results.csv"), pd.read_csv("out/s/paired.csv")
    assert len(runs) == len(runs.groupby(["range_m", "mobility.fast_share", "policy", "seed"])) == 16
    settings = json.loads(runs["settings"].iloc[-1])
    assert settings["policy"] == {"name": "utility", "speed": 1, "threshold": 10}
    assert (settings["scenario"]["movement"]["fast_share"], settings["scenario"]["cooldown"]) == (0.5, 120)
    assert set(runs["version"]) == {__version__}
    assert differences[["policy", "minus"]].to_numpy().tolist() == [["utility", "direct"]] * 4
    assert differences["delay"].iloc[-1] == pytest.approx(runs["delay"][-2:].mean() - runs["delay"][-4:-2].mean())


def test_names_are_escaped_and_failures_are_reported(study, mobinet):
    scenarios = f"[{{ base = 'rwp-fast', name = '{MARKUP}', range_m = 60 }}]"
    study(f"seeds = 2\ntitle = '{MARKUP}'", ["direct", "my_policies:Broken"], scenarios)
    status, output, (error,) = mobinet(SWEEP)
    assert status == 1 and "2 runs simulated, 0 reused, 2 failed" in output and "<b>no</b>" in error
    page = Page("out/s/report.html")
    assert MARKUP in page.texts and page.tags.isdisjoint({"script", "b", "link"})
    assert [source[:22] for source in page.sources] == ["data:image/png;base64,"] * 2
    assert Path("out/s/delays.pdf").read_bytes().startswith(b"%PDF")
    assert pd.read_csv("out/s/means.csv")["scenario"].tolist() == ["'" + MARKUP]
    assert r"\$\textbackslash{}input\{x\}\$ \& 5\%\_ & 60" in Path("out/s/means.tex").read_text()


def test_non_empty_directory_is_refused_and_former_report_is_archived(study, mobinet, figures):
    study("seeds = 2")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert mobinet(f"{SWEEP} --out .")[0] == 2
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
    assert [mobinet(SWEEP)[0], mobinet(SWEEP)[0]] == [0, 0] and not Path("out/s/earlier").exists()
    first = Path("out/s/results.csv").read_bytes()
    study("seeds = 3")
    assert "1 runs simulated, 2 reused" in mobinet(SWEEP)[1]
    assert Path("out/s/earlier/1/results.csv").read_bytes() == first


def test_paths_are_relative_to_the_sweep_file(study, mobinet, figures, monkeypatch):
    study('traces = ["town.mntrace"]\nseeds = 1', ["drl-cl,model=mine.safetensors"], "[]")
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    assert mobinet("sweep ../s.toml --workers 1")[0] == 0
    assert pd.read_csv("out/s/results.csv")["scenario"].tolist() == ["town.mntrace"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"keys": "range = [20]"}, "'range'; did you mean 'ranges'?"),
        ({"settings": "bufer = 3"}, "'bufer'; did you mean 'buffer'?"),
        ({"settings": "[vary]\ntll = [3]"}, "'tll'; did you mean 'ttl'?"),
        ({"settings": "[vary]\nttl = 3"}, "vary.ttl should be a valid list"),
        ({"settings": "mobility.fast_shar = 1"}, "did you mean 'fast_share'?"),
        ({"scenarios": "[{ bas = 'rwp-slow' }]"}, "'bas'; did you mean 'base'?"),
        ({"scenarios": "['rwp-slow', { base = 'rwp-slow', ttl = 5 }]"}, "give each a `name`"),
        ({"scenarios": "[]"}, "scenarios must list"),
        ({"policies": ["utilty"]}, "did you mean 'utility'?"),
        ({"keys": "baseline = 'oracle'"}, "unknown baseline"),
        ({"keys": "metrics = ['througput']"}, "did you mean 'throughput'?"),
        ({"keys": "seeds = [1, 1]"}, "seeds lists 1 2 times"),
        ({"keys": "seeds = [1152921504606846976]"}, "seeds should be less than"),
        ({"keys": "ranges = [-5]"}, "ranges should be greater than 0"),
        ({"keys": "ranges = [20]", "settings": "[vary]\nrange_m = [30]"}, "range_m is set twice"),
        ({"settings": "[vary]\nmobility.side_m = [90]\n'mobility.side_m' = [80]"}, "mobility.side_m is set twice"),
        ({"settings": "mobility.side_m = 90\n'mobility.side_m' = 80"}, "mobility.side_m is set twice"),
        ({"settings": "[vary]\npacket_rate = [1, 1.0]"}, "2 times"),
        ({"settings": "[vary]\npolicy.copies = [2]"}, "applies to no policy"),
        ({"scenarios": "[{ trace = 'town.mntrace' }]", "settings": "[vary]\nnodes = [5]"}, "nodes cannot be varied"),
        ({"keys": "seeds = 600000\nranges = [1, 2]"}, "past the limit"),
    ],
)
def test_invalid_file_is_refused_before_any_run(study, mobinet, arguments, message):
    study(**arguments)
    status, _, (error,) = mobinet(SWEEP)
    assert status == 2 and "s.toml" in error and message in error
    assert not Path("out").exists()


def read_files(directory):
    return {path.name: path.read_bytes() for path in Path(directory).glob("[!.]*.*") if path.suffix != ".sqlite"}


def get_curve(figure, panel_index=0, policy_index=0):
    return [values.tolist() for values in figure.axes[panel_index].containers[policy_index].lines[0].get_data()]


def test_scenario_file_values_take_precedence_over_settings(study, mobinet, figures):
    Path("own.toml").write_text('base = "rwp-fast"\nnodes = 12\nbuffer = 2000')
    study("seeds = 1", scenarios='["own.toml", "rwp-fast"]', settings="buffer = 3")
    assert mobinet(SWEEP)[0] == 0
    scenarios = [json.loads(text)["scenario"] for text in pd.read_csv("out/s/results.csv")["settings"]]
    assert [(row["nodes"], row["buffer"], row["steps"]) for row in scenarios] == [(12, 2000, 300), (10, 3, 300)]


def test_axis_takes_precedence_over_default_and_may_be_repeated_with_equal_values(study, mobinet, figures):
    study("seeds = 1\nranges = [20, 30]", settings="range_m = 70\n[vary]\nrange_m = [30, 20]")
    assert mobinet(SWEEP)[0] == 0
    assert pd.read_csv("out/s/results.csv")["range_m"].tolist() == [20, 30]


def test_contact_trace_runs_once_under_ranges_and_its_notes_are_shown(study, mobinet, figures):
    Path("c.csv").write_text("a,b,start,end\nx,y,0,100\nx,y,50,120\ny,z,150,400\n")
    study('seeds = 2\nranges = [40, 60]\ntraces = ["c.csv"]', ["direct", "epidemic"])
    status, _, (note,) = mobinet(SWEEP)
    assert status == 0
    assert note.startswith("mobinet: c.csv: ") and note.removeprefix("mobinet: ") in Page("out/s/report.html").texts
    for table in ("paired", "table-delay"):
        assert pd.read_csv(f"out/s/{table}.csv").iloc[:, 1].fillna(0).tolist() == [40, 60, 0]
    Path("s.toml").write_text('traces = ["c.csv"]\nranges = [40, 60]\npolicies = ["direct"]')
    assert "range_m cannot be varied" in mobinet(SWEEP)[2][0]


def test_each_varied_setting_gets_figures_in_numeric_order(study, mobinet, figures):
    vary = "[vary]\nmobility.fast_speed = [[10, 12], [2, 3], [9, 11]]\nnodes = [12, 8]"
    study('seeds = 1\nmetrics = ["delay", "throughput", "throughput", "energy"]', settings=vary)
    assert mobinet(SWEEP)[0] == 0
    runs = pd.read_csv("out/s/results.csv").set_index(["mobility.fast_speed", "nodes"])["throughput"]
    by_speed, speeds = figures["throughput-by-mobility.fast_speed"], ["[2, 3]", "[9, 11]", "[10, 12]"]
    assert [label.get_text() for label in by_speed.axes[1].get_xticklabels()] == speeds
    assert get_curve(by_speed, 1) == [[0, 1, 2], pytest.approx([runs[speed, 8] for speed in speeds])]
    expected = pytest.approx([runs["[2, 3]", 8], runs["[2, 3]", 12]])
    assert get_curve(figures["throughput-by-nodes"], 1) == [[8, 12], expected]
    assert by_speed.get_figwidth() == 3.4
    assert "283 x 283 m for 8 nodes, 346 x 346 m for 12 nodes" in Path("out/s/report.html").read_text()


def test_policy_option_axis_applies_where_the_spec_leaves_it_open(study, mobinet, figures):
    study("seeds = 1", ["direct", "spray-wait", "spray-wait,copies=3"], settings="[vary]\npolicy.copies = [2, 8]")
    assert "4 runs simulated" in mobinet(SWEEP)[1]
    runs = pd.read_csv("out/s/results.csv")
    assert [json.loads(text)["policy"].get("copies") for text in runs["settings"]] == [None, 2, 3, None, 8, 3]
    assert get_curve(figures["transmissions-by-policy.copies"], 0, 1)[1] == pytest.approx(runs["transmissions"][[1, 4]])


def test_list_of_models_is_one_policy(study, mobinet, figures):
    policies = "{ direct = 'direct', mine = ['mine.safetensors', 'drl-cl,model=drl-cl-stage-1'] }"
    Path("s.toml").write_text(study("seeds = 2").read_text().replace("['direct']", policies))
    assert mobinet(SWEEP)[0] == 0
    runs, means = pd.read_csv("out/s/results.csv"), pd.read_csv("out/s/means.csv")
    assert runs["replicate"][2:].tolist() == [0, 0, 1, 1]
    assert means[["policy", "runs"]].to_numpy().tolist() == [["direct", 2], ["mine", 4]]
    assert means["delay"][1] == pytest.approx(runs["delay"][2:].mean())


def test_tables_show_drops_and_the_runs_that_a_mean_covers(study, mobinet, figures):
    study("seeds = 8\nranges = [3]", settings="buffer = 1")
    output, runs = mobinet(SWEEP)[1], pd.read_csv("out/s/results.csv")
    assert 0 < (count := runs["delay"].count()) < 8
    for text in (output, Path("out/s/report.html").read_text(), Path("out/s/means.tex").read_text()):
        assert f"({count} of 8 runs)" in text
        assert "dropped_buffer" in text.replace("\\", "") and "dropped_ttl" not in text
    assert pd.read_csv("out/s/means.csv")["delay_runs"].tolist() == [count]


def test_unchanged_sweep_rewrites_nothing_and_changed_one_archives_everything(study, mobinet):
    study("seeds = 1\nranges = [60]", ["direct", "my_policies:Broken"])
    assert mobinet(SWEEP)[0] == 1
    first = read_files("out/s")
    assert mobinet(SWEEP)[0] == 1 and read_files("out/s") == first and not Path("out/s/earlier").exists()
    study("seeds = 1\nranges = [60]")
    assert mobinet(SWEEP)[0] == 0
    assert read_files("out/s/earlier/1") == first and "failures.csv" in first
    assert read_files("out/s").keys() == {"report.json", *json.loads(Path("out/s/report.json").read_text())["files"]}


def test_report_of_the_same_runs_and_edited_files_are_archived(study, mobinet, figures):
    study("seeds = 1\ntitle = 'first'")
    mobinet(SWEEP)
    study("seeds = 1\ntitle = 'second'")
    mobinet(SWEEP)
    Path("out/s/means.tex").write_text("edited")
    mobinet(SWEEP)
    assert "first" in Page("out/s/earlier/1/report.html").texts
    assert Path("out/s/earlier/2/means.tex").read_text() == "edited"


@pytest.mark.parametrize("name", ["paired.csv", "delay-by-range_m.pdf"])
def test_users_file_with_a_new_outputs_name_is_refused_before_the_runs(study, mobinet, figures, name):
    study("seeds = 1")
    mobinet(SWEEP)
    Path("out/s", name).write_text("notes")
    assert mobinet(SWEEP)[0] == 0
    before = read_files("out/s"), Path("out/s/runs.sqlite").read_bytes()
    study("seeds = 1\nranges = [40, 60]", ["direct", "utility"])
    status, _, (error,) = mobinet(SWEEP)
    assert status == 2 and name in error and "--overwrite" in error
    assert (read_files("out/s"), Path("out/s/runs.sqlite").read_bytes()) == before
    assert mobinet(f"{SWEEP} --overwrite")[0] == 0


def test_sizes_sort_by_value_and_link_metrics_are_reported(study, mobinet, figures):
    vary = "[vary]\nbuffer_bytes = ['10M', '900k', 2000000]\nmessage_bytes = [['100k', '200k'], '50k']"
    study("seeds = 1", ["epidemic"], settings=f"link_rate = '100k'\n{vary}")
    assert mobinet(SWEEP)[0] == 0
    assert get_curve(figures["delay-by-buffer_bytes"])[0] == [900_000, 2_000_000, 10_000_000]
    for axis, expected in (("buffer_bytes", ["900k", "2M", "10M"]), ("message_bytes", ["50k", "[100k, 200k]"])):
        assert [label.get_text() for label in figures[f"delay-by-{axis}"].axes[-1].get_xticklabels()] == expected
    assert pd.read_csv("out/s/means.csv")[["aborted", "overhead_ratio", "delay_median"]].notna().all(axis=None)


def test_axis_that_every_group_overrides_is_skipped(study, mobinet, figures):
    groups = "[{ name = 'a', nodes = 4, range_m = 70 }, { name = 'b', nodes = 5, range_m = 70 }]"
    study("seeds = 1\nranges = [40, 60]", scenarios=f"[{{ name = 'groups', groups = {groups} }}, 'rwp-fast']")
    assert mobinet(SWEEP)[0] == 0
    assert pd.read_csv("out/s/results.csv")[["nodes", "range_m"]].to_numpy().tolist() == [[9, 70], [10, 40], [10, 60]]


def test_varied_mobility_model_is_one_curve(study, mobinet, figures):
    study("seeds = 1", settings="[vary]\nmobility.model = ['waypoint', 'random-walk']")
    assert mobinet(SWEEP)[0] == 0
    assert get_curve(figures["delay-by-mobility.model"])[0] == [0, 1]


def test_settings_file_of_the_one_runs_its_own_router_unless_policies_are_named(mobinet, figures):
    directory = shutil.copytree(SETTINGS_PATH.parent, "town")
    with (path := Path(directory, SETTINGS_PATH.name)).open("a") as file:
        file.write("\nScenario.endTime = 900\nGroup.router = EpidemicRouter\n")
    run = load_one_settings(path)
    for policies, spec, scenario in (
        ("", "epidemic", run.router_scenario),
        ("policies = ['direct']", "direct", run.scenario),
    ):
        Path("s.toml").write_text(f"scenarios = ['{path}']\nseeds = [3]\n{policies}\n[settings]\nsteps = 50")
        assert mobinet(SWEEP)[0] == 0
        (row,) = pd.read_csv("out/s/results.csv").to_dict("records")
        expected = simulate(scenario, make_policy(spec), 3).metrics()
        assert (row["policy"], row["steps"], row["aborted"]) == (spec, 901, expected["aborted"])
        assert row["transmissions"] == pytest.approx(expected["transmissions"])
    Path("s.toml").write_text(f"scenarios = ['{path}']\nseeds = 1\n[vary]\nsteps = [200, 400]")
    assert mobinet(SWEEP)[0] == 0
    expected_counts = [sum(message.time < steps for message in run.messages) for steps in (200, 400)]
    assert pd.read_csv("out/s/results.csv")["created"].tolist() == expected_counts
