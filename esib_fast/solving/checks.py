"""What a pupil would check before handing an answer in. A recipe with `checks` ranks and calibrates by these."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

from esib_fast.algebra import Operation, Slot, short_number, system_nodes
from esib_fast.data import Problem
from esib_fast.data.characters import is_chinese
from esib_fast.english.questions import asks_for_a_count
from esib_fast.prediction import Candidate
from esib_fast.solving.questions import asks_for_a_chinese_count
from esib_fast.solving.strategies import succeeding

DOUBTS = {
    "negative": "the answer is negative",
    "fractional": "a count is not whole",
    "endless": "the division does not come out",
    "uneven": "the answer is not whole",
    "given": "the answer is a number of the text",
    "unused": "a number is not used",
    "reused": "a number is used twice",
    "long": "the problem is long",
    "gap": "the text may lack a fact or a question",
}
"""The signs that an answer may be wrong, and what a user is told of each."""

_IMPLAUSIBLE = {"negative": 0.03, "fractional": 0.03, "endless": 0.2}
"""What multiplies an answer's probability for each such number. A temperature can be negative, so none is ruled out."""
_IMPLAUSIBLE_IN_CHINESE = {
    **{"negative": 0.001, "fractional": 0.005, "endless": 0.03},
    **{"uneven": 0.35, "given": 0.03, "unused": 0.3},
}
"""Fitted by conditional logit to small models' beams on held-out problems of Math23K, which are set to come out.

Other texts need not, so these multiply an answer's odds, which seldom overrules a sure model. Its probability would
fall below that of some rival, since label smoothing leaves each about 0.01. The English factors scale the probability,
as saved models' calibrations were fitted to that.
"""
_LEAST_DOUBT = 0.01  # The refund of smoothing often gives a probability of 1, whose odds no factor would lower.
_ONLY_IN_CHINESE = "uneven", "given"
_WORDS_OF_A_SHORT_PROBLEM = 40


def checked(problem: Problem, own: Sequence[Candidate]) -> list[Candidate]:
    """The problem's `own` candidates with their signs, ranked anew: an implausible answer loses probability."""
    if in_chinese := is_chinese(problem.text):  # Its words cannot be counted by its spaces.
        is_count, factors, length = asks_for_a_chinese_count(problem.text), _IMPLAUSIBLE_IN_CHINESE, 0.0
    else:
        is_count, factors = asks_for_a_count(problem.text), _IMPLAUSIBLE
        length = max(0.0, math.log((len(problem.text.split()) + 1) / _WORDS_OF_A_SHORT_PROBLEM))
    candidates = []
    for one in (one for one in own if one.result.solutions):
        found = _signs(problem, one, is_count)
        weight = math.prod(factor ** len(found[sign]) for sign, factor in factors.items())
        probability = _with_odds_times(one.probability, weight) if in_chinese else one.probability * weight
        signs = {sign: 1.0 for sign in found if found[sign] and (sign in factors or sign not in _ONLY_IN_CHINESE)}
        candidates.append(replace(one, probability=probability, signs=signs | ({"long": length} if length else {})))
    return succeeding(own, sorted(candidates, key=lambda one: -one.probability) or own)


def _with_odds_times(probability: float, weight: float) -> float:
    if weight == 1:
        return probability
    return probability * weight / (probability * weight + max(1 - probability, _LEAST_DOUBT))


def doubts(problem: Problem, candidate: Candidate) -> list[str]:
    """Its signs in words, each with the numbers that show it."""
    spellings = {one.value: problem.text[one.start : one.end] for one in reversed(problem.quantities)}
    shown_by, told = _signs(problem, candidate, "fractional" in candidate.signs), []
    for sign in candidate.signs:
        spell = spellings.__getitem__ if sign in ("unused", "reused") else short_number
        numbers = ", ".join(map(spell, dict.fromkeys(shown_by.get(sign, ()))))
        told.append(f"{DOUBTS[sign]}: {numbers}" if numbers else DOUBTS[sign])
    return told


def _signs(problem: Problem, candidate: Candidate, is_count: bool) -> dict[str, list[Fraction]]:
    """The numbers that show each."""
    operators = [node.operator for node in system_nodes(candidate.prediction.equations) if isinstance(node, Operation)]
    answers, values = candidate.result.answers, problem.values
    uses: Counter[Fraction] = Counter()
    for equation in candidate.prediction.equations:  # Each answer of several may use every number.
        uses |= Counter(values[node.index] for node in system_nodes([equation]) if isinstance(node, Slot))
    # The text's own fractions can add up to a fraction of anything.
    scales = any(operator in "*/" for operator in operators)
    broken = [answer for answer in answers if answer.denominator > 1]
    fractional = broken if is_count and scales else []
    endless = [answer for answer in broken if answer > 1 and not _ends(answer) and all(map(_ends, values))]
    return {
        "negative": [answer for answer in answers if answer < 0],
        "fractional": fractional,
        "endless": endless,
        "uneven": [answer for answer in broken if answer > 1 and not (fractional or endless)],
        "given": [answer for answer in answers if operators and answer in values],
        "unused": [value for value in values if value not in uses],
        "reused": [value for value, count in uses.items() if count > values.count(value)],
    }


def _ends(value: Fraction) -> bool:
    """As a decimal, within four places."""
    return 10_000 % value.denominator == 0
