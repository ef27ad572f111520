"""An opt-in copy of the local metrics in Weights & Biases."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mobinet_env.errors import InputError, import_optional

Log = Callable[[Mapping[str, Any]], None]
# The metrics and settings are sent, and not the console, the code, or a description of the machine.
_PRIVACY_SETTINGS = {
    "console": "off",
    "save_code": False,
    "disable_git": True,
    "host": "",
    "x_disable_meta": True,
    "x_disable_stats": True,
    "x_save_requirements": False,
}


@contextmanager
def open_wandb_log(project: str | None, output_directory: Path, config: Mapping[str, Any]) -> Iterator[Log]:
    """Yield a function that logs a row. If `project` is None it does nothing, and wandb is never imported.

    Rows are numbered by one counter across all scenarios, since wandb drops a step lower than the last.
    The run starts with the first row, when the input and the output directory have passed their checks.
    """
    if project is None:
        yield lambda row: None
        return
    os.environ["WANDB_ERROR_REPORTING"] = "false"
    wandb, run, step, has_failed = import_optional("wandb", "wandb"), None, 0, True

    def log_row(row: Mapping[str, Any]) -> None:
        nonlocal run, step
        if run is None:
            try:
                # By default, `init` returns a run that the user's own code has open.
                settings = wandb.Settings(reinit="create_new", **_PRIVACY_SETTINGS)
                run = wandb.init(
                    project=project,
                    name=output_directory.name,
                    dir=output_directory,
                    config=dict(config),
                    settings=settings,
                )
            except wandb.Error as error:
                raise InputError(f"Weights & Biases: {error}") from None
        step += 1
        run.log({name: value for name, value in row.items() if isinstance(value, int | float | str)}, step=step)

    output_directory = output_directory.absolute()
    try:
        yield log_row
        has_failed = False
    finally:
        if run is not None:
            run.finish(exit_code=int(has_failed))
