"""`mobinet score`"""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from mobinet_env import InputError
from mobinet_experiments.commands import arguments
from mobinet_experiments.recipes.continual import SEQUENCES
from mobinet_experiments.scoring import ContinualScore, score_policies, score_stages
from mobinet_experiments.scoring.execution import DEFAULT_OUTPUT_DIRECTORY
from mobinet_experiments.scoring.policies import MIN_RANKED_DELIVERY_RATE, Score
from mobinet_experiments.scoring.stages import SUMMARY_METRICS
from mobinet_experiments.scoring.suites import SUITES
from mobinet_experiments.tables import KNOWS_MORE, format_mean, print_table

app = typer.Typer()


@app.command("score")
def run_score_command(
    specs: Annotated[list[str], typer.Argument(metavar="SPEC...", help="As for `run --policy`; or see --sequence.")],
    suite: Annotated[str | None, typer.Option(help=f"One of: {', '.join(SUITES)}. Default table3.")] = None,
    sequence: Annotated[
        str | None,
        typer.Option(help=f"Score training directories, or one SPEC a stage, on one of: {', '.join(SEQUENCES)}."),
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Fewer cells, and one run of each.")] = False,
    runs: Annotated[int | None, typer.Option(help="Runs per cell. Default 3; two or more give intervals.")] = None,
    out: Annotated[Path, typer.Option(help="Stores the runs. Give it again to resume.")] = Path(
        DEFAULT_OUTPUT_DIRECTORY
    ),
    workers: arguments.Workers = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the scores as a JSON list.")] = False,
) -> None:
    """Score policies on the paper's Table III or another suite, or a training on a continual-learning sequence."""
    options: dict[str, Any] = {"quick": quick, "runs": runs, "out": out, "workers": workers}
    if sequence is None:
        scores = score_policies(specs, suite or "table3", **options)
        if as_json:
            print(json.dumps(scores, indent=2))
        else:
            _print_policy_scores(scores)
        return
    if suite is not None:
        raise InputError("give --suite or --sequence, not both")
    are_directories = all(Path(spec).is_dir() for spec in specs)
    trainings: dict[str, Any] = {spec: spec for spec in specs} if are_directories else {" ".join(specs): specs}
    results = {name: score_stages(stages, sequence, **options) for name, stages in trainings.items()}
    if as_json:
        rows = [{"policy": name, "sequence": sequence, **result.to_dict()} for name, result in results.items()]
        print(json.dumps(rows, indent=2))
    else:
        for name, result in results.items():
            _print_continual_score(f"{name} on {sequence}", result)


def _print_policy_scores(scores: list[Score]) -> None:
    first = scores[0]
    runs = f"{first['runs']} runs per cell, ± 95% intervals" if first["runs"] > 1 else "1 run per cell"
    cells = f"{first['cells']} cell{'s' * (first['cells'] > 1)}"
    print(f"{first['suite']}: {cells}, {runs}. Ratios are to {first['reference']}.")
    columns = {
        "delay\nratio": ("delay_ratio", 1, 3),
        "forwards\nratio": ("forwards_ratio", 1, 2),
        "transmissions\nratio": ("transmissions_ratio", 1, 2),
        "delivered\n%": ("delivery_rate", 100, 1),
        "worst cell\n%": ("min_delivery_rate", 100, 1),
    }
    rows = [
        [
            score["policy"] + " *" * score["knows_more"],
            *(format_mean(score, *column) for column in columns.values()),
            f"{score['rank']} of {score['rank_count']}" if score["rank"] else "-",
        ]
        for score in scores
    ]
    print_table(["policy", *columns, "rank"], rows)
    for baselines in dict.fromkeys(map(_format_baselines, scores)):
        print(baselines)
    if any(score["knows_more"] for score in scores):
        print(KNOWS_MORE)


def _format_baselines(score: Score) -> str:
    if score["rank"] is None:
        return f"{score['policy']} is not ranked: it delivers under {MIN_RANKED_DELIVERY_RATE:.0%} in some cell."
    values = ", ".join(f"{name} {value:.3f}" for name, value in score["baselines"].items())
    return f"{score['policy']} is ranked by {score['ranked_by']} among: {values}"


def _print_continual_score(title: str, score: ContinualScore) -> None:
    print(f"{title}. Performance is 0 for direct and 1 for oracle.")
    rows = [[str(stage), *(f"{value:.2f}" for value in values)] for stage, values in score.matrix.iterrows()]
    print_table(["after stage", *score.matrix], rows)
    values = score.to_dict()
    print(", ".join(f"{name.replace('_', ' ')} {format_mean(values, name, digits=2)}" for name in SUMMARY_METRICS))
