"""The option that every command with an output file takes."""

from typing import Annotated

import typer

Overwrite = Annotated[bool, typer.Option("--overwrite", help="Also replace files that MobiNet did not write.")]
