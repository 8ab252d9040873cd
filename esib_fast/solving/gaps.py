"""Refusing a text for which the model itself has written a gap."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from esib_fast.algebra.gaps import GAPS, UNASKED
from esib_fast.data import Problem
from esib_fast.data.augment.sentences import sentence_starts
from esib_fast.prediction import Candidate, Prediction, Ranking, Refusal
from esib_fast.solving.questions import asks_nothing
from esib_fast.solving.strategies import Beams, succeeding

_REFUSED, _DOUBTED = 0.7, 0.05  # Below 0.7, the English solver refuses validation problems that it has right.
_LEAST_REST = 1e-6  # Float32 scores tell nothing nearer to 1.


def given_a_request(problem: Problem, beams: Beams) -> Beams:
    """The probabilities given that the text asks for a number, if it is one sentence whose words do.

    A model learns from stories, and so takes a bare order such as "Add 3 and 4." for one that has lost its question.
    """
    cause = GAPS[UNASKED]
    if not any(one.fault == cause for beam in beams for one in beam):
        return beams
    if len(sentence_starts(problem)) > 1 or asks_nothing(problem):
        return beams

    def conditioned(beam: Sequence[Prediction]) -> Sequence[Prediction]:
        rest = max(_LEAST_REST, 1 - sum(math.exp(one.score) for one in beam if one.fault == cause))
        return [replace(one, score=min(0, one.score - math.log(rest))) for one in beam if one.fault != cause] or beam

    return list(map(conditioned, beams))


def heeding_gaps(beams: Beams, candidates: list[Candidate], guess: bool) -> Ranking:
    """A refusal if gaps have most of the probability; with `guess`, the answers in doubt. A smaller share is a sign."""
    chances: dict[str, float] = defaultdict(float)
    for beam in beams:
        for one in beam:
            if one.is_gap:
                chances[str(one.fault)] += math.exp(one.score) / len(beams)
    if not chances:
        return candidates
    cause, chance = max(chances, key=chances.__getitem__), sum(chances.values())
    answers = [one for one in candidates if not one.prediction.is_gap]
    if not answers or (chance > _REFUSED and not guess):
        return Refusal(cause)
    answers = succeeding(candidates, answers)
    if chance > _REFUSED:
        return [replace(one, prediction=replace(one.prediction, doubt=cause)) for one in answers]
    return [replace(one, signs={**one.signs, "gap": chance}) for one in answers] if chance > _DOUBTED else answers
