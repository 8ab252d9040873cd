"""`esib-fast solve`."""

from __future__ import annotations

import io
import os
import re
import select
import stat
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from fractions import Fraction
from itertools import cycle
from typing import TYPE_CHECKING, Annotated, Any

import typer

from esib_fast.algebra import json_number, short_number
from esib_fast.cli import options
from esib_fast.cli.loading import load_solver
from esib_fast.cli.lookahead import Lookahead
from esib_fast.cli.output import print_json
from esib_fast.cli.terminal import unescaped
from esib_fast.data import Problem, iter_problems
from esib_fast.data.formats.files import no_problems
from esib_fast.errors import InputError
from esib_fast.solving.export import CsvWriter, with_own_columns

if TYPE_CHECKING:
    from esib_fast.prediction.solution import Solution

_CHUNK = 1024
_PIPE_AHEAD, _PAUSE_SECONDS = 100_000, 1.0  # A pipe may never end, or wait for an answer.


def _describe_number(value: Fraction) -> str:
    exact = short_number(value)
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
    solutions = [", ".join(named[start : start + len(names)]) for start in range(0, len(named), len(names))]
    return f"{line}  ->  {' or '.join(solutions)}"


def _describe_fully(solution: Solution, with_confidence: bool) -> Iterator[str]:
    """Its line and its steps, then those of each alternative. A list of alternatives is numbered."""
    for rank, one in enumerate([solution, *(solution.alternatives or ())], 1):
        line = one.summary or describe_solution(one)
        line = line if solution.alternatives is None else f"{rank}. {line}"
        if one.confidence is not None and not one.error:
            confidence = f"confidence {one.confidence:.2f}{'' if one.calibrated else ', uncalibrated'}"
            if rank == 1 and one.unsure:
                line += f"  (unsure: {'; '.join([confidence, *one.doubts])})"
            elif with_confidence:
                line += f"  ({confidence})"
        yield line
        yield from (f"    {step}" for step in one.steps or ())


def _typed_problems() -> Iterator[str]:
    """The prompt goes to standard error, so that the answers alone can be redirected."""
    print("Type a problem and press Enter. Ctrl-D ends.", file=sys.stderr)
    while True:
        print("> ", end="", file=sys.stderr, flush=True)
        try:
            line = sys.stdin.readline()
        except KeyboardInterrupt:
            line = ""
        if not line:
            print(file=sys.stderr)
            return
        if line.strip():
            yield line.strip()


def _input_waits(seconds: float = 0) -> bool:
    """Whether standard input has nothing more for so long; its writer may be waiting for our answers."""
    try:
        return not select.select([sys.stdin], [], [], seconds)[0]
    except (OSError, ValueError):
        return False


def _chunks(problems: Iterable[Problem], waits: Callable[[], bool]) -> Iterator[list[Problem]]:
    """A fault in the file is raised only after the problems before it are handed out.

    An empty chunk comes before each wait.
    """
    chunk: list[Problem] = []
    try:
        for problem in problems:
            chunk.append(problem)
            if (must_wait := waits()) or len(chunk) == _CHUNK:
                yield from [chunk, []] if must_wait else [chunk]
                chunk = []
    except InputError:
        yield chunk
        raise
    yield chunk


def _own_columns(problems: Lookahead, source: str, result: Mapping[str, Any]) -> list[str]:
    """The names that they have beside such a `result`: all those of a file, and those that a pipe sends at once."""
    ends = sys.stdin.seekable() if source == "-" else os.path.isfile(source) or os.path.isdir(source)

    def is_enough(count: int) -> bool:
        return not ends and (count == _PIPE_AHEAD or (source == "-" and _input_waits(_PAUSE_SECONDS)))

    names = dict.fromkeys(name for one in problems.ahead(is_enough) for name in with_own_columns(result, one))
    return [name for name in names if name not in result]


def _csv_on_standard_output(names: Iterable[str] = (), more: bool = False) -> CsvWriter:
    """It is UTF-8 whatever the console's encoding. A new file starts with the mark by which Excel knows that."""
    if isinstance(stream := unescaped(sys.stdout), io.TextIOWrapper):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    with suppress(io.UnsupportedOperation):  # A caller may have put a stream of its own in place.
        status = os.fstat(sys.stdout.fileno())
        if stat.S_ISREG(status.st_mode) and not status.st_size:
            sys.stdout.write("\ufeff")
    return CsvWriter(sys.stdout if stream.isatty() else stream, names, more)


def solve(
    model: options.Model,
    texts: Annotated[list[str] | None, typer.Argument(metavar="[TEXT]...", help="Problems, each in quotes.")] = None,
    source: Annotated[
        str | None, typer.Option("--input", metavar="FILE|-", help="A file of problems; - is standard input.")
    ] = None,
    strategy: Annotated[
        str | None, typer.Option(metavar="paper|pooled", help="By default the one that won on validation data.")
    ] = None,
    min_confidence: Annotated[
        float | None, typer.Option(min=0, max=1, metavar="P", help="Abstain from answers that are less sure.")
    ] = None,
    top: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="List up to N distinct solutions, with their confidence.")
    ] = None,
    steps: Annotated[bool, typer.Option("--steps", help="Show the working, one operation a line.")] = False,
    guess: Annotated[
        bool, typer.Option("--guess", help="Answer a text that seems unreadable, or to lack a question or a fact.")
    ] = False,
    network: options.Network = None,
    beam_size: options.BeamSize = None,
    field: options.Field = None,
    device: options.Device = "auto",
    int8: options.Int8 = False,
    as_json: options.Json = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print a table for a spreadsheet.")] = False,
    encoding: options.Encoding = None,
    precision: options.Precision = "auto",
    workers: options.Workers = 1,
) -> None:
    """Solve problems. Prints a line for each, in order; one that cannot be solved gets its error there.

    With neither TEXT nor --input, reads problems from standard input as you type them. With --json or --csv, the
    other columns of the input are printed too.
    """
    fields = options.parse_fields(field)
    if as_json and as_csv:
        raise InputError("give either --json or --csv, not both")
    if file := next(filter(os.path.isfile, texts or ()), None):
        raise InputError(f"{file} is a file, not a problem's text; write --input {file}")
    solver = load_solver(model, device, int8, precision)
    unnamed = not texts and source is None
    typing = unnamed and sys.stdin.isatty()
    if unnamed and not typing:
        source = "-"
    choices: dict[str, Any] = {"strategy": strategy, "network": network, "beam_size": beam_size}
    choices |= {"min_confidence": min_confidence, "top": top, "steps": steps, "guess": guess}
    solved_texts = solver.solve(texts or (), **choices)

    problems: Iterable[Problem] = ()
    if source is not None:
        problems = iter_problems(source, words=solver.reads_number_words, fields=fields, encoding=encoding)
    table = None
    if as_csv and source is not None:
        problems = Lookahead(problems)
        names = _own_columns(problems, source, solver.solve("", **choices)[0].to_dict())
        table = _csv_on_standard_output(names, more=not problems.saw_all)
    elif as_csv:
        table = _csv_on_standard_output()

    def show(problems: Sequence[str | Problem], solutions: Sequence[Solution]) -> int:
        records = (with_own_columns(one.to_dict(), problem) for one, problem in zip(solutions, problems, strict=True))
        if table:
            table.write(list(records))
        elif as_json:
            for record in records:
                print_json(record)
        else:
            for solution in solutions:
                print(*_describe_fully(solution, typing or top is not None), sep="\n")
        sys.stdout.flush()
        return len(solutions)

    show(texts or (), solved_texts)
    if typing:
        for text in _typed_problems():
            show([text], solver.solve(text, **choices))
    elif source is not None:
        chunks = _chunks(problems, waits=lambda: source == "-" and _input_waits())
        unanswered: deque[list[Problem]] = deque()

        def noted(chunk: list[Problem]) -> list[Problem]:
            unanswered.extend([chunk] if chunk else [])
            return chunk

        # Left to the interpreter's exit, the workers of an unfinished iterator would be shut down too late.
        with closing(solver.solve_chunks(map(noted, chunks), workers=workers, **choices)) as results:
            answered = sum(show(unanswered.popleft(), solutions) for solutions in results)
        if not answered:
            raise InputError("give a problem's text in quotes, or --input FILE") if unnamed else no_problems(source)
