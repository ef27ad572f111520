"""`mobinet tune`"""

from typing import Annotated

import typer

from mobinet_env.errors import make_unknown_name_error
from mobinet_experiments.tuning import SPACES, Trial, create_tuning_scenarios, evaluate_spec, tune_options

app = typer.Typer()


@app.command("tune")
def tune_command(
    policies: Annotated[
        list[str] | None, typer.Argument(help=f"Some of: {', '.join(SPACES)}. Default all. Or: survey, or contacts.")
    ] = None,
    steps: Annotated[int, typer.Option(min=100, help="The length of each of the twelve runs of a trial.")] = 10_000,
) -> None:
    """Search for the options with the lowest delay, as was done for the heuristics' defaults."""
    if policies == ["survey"]:
        from mobinet_experiments.reproduce.survey.tuning import tune_survey

        for line in tune_survey():
            print(line, flush=True)
        return
    if policies == ["contacts"]:
        from mobinet_experiments.people.tuning import tune_contact_defaults

        for line in tune_contact_defaults():
            print(line, flush=True)
        return
    for name in set(policies or ()) - SPACES.keys():
        raise make_unknown_name_error("policy to tune", name, SPACES)
    scenarios = create_tuning_scenarios(steps)

    def print_trial(label: str, trial: Trial) -> Trial:
        print(f"{label:<7}{trial.delay_all:>8.1f}{trial.transmissions:>15.1f}  {trial.spec}", flush=True)
        return trial

    print(f"{'delay_all':>15}{'transmissions':>15}  (geometric means over {len(scenarios)} scenarios)")
    for name in policies or SPACES:
        print_trial(
            "best", tune_options(name, SPACES[name], lambda spec: print_trial("", evaluate_spec(spec, scenarios)))
        )
        print_trial("default", evaluate_spec(name, scenarios))
