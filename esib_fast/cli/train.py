"""`esib-fast train`."""

import os
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from esib_fast.cli import options
from esib_fast.cli.evaluate import describe_scores, describe_shares
from esib_fast.recipes import RECIPE_NAMES, load_recipe, parse_settings


def train(
    recipe: Annotated[str, typer.Argument(metavar="RECIPE", help=f"A TOML file, or one of {', '.join(RECIPE_NAMES)}.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the model and its metrics.")],
    data: options.Data = None,
    train: options.Train = None,
    weight: Annotated[
        list[str] | None,
        typer.Option(metavar="SOURCE=W", help="Count that data set or file W times an epoch. May be repeated."),
    ] = None,
    valid: options.Valid = None,
    test: Annotated[Path | None, typer.Option(metavar="FILE", help="Problems to score once, at the end.")] = None,
    changes: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a setting. May be repeated.")
    ] = None,
    field: options.Field = None,
    encoding: options.Encoding = None,
    start_from: Annotated[str | None, typer.Option(metavar="MODEL", help="Fine-tune this saved model.")] = None,
    device: options.Device = "auto",
    overwrite: options.Overwrite = False,
    resume: Annotated[bool, typer.Option("--resume", help="Continue the run that the folder holds, if any.")] = False,
    checkpoint_seconds: Annotated[float, typer.Option(metavar="S", help="The time between checkpoints.")] = 300,
    tensorboard: Annotated[
        bool, typer.Option("--tensorboard", help="Write the metrics to DIR/tensorboard too.")
    ] = False,
) -> None:
    """Train a model."""
    settings = parse_settings(changes or ())
    fields, weights = options.parse_fields(field), options.parse_weights(weight or ())
    load_recipe(recipe, settings)  # A typing mistake need not wait for torch to load.
    from esib_fast.training.command import Command
    from esib_fast.training.data.sources import Inputs
    from esib_fast.training.outputs.folder import Output
    from esib_fast.training.run import carry_out
    from esib_fast.training.scores import describe_gain

    output = Output(out, overwrite, resume, checkpoint_seconds, tensorboard)
    inputs = Inputs(data or None, train or None, valid, test, weights, fields, encoding, start_from)
    finished = carry_out(Command.of(recipe, settings | inputs.settings()), inputs, output, device)
    results = msgspec.to_builtins(finished.results)
    if os.environ.get("RANK", "0") != "0":  # Of several processes, rank 0 reports.
        return
    print(f"Saved the model of epoch {results['epoch']} in {finished.folder}")
    for split in "valid", "test":
        for network, scores in results.get(split, {}).items():
            print(f"{split}, {network}: {describe_scores(scores)}")
        if (start := finished.results.start) and split in start.paired:
            print(f"{split}, against {start.name}: {describe_gain(start, split)}")
        for name, source in results.get("sources", {}).items():
            for network, scores in source.get(split, {}).items():
                print(f"{split} of {name}, {network}: {scores['problems']} problems: {describe_shares(scores)}")
    for network, scores in results.get("best", {}).get("valid", {}).items():
        print(f"valid at its best, in epoch {results['best']['epoch']}, {network}: {describe_shares(scores)}")
