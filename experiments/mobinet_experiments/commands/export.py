"""`mobinet export`"""

from pathlib import Path
from typing import Annotated

import typer

from mobinet_agents import make_policy
from mobinet_experiments.commands.output import Overwrite

app = typer.Typer()


@app.command("export")
def run_export_command(
    policy: Annotated[str, typer.Argument(help="As for `run --policy`: a name, a model's file, or module:name.")],
    out: Annotated[Path, typer.Option(metavar="FILE.onnx")] = Path("out/policy.onnx"),
    overwrite: Overwrite = False,
) -> None:
    """Write a learned policy as ONNX, with the specification of its features."""
    from mobinet_agents.export import export_onnx

    features = export_onnx(make_policy(policy), out, overwrite=overwrite)["features"]
    print(f"Wrote {out}. It takes rows of the {len(features['columns'])} {features['name']!r} features.")
