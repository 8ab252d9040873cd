"""Changing a problem's text while its quantities and slots follow.

A new text is not read again, since a problem does not record whether its number words were read.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from esib_fast.algebra import Equation, Slot
from esib_fast.algebra.expression import replace_leaves
from esib_fast.data.problem import Problem, Quantity

Edit = tuple[int, int, str]  # `text[start:end]` gives way to the string

_ENGLISH = re.compile(r"\b(?:the|and|of|how|what|find|there|does|each)\b", re.IGNORECASE)
_OTHER_SCRIPT = re.compile(r"[^\W\d\x00-\u024f]")


def is_labelled(problem: Problem) -> bool:
    return bool(problem.equations) and not problem.error


def is_english(text: str) -> bool:
    return bool(_ENGLISH.search(text)) and not _OTHER_SCRIPT.search(text)


def edited(problem: Problem, edits: Iterable[Edit]) -> Problem:
    """The problem after `edits`, which do not overlap. One that lies inside a quantity changes that span's length."""
    ordered = sorted(edits)
    parts: list[str] = []
    position = 0
    for start, end, new in ordered:
        parts += problem.text[position:start], new
        position = end

    def growth(before: int) -> int:
        return sum(len(new) - (end - start) for start, end, new in ordered if end <= before)

    quantities = tuple(
        Quantity(old.value, old.start + growth(old.start), old.end + growth(old.end)) for old in problem.quantities
    )
    return replace(problem, text="".join(parts) + problem.text[position:], quantities=quantities)


def rearranged(problem: Problem, text: str, quantities: Sequence[Quantity]) -> Problem:
    """The problem with another text, in which `quantities[i]` is what was its slot i. Any further ones are new."""
    order = sorted(range(len(quantities)), key=lambda index: quantities[index].start)
    slots = {Slot(old): Slot(new) for new, old in enumerate(order)}

    def renumbered(equation: Equation) -> Equation:
        return replace_leaves(equation, lambda leaf: slots[leaf] if isinstance(leaf, Slot) else leaf)

    equations = tuple(map(renumbered, problem.equations))
    return replace(problem, text=text, quantities=tuple(quantities[index] for index in order), equations=equations)


def shifted(quantity: Quantity, by: int) -> Quantity:
    return Quantity(quantity.value, quantity.start + by, quantity.end + by)
