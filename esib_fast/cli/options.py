"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

ModelArgument = Annotated[Path, typer.Argument(metavar="MODEL", help="The folder of a training run.")]
DeviceOption = Annotated[str, typer.Option(metavar="auto|cpu|cuda[:N]", help="Where to run.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
NetworkOption = Annotated[
    str | None, typer.Option(metavar="cn|sn", help="Which of an ESIB model's two; cn by default.")
]
BeamOption = Annotated[int | None, typer.Option(min=1, max=1000, help="In place of the recipe's.")]
OverwriteOption = Annotated[bool, typer.Option("--overwrite", help="Replace a run that the folder already holds.")]
