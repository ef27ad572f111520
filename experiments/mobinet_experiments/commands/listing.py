"""`mobinet list`"""

import dataclasses
from typing import Any

import typer

from mobinet_agents.networks.model import list_shipped_models
from mobinet_agents.registry import POLICIES, get_policy_class
from mobinet_env import FEATURE_SETS, SCENARIOS
from mobinet_experiments.recipes import RECIPES
from mobinet_experiments.tables import KNOWS_MORE, mark_policy_name

app = typer.Typer()


@app.command("list")
def list_names() -> None:
    """List the scenarios, policies, training recipes, models and feature sets."""
    print("Scenarios (--nodes 25 is the paper's small setting, and 100 its large one)")
    for name, mobility in SCENARIOS.items():
        groups = f", groups: {mobility.groups}" if hasattr(mobility, "groups") else ""
        print(f"  {name:<18}{type(mobility).__name__}, {mobility.fast_share:.0%} fast nodes{groups}")
    print(f"\nPolicies ({KNOWS_MORE}), or your own as module:Class")
    for name in POLICIES:
        policy: Any = get_policy_class(name)
        print(f"  {mark_policy_name(name):<17} {_get_summary_line(policy)}")
        if options := ",".join(f"{field.name}={field.default}" for field in dataclasses.fields(policy)):
            print(f"  {'':<20}{options}")
    print("\nTraining recipes")
    for name, recipe in RECIPES.items():
        print(f"  {name:<18}{_get_summary_line(recipe)}")
    print(f"\nShipped models\n  {' '.join(list_shipped_models())}\n\nFeature sets")
    for name, features in FEATURE_SETS.items():
        print(f"  {name:<18}{len(features.columns)} columns, version {features.version}")


def _get_summary_line(documented: object) -> str:
    return (documented.__doc__ or "").strip().partition("\n")[0]
