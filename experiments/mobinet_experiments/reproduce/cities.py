"""The windows and models of Section VII. Everything is made from the user's own copy of the cities."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path

from mobinet_env import InputError, Scenario, Trace, load_trace, make_scenario
from mobinet_experiments.curricula import load_finetuning_recipe
from mobinet_experiments.reproduce.study import Study

RANGES = (50, 100, 200)  # m
FINETUNING_RANGE = 100
SUFFIXES = (".mntrace", ".fcd.xml", ".fcd.xml.gz")
CITIES = {"bologna": "BO", "hersfeld": "BA"}  # A word in a window's path -> the paper's name for its city.


@dataclass(frozen=True)
class Window:
    name: str  # As in the paper, BO-1 for Bologna's largest, if its city is one of the paper's.
    file: Path  # Relative to the cities directory.
    trace: Trace

    def overlaps(self, other: Window) -> bool:
        """Return whether both windows cover a common time. Windows in one directory belong to one recording."""
        shares_time = self.trace.start <= other.trace.end and other.trace.start <= self.trace.end
        return self.file.parent == other.file.parent and shares_time

    def make_scenario(self, range_m: float, steps: int | None = None) -> Scenario:
        steps = steps and min(steps, self.trace.steps)
        return make_scenario(trace=self.trace, name=self.name, range_m=range_m, steps=steps)


def find_windows(directory: Path | None) -> list[Window]:
    """Return the windows under `directory`: Bologna's, then Bad Hersfeld's, then others, by falling node count."""
    files = sorted(path for path in directory.rglob("*") if path.name.endswith(SUFFIXES)) if directory else []
    if not (directory and files):
        raise InputError(f"{directory} contains no window: no file ends in {', '.join(SUFFIXES)}")
    traces = {path.relative_to(directory): load_trace(path) for path in files}
    remaining_files, windows = sorted(traces, key=lambda file: -len(traces[file].node_ids)), []
    for keyword, city in CITIES.items():
        city_files = [file for file in remaining_files if keyword in str(Path(directory.resolve().name, file)).lower()]
        windows += [Window(f"{city}-{rank}", file, traces[file]) for rank, file in enumerate(city_files, 1)]
        remaining_files = [file for file in remaining_files if file not in city_files]
    return windows + [Window(file.as_posix(), file, traces[file]) for file in remaining_files]


def make_scenarios(study: Study, windows: list[Window]) -> list[Scenario]:
    return [window.make_scenario(range_m, study.size(None, 200)) for window in windows for range_m in RANGES]


def get_traffic_seeds(study: Study) -> range:
    """Return the seeds of the traffic, which is all that varies on a trace."""
    return range(study.size(30, 2))


def train_policies(study: Study, tuning_window: Window) -> dict[str, str]:
    """Return the paper's policies. Two are trained on `tuning_window`: from the base model, and from scratch."""
    recipe = load_finetuning_recipe("drl-cl", tuning_window.make_scenario(FINETUNING_RANGE, study.size(None, 200)))
    tuned, from_scratch = study.train([(recipe, 0), (dataclasses.replace(recipe, start_from=None), 0)])
    models = {"fine-tuned": f"drl-cl,model={tuned}", "base": "drl-cl", "trace-trained": f"drl-cl,model={from_scratch}"}
    return {"oracle": "oracle"} | models | {name: name for name in ("utility", "utility-tuned", "direct")}
