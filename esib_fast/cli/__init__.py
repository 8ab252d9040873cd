"""The `esib-fast` command. Commands import torch only when they run."""

import sys

import typer

from esib_fast.errors import InputError

app = typer.Typer(
    help="Train and run math word problem solvers.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def main() -> None:
    try:
        app(prog_name="esib-fast")
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
