"""`esib-fast bench`."""

import sys
from typing import Annotated, Any

import typer

from esib_fast.cli import options
from esib_fast.cli.output import print_json
from esib_fast.data import Problem, Splits
from esib_fast.data.public.naming import read_source, require_source
from esib_fast.data.synthetic import synthetic_problems
from esib_fast.errors import InputError

NAMES = ("tree-decode", "tree-latency", "tree-train", "esib-step", "solve", "ept-decode", "ept-step")


def describe_figures(figures: dict[str, Any]) -> str:
    def cell(value: Any) -> str:
        if isinstance(value, list):
            return " to ".join(map(cell, value))
        return f"{value:.4g}" if isinstance(value, float) else str(value)

    return "\n".join(f"{key:<26}{cell(value)}" for key, value in figures.items())


def _problems(data: str | None, words: bool, encoding: str | None) -> tuple[list[Problem], list[Problem]]:
    """Those to train on, and those to decode."""
    found = read_source(data, words=words, encoding=encoding) if data else synthetic_problems(512)
    if isinstance(found, Splits):
        return found.train, [*found.valid, *found.test] or found.train
    return found, found


def bench(
    name: Annotated[str, typer.Argument(metavar="NAME", help=f"One of {', '.join(NAMES)}.")],
    model: Annotated[
        str | None, typer.Option(metavar="DIR", help="Your model. Otherwise one is trained once, in a few minutes.")
    ] = None,
    data: Annotated[
        str | None, typer.Option(metavar="FILE_OR_NAME", help="Problems for your model, in place of synthetic ones.")
    ] = None,
    encoding: options.Encoding = None,
    device: options.Device = "auto",
    as_json: options.Json = False,
) -> None:
    """Measure decoding or training on this machine, beside plain batched torch."""
    if name not in NAMES:
        raise InputError(f"there is no benchmark {name!r}; there are {', '.join(NAMES)}")
    if data and not model:
        raise InputError("--data needs --model: the built-in weights know only synthetic problems")
    if data:
        require_source(data)
    from esib_fast.bench.catalogue import BENCHMARKS
    from esib_fast.bench.comparison import DisagreementError, measure
    from esib_fast.bench.workload import Workload
    from esib_fast.runtime.devices import resolve_device
    from esib_fast.solver import Solver

    benchmark, target = BENCHMARKS[name], resolve_device(device)
    if model:
        solver = Solver.from_pretrained(model, target)
        training, held_out = _problems(data, solver.reads_number_words, encoding)
        workload = Workload(solver, model, data or "synthetic", training, held_out, is_users=True)
    else:
        workload = Workload.built_in(benchmark.weights, target, synthetic=True)
    try:
        figures = {"name": name, **measure(benchmark.comparison(workload, {"baseline": benchmark.plain}), target)}
    except DisagreementError as error:
        print(f"error: {error}", file=sys.stderr)
        raise typer.Exit(1) from None
    if as_json:
        print_json(figures)
    else:
        print(describe_figures(figures))
