"""Other numbers in the same story, with the equations and the answers to match."""

import random
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import permutations

from esib_fast.algebra import (
    OPERATOR_TABLE,
    Equation,
    EvaluationError,
    Number,
    Operation,
    Slot,
    bind_slots,
    evaluate,
    fill_slots,
    gold_value,
    is_right,
    solve_equations,
    system_nodes,
)
from esib_fast.algebra.expression import has_unknown
from esib_fast.algebra.linear import linear_form
from esib_fast.data.augment.editing import edited, is_labelled
from esib_fast.data.problem import Problem, Quantity

_TRIES = 30
_PLAIN = re.compile(r"(?P<digits>[1-9][0-9]{0,2}(?:,[0-9]{3}){1,3}|[1-9][0-9]{0,11}|0)(?:\.(?P<decimals>[0-9]{1,3}))?")
_PERCENT = re.compile(r" ?(?:%|％|per ?cent)")
# A time, a date, a rank, a fraction or a discount.
_TIED = re.compile(r"[:/^(]|st\b|nd\b|rd\b|th\b| ?(?:[ap]\.?m\b|o'clock|[时点月日号折])")
_YEAR = re.compile(r"(?:19|20)\d\d")


def _values(*lists: str) -> frozenset[Fraction]:
    return frozenset(map(Fraction, " ".join(lists).split()))


# What a label may know without the text: small counts, coins, units and π. Any other constant may have been worked
# out from the text's numbers, and would not follow them.
_ALWAYS_KEPT = _values("0 1 2 100 3.14")
_KNOWN = _ALWAYS_KEPT | _values("-1 3 4 5 7 10 12 24 25 60 1000 0.01 0.05 0.1 0.25 0.5")
_MAY_BE_FACTS = _KNOWN | _values(
    "6 8 9 11 13 26",  # sides, legs, teams, cards and letters
    "14 15 28 29 30 31 45 48 52 365 366 1440 3600 86400",  # the calendar and the clock
    "20 50 0.2 0.75",  # coins and shares
    "90 120 180 270 360 540",  # angles
    "16 27 32 36 128 144 500 1024 1760 2000 5280 10000 1000000 0.001 1.5 1.6 1.8 2.2 2.54",  # measures
    "22 3.142 9.8 9.81 273",  # π as 22/7, and nature
)


@dataclass(frozen=True, slots=True)
class _Spelling:
    """A quantity written in plain digits, which end at `end`. Its value is what they say times `scale`."""

    end: int
    decimals: int
    grouped: bool
    scale: Fraction
    is_percentage: bool

    def write(self, value: Fraction) -> str | None:
        """None if the value needs more decimals than this spelling has."""
        units = value / self.scale * 10**self.decimals
        if units.denominator > 1:
            return None
        whole, rest = divmod(units.numerator, 10**self.decimals)
        return (f"{whole:,}" if self.grouped else str(whole)) + (f".{rest:0{self.decimals}}" if self.decimals else "")


def other_numbers(problem: Problem, rng: random.Random) -> Problem:
    """Draw new values until they make a problem as plausible as this one, or give up.

    The values keep their order. They, every partial result and the solution keep their sign, and stay whole if they
    were. What was rounded still needs it.
    """
    if not is_labelled(problem) or problem.doubts:
        return problem
    old = problem.values
    label = bind_slots(problem.equations, old)
    constants = {node.value for node in system_nodes(label) if isinstance(node, Number)}
    before = _outcome(label, old) if constants <= _KNOWN else None
    spellings = [_spelling(problem.text, quantity) for quantity in problem.quantities]
    free = _free_values(problem, spellings, label, constants)
    if before is None or not free or (places := _places(problem.answers, before[0])) is None:
        return problem
    for attempt in range(_TRIES):
        # A common factor keeps a quotient or the solution of a system whole far more often than free draws do.
        factor = rng.randint(2, 5) if attempt >= _TRIES * 2 // 3 else None
        drawn = {value: _draw(value, spelling, factor, rng) for value, spelling in free.items()}
        new = tuple(drawn.get(value, value) for value in old)
        changed = {index: spelling for index, spelling in enumerate(spellings) if spelling and new[index] != old[index]}
        written = {index: spelling.write(new[index]) for index, spelling in changed.items()}
        if not changed or not all(written.values()) or any(new[index] in constants for index in changed):
            continue
        equations = label if label == problem.equations else fill_slots(label, new)
        if bind_slots(equations, new) != label:  # A new 36 would take the place of the constants in 3*12.
            continue
        after = _outcome(label, new) if _ranks(new) == _ranks(old) else None
        if after is None or not all(map(_is_alike, [*old, *before[0], *before[1]], [*new, *after[0], *after[1]])):
            continue
        edits = [(problem.quantities[index].start, changed[index].end, str(text)) for index, text in written.items()]
        result = edited(problem, edits)
        return replace(
            result,
            quantities=tuple(replace(own, value=value) for own, value in zip(result.quantities, new, strict=True)),
            equations=equations,
            answers=tuple(gold_value(after[0][place]) for place in places),
        )
    return problem


def _spelling(text: str, quantity: Quantity) -> _Spelling | None:
    match = _PLAIN.match(text, quantity.start, quantity.end)
    if not match or not quantity.value or _YEAR.fullmatch(match[0]):
        return None
    percent = _PERCENT.match(text, match.end())
    if quantity.end not in (match.end(), percent and percent.end()):
        return None
    if _TIED.match(text, match.end()) or text.endswith((":", "/", "^"), 0, quantity.start):
        return None
    scale = quantity.value / Fraction(match[0].replace(",", ""))
    return _Spelling(match.end(), len(match["decimals"] or ""), "," in match[0], scale, bool(percent))


def _free_values(
    problem: Problem, spellings: Sequence[_Spelling | None], label: Sequence[Equation], constants: set[Fraction]
) -> dict[Fraction, _Spelling]:
    """The values that may change, each with its spelling: those of which it is sure what the label does with them.

    One that the label does not use may shape it (3 consecutive numbers), and so may a count of the other quantities
    (the mean of 3 scores). A literal is tied to the text only by its value: the 7 of `3*7` may be the days of a week
    and not the age that the text gives, and one of the two in `80*80/100` may be what is left after 20% off.
    """
    values = problem.values
    uses = Counter(values[node.index] for node in system_nodes(label) if isinstance(node, Slot))
    kept = {value for value in values if not uses[value] or values.count(value) > 1}
    kept |= _ALWAYS_KEPT | set(map(Fraction, range(len(values))))
    if label != problem.equations:
        kept |= _MAY_BE_FACTS | {value for value in values if uses[value] > 1}
    else:  # The file points at its numbers, though it too may have matched them by value.
        kept |= {value for value in _MAY_BE_FACTS if uses[value] > 1}
    if worked_out := constants - _ALWAYS_KEPT:
        for a, b in permutations({*values, Fraction(1)}, 2):
            kept |= {a, b} if {a + b, a - b, a * b, a / b if b else a} & worked_out else set()
    return {
        value: spelling for value, spelling in zip(values, spellings, strict=True) if spelling and value not in kept
    }


def _draw(value: Fraction, spelling: _Spelling, factor: int | None, rng: random.Random) -> Fraction:
    """A value between half and twice this one and about as round, or else this one, perhaps times `factor`."""
    if factor:
        return value if spelling.is_percentage or rng.random() < 0.3 else value * factor
    step = spelling.scale / 10**spelling.decimals
    while value % (10 * step) == 0 and value >= 100 * step:
        step *= 10
    steps = int(value / step)
    highest = 2 * steps
    if spelling.is_percentage and value < 100 * spelling.scale:
        highest = min(highest, int(100 * spelling.scale / step) - 1)
    drawn = step * rng.randint((steps + 1) // 2, highest)
    return value if drawn == spelling.scale else drawn  # a 1 would need its noun in the singular


def _outcome(label: Sequence[Equation], values: Sequence[Fraction]) -> tuple[list[Fraction], list[Fraction]] | None:
    """The one solution of a linear label, and its partial results. Other labels can take seconds to solve."""
    try:
        if any(linear_form(equation, values) is None for equation in label):
            return None
        parts = [node for node in system_nodes(label) if isinstance(node, Operation) and not has_unknown(node)]
        partial_results = [evaluate(part, values) for part in (*parts, *filter(None, map(_point, parts)))]
    except EvaluationError:
        return None
    solution = solve_equations(label, values).answers
    return (list(solution), partial_results) if solution else None


def _point(part: Operation) -> Operation | None:
    """What is zero if the operation is needless: a division that comes out, or a common divisor of 1."""
    if OPERATOR_TABLE[part.operator].rounds:
        return Operation("mod", part.left, part.right)
    return Operation("-", part, Number(Fraction(1))) if part.operator == "gcd" else None


def _places(answers: Sequence[Fraction], solution: Sequence[Fraction]) -> list[int] | None:
    """Which unknown each stated answer is. None if the label does not give them."""
    places: list[int] = []
    for answer in answers:
        close = [place for place, value in enumerate(solution) if is_right(value, answer)]
        if len(close) != 1:
            return None
        places += close
    return places


def _ranks(values: Sequence[Fraction]) -> list[int]:
    ordered = sorted(set(values))
    return [ordered.index(value) for value in values]


def _is_alike(old: Fraction, new: Fraction) -> bool:
    """Whether `new` has the sign of `old`, is whole or in whole cents if that is, and is below 1 if that is."""
    as_round = all((new * unit).denominator == 1 for unit in (1, 100) if (old * unit).denominator == 1)
    return as_round and (old > 0, old < 0) == (new > 0, new < 0) and (abs(old) >= 1 or abs(new) < 1)
