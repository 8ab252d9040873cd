"""`esib-fast demo`."""

import shlex
import tempfile
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from esib_fast.algebra import Number, format_number, leaves
from esib_fast.cli import options
from esib_fast.cli.solve import describe_solution
from esib_fast.data import Problem
from esib_fast.data.sameness import Wordings, fingerprint
from esib_fast.data.synthetic import synthetic_problems
from esib_fast.english.generated import generated_problems
from esib_fast.prediction.solution import Solution

_GENERATED, _SYNTHETIC, _VALID, _TEST, _SHOWN = 14_000, 2000, 500, 500, 5
# One narrow network, so that a minute goes into many steps. Chosen on the validation problems.
_SETTINGS = {
    "mutual_learning": False,
    "bottleneck": False,
    "encoder_width": 64,
    "hidden_size": 64,
    "max_length": 15,
    "constant_min_count": 1,
    "epochs": 5,
    "valid_every": 5,
    "learning_rate": 5e-3,
    "encoder_learning_rate": 3e-3,
}


def _is_plain(problem: Problem) -> bool:
    """It has up to three numbers, and needs them all. To pass over one takes an encoder that knows English."""
    used = {leaf.value for leaf in leaves(problem.equations[0].right) if isinstance(leaf, Number)}
    return len(problem.values) <= 3 and used.issuperset(problem.values)


def _splits() -> tuple[list[Problem], list[Problem], list[Problem]]:
    """No training text is a validation or test text with other numbers or names.

    The synthetic problems add the barest wordings, which people type first, and teach it to pass over unknown words.
    """
    plain = list(filter(_is_plain, generated_problems(_GENERATED)))
    held_out, rest = plain[: _TEST + _VALID], plain[_TEST + _VALID :] + synthetic_problems(_SYNTHETIC)
    scored = Wordings(fingerprint(problem.text) for problem in held_out)
    return [one for one in rest if fingerprint(one.text) not in scored], held_out[_TEST:], held_out[:_TEST]


def _findings(problems: Sequence[Problem], solutions: Sequence[Solution], right: Sequence[bool]) -> Iterator[str]:
    yield f"\nThe first {_SHOWN} of {len(problems)} new problems:\n"
    for problem, solution, is_right in zip(problems[:_SHOWN], solutions, right, strict=False):
        verdict = "right" if is_right else f"wrong: it is {format_number(problem.answers[0])}"
        yield textwrap.fill(problem.text, 100)
        yield f"    {describe_solution(solution)}   ({'unsure, and ' if solution.unsure else ''}{verdict})"
    sure = [is_right for one, is_right in zip(solutions, right, strict=True) if not (one.unsure or one.error)]
    yield f"\nIt solves {sum(right)} of the {len(right)} ({sum(right) / len(right):.0%})."
    yield f"It is sure of {len(sure)}, and {sum(sure)} of those are right."
    yield "They come from the same story templates as its training problems, but none is one of those,"
    yield "not even with other names and numbers."


def demo(
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Keep the model in this folder.")] = None,
    device: options.Device = "auto",
    overwrite: options.Overwrite = False,
) -> None:
    """Train a tiny model, solve new problems with it, and time its decoder. Takes a minute and downloads nothing."""
    with Console(stderr=True).status("Writing word problems to train a tiny model on. The demo takes about a minute."):
        from esib_fast.bench.tour import decoding_rates
        from esib_fast.solver import Solver
        from esib_fast.training.run import train

        training, valid, test = _splits()
    with nullcontext(str(out)) if out else tempfile.TemporaryDirectory() as folder:
        train("esib-demo", folder, train=training, valid=valid, settings=_SETTINGS, device=device, overwrite=overwrite)
        solver = Solver.from_pretrained(folder, device)
    solutions = solver.solve(problem.text for problem in test)
    right = [tuple(one.exact_answers) == problem.answers for one, problem in zip(solutions, test, strict=True)]
    print(*_findings(test, solutions, right), sep="\n")

    ours, plain = decoding_rates(solver, test)
    print(
        f"\nIts decoder searches {ours:,.0f} problems a second on this machine, and plain batched torch {plain:,.0f},"
    )
    print(f"with the same weights and results. That is {ours / plain:.1f} times as fast; a large model gains less.")

    print("\nNext:")
    if out:
        text = "Ada has 12 pears and gives 5 to Ben. How many pears are left?"
        print(f'  esib-fast solve {shlex.quote(str(out))} "{text}"')
    print("  esib-fast bench                          # more measures of speed")
    print("  esib-fast train esib-english --out run   # for problems in anyone's words: 90 minutes, with downloads")
