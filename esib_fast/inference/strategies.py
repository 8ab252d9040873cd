"""From the hypotheses of a problem's beams to its distinct solutions, best first."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from decimal import Context

from esib_fast.algebra import Equation, Result
from esib_fast.method import Prediction

Beams = Sequence[Sequence[Prediction]]
"""The hypotheses of each decoder, best first."""
Solve = Callable[[tuple[Equation, ...]], Result]

_DIGITS = Context(prec=40)  # Irrational values that were reached in different ways differ in their last digits.


@dataclass(frozen=True)
class Candidate:
    prediction: Prediction
    result: Result
    probability: float
    """Before calibration."""


def _answer(result: Result) -> Hashable:
    """The values, whichever unknown has which."""
    return frozenset(
        tuple(sorted(_DIGITS.divide(*value.as_integer_ratio()) for value in solution)) for solution in result.solutions
    )


def paper(beams: Beams, solve: Solve, solvable: bool = False) -> list[Candidate]:
    """First what `Model.decode` picks, even if it has no solution; then other answers by their best hypothesis."""

    def ranked(predictions: Sequence[Prediction]) -> list[Prediction]:
        return sorted(predictions, key=lambda one: (solvable and not solve(one.equations).solutions, -one.score))

    first, *others = ranked([one for beam in beams for one in beam])
    if len(beams) > 1:
        first = replace(first, rivals=tuple(ranked(beam)[0] for beam in beams))
    distinct: dict[Hashable, Candidate] = {}
    for one in first, *others:
        if (result := solve(one.equations)).solutions or one is first:
            distinct.setdefault(_answer(result), Candidate(one, result, math.exp(one.score)))
    return list(distinct.values())


def pooled(beams: Beams, solve: Solve) -> list[Candidate]:
    """Answers by their probability, summed over the hypotheses that give them and averaged over the decoders.

    Each is shown by its weightiest hypothesis. If none has a solution, the paper's pick shows why.
    """
    pools: dict[Hashable, list[tuple[float, Prediction]]] = defaultdict(list)
    for beam in beams:
        for one in beam:
            if (result := solve(one.equations)).solutions:
                pools[_answer(result)].append((math.exp(one.score) / len(beams), one))
    candidates = []
    for pool in pools.values():
        _, shown = max(pool, key=lambda entry: entry[0])
        candidates.append(Candidate(shown, solve(shown.equations), min(1.0, sum(weight for weight, _ in pool))))
    return sorted(candidates, key=lambda one: -one.probability) or paper([[beam[0] for beam in beams]], solve)
