"""From the hypotheses of a problem's beams to its distinct solutions, best first."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from decimal import Context
from itertools import chain

import numpy as np

from esib_fast.algebra import Equation, Result
from esib_fast.prediction import Candidate, Prediction
from esib_fast.recipes import Recipe

Beams = Sequence[Sequence[Prediction]]
"""The hypotheses of each decoder, best first."""
Solve = Callable[[tuple[Equation, ...]], Result]

_DIGITS = Context(prec=40)  # Irrational values that were reached in different ways differ in their last digits.


def _answer(result: Result) -> Hashable:
    """The values, whichever unknown has which."""
    return frozenset(
        tuple(sorted(_DIGITS.divide(*value.as_integer_ratio()) for value in solution)) for solution in result.solutions
    )


def paper(beams: Beams, solve: Solve, recipe: Recipe) -> list[Candidate]:
    """The likeliest hypothesis, even without a solution; then other answers by theirs. Ties go to the earlier."""
    if len(beams) == 1 and len(beams[0]) == 1:
        (only,) = beams[0]
        return [Candidate(only, solve(only.equations), math.exp(only.score))]

    def rank(prediction: Prediction) -> tuple[bool, float]:
        demoted = recipe.prefers_solvable and not solve(prediction.equations).solutions
        return demoted, -prediction.score

    first, *others = sorted(chain(*beams), key=rank)
    if len(beams) > 1:
        first = replace(first, decoder_bests=tuple(min(beam, key=rank) for beam in beams))
    distinct: dict[Hashable, Candidate] = {}
    for one in first, *others:
        if (result := solve(one.equations)).solutions or one is first:
            distinct.setdefault(_answer(result), Candidate(one, result, math.exp(one.score)))
    return list(distinct.values())


def succeeding(old: Sequence[Candidate], new: Sequence[Candidate]) -> list[Candidate]:
    """A ranking in place of the `old` one. Its first candidate takes over each decoder's best, for the scores."""
    first, *others = new
    bests = old[0].prediction.decoder_bests
    return [replace(first, prediction=replace(first.prediction, decoder_bests=bests)) if bests else first, *others]


def pooled(beams: Beams, solve: Solve, recipe: Recipe) -> list[Candidate]:
    """Answers by their probability, summed over the hypotheses that give them and averaged over the decoders.

    The ranking adds the recipe's `pooling_bonus`. An answer is shown by its likeliest hypothesis. If no hypothesis
    has a solution, the paper's pick shows why.
    """
    pools: dict[Hashable, list[Prediction]] = defaultdict(list)
    for one in chain(*beams):
        if (result := solve(one.equations)).solutions:
            pools[_answer(result)].append(one)

    def weight(pool: list[Prediction]) -> float:
        return np.logaddexp.reduce([one.score + recipe.pooling_bonus(one.equations) for one in pool])

    candidates = []
    for pool in sorted(pools.values(), key=weight, reverse=True):
        shown = max(pool, key=lambda one: one.score)
        probability = sum(math.exp(one.score) for one in pool) / len(beams)
        candidates.append(Candidate(shown, solve(shown.equations), min(1.0, probability)))
    if candidates:
        return candidates
    (pick,) = paper(beams, solve, recipe)  # Without each decoder's best, which pooling does not score.
    return [replace(pick, prediction=replace(pick.prediction, decoder_bests=()))]
