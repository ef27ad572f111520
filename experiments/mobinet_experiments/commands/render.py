"""`mobinet render`"""

from pathlib import Path
from typing import Annotated

import typer

from mobinet_agents import make_policy
from mobinet_env import SCENARIOS, InputError
from mobinet_env.files import check_output
from mobinet_env.seeds import EVALUATION_SEEDS
from mobinet_experiments.commands import arguments
from mobinet_experiments.commands.output import Overwrite
from mobinet_experiments.trace_notes import print_trace_notes

app = typer.Typer()
_DEFAULT_OUTPUTS = (Path("out/replay.gif"), Path("out/replay.html"))


@app.command("render")
def render_replay(
    scenario: arguments.ScenarioName = None,
    trace: arguments.TraceFile = None,
    policy: Annotated[
        list[str] | None, typer.Option(metavar="NAME[,key=value]", help="Up to four. Default utility and drl-cl.")
    ] = None,
    out: Annotated[
        list[Path] | None, typer.Option(help="A .gif or an .html file. Default both, as out/replay.")
    ] = None,
    packet: Annotated[
        int | None, typer.Option(min=0, help="An id from `run --packets`. Default a typical one.")
    ] = None,
    nodes: Annotated[int | None, typer.Option(help="Default 25.")] = None,
    range_m: arguments.Range = None,
    steps: Annotated[int | None, typer.Option(help="Seconds. Default 10,000, or a trace's length.")] = None,
    cooldown: arguments.Cooldown = None,
    seed: Annotated[
        int | None, typer.Option(min=0, max=EVALUATION_SEEDS - 1, help="Default 0, or a settings file's own.")
    ] = None,
    messages: arguments.Messages = None,
    settings: arguments.Settings = None,
    overwrite: Overwrite = False,
) -> None:
    """Replay one packet under several policies, side by side."""
    from mobinet_env.views.render.formats import WRITERS
    from mobinet_env.views.render.replay import record

    output_paths = out or _DEFAULT_OUTPUTS
    for path in output_paths:
        if path.suffix.lower() not in WRITERS:
            raise InputError(f"{path}: the name must end in {' or '.join(WRITERS)}")
        check_output(path, overwrite=overwrite)
    options = {"trace": trace, "nodes": nodes, "range_m": range_m, "steps": steps, "cooldown": cooldown}
    values = arguments.merge_settings(settings, messages=messages, **options)
    name = "rwp-mix2" if scenario is None and trace is None else scenario
    if name in SCENARIOS:
        values = {"steps": 10_000, "nodes": None if "groups" in values else 25} | values
    network, specs, default_seed = arguments.load_scenario(name, values, policy)
    print_trace_notes([network])
    specs = specs or (["utility", "drl-cl"] if network.has_positions else ["direct", "oracle"])
    replay = record(
        network, {spec: make_policy(spec) for spec in specs}, default_seed if seed is None else seed, packet
    )
    print(replay.title)
    for track in replay.tracks:
        print(f"  {track.name}: {track.statuses[-1]}")
    for path in output_paths:
        WRITERS[path.suffix.lower()](replay, path, overwrite=overwrite)
        print(f"Wrote {path}")
