"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated, Any

import typer

from mobinet_env.options import set_once, split_options
from mobinet_env.scenario import Scenario, make_scenario
from mobinet_env.scenario.loading import apply_to_one_run
from mobinet_env.scenario.one import is_settings_file, load_one_settings
from mobinet_env.seeds import EVALUATION_SEEDS
from mobinet_experiments.toml_config import expand_dotted_keys

ScenarioName = Annotated[
    str | None,
    typer.Argument(metavar="[SCENARIO]", help="A name from `mobinet list`, a TOML file, or The ONE's settings."),
]
TraceFile = Annotated[str | None, typer.Option("--trace", metavar="FILE[,key=value]", help="Run on a trace.")]
Nodes = Annotated[int | None, typer.Option("--nodes", help="The area grows with it. Default 100.")]
Range = Annotated[float | None, typer.Option("--range", help="Radio range in metres. Default 50.")]
Steps = Annotated[int | None, typer.Option("--steps", help="Seconds. Default 50,000, or a trace's length.")]
Cooldown = Annotated[
    int | None,
    typer.Option("--cooldown", help="Last seconds, with no new traffic. Default 40%; 30% of a trace."),
]
Messages = Annotated[Path | None, typer.Option("--messages", help="A list of packets, in place of generated traffic.")]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Any scenario setting, such as ttl=300."),
]
Seed = Annotated[int, typer.Option("--seed", min=0, max=EVALUATION_SEEDS - 1, help="Run k uses this plus k.")]
Workers = Annotated[int | None, typer.Option(min=1, max=1024, help="Local processes. Default: one for each core.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Simulate on this Dask scheduler's workers.")]
Wandb = Annotated[str | None, typer.Option(metavar="PROJECT", help="Mirror the metrics to Weights & Biases.")]
AnyCode = Annotated[bool, typer.Option("--any-code", help="Reuse stored runs though MobiNet's source has changed.")]


def parse_settings(settings: list[str] | None) -> dict[str, Any]:
    """The values of `--set`."""
    return expand_dotted_keys(split_options(",".join(["--set", *(settings or [])]))[1])


def merge_settings(settings: list[str] | None, **options: Any) -> dict[str, Any]:
    """Return the values of `--set` with those of the other `options` that were given."""
    values = parse_settings(settings)
    for key, value in options.items():
        if value is not None:
            set_once(values, key, str(value) if isinstance(value, Path) else value)
    return values


def parse_scenario(name: str | None, settings: list[str] | None, **options: Any) -> Scenario:
    """Return the scenario that the arguments describe. `mobility.pause=5` sets a part of a nested setting."""
    return make_scenario(name, **merge_settings(settings, **options))


def load_scenario(
    name: str | None, settings: dict[str, Any], specs: list[str] | None
) -> tuple[Scenario, list[str], int]:
    """Return the scenario, the policy specs and the default seed. The ONE's settings default to their own router."""
    if not (name and is_settings_file(name)):
        return make_scenario(name, **settings), specs or [], 0
    run = load_one_settings(name, with_router=not specs)
    if run.router and not specs:
        specs, settings = [run.router.policy], run.router.settings | settings
    return apply_to_one_run(run, **settings), specs or [], run.seed
