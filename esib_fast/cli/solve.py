"""`esib-fast solve`."""

from __future__ import annotations

import os
import re
import select
import sys
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from itertools import cycle
from typing import TYPE_CHECKING, Annotated

import typer

from esib_fast.algebra import format_number, json_number
from esib_fast.cli.data import FieldOption, parse_fields
from esib_fast.cli.options import BeamOption, DeviceOption, JsonOption, ModelArgument, NetworkOption
from esib_fast.cli.output import print_json
from esib_fast.data import Problem, iter_problems
from esib_fast.data.files import no_problems
from esib_fast.errors import InputError

if TYPE_CHECKING:
    from esib_fast.solver import Solution

_CHUNK = 1024


def _describe_number(value: Fraction) -> str:
    exact = format_number(value)
    return f"{exact} (about {json_number(value):.6g})" if "/" in exact else exact


def describe_solution(solution: Solution) -> str:
    """`x = 12 - 5 = 7`, or `x + y = 20; x - y = 4  ->  x = 12, y = 8`."""
    line, names = "; ".join(solution.equations), solution.unknowns
    if solution.error:
        return f"{line}  error: {solution.error}".lstrip()
    values = [_describe_number(answer) for answer in solution.exact_answers]
    if len(values) == len(solution.equations) == 1 and re.fullmatch(r"x = [^a-z]+", line):
        return f"{line} = {values[0]}"
    named = [f"{name} = {value}" for name, value in zip(cycle(names), values)]
    return f"{line}  ->  " + " or ".join(", ".join(named[i : i + len(names)]) for i in range(0, len(named), len(names)))


def _input_waits() -> bool:
    """Whether standard input has nothing more just now; its writer may be waiting for our answers."""
    try:
        return not select.select([sys.stdin], [], [], 0)[0]
    except (OSError, ValueError):
        return False


def _chunks(problems: Iterable[Problem], waits: Callable[[], bool]) -> Iterator[list[Problem]]:
    """A fault in the file is raised only after the problems before it are handed out."""
    chunk: list[Problem] = []
    try:
        for problem in problems:
            chunk.append(problem)
            if len(chunk) == _CHUNK or waits():
                yield chunk
                chunk = []
    except InputError:
        yield chunk
        raise
    yield chunk


def solve(
    model: ModelArgument,
    texts: Annotated[list[str] | None, typer.Argument(metavar="[TEXT]...", help="Problems, each in quotes.")] = None,
    source: Annotated[
        str | None, typer.Option("--input", metavar="FILE|-", help="A file of problems; - is standard input.")
    ] = None,
    network: NetworkOption = None,
    beam_size: BeamOption = None,
    field: FieldOption = None,
    device: DeviceOption = "auto",
    as_json: JsonOption = False,
) -> None:
    """Solve problems. Prints a line for each, in order; one that cannot be solved gets its error there."""
    fields = parse_fields(field)
    if not texts and source is None:
        raise InputError("give a problem's text in quotes, or --input FILE")
    if file := next(filter(os.path.isfile, texts or ()), None):
        raise InputError(f"{file} is a file, not a problem's text; write --input {file}")
    from esib_fast.solver import Solver

    solver = Solver.from_pretrained(model, device)

    def answer(problems: Iterable[str | Problem]) -> int:
        solutions = solver.solve(problems, network=network, beam_size=beam_size)
        for solution in solutions:
            if as_json:
                print_json(solution.to_dict())
            else:
                print(describe_solution(solution))
        sys.stdout.flush()
        return len(solutions)

    answer(texts or ())
    if source is not None:
        problems = iter_problems(source, words=solver.reads_number_words, fields=fields)
        if not sum(map(answer, _chunks(problems, lambda: source == "-" and _input_waits()))):
            raise no_problems(source)
