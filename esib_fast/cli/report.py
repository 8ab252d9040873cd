"""`esib-fast report`."""

from pathlib import Path
from typing import Annotated

import typer


def report(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="DIR_OR_FILE...",
            help="Training runs, finished or not, an experiment, or files of `evaluate --predictions`.",
        ),
    ],
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="In place of DIR/report.html, of a file's name with .html, or ./report.html for several.",
        ),
    ] = None,
    split: Annotated[
        str | None, typer.Option(metavar="valid|test", help="Whose problems to show; test, if there are any.")
    ] = None,
    by: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN", help="Score by this column, or by size, in place of those that look like topics."
        ),
    ] = None,
) -> None:
    """Write one HTML page: a model's scores and wrong answers, or several side by side with paired tests."""
    from esib_fast.experiments.comparison import compare, is_file, is_run
    from esib_fast.report import comparison, page
    from esib_fast.report.document import write_page

    first, *others = paths
    if is_file(first) and not others:
        out = out or first.with_suffix(".html")
        write_page(out, lambda: page.render_file(first, split, by or ()))
    elif is_run(first) and not others:
        out = out or first / "report.html"
        write_page(out, lambda: page.render(first, split, by or ()))
    else:
        out = out or (Path() if others else first) / "report.html"
        write_page(out, lambda: comparison.render(compare(paths, split), by or ()))
    print(out)
