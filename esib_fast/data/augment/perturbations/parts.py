"""Parts of a text, as `(start, end)`, in either language."""

from fractions import Fraction

from esib_fast.algebra import Number, bind_slots, fill_slots, system_nodes
from esib_fast.data.problem import Problem, Quantity

Span = tuple[int, int]

# Primes that are no everyday facts. The label cannot be asked which numbers it knows: it varies with the reader.
_IDLE_NUMBERS = (17, 19, 23, 37, 41, 43, 47, 53, 59, 61, 67, 71, 73, 79, 83, 89, 97)


def idle_numbers(problem: Problem) -> list[int]:
    """Those that a distractor may have."""
    return [number for number in _IDLE_NUMBERS if number not in (*problem.values, *problem.answers)]


def quantities_in(problem: Problem, span: Span) -> list[Quantity]:
    return [one for one in problem.quantities if one.start < span[1] and span[0] < one.end]


def label_values(problem: Problem) -> set[Fraction]:
    label = fill_slots(bind_slots(problem.equations, problem.values), problem.values)
    return {node.value for node in system_nodes(label) if isinstance(node, Number)}


def can_spare(problem: Problem, cut: int) -> bool:
    """Whether the text before `cut` has numbers, and all that the answer takes. Without a label, any may be taken."""
    kept = {one.value for one in quantities_in(problem, (0, cut))}
    lost = {one.value for one in quantities_in(problem, (cut, len(problem.text)))}
    used = label_values(problem)
    # A label may write 25% as 25, or (2/5) as a division. Then it is not known which numbers it takes.
    is_known = used and all(value.denominator == 1 for value in lost)
    return bool(kept) and not (lost & used if is_known else lost)


def swapped(text: str, first: Span, second: Span) -> str:
    return "".join(text[a:b] for a, b in [(0, first[0]), second, (first[1], second[0]), first, (second[1], len(text))])
