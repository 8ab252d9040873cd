"""What each check of an answer gives, on the validation problems of `english`.

    python benchmarks/run.py studies.english_checks MODEL

Each problem's confidence comes from a curve that was fitted on the other four fifths.
"""

import argparse
import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from esib_fast import Solver
from esib_fast.data import Problem, load_dataset
from esib_fast.evaluation.calibration import fit_curve
from esib_fast.evaluation.outcomes import Outcome, judge
from esib_fast.prediction.calibration import SURE
from esib_fast.solving.checks import DOUBTS
from esib_fast.solving.decoding import choose_decoding, decode, read_questions

_FOLDS = 5


def _figures(outcomes: Sequence[Outcome], without: str = "") -> dict[str, float]:
    total, right = len(outcomes), [one.right for one in outcomes if one.best]
    answers = [
        replace(one.best, signs={sign: size for sign, size in one.best.signs.items() if sign != without})
        for one in outcomes
        if one.best
    ]
    judged = []
    for fold in range(_FOLDS):
        others = [place for place in range(len(right)) if place % _FOLDS != fold]
        curve = fit_curve([answers[place] for place in others], [right[place] for place in others])
        judged += [(curve.confidence(answers[place]), right[place]) for place in range(fold, len(right), _FOLDS)]
    sure = [hit for confidence, hit in judged if confidence >= SURE]
    loss = -sum(math.log(confidence if hit else 1 - confidence) for confidence, hit in judged) / len(judged)
    shares = {"right": sum(right) / total, "sure": len(sure) / total, "right_if_sure": sum(sure) / max(1, len(sure))}
    return {name: round(value, 4) for name, value in (shares | {"log_loss": loss}).items()}


def ablations(solver: Solver, problems: Sequence[Problem]) -> Iterator[dict[str, Any]]:
    model = solver.model
    checked = choose_decoding(model, solver.calibration.strategy)
    unchecked = replace(checked, checks=False)
    rankings = decode(model, problems, read_questions(model, problems), [checked, unchecked], alternatives=True)
    outcomes = {decoding: judge(problems, own, decoding) for decoding, own in rankings.items()}
    yield {"checks": "all", **_figures(outcomes[checked])}
    yield {"checks": "none", **_figures(outcomes[unchecked])}
    for sign in DOUBTS:
        yield {"checks": f"without {sign} in the curve", **_figures(outcomes[checked], sign)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    solver = Solver.from_pretrained(parser.parse_args().model)
    for line in ablations(solver, load_dataset("english").valid):
        print(json.dumps(line))
