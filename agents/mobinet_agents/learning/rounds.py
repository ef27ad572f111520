"""The training loop: rounds, a metrics file, and a checkpoint from which an interrupted run resumes exactly."""

import dataclasses
import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from mobinet_agents.learning.checkpoint import Checkpoint, restore_recipe
from mobinet_agents.learning.learner import Learner, Round, RoundMetrics
from mobinet_agents.learning.recipe import Recipe
from mobinet_agents.networks.model import Model
from mobinet_env import Simulation
from mobinet_env.errors import InputError, import_optional
from mobinet_env.files import lock_directory, name_write_errors, write_atomically
from mobinet_env.version import __version__

CHECKPOINT_SECONDS = 20
CHECKPOINT_FILE_NAME, METRICS_FILE_NAME = "checkpoint.safetensors", "metrics.jsonl"
RoundCallback = Callable[[RoundMetrics, int], None]


def train(
    recipe: Recipe,
    out: str | Path,
    seed: int = 0,
    *,
    command: str | None = None,
    on_round: RoundCallback | None = None,
) -> Model:
    """Train a model, or resume from the checkpoint in `out`. A concurrent training into `out` waits for this one.

    Args:
        recipe: The curriculum and the hyperparameters.
        out: The output directory. It gets model.safetensors, stage-K.safetensors for each stage, and metrics.jsonl.
        seed: Determines the initial weights and every training run.
        command: The command line to record in the model.
        on_round: Called after each round, with its metrics and the total number of rounds.
    """
    output_directory = Path(out)
    with _use_one_thread():
        _check_scenarios(recipe)
        learner = recipe.create_learner(seed)
        _check_directory(output_directory)
        with lock_directory(output_directory):
            if checkpoint := _read_checkpoint(output_directory):
                try:
                    recipe = restore_recipe(checkpoint, recipe, seed, command)
                except InputError as error:
                    raise InputError(f"{out} holds a training with {error}; choose another directory") from None
                learner = recipe.create_learner(seed)
            rounds = [
                Round(stage, index, np.random.default_rng([seed, stage, index]))
                for stage in range(len(recipe.stages))
                for index in range(learner.count_rounds(stage))
            ]
            provenance = {"command": command, "seed": seed, "version": __version__, "recipe": recipe.settings()}
            metrics = _run_rounds(learner, rounds, checkpoint, output_directory, provenance, on_round)
            provenance["cpu_seconds"] = round(sum(row["cpu_seconds"] for row in metrics))
            model = dataclasses.replace(learner.get_model(), provenance=provenance)
            model.save(output_directory / "model.safetensors")
    return model


def _check_scenarios(recipe: Recipe) -> None:
    """Raise the errors of later stages now, before there is a checkpoint."""
    for scenario in recipe.scenarios:
        if recipe.needs_positions and not scenario.has_positions:
            raise InputError(f"training needs positions, and {scenario.name} lists only contacts")
        Simulation(scenario)


def _check_directory(directory: Path) -> None:
    # In this order, since a concurrent training writes its checkpoint before any other file.
    has_files = directory.exists() and any(not path.name.startswith(".") for path in directory.iterdir())
    if has_files and not (directory / CHECKPOINT_FILE_NAME).exists():
        raise InputError(f"{directory} already has files and no checkpoint; choose another directory")


def _read_checkpoint(directory: Path) -> Checkpoint | None:
    """Return the checkpoint, unless there is none or it precedes the first round."""
    if not (path := directory / CHECKPOINT_FILE_NAME).exists():
        return None
    checkpoint = Checkpoint.read(path)
    return checkpoint if checkpoint.metrics else None


def _run_rounds(
    learner: Learner,
    rounds: list[Round],
    checkpoint: Checkpoint | None,
    directory: Path,
    provenance: dict[str, Any],
    on_round: RoundCallback | None,
) -> list[RoundMetrics]:
    """Run the rounds that follow `checkpoint`, and return the metrics of all. Nothing is written before the first."""
    metrics, start_version = (checkpoint.metrics, checkpoint.start_version) if checkpoint else ([], __version__)
    metrics_path, saved_at = directory / METRICS_FILE_NAME, time.monotonic()
    if checkpoint:
        learner.set_state(checkpoint.arrays, rounds[: len(metrics)])
        with write_atomically(metrics_path) as temporary_path:
            temporary_path.write_text("".join(json.dumps(row) + "\n" for row in metrics))

    for stage, index, rng in rounds[len(metrics) :]:
        started_at = time.process_time()
        row = {"round": len(metrics) + 1, "stage": stage + 1, **learner.run_round(stage, index, rng)}
        metrics.append(row | {"cpu_seconds": round(time.process_time() - started_at, 3)})
        if not np.isfinite(row.get("loss", 0)):
            raise InputError(f"training diverged: loss={row['loss']} in round {row['round']}; lower learning_rate")
        if len(metrics) == 1:  # A checkpoint without rounds marks the directory as a training's.
            Checkpoint({}, provenance, [], start_version).write(directory / CHECKPOINT_FILE_NAME)
        with name_write_errors(metrics_path), metrics_path.open("a" if len(metrics) > 1 else "w") as file:
            print(json.dumps(metrics[-1]), file=file)
        ends_stage = index + 1 == learner.count_rounds(stage)
        if ends_stage:
            model = dataclasses.replace(learner.get_model(), provenance=provenance | {"stage": stage + 1})
            model.save(directory / f"stage-{stage + 1}.safetensors")
        if ends_stage or time.monotonic() - saved_at > CHECKPOINT_SECONDS:
            Checkpoint(learner.get_state(), provenance, metrics, start_version).write(directory / CHECKPOINT_FILE_NAME)
            saved_at = time.monotonic()
        if on_round:
            on_round(metrics[-1], len(rounds))
    return metrics


@contextmanager
def _use_one_thread() -> Iterator[None]:
    """These networks are too small to gain from threads, and one thread makes results independent of the core count."""
    torch = import_optional("torch", "train")
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_num_threads(thread_count)
        torch.set_flush_denormal(False)
