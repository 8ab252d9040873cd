"""`esib-fast bench`."""

import logging
import sys
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from esib_fast.bench.descriptions import DESCRIPTIONS, describe_estimate, describe_results
from esib_fast.cli import options
from esib_fast.cli.output import print_json
from esib_fast.data import Splits
from esib_fast.data.public.naming import read_source, require_source
from esib_fast.data.synthetic import synthetic_problems
from esib_fast.errors import InputError
from esib_fast.recipes import RECIPE_NAMES, load_recipe, parse_settings

if TYPE_CHECKING:
    from esib_fast.bench.workload import Workload

_log = logging.getLogger(__name__)

_PRECISIONS = ("auto", "fast", "int8", "float32", "tf32", "bfloat16", "float16")


def _refuse(given: Mapping[str, Any], cause: str) -> None:
    for option, value in given.items():
        if value:
            raise InputError(f"{option} {cause}")


def _has_precision(name: str, precision: str | None) -> bool:
    return precision not in (("tf32",) if DESCRIPTIONS[name].trains else ("fast", "int8"))


def _require_options(name: str, batch_size: int | None, beam_size: int | None, precision: str | None) -> None:
    if not _has_precision(name, precision):
        raise InputError(f"{name} has no precision {precision}: fast and int8 are for training, and tf32 for solving")
    if beam_size and DESCRIPTIONS[name].trains:
        raise InputError(f"--beam-size would do nothing for {name}, which does not search")
    if name == "tree-latency" and batch_size not in (None, 1):
        raise InputError("tree-latency takes one problem at a time; give --batch-size to tree-decode")


def _users_workload(model: str, data: str | None, reading: Mapping[str, Any], device: str) -> "Workload":
    from esib_fast.bench.workload import Workload
    from esib_fast.solver import Solver

    solver = Solver.from_pretrained(model, device)
    found = read_source(data, words=solver.reads_number_words, **reading) if data else synthetic_problems(512)
    training, held_out = (found.train, [*found.valid, *found.test]) if isinstance(found, Splits) else (found, found)
    return Workload(solver, model, data or "synthetic", training, held_out or training, has_own_step=True)


def _compare(name: str | None, workload: "Workload") -> dict[str, Any]:
    from esib_fast.bench.catalogue import BENCHMARKS
    from esib_fast.bench.comparison import DisagreementError, measure
    from esib_fast.bench.tour import tour

    method = workload.model.recipe.method
    names = [key for key, one in DESCRIPTIONS.items() if method in one.methods] or ["solve"]
    if name is None and not any(problem.equations for problem in workload.training):
        _log.info("These problems have no equations, so the tour leaves out training.")
        names = [one for one in names if not DESCRIPTIONS[one].trains]
    try:
        if name is None:
            if not (names := [one for one in names if _has_precision(one, workload.precision)]):
                raise InputError(f"precision {workload.precision} is for training, which cannot be timed here")
            return tour(names, workload)
        with BENCHMARKS[name].allocator(workload.device):
            return {"name": name, **measure(BENCHMARKS[name].beside_plain(workload), workload.device)}
    except DisagreementError as error:
        print(f"error: {error}", file=sys.stderr)
        raise typer.Exit(1) from None


def _estimate(recipe: str, settings: dict[str, Any], sources: Mapping[str, Any], device: str) -> dict[str, Any]:
    started = time.monotonic()
    load_recipe(recipe, settings)  # A typing mistake need not wait for torch to load.
    from esib_fast.bench.estimate import estimate_run
    from esib_fast.runtime.devices import resolve_device
    from esib_fast.training.command import Command
    from esib_fast.training.data.sources import Inputs

    inputs = Inputs(**sources)
    command = Command.of(recipe, settings | inputs.settings())
    return {"name": recipe, **estimate_run(command, inputs, resolve_device(device), started)}


def bench(
    name: Annotated[
        str | None,
        typer.Argument(metavar="[NAME|RECIPE]", help=f"One of {', '.join(DESCRIPTIONS)}; or a recipe, as for train."),
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="DIR", help="Your model. Otherwise one is trained, and kept for next time.")
    ] = None,
    data: Annotated[
        list[str] | None, typer.Option(metavar="FILE_OR_NAME", help="Problems for your model, or a recipe's data set.")
    ] = None,
    batch_size: Annotated[
        int | None, typer.Option(min=1, max=8192, metavar="N", help="The problems in a call or a step.")
    ] = None,
    beam_size: options.BeamSize = None,
    precision: Annotated[
        str | None,
        typer.Option(metavar="|".join(_PRECISIONS), help="fast and int8 train, and tf32 solves."),
    ] = None,
    changes: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a recipe's setting. May be repeated.")
    ] = None,
    train: options.Train = None,
    valid: options.Valid = None,
    field: options.Field = None,
    encoding: options.Encoding = None,
    device: options.Device = "auto",
    as_json: options.Json = False,
) -> None:
    """Measure speed on this machine.

    With no name: a tour of under a minute, beside plain batched torch. With a NAME: that benchmark, at the papers' size
    unless you give a model; its first run takes a few minutes. With a RECIPE: how long training by it would take, and
    how much memory it needs.
    """
    if precision not in (None, *_PRECISIONS):
        raise InputError(f"precision must be one of {', '.join(_PRECISIONS)}, not {precision!r}")
    chosen: dict[str, Any] = {"batch_size": batch_size, "beam_size": beam_size, "precision": precision}
    reading = {"fields": options.parse_fields(field), "encoding": encoding}
    if name is not None and name not in DESCRIPTIONS:
        if name not in RECIPE_NAMES and not Path(name).is_file():
            raise InputError(
                f"there is no benchmark or recipe {name!r}; there are {', '.join(DESCRIPTIONS)}, "
                f"and the recipes {', '.join(RECIPE_NAMES)}. A model is given as --model, and comparisons with "
                "other engines, such as train-step and encoder, are run by benchmarks/compare.py"
            )
        _refuse({"--model": model}, "is for a benchmark; a recipe builds its own")
        settings = parse_settings(changes or ())
        for key, value in chosen.items():
            if value is not None and settings.setdefault(key, value) != value:
                raise InputError(f"{key} is given twice, as {value} and as {settings[key]}; give it once")
        run = _estimate(
            name, settings, {"data": data or None, "train": train or None, "valid": valid, **reading}, device
        )
        return print_json(run) if as_json else print(describe_estimate(run))

    _refuse({"--set": changes, "--train": train, "--valid": valid}, "needs a recipe, as in `bench esib-quick`")
    if not model:
        _refuse({"--data": data}, "needs --model: the built-in weights know only synthetic problems")
    if not data:
        _refuse({"--field": field, "--encoding": encoding}, "needs --data, the file that it describes")
    if len(data or ()) > 1:
        raise InputError("--data may be repeated only for a recipe")
    if data:
        require_source(data[0])
    if name:
        _require_options(name, **chosen)
    from esib_fast.bench.catalogue import BENCHMARKS
    from esib_fast.bench.workload import Workload
    from esib_fast.runtime.devices import resolve_device

    if model:
        workload, title = _users_workload(model, data[0] if data else None, reading, device), f"the model {model}"
    else:
        workload = Workload.built_in(BENCHMARKS[name].weights if name else "tour", resolve_device(device), True)
        title = "a decoder of the paper's size" if name else "a small model"
    figures = _compare(name, replace(workload, **chosen))
    title += f" and the problems of {data[0]}" if data else " and synthetic problems"
    return (
        print_json(figures)
        if as_json
        else print(describe_results(figures.get("benchmarks", [figures]), figures, title))
    )
