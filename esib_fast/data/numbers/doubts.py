"""Words that can be read in two ways. The rest of the record decides between them, or they are named as a doubt."""

from collections.abc import Sequence
from fractions import Fraction
from itertools import permutations
from typing import NamedTuple

from esib_fast.algebra import Equation, Number, Operation, fill_slots, format_number, system_nodes
from esib_fast.data.problem import Quantity

NEEDS_WORDS = "is not read in full without number words"


class Ambiguity(NamedTuple):
    words: str
    taken: list[Quantity]
    other: list[Quantity]
    doubtful: bool
    """False where `taken` is so much likelier that only the record may overrule it."""
    needs_words: bool = False


def known_values(equations: Sequence[Equation], values: Sequence[Fraction]) -> set[Fraction]:
    """The numbers that a label uses."""
    known = set()
    for node in system_nodes(fill_slots(equations, values)):
        match node:
            case Number(value):
                known.add(value)
            case Operation("/", Number(top), Number(bottom)) if bottom:
                known.add(top / bottom)
    return known


def settle(
    quantities: Sequence[Quantity],
    ambiguities: Sequence[Ambiguity],
    known: set[Fraction],
    answers: Sequence[Fraction],
    doubts: tuple[str, ...],
) -> tuple[tuple[Quantity, ...], tuple[str, ...]]:
    """The quantities of a record whose label and stated numbers hold the `known` values, and all its `doubts`."""
    for one in ambiguities:
        rest = [quantity for quantity in quantities if quantity not in one.taken]
        if len(rest) + len(one.taken) > len(quantities):  # another ambiguity has decided these words
            continue
        taken, other, elsewhere = ({quantity.value for quantity in part} for part in (one.taken, one.other, rest))
        for_other = not (other - taken - elsewhere).isdisjoint(known) and (one.doubtful or other <= known)
        for_taken = not (taken - other - (elsewhere if for_other else set())).isdisjoint(known)
        if one.needs_words and not one.taken:  # no model of digits can point at it, whatever the record says
            for_taken, for_other = bool(known) and not for_other, False
        elif one.doubtful and not (for_taken or for_other) and len(answers) == 1:
            gives = [_may_give(rest + part, answers[0]) for part in (one.taken, one.other)]
            for_taken, for_other = gives == [True, False], gives == [False, True]
        if for_other and not for_taken:
            quantities = sorted(rest + one.other, key=lambda quantity: quantity.start)
        elif one.doubtful and not for_taken and (doubt := f"{one.words!r} {_cause(one)}") not in doubts:
            doubts += (doubt,)
    return tuple(quantities), doubts


def _cause(one: Ambiguity) -> str:
    taken, other = (" and ".join(format_number(each.value) for each in part) for part in (one.taken, one.other))
    return NEEDS_WORDS if one.needs_words else f"is read as {taken or 'no number'}, but may mean {other or 'none'}"


def _may_give(quantities: Sequence[Quantity], answer: Fraction) -> bool:
    """Whether the answer is their sum or mean or, for a few, any chain of + - * / over them all."""
    values = [quantity.value for quantity in quantities]
    for first, *others in permutations(values) if 0 < len(values) < 5 else ():
        reached = {first}
        for b in others:
            reached = {c for a in reached for c in (a + b, a - b, b - a, a * b, b and a / b, a and b / a)}
        if answer in reached:
            return True
    return sum(values) in (answer, answer * len(values))
