"""`mobinet train`"""

import json
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from mobinet_agents.learning.learner import RoundMetrics
from mobinet_agents.learning.recipe import Recipe
from mobinet_agents.learning.rounds import METRICS_FILE_NAME, train
from mobinet_agents.networks.model import load_model
from mobinet_experiments.commands import arguments
from mobinet_experiments.curricula import load_recipe
from mobinet_experiments.progress import create_progress_bar
from mobinet_experiments.trace_notes import print_trace_notes
from mobinet_experiments.wandb_logging import open_wandb_log

app = typer.Typer()
OutputDirectory = Annotated[Path, typer.Option("--out", metavar="DIR", help="For the model. Give it again to resume.")]
Seed = Annotated[int, typer.Option("--seed", min=0, max=2**32 - 1, help="Never gives the runs of an evaluation.")]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="A setting of the recipe or its scenarios, such as epochs=4."),
]


@app.command("train")
def run_train_command(
    output_directory: OutputDirectory,
    scenario: Annotated[
        str | None,
        typer.Argument(metavar="[SCENARIO]", help="A name, TOML file or The ONE's settings. Default: the recipe's."),
    ] = None,
    recipe: Annotated[str, typer.Option(help="A name from `mobinet list`, a TOML file, or module:name.")] = "fast",
    seed: Seed = 0,
    settings: Settings = None,
    wandb: arguments.Wandb = None,
) -> None:
    """Train a model."""
    command = format_command(["train", *filter(None, [scenario])], {"--recipe": recipe}, settings, seed)
    loaded_recipe = load_recipe(recipe, arguments.parse_settings(settings), scenario)
    train_with_progress(loaded_recipe, output_directory, seed, command, wandb)


def format_command(words: Sequence[str], options: dict[str, Any], settings: list[str] | None, seed: int) -> str:
    """Return the command line that a model records. It omits the options that do not affect the model."""
    pairs = [*options.items(), *(("--set", setting) for setting in settings or []), ("--seed", seed), ("--out", "DIR")]
    return shlex.join(["mobinet", *words, *(str(word) for pair in pairs if pair[1] is not None for word in pair)])


def train_with_progress(recipe: Recipe, output_directory: Path, seed: int, command: str, wandb: str | None) -> None:
    """Call `train` with a progress bar, and log its metrics to the Weights & Biases project `wandb`, if any."""
    print_trace_notes(recipe.scenarios)
    if recipe.start_from and (initial := load_model(recipe.start_from)).kind == "q" and not initial.has_q_values:
        print(f"mobinet: {recipe.start_from} is not a Q-function, so it gives only initial weights", file=sys.stderr)
    config = {"seed": seed, **recipe.settings()}
    with open_wandb_log(wandb, output_directory, config) as log_row, create_progress_bar() as bar:
        task, logged_count = bar.add_task("training", total=None), 0

        def log_new_rounds() -> None:
            """Read the metrics file, so that a resumed training logs its earlier rounds too."""
            nonlocal logged_count
            for line in (output_directory / METRICS_FILE_NAME).read_text().splitlines()[logged_count:] if wandb else []:
                log_row(json.loads(line))
                logged_count += 1

        def report_round(metrics: RoundMetrics, round_count: int) -> None:
            bar.update(task, completed=metrics["round"], total=round_count, description=metrics["scenario"])
            log_new_rounds()

        model = train(recipe, output_directory, seed, command=command, on_round=report_round)
        log_new_rounds()
    print(f"Wrote {output_directory / 'model.safetensors'} after {model.provenance['cpu_seconds']} CPU seconds.")
