"""`esib-fast demo`."""

import tempfile
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from esib_fast.cli import options
from esib_fast.cli.evaluate import describe_scores
from esib_fast.cli.solve import describe_solution
from esib_fast.data.sameness import fingerprint
from esib_fast.data.synthetic import synthetic_problems

_TRAIN, _VALID, _TEST, _SHOWN = 4000, 200, 500, 6


def demo(
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Keep the model in this folder.")] = None,
    device: options.Device = "auto",
    overwrite: options.Overwrite = False,
) -> None:
    """Train a tiny ESIB model on synthetic problems, then solve new ones. Downloads nothing."""
    from esib_fast.solver import Solver
    from esib_fast.training.run import train

    problems = synthetic_problems(_TRAIN + _VALID + _TEST)
    training, valid, test = problems[:_TRAIN], problems[_TRAIN:-_TEST], problems[-_TEST:]
    scored = {fingerprint(problem.text).problem for problem in (*valid, *test)}
    training = [one for one in training if fingerprint(one.text).problem not in scored]  # Or the run would warn.
    with nullcontext(str(out)) if out else tempfile.TemporaryDirectory() as folder:
        results = train("esib-demo", folder, train=training, valid=valid, test=test, device=device, overwrite=overwrite)
        solutions = Solver.from_pretrained(folder, device).solve(problem.text for problem in test[:_SHOWN])

    print("Synthetic problems with new numbers:\n")
    for solution in solutions:
        print(f"{solution.text}\n    {describe_solution(solution)}")
    print(f"\n{describe_scores(results['test']['cn'])}")
    print("They come from the same templates as the training problems, so this says nothing about real ones.")
    if out:
        print(f'Try it: esib-fast solve {out} "Ada has 12 pears and gives 5 to Ben. How many pears are left?"')
