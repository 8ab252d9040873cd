"""Finds the training problems that are only a held-out problem in other words.

This is wider than `data.sameness`, which every run applies. It is a likeness of English words and no equivalence, so it
can thin a mixture's training problems but cannot divide problems into groups.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from fractions import Fraction

from esib_fast.data.problem import Problem
from esib_fast.data.sameness import PERSONS

_WORD = re.compile(r"[^\W\d_]+")
_SHARED, _SHARED_WITH_NUMBERS = 0.8, 0.5
_FEWEST_WORDS = 8  # "What is 15% of 80?" has no wording of its own.


def _wording(problem: Problem) -> frozenset[str]:
    """Its words, without numbers, known first names and pronouns."""
    starts = [0, *(quantity.end for quantity in problem.quantities)]
    ends = [*(quantity.start for quantity in problem.quantities), len(problem.text)]
    text = " ".join(problem.text[start:end] for start, end in zip(starts, ends, strict=True))
    return frozenset(_WORD.findall(text.lower())) - PERSONS


class HeldOut:
    """`problem in HeldOut(problems)` if one of them has the same numbers and shares half of the two texts' words, or
    shares four fifths of the words, whatever its numbers are.
    """

    def __init__(self, problems: Iterable[Problem]) -> None:
        self._with_word: dict[str, list[frozenset[str]]] = defaultdict(list)
        self._with_numbers: dict[frozenset[Fraction], list[frozenset[str]]] = defaultdict(list)
        for problem in problems:
            words = _wording(problem)
            self._with_numbers[frozenset(problem.values)].append(words)
            for word in words:
                self._with_word[word].append(words)

    def __contains__(self, problem: Problem) -> bool:
        words = _wording(problem)
        if _shares(words, self._with_numbers.get(frozenset(problem.values), ()), _SHARED_WITH_NUMBERS):
            return True
        # A match lacks at most a fifth of the words, so it has one of any more than that: try the rarest.
        rarest = sorted((self._with_word.get(word, ()) for word in words), key=len)
        tried = rarest[: math.ceil((1 - _SHARED) * len(words)) + 1]
        return len(words) >= _FEWEST_WORDS and any(_shares(words, others, _SHARED) for others in tried)


def _shares(words: frozenset[str], others: Iterable[frozenset[str]], share: float) -> bool:
    return any((common := len(words & other)) >= share * (len(words) + len(other) - common) for other in others)
