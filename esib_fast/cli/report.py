"""`esib-fast report`."""

from pathlib import Path
from typing import Annotated

import typer


def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder of a training run, finished or not.")],
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="In place of DIR/report.html.")] = None,
    split: Annotated[
        str | None, typer.Option(metavar="valid|test", help="Whose problems to show; test, if the run has any.")
    ] = None,
) -> None:
    """Write a run's curves, t-SNE and wrong answers as one HTML page."""
    from esib_fast.report.page import write_report

    out = out or folder / "report.html"
    write_report(folder, out, split)
    print(out)
