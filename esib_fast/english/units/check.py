"""Holds predictions against the units of their text. One that mixes them is converted, or else doubted."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import reduce
from itertools import combinations, pairwise

from esib_fast.algebra import (
    Equation,
    EvaluationError,
    Expression,
    Number,
    Operation,
    Slot,
    evaluate,
    explicit_expression,
    solve_equations,
    system_nodes,
)
from esib_fast.algebra.expression import has_unknown, replace_leaves, system_leaves
from esib_fast.data import Problem
from esib_fast.english.questions import is_english
from esib_fast.english.units.inference import Inference, Inserted, Typed, families
from esib_fast.english.units.mentions import Mention, may_mix
from esib_fast.english.units.reading import Compound, Reading
from esib_fast.english.units.table import COINS, size
from esib_fast.prediction import Prediction

System = tuple[Equation, ...]


def with_units(problem: Problem, beams: Sequence[Sequence[Prediction]]) -> Sequence[Sequence[Prediction]]:
    """The same beams if the text does not mix units, or is not English."""
    if not beams or not may_mix(problem.text):
        return beams
    reading = Reading(problem)
    checked = [[_checked(reading, one) for one in beam] for beam in beams]
    is_same = all(new is old for pair in zip(checked, beams, strict=True) for new, old in zip(*pair, strict=True))
    return beams if is_same or not is_english(problem.text) else checked


def _checked(reading: Reading, prediction: Prediction) -> Prediction:
    if not prediction.equations:
        return prediction
    is_timed = _uses_only_spans(reading, prediction.equations)
    compounds = [one for one in reading.compounds if not (one.is_clock and is_timed)]
    equations, doubt = _completed(reading, compounds, prediction.equations), None
    for named in () if reading.compares_counts else families(reading, prediction.equations):
        if len(named) > 1 and not doubt and _may_need_converting(reading, named, equations):
            equations, doubt = _converted(reading, named, equations)
    is_changed = equations is not prediction.equations
    if clock := _misused_clock(reading, equations, bool(doubt), is_changed):
        return Prediction(
            (), prediction.score, fault=f"{clock.words!r} is a time of day, which the model cannot work with"
        )
    for compound in compounds:
        if not doubt and _is_split(reading, compound, equations):
            doubt = f"{compound.words!r} is one amount, but is not used as one"
    if doubt:
        return replace(prediction, doubt=doubt)
    if not is_changed or (answers := _answers(equations, reading.values)) == _answers(
        prediction.equations, reading.values
    ):
        return prediction
    if min(answers, default=0) < 0:
        return replace(prediction, doubt="the units are mixed, and converted they give a negative amount")
    plain = (
        replace_leaves(one, lambda leaf: Number(leaf.value) if isinstance(leaf, Inserted) else leaf)
        for one in equations
    )
    return replace(prediction, equations=tuple(plain))


def _may_need_converting(reading: Reading, named: frozenset[str], equations: System) -> bool:
    """Not if the quantities in use and the question have one unit between them, which is quick to tell."""
    mentions: list[Mention | None] = [*reading.asked, *reading.asked_per]
    for leaf in system_leaves(equations):
        if isinstance(leaf, Number) or (isinstance(leaf, Slot) and reading.measures[leaf.index].is_bare):
            return True
        if isinstance(leaf, Slot):
            measure = reading.measures[leaf.index]
            mentions += measure.unit, measure.per, *measure.perhaps_per
    used = named.intersection([one.unit.name for one in mentions if one])
    return len(used) > 1 or (not used.isdisjoint(COINS) and not reading.asked and not reading.asks_for_a_count)


def _converted(reading: Reading, named: frozenset[str], equations: System) -> tuple[System, str | None]:
    """Whatever can be read as right stays as it is, and a conversion is made only if the text leaves no choice."""
    inference = Inference(reading, named, equations)
    if any(one.rank == (0, 0) for one in inference.as_written()):
        return equations, None
    best = inference.converted()
    if best is None or not (best.cost or _ignores_units(reading, named, best, equations)):
        return equations, None
    if best.liberties or best.is_guess or best.is_ambiguous:
        return equations, _mixed(reading, named, equations)
    return _equations(best, equations), None


def _ignores_units(reading: Reading, named: frozenset[str], best: Typed, equations: System) -> bool:
    """As `4 hours × 20 minutes` does for a count. One liberty may be a rate that the text leaves unsaid."""
    slots = _slots(equations)
    is_plain = len(system_leaves(equations)) == len(slots) + 1  # No constant or repeat can hide a unit.
    mentions = (reading.measures[slot].unit for slot in slots)
    return is_plain and best.liberties > 1 and len(named.intersection(one.unit.name for one in mentions if one)) > 1


def _equations(whole: Typed, old: System) -> System:
    if (expression := explicit_expression(old)) is None:
        return tuple(Equation(one.parts[0].node, one.parts[1].node) for one in whole.parts)
    return (Equation(old[0].right if old[0].left is expression else old[0].left, whole.node),)


def _mixed(reading: Reading, named: frozenset[str], equations: System) -> str:
    """Names a quantity in each unit, and then the units that only a rate or the question has."""
    words: dict[str, str] = {}
    for slot in sorted(_slots(equations)):
        if (own := reading.measures[slot].unit) and own.unit.name in named:
            words.setdefault(own.unit.name, reading.words(slot))
    for one in [*reading.asked, *reading.mentions]:
        if one.unit.name in named and (len(words) < 2 or one in reading.asked):
            words.setdefault(one.unit.name, one.word if one in reading.asked else one.unit.plural)
    return f"the units are mixed: {' and '.join(words.values())}"


def _slots(equations: System) -> set[int]:
    return {node.index for node in system_nodes(equations) if isinstance(node, Slot)}


def _size(reading: Reading, slot: int) -> Fraction:
    mention = reading.measures[slot].unit
    assert mention is not None
    return size(mention.unit.name)


def _missing(reading: Reading, compound: Compound, equations: System) -> list[int]:
    """The parts for which neither a quantity stands nor a constant, as 60 does for the hour of `1 h 20 min`."""
    values, sizes = reading.values, [_size(reading, slot) for slot in compound.slots]
    used = {values[slot] for slot in _slots(equations)} | {Fraction(0)}
    constants = {node.value for node in system_nodes(equations) if isinstance(node, Number)}
    return [
        slot
        for slot, own in zip(compound.slots, sizes, strict=True)
        if values[slot] not in used and constants.isdisjoint(values[slot] * own / other for other in sizes)
    ]


def _completed(reading: Reading, compounds: Sequence[Compound], equations: System) -> System:
    """With the whole amount wherever the model took one part for it, or nowhere: the other parts may have cancelled."""
    wholes: dict[Expression, Expression] = {}
    used = {reading.values[slot] for slot in _slots(equations)}
    for compound in compounds:
        own = [slot for slot in compound.slots if reading.values[slot] in used]
        if len(own) == 1 and not compound.is_loose and (missing := _missing(reading, compound, equations)):
            if reading.values.count(reading.values[own[0]]) > 1:  # It may stand for the equal number.
                return equations
            parts: list[Expression] = [Slot(slot) for slot in sorted([*own, *missing])]
            wholes[Slot(own[0])] = reduce(lambda total, one: Operation("+", total, one), parts)
    return tuple(replace_leaves(one, lambda leaf: wholes.get(leaf, leaf)) for one in equations) if wholes else equations


def _is_split(reading: Reading, compound: Compound, equations: System) -> bool:
    """Whether the answer changes when `2 h 30 min` is told as `3 h -30 min`."""
    values, used = reading.values, _slots(equations)
    uses = {sum(node == Slot(slot) for node in system_nodes(equations)) for slot in compound.slots} - {0}
    # A part may also stand for an equal number of the text, or for a constant.
    if compound.is_loose or len(uses) > 1 or any(values.count(values[slot]) > 1 for slot in compound.slots):
        is_in_use = any(values.count(values[slot]) == 1 for slot in used.intersection(compound.slots))
        return is_in_use and bool(_missing(reading, compound, equations))
    return any(
        _depends(reading, equations, {large: Fraction(1), small: -_size(reading, large) / _size(reading, small)})
        for large, small in pairwise(slot for slot in compound.slots if slot in used)
    )


def _clock_slots(reading: Reading) -> set[int]:
    """But for those with an equal number elsewhere, for which the model may point at them."""
    slots = {slot for one in reading.clocks for slot in one.slots}
    others = {value for slot, value in enumerate(reading.values) if slot not in slots}
    return {slot for slot in slots if reading.values[slot] not in others}


def _minutes(reading: Reading, clock: Compound) -> Fraction:
    hour, *minute = (reading.values[slot] for slot in clock.slots)
    return (int(hour) + (clock.ahead or 0)) * 60 + (minute[0] if minute else hour % 1 * 100)


def _uses_only_spans(reading: Reading, equations: System) -> bool:
    """Whether times of day serve only to give the true time between two: `55 - 15` does for 9:15 and 9:55."""
    if not (slots := _clock_slots(reading)):
        return True
    minutes = set()
    for first, second in combinations(reading.clocks, 2):
        gap = _minutes(reading, second) - _minutes(reading, first)
        minutes.add(gap % (720 if None in (first.ahead, second.ahead) else 1440))
    spans = {*minutes, *(one / 60 for one in minutes)}

    def is_sound(node: Expression) -> bool:
        with suppress(EvaluationError):
            if not has_unknown(node) and evaluate(node, reading.values) in spans:
                return True
        if isinstance(node, Operation):
            return is_sound(node.left) and is_sound(node.right)
        return not (isinstance(node, Slot) and node.index in slots)

    return all(is_sound(one.left) and is_sound(one.right) for one in equations)


def _misused_clock(reading: Reading, equations: System, is_doubted: bool, is_changed: bool) -> Compound | None:
    """Times of day give a number only by their difference, which stays the same if all are an hour later."""
    if _uses_only_spans(reading, equations):
        return None
    values, used = reading.values, _slots(equations)
    clocks = [one for one in reading.clocks if not used.isdisjoint(one.slots)]
    has_noon = any(isinstance(node, Number) and node.value in (12, 24) for node in system_nodes(equations))
    ahead = {one.slots[0]: Fraction(one.ahead) for one in clocks if one.ahead is not None}
    if len(set(ahead.values())) > 1 and not has_noon and _depends(reading, equations, ahead):
        return clocks[0]
    first = next((one for one in clocks if _minutes(reading, one) % 60), clocks[0] if is_changed else None)
    if first is None:  # 3 pm and 2 hours are 5 pm.
        return None
    hours = [values[one.slots[0]] for one in clocks]
    if is_doubted or any(hour % 1 for hour in hours) or any(_is_split(reading, one, equations) for one in clocks):
        return first
    if is_changed and (hours != sorted(hours) or min(_answers(equations, values), default=0) < 0):  # Noon is between.
        return first
    later = {one.slots[0]: Fraction(1) for one in reading.clocks}
    return first if not has_noon and _depends(reading, equations, later) else None


def _depends(reading: Reading, equations: System, shifts: dict[int, Fraction]) -> bool:
    shifted = [value + shifts.get(slot, 0) for slot, value in enumerate(reading.values)]
    return _answers(equations, shifted) != _answers(equations, reading.values)


def _answers(equations: System, values: Sequence[Fraction]) -> tuple[Fraction, ...]:
    return solve_equations(equations, values, sympy_limit=0).answers
