"""The scenarios on which policies for contact traces are tuned and compared."""

from pathlib import Path
from typing import Any

from mobinet_env import InputError, Scenario, make_scenario
from mobinet_env.traces import Trace, load_trace

TRAINING_DIRECTORY = Path(__file__).parent / "traces"
DEADLINE = 21_600  # s
PACKET_RATE = 0.0005  # Of one flow, per second.


def load_traces(directory: Path = TRAINING_DIRECTORY) -> list[Trace]:
    """Return a trace for each file in `directory`, except hidden files and READMEs.

    A `.mntrace` file is loaded as it is. Any other must be a table of sightings, with rows of time, node, node.
    """
    paths = [path for path in sorted(directory.iterdir()) if path.is_file()]
    paths = [path for path in paths if not path.name.lower().startswith((".", "readme", "license", "licence"))]
    if not paths:
        raise InputError(f"{directory} has no trace files")
    return [load_trace(path) if path.suffix == ".mntrace" else load_trace(path, format="sightings") for path in paths]


def make_workload(trace: Trace, deadline: int = DEADLINE, **settings: Any) -> Scenario:
    """Return the default flows at `PACKET_RATE` on `trace`, with a `deadline` in seconds and further `settings`."""
    return make_scenario(trace=trace, **{"ttl_seconds": deadline, "packet_rate": PACKET_RATE} | settings)
