"""`esib-fast experiment`."""

from pathlib import Path
from typing import Annotated

import typer

from esib_fast.cli.data import FieldOption, parse_fields
from esib_fast.cli.options import DataOption, DeviceOption, JsonOption, TrainOption, ValidOption
from esib_fast.cli.output import print_json
from esib_fast.errors import InputError
from esib_fast.experiments.grids import GRIDS, plan_rows
from esib_fast.recipes import data_setting, load_recipe, parse_settings


def experiment(
    recipe: Annotated[str, typer.Argument(metavar="RECIPE", help="As for train.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for all the runs.")],
    folds: Annotated[
        int | None, typer.Option(min=2, metavar="N", help="Published folds, or else parts of the training problems.")
    ] = None,
    seeds: Annotated[int, typer.Option(min=1, max=1000, metavar="N", help="So many, from the recipe's on.")] = 1,
    grid: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME|KEY=a,b,c", help=f"The rows: {', '.join(GRIDS)}, or values. May be repeated."),
    ] = None,
    data: DataOption = None,
    train: TrainOption = None,
    valid: ValidOption = None,
    test: Annotated[Path | None, typer.Option(metavar="FILE", help="Problems to score each run on.")] = None,
    changes: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a setting of every run.")
    ] = None,
    split: Annotated[
        str | None, typer.Option(metavar="valid|test", help="Whose scores to show; test, if there are any.")
    ] = None,
    unseen: Annotated[
        bool, typer.Option("--unseen", help="Also score without the texts that occur in training.")
    ] = False,
    no_train: Annotated[bool, typer.Option("--no-train", help="Only show the runs that have finished.")] = False,
    field: FieldOption = None,
    device: DeviceOption = "auto",
    as_json: JsonOption = False,
) -> None:
    """Train over folds, seeds and settings, and print a table. Run it again to continue."""
    settings, fields = parse_settings(changes or ()), parse_fields(field)
    base = load_recipe(recipe, settings | data_setting(data, train))
    rows = plan_rows(base, grid or (), settings)
    from esib_fast.experiments.folds import plan_folds
    from esib_fast.experiments.runner import Experiment
    from esib_fast.experiments.table import describe
    from esib_fast.ops.devices import resolve_device

    resolve_device(device)
    parts = plan_folds(base, {"train": train, "valid": valid, "test": test}, fields, folds)
    plan = Experiment(recipe, out, settings, rows, parts, range(base.seed, base.seed + seeds), fields, device)
    summary = plan.run(split, unseen, training=not no_train)
    if as_json:
        print_json(summary)
    else:
        print(describe(summary))
    if failures := summary["failures"]:
        raise InputError(
            f"{len(failures)} of the runs failed. The first, {failures[0]['folder']}: {failures[0]['error']}"
        )
