"""What a pupil would check before handing an answer in. A recipe with `checks` ranks and calibrates by these."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

from esib_fast.algebra import Operation, Slot, short_number, system_nodes
from esib_fast.data import Problem
from esib_fast.english.questions import asks_for_a_count
from esib_fast.prediction import Candidate

DOUBTS = {
    "negative": "the answer is negative",
    "fractional": "a count is not whole",
    "endless": "the division does not come out",
    "unused": "a number is not used",
    "reused": "a number is used twice",
    "long": "the problem is long",
    "gap": "the text may lack a fact or a question",
}
"""The signs that an answer may be wrong, and what a user is told of each."""

_IMPLAUSIBLE = {"negative": 0.03, "fractional": 0.03, "endless": 0.2}
"""What multiplies the probability of such an answer. A temperature can be negative, so none is ruled out."""
_WORDS_OF_A_SHORT_PROBLEM = 40


def checked(problem: Problem, own: Sequence[Candidate]) -> list[Candidate]:
    """The problem's `own` candidates with their signs, ranked anew: an implausible answer loses probability."""
    is_count = asks_for_a_count(problem.text)
    length = max(0.0, math.log((len(problem.text.split()) + 1) / _WORDS_OF_A_SHORT_PROBLEM))
    candidates = []
    for one in (one for one in own if one.result.solutions):
        signs = {sign: float(bool(numbers)) for sign, numbers in _signs(problem, one, is_count).items()} | {
            "long": length
        }
        probability = one.probability * math.prod(factor for sign, factor in _IMPLAUSIBLE.items() if signs[sign])
        shown = {sign: size for sign, size in signs.items() if size}
        candidates.append(replace(one, probability=probability, signs=shown))
    return sorted(candidates, key=lambda one: -one.probability) or list(own)


def doubts(problem: Problem, candidate: Candidate) -> list[str]:
    """Its signs in words, each with the numbers that show it."""
    spellings = {one.value: problem.text[one.start : one.end] for one in reversed(problem.quantities)}
    shown_by, told = _signs(problem, candidate, True), []
    for sign in candidate.signs:
        spell = spellings.__getitem__ if sign in ("unused", "reused") else short_number
        numbers = ", ".join(map(spell, dict.fromkeys(shown_by.get(sign, ()))))
        told.append(f"{DOUBTS[sign]}: {numbers}" if numbers else DOUBTS[sign])
    return told


def _signs(problem: Problem, candidate: Candidate, is_count: bool) -> dict[str, list[Fraction]]:
    """The numbers that show each."""
    nodes = list(system_nodes(candidate.prediction.equations))
    answers, values = candidate.result.answers, problem.values
    uses: Counter[Fraction] = Counter()
    for equation in candidate.prediction.equations:  # Each answer of several may use every number.
        uses |= Counter(values[node.index] for node in system_nodes([equation]) if isinstance(node, Slot))
    # The text's own fractions can add up to a fraction of anything.
    scales = any(isinstance(node, Operation) and node.operator in "*/" for node in nodes)
    return {
        "negative": [answer for answer in answers if answer < 0],
        "fractional": [answer for answer in answers if is_count and scales and answer.denominator > 1],
        "endless": [answer for answer in answers if answer > 1 and not _ends(answer) and all(map(_ends, values))],
        "unused": [value for value in values if value not in uses],
        "reused": [value for value, count in uses.items() if count > values.count(value)],
    }


def _ends(value: Fraction) -> bool:
    """As a decimal, within four places."""
    return 10_000 % value.denominator == 0
