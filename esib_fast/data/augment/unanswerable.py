"""Spoiling a problem so that it cannot be answered, with a label that says so. See `algebra.gaps`."""

import random
import re
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction

from esib_fast.algebra import Equation, Operation, Slot, Unknown, bind_slots, explicit_expression, fill_slots
from esib_fast.algebra.expression import replace_leaves, system_leaves, system_nodes
from esib_fast.algebra.gaps import MISSING, UNASKED, gap_of
from esib_fast.data.augment.editing import edited, is_english, is_labelled
from esib_fast.data.augment.names import PEOPLE, THINGS
from esib_fast.data.augment.perturbations.english import without_question
from esib_fast.data.augment.sentences import sentence_starts
from esib_fast.data.problem import Problem, Quantity

_X = Unknown("x")
_FACTS = frozenset(map(Fraction, (0, 1, 7, 12, 24, 52, 60, 100, 365, 1000)))  # A reader may know them anyway.
_NUMBER = re.compile(r"\d[\d.,]*|[a-z]+(?:-[a-z]+)?(?<!half)(?<!twice)(?<!ble)(?<!ple)(?<!ce)", re.IGNORECASE)
_QUALIFIED = re.compile(r"\b(?:the|than|about|least|most|only|all|every|first|last|next|other|an?|another) $", re.I)
_PLURAL = re.compile(r" (?!degrees|points|feet|met|times|years|dollars|less|is\b|was\b|has\b)[a-z]+s\b")
_RATE = re.compile(r"\b(?:each|every|per|costs?|holds?)\b", re.IGNORECASE)
_ASKED_PERSON = re.compile(r"\b(?:does|did|will|has|can|would|should) ([A-Z][a-z]+|s?he)\b(?![.'’])")
_ASKED_THINGS = re.compile(r"\b[Hh]ow many (?:more |fewer )?((?!times|ways|less|is\b|has|was\b|does)[a-z]+s) (?!of\b)")
_AMOUNTS = ["some", "some", "some", "several", "a few", "many", "a number of", "a lot of", "a certain number of", ""]
_SUMS = ["some money", "some money", "a certain amount", "an amount of money", "a few dollars", "money"]
_BOUNDS = ["more than", "less than", "fewer than"]


def unanswerable(problem: Problem, rng: random.Random) -> Problem:
    """Take a fact or the question away, or ask about something else.

    At times it blurs a number that does not matter, and keeps the label. Else "some" alone would mean a refusal.
    """
    if not (is_labelled(problem) and is_english(problem.text)) or problem.doubts or gap_of(problem.equations):
        return problem
    bound = replace(problem, equations=bind_slots(problem.equations, problem.values))
    for spoil in rng.choices(list(_WEIGHTS), list(_WEIGHTS.values()), k=4):
        if (new := spoil(bound, rng)) and new.quantities:
            return new
    return problem


def _quantities(problem: Problem, used: bool) -> list[int]:
    """The plain numbers that the label surely needs, or surely does not. One may count the others, as in a mean."""
    text, values, in_label = problem.text, problem.values, system_leaves(problem.equations)
    return [
        index
        for index, one in enumerate(problem.quantities)
        if (Slot(index) in in_label) == used and values.count(one.value) == 1 and one.value not in _FACTS
        if one.value > len(values) and _NUMBER.fullmatch(text, one.start, one.end)
        if text[one.start - 1 : one.start] in " $£€" and text[one.end : one.end + 1] in " .,?"
    ]


def _without(problem: Problem, index: int, start: int, end: int, words: str) -> Problem:
    """With `words` for that part of the text, which holds this quantity alone, and a gap wherever the label had it."""
    label, answers = problem.equations, problem.answers
    if Slot(index) in system_leaves(label):
        in_place = replace_leaves(label[0], lambda leaf: MISSING if leaf == Slot(index) else leaf)
        is_expression = explicit_expression(label) is label[0].right
        label, answers = (Equation(_X, in_place.right if is_expression else MISSING),), ()
    new = edited(problem, [(start, end, words)])
    quantities = new.quantities[:index] + new.quantities[index + 1 :]
    return replace(new, quantities=quantities, equations=fill_slots(label, problem.values), answers=answers)


def _blurred(problem: Problem, rng: random.Random, used: bool = True) -> Problem | None:
    if not (indices := _quantities(problem, used)):
        return None
    text, one = problem.text, problem.quantities[index := rng.choice(indices)]
    is_money = text.endswith(tuple("$£€"), 0, one.start)
    start = one.start - is_money
    if _QUALIFIED.search(text, 0, start) or not (is_money or text[one.end + 1 : one.end + 2].isalpha()):
        return None
    words = rng.choice(_SUMS if is_money else _AMOUNTS)
    if start in sentence_starts(problem):
        words = words.capitalize()
    return _without(problem, index, start, one.end + (not words), words)


def _blurred_aside(problem: Problem, rng: random.Random) -> Problem | None:
    """An equation may hold a number in its shape alone, as it does the 3 of "3 consecutive numbers"."""
    return _blurred(problem, rng, used=False) if explicit_expression(problem.equations) else None


def _inexact(problem: Problem, rng: random.Random) -> Problem | None:
    """A bound, a range or a negative count."""
    if not (indices := _quantities(problem, True)):
        return None
    text, one = problem.text, problem.quantities[index := rng.choice(indices)]
    spelt = text[one.start : one.end]
    if not (spelt.isdigit() and _PLURAL.match(text, one.end)) or _QUALIFIED.search(text, 0, one.start):
        return None
    higher = str(int(spelt) + rng.randint(1, 5))
    words = rng.choice([f"{rng.choice(_BOUNDS)} {spelt}", f"{spelt} {rng.choice(['or', 'to'])} {higher}", f"-{spelt}"])
    new = _without(problem, index, one.start, one.end, words)
    added = [
        Quantity(Fraction(found[0]), one.start + found.start(), one.start + found.end())
        for found in re.finditer(r"-?\d+", words)
    ]
    return replace(new, quantities=(*new.quantities[:index], *added, *new.quantities[index:]))


def _without_sentence(problem: Problem, rng: random.Random) -> Problem | None:
    """One that gives a rate, or one of two numbers. Without a term of a longer sum, a story just has another answer."""
    if not (indices := _quantities(problem, True)):
        return None
    one, starts = problem.quantities[index := rng.choice(indices)], sentence_starts(problem)
    start = max(place for place in starts if place <= one.start)
    end = min((place for place in starts if place > one.start), default=None)
    if end is None or sum(start <= other.start < end for other in problem.quantities) > 1:
        return None
    products = (one for one in system_nodes(problem.equations) if isinstance(one, Operation) and one.operator in "*/")
    is_rate = any(Slot(index) in (one.left, one.right) for one in products) and _RATE.search(problem.text, start, end)
    is_one_of_two = len(system_leaves(problem.equations)) == 3 and not start
    return _without(problem, index, start, end, "") if is_rate or is_one_of_two else None


def _about_another(problem: Problem, asked: re.Pattern[str], others: list[str], rng: random.Random) -> Problem | None:
    text, last = problem.text, sentence_starts(problem)[-1]
    found, other = asked.search(text, last), rng.choice(others)
    if not found or other.lower()[:-2] in text.lower() or not re.search(rf"\b{found[1]}\b", text[:last], re.I):
        return None
    if any(one.start < found.end(1) and found.start(1) < one.end for one in problem.quantities):
        return None
    return replace(edited(problem, [(*found.span(1), other)]), equations=(Equation(_X, MISSING),), answers=())


def _about_a_stranger(problem: Problem, rng: random.Random) -> Problem | None:
    return _about_another(problem, _ASKED_PERSON, rng.choice(PEOPLE), rng)


def _about_other_things(problem: Problem, rng: random.Random) -> Problem | None:
    return _about_another(problem, _ASKED_THINGS, rng.choice(THINGS), rng)


def _unasked(problem: Problem, rng: random.Random) -> Problem | None:
    if not (text := without_question(problem, rng)):
        return None
    if rng.random() < 0.3:
        text += rng.choice([" How many", " How many?", " How much", " How much?", " What is the", " How", " What"])
    quantities = tuple(one for one in problem.quantities if text.startswith(problem.text[: one.end]))
    return replace(problem, text=text, quantities=quantities, equations=(Equation(_X, UNASKED),), answers=())


_WEIGHTS: dict[Callable[[Problem, random.Random], Problem | None], float] = {
    _blurred: 8,
    _blurred_aside: 8,  # It seldom applies.
    _inexact: 3,
    _without_sentence: 5,
    _about_a_stranger: 4,
    _about_other_things: 4,
    _unasked: 1,
}
