"""`mobinet finetune`"""

from typing import Annotated

import typer

from mobinet_experiments.commands import arguments, train
from mobinet_experiments.curricula import load_finetuning_recipe

app = typer.Typer()


@app.command("finetune")
def run_finetune_command(
    output_directory: train.OutputDirectory,
    scenario: arguments.ScenarioName = None,
    trace: arguments.TraceFile = None,
    model: Annotated[str, typer.Option(help="A shipped model's name, a file or a training directory.")] = "drl-cl",
    nodes: arguments.Nodes = None,
    range_m: arguments.Range = None,
    steps: Annotated[int | None, typer.Option(help="Seconds. Default 2,000, or a trace's or file's own.")] = None,
    cooldown: Annotated[int | None, typer.Option(help="Default 0; 30% of a trace.")] = None,
    seed: train.Seed = 0,
    settings: train.Settings = None,
    wandb: arguments.Wandb = None,
) -> None:
    """Adapt a trained model to one scenario or trace."""
    scenario_options = {"trace": trace, "nodes": nodes, "range_m": range_m, "steps": steps, "cooldown": cooldown}
    recipe = load_finetuning_recipe(model, scenario, arguments.parse_settings(settings), **scenario_options)
    options = {"--trace": trace, "--model": model, "--nodes": nodes, "--range": range_m and f"{range_m:.12g}"}
    options |= {"--steps": steps, "--cooldown": cooldown}
    command = train.format_command(["finetune", *filter(None, [scenario])], options, settings, seed)
    train.train_with_progress(recipe, output_directory, seed, command, wandb)
