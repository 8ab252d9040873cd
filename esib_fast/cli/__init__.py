"""The `esib-fast` command. Commands import torch only when they run."""

import io
import logging
import sys
from contextlib import suppress

import typer

from esib_fast import __version__
from esib_fast.cli import augment, bench, data, demo, evaluate, experiment, info, report, solve, train
from esib_fast.cli.output import write_errors
from esib_fast.cli.repeats import NoRepeats
from esib_fast.cli.terminal import escape_standard_streams, escaped
from esib_fast.errors import InputError, MissingExtensionError

app = typer.Typer(
    help=f"Train and run math word problem solvers. Version {__version__}.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    *(demo.demo, train.train, evaluate.evaluate, solve.solve),
    *(experiment.experiment, report.report, augment.augment, bench.bench, info.info),
):
    app.command(cls=NoRepeats)(command)
_data_app = typer.Typer(help="Check, convert and fetch problems.", no_args_is_help=True)
for action in data.check, data.convert, data.fetch:
    _data_app.command(cls=NoRepeats)(action)
_data_app.command("list", cls=NoRepeats)(data.list_datasets)
app.add_typer(_data_app, name="data")


class _StandardError(logging.Handler):
    """Looks the stream up for each line: a progress bar replaces it, to keep the lines above itself.

    The bar's stream would obey colour codes, so a line is escaped before it gets there.
    """

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        with suppress(OSError):  # The terminal may be gone, which must not cost a run its checkpoint.
            print(prefix + escaped(record.getMessage()), file=sys.stderr)


_HANDLER = _StandardError()


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A console may be unable to show a problem's language.
    escape_standard_streams()
    logger = logging.getLogger("esib_fast")
    logger.setLevel(logging.INFO)
    logger.addHandler(_HANDLER)
    try:
        with write_errors():
            app(prog_name="esib-fast")
    except (InputError, MissingExtensionError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
