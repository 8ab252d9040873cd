"""`esib-fast experiment`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from esib_fast.cli import options
from esib_fast.cli.output import print_json
from esib_fast.data.augment.perturbations import choose_perturbations
from esib_fast.errors import InputError
from esib_fast.experiments.grids import GRIDS, plan_rows
from esib_fast.recipes import load_recipe, parse_settings


def experiment(
    recipe: Annotated[str, typer.Argument(metavar="RECIPE", help="As for train.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for all the runs.")],
    folds: Annotated[
        int | None, typer.Option(min=2, metavar="N", help="Published folds, or else parts of the training problems.")
    ] = None,
    seeds: Annotated[int, typer.Option(min=1, max=1000, metavar="N", help="So many, from the recipe's on.")] = 1,
    grid: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME|FILE|KEY=a,b,c", help=f"The rows: {', '.join(GRIDS)}, or your own. May be repeated."
        ),
    ] = None,
    data: options.Data = None,
    train: options.Train = None,
    weight: Annotated[list[str] | None, typer.Option(metavar="SOURCE=W", help="As for train.")] = None,
    valid: options.Valid = None,
    test: Annotated[Path | None, typer.Option(metavar="FILE", help="Problems to score each run on.")] = None,
    changes: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a setting of every run.")
    ] = None,
    start_from: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Fine-tune this saved model in every run, and compare with it.")
    ] = None,
    split: Annotated[
        str | None, typer.Option(metavar="valid|test", help="Whose scores to show; test, if there are any.")
    ] = None,
    unseen: Annotated[
        bool, typer.Option("--unseen", help="Also score without the wordings that occur in training.")
    ] = False,
    perturb: options.Perturb = None,
    no_train: Annotated[bool, typer.Option("--no-train", help="Only show the runs that have finished.")] = False,
    field: options.Field = None,
    encoding: options.Encoding = None,
    device: options.Device = "auto",
    devices: Annotated[
        str | None, typer.Option(metavar="A,B", help="A run on each of these at once, such as cuda:0,cuda:1.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Train over folds, seeds and settings, and print a table. Run it again to continue."""
    if devices is not None and device != "auto":
        raise InputError("give either --device or --devices, not both")
    settings = parse_settings(changes or ())
    weights, fields = options.parse_weights(weight or ()), options.parse_fields(field)
    perturbations = list(choose_perturbations(perturb))
    load_recipe(recipe, settings)  # A typing mistake need not wait for torch to load.
    from esib_fast.experiments.earlier import earlier_folds, with_earlier_defaults
    from esib_fast.experiments.folds import plan_folds
    from esib_fast.experiments.runner import Experiment
    from esib_fast.experiments.table import describe
    from esib_fast.training.command import Command
    from esib_fast.training.data.sources import Inputs
    from esib_fast.training.model.fine_tuning import load_start

    inputs = Inputs(data or None, train or None, valid, test, weights, fields, encoding, start_from)
    start = None if start_from is None else load_start(start_from, out).model.recipe
    command = with_earlier_defaults(Command.of(recipe, settings), out, start)
    base = command.recipe_after(start)
    rows = plan_rows(base, grid or (), settings)
    parts = plan_folds(base, inputs, folds, partial(earlier_folds, out, folds or 0))
    plan = Experiment(recipe, out, command, rows, parts, range(base.seed, base.seed + seeds), start)
    where = device if devices is None else [name.strip() for name in devices.split(",")]
    summary = plan.run(where, split, unseen, training=not no_train, perturbations=perturbations)
    if as_json:
        print_json(msgspec.to_builtins(summary))
    else:
        print(describe(summary))
    if failures := summary.failures:
        causes = "".join(f"\n  {failure.folder}: {failure.error}" for failure in failures)
        raise InputError(f"{len(failures)} of the runs failed; the same command tries them again{causes}")
