"""What each check of an answer gives, on the validation problems of `english`.

    python benchmarks/run.py studies.english_checks MODEL

Each problem's confidence comes from a curve that was fitted on the other four fifths.
"""

import argparse
import json
import math
from collections.abc import Iterator, Sequence
from typing import Any

from esib_fast import Solver
from esib_fast.data import Problem, load_dataset
from esib_fast.english.checks import DOUBTS
from esib_fast.evaluation.scores import is_right
from esib_fast.prediction import Refusal
from esib_fast.solving.calibration import Calibration, Curve
from esib_fast.solving.searches import Decoding, Searches
from esib_fast.solving.solution import SURE
from esib_fast.solving.strategies import Candidate

_FOLDS = 5


def _figures(answers: Sequence[tuple[Problem, Candidate]], total: int, without: str = "") -> dict[str, float]:
    right = [is_right(problem, one.prediction, None) for problem, one in answers]
    signs = [{sign: size for sign, size in one.signs.items() if sign != without} for _, one in answers]
    evidence = [(one.probability, one.label_length, own) for (_, one), own in zip(answers, signs, strict=True)]
    judged = []
    for fold in range(_FOLDS):
        others = [place for place in range(len(right)) if place % _FOLDS != fold]
        curve = Curve.fit([evidence[place] for place in others], [right[place] for place in others])
        judged += [(curve(*evidence[place]), right[place]) for place in range(fold, len(right), _FOLDS)]
    sure = [hit for confidence, hit in judged if confidence >= SURE]
    loss = -sum(math.log(confidence if hit else 1 - confidence) for confidence, hit in judged) / len(judged)
    shares = {"right": sum(right) / total, "sure": len(sure) / total, "right_if_sure": sum(sure) / max(1, len(sure))}
    return {name: round(value, 4) for name, value in (shares | {"log_loss": loss}).items()}


def ablations(searches: Searches, strategy: str) -> Iterator[dict[str, Any]]:
    decoding, total = Decoding.of(searches.model, strategy), len(searches.problems)
    plain, whole = [], []
    for place, (problem, found) in enumerate(zip(searches.problems, searches.candidates(decoding), strict=True)):
        if not isinstance(found, Refusal):
            plain.append((problem, searches._ranked(place, decoding)[0]))
            whole.append((problem, found[0]))
    for name, answers in {"all": whole, "none": plain}.items():
        yield {"checks": name, **_figures(answers, total)}
    for sign in DOUBTS:
        yield {"checks": f"without {sign} in the curve", **_figures(whole, total, sign)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    solver = Solver.from_pretrained(parser.parse_args().model)
    searches = Searches(solver.model, load_dataset("english").valid, Calibration(), whole_beams=True)
    for line in ablations(searches, solver.calibration.strategy):
        print(json.dumps(line))
