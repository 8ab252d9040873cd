"""The units in the working of a solution, spelled as its text spells them. A unit that is not certain is left out."""

import math
import re
from collections.abc import Iterator, Sequence
from fractions import Fraction

from esib_fast.algebra import Equation, Number, Operation, Slot, evaluate, explicit_expression, unknowns
from esib_fast.algebra.expression import operands, system_leaves
from esib_fast.algebra.handwriting import UnitName
from esib_fast.algebra.steps import Labels, Path
from esib_fast.data import Problem
from esib_fast.english.questions import is_english
from esib_fast.english.units.inference import Inference, Typed, families
from esib_fast.english.units.reading import Reading
from esib_fast.english.units.table import SPELLINGS, UNITS, Monomial, degree, ratio, size

_SIGNS = {"$": "${}", "£": "£{}", "€": "€{}", "₹": "₹{}", "rs": "Rs {}", "p": "{}p", "¢": "{}¢", "c": "{}c"}
_PERCENTAGE = re.compile(r"(?:[^\s\d]+ ){1,4}(?:per ?cent|%)")
_MEASURE = re.compile(r"\b(?:how (?:long|much (?!do|did|is|was|will|would))|length|width|height|depth|amount of)")
_SHAPES = {1: ("", ""), 2: ("square ", "²"), 3: ("cubic ", "³")}


def unit_labels(problem: Problem, equations: Sequence[Equation]) -> Labels:
    if not is_english(problem.text):
        return Labels()
    reading = Reading(problem)
    units: dict[Path, UnitName] = {}
    conversions = {}
    answer: dict[str, Monomial | None] = {}
    for named in families(reading, ()):
        if (whole := _certain(Inference(reading, named, equations).as_written())) is None:
            answer[min(named)] = None
            continue
        answer[min(named)] = whole.unit
        nodes = list(_nodes(whole, equations))
        # A rate in pence per pound has no sign, and without one `8 × £50 = 400p` would be false.
        has_signs = UNITS[min(named)].dimension == "money" and all(
            len(one.unit) < 2 or one.is_factor for _, one in nodes
        )
        for path, one in nodes:
            if (name := _name(reading, one.unit)) is None:
                continue
            if has_signs:
                units[path] = name
            for side, part in enumerate(one.parts):
                if _converts(reading, one.parts[1 - side]) and (source := _name(reading, part.unit)) and source != name:
                    conversions[path] = side, source, name
    if _is_a_percentage(reading, equations):
        return Labels(units, conversions, UnitName("{}%", "{}%"))
    return Labels(units, conversions, _answer(reading, answer, equations) if len(unknowns(equations)) == 1 else None)


def _converts(reading: Reading, factor: Typed) -> bool:
    """Between units of the text, and at their true ratio, which the 5 days of a working week are not."""
    if not factor.is_factor or not all(name in reading.named[UNITS[name].dimension] for name, _ in factor.unit):
        return False
    is_money = UNITS[factor.unit[0][0]].dimension == "money"
    return is_money or math.isclose(evaluate(factor.node, reading.values) * ratio(factor.unit), 1, rel_tol=0.1)


def _may_be_of_things(reading: Reading, equations: Sequence[Equation]) -> bool:
    """Whether a number without a unit may be what the answer counts: 20 pages on each of 4 days are not 80 days."""
    slots = (leaf.index for leaf in system_leaves(equations) if isinstance(leaf, Slot))
    has_things = any(reading.measures[slot].unit is None and reading.values[slot] > 1 for slot in slots)
    return has_things and not _MEASURE.search(reading.question)


def _certain(readings: Sequence[Typed]) -> Typed | None:
    """The first, unless it takes a liberty or another has a rival unit, as `3 feet × 12` has feet and inches."""
    if not readings or (first := readings[0]).rank != (0, 0):
        return None
    rivals = (degree(one.unit) for one in readings if one.unit != first.unit)
    return None if any(one == degree(first.unit) or one * degree(first.unit) > 0 for one in rivals) else first


def _is_a_percentage(reading: Reading, equations: Sequence[Equation]) -> bool:
    """One is asked for, and the equation makes it of a ratio."""
    expression = explicit_expression(equations)
    if expression is None or reading.asked or not _PERCENTAGE.match(reading.question):
        return False
    return ("*", Number(Fraction(100))) in operands(expression, "*/", "*")


def _nodes(whole: Typed, equations: Sequence[Equation]) -> Iterator[tuple[Path, Typed]]:
    pending: list[tuple[Path, Typed]] = [((index,), one) for index, one in enumerate(whole.parts)]
    if (expression := explicit_expression(equations)) is not None:
        pending = [((0, int(equations[0].right is expression)), whole.parts[0])]
    while pending:
        path, one = pending.pop()
        if isinstance(one.node, Operation | Slot):
            yield path, one
        pending += [((*path, side), part) for side, part in enumerate(one.parts)]


def _answer(reading: Reading, by_family: dict[str, Monomial | None], equations: Sequence[Equation]) -> UnitName | None:
    """What the question names, or else what the equations give: one unit, perhaps per another."""
    if reading.asks_for_a_count:
        return UnitName("{}", f"{{}} {reading.counted}") if reading.counted else None
    found = [pair for unit in by_family.values() for pair in unit or ()]
    above = list(dict.fromkeys((one.unit.name, one.exponent) for one in reading.asked))
    if not above and reading.asked_dimension:
        above = [pair for pair in found if pair[1] > 0 and UNITS[pair[0]].dimension == reading.asked_dimension]
    elif not above and None not in by_family.values():
        above = [pair for pair in found if pair[1] > 0]
        if any(UNITS[name].dimension != "money" for name, _ in above) and _may_be_of_things(reading, equations):
            return None
    name = _name(reading, tuple(above))
    below = tuple((one, -exponent) for one, exponent in found if exponent < 0)
    # A rate that the question does not speak of may be one whose hours or days were taken for a count.
    is_rate = not reading.asked_dimension or {one for one, _ in below} <= {one.unit.name for one in reading.asked_per}
    if name and is_rate and (per := _name(reading, below)) and not (per.is_sign or name.is_sign):
        after = f" per{per.one.removeprefix('{}')}"
        return name._replace(one=name.one + after, many=name.many + after)
    return name


def _name(reading: Reading, monomial: Monomial) -> UnitName | None:
    if len(monomial) != 1 or monomial[0][1] not in _SHAPES:
        return None
    unit, (shape, power) = UNITS[monomial[0][0]], _SHAPES[monomial[0][1]]
    if shape and (unit.dimension, unit.power) != ("length", 1):
        return None
    words = [one.word for one in (*reading.asked, *reading.mentions) if one.unit is unit and one.word in SPELLINGS]
    has_cents = unit.dimension == "money" and size(unit.name) == 100
    if sign := next((_SIGNS[word] for word in words if word in _SIGNS), "${}" * (unit.name == "dollar" and not words)):
        return UnitName(sign, sign, has_cents)
    word = words[0] if words else unit.plural
    if len(word) < 4 and word not in (unit.singular, unit.plural):
        return UnitName(f"{{}} {word}{power}", f"{{}} {word}{power}")
    forms = (form.replace("ter", "tre") if "tre" in word else form for form in (unit.singular, unit.plural))
    one, many = (f"{{}} {shape}{form}" for form in forms)
    return UnitName(one, many, has_cents)
