"""Refusing a text for which the model itself has written a gap."""

import math
from collections import defaultdict
from dataclasses import replace

from esib_fast.prediction import Candidate, Ranking, Refusal
from esib_fast.solving.strategies import Beams

_REFUSED, _DOUBTED = 0.5, 0.05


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
    bests = candidates[0].prediction.decoder_bests
    answers[0] = replace(answers[0], prediction=replace(answers[0].prediction, decoder_bests=bests))
    if chance > _REFUSED:
        return [replace(one, prediction=replace(one.prediction, doubt=cause)) for one in answers]
    return [replace(one, signs={**one.signs, "gap": chance}) for one in answers] if chance > _DOUBTED else answers
