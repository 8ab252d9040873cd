"""Carries the units of one dimension through equations, and finds the cheapest way to make them agree.

A text leaves much unsaid, so a leaf has several readings: 60 is a plain number or minutes per hour, and `5 miles` may
be per day. Each node keeps its cheapest reading for each unit that it can have, from the leaves up. A reading costs
*liberties*, which are units that it ignores or makes up, and then the conversions that it inserts.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import product as combinations
from typing import NamedTuple

from esib_fast.algebra import (
    Equation,
    Expression,
    Number,
    Operation,
    Slot,
    Unknown,
    explicit_expression,
    leaves,
    unknowns,
)
from esib_fast.algebra.expression import system_leaves
from esib_fast.algebra.operators import OPERATOR_TABLE, ROUNDING
from esib_fast.english.units.mentions import Mention
from esib_fast.english.units.reading import Measure, Reading
from esib_fast.english.units.table import (
    COINS,
    COUNTABLE,
    HOURS,
    UNITS,
    Monomial,
    as_factor,
    degree,
    product,
    ratio,
)

_EXPONENTS = {
    name: 1 if one.units_like == "*" else -1 for name, one in OPERATOR_TABLE.items() if one.units_like in ("*", "/")
}
"""That of the right operand's unit. The other operators, but for a power, want one unit on both sides."""
_HARMLESS = (1, 2, Fraction(1, 2), Fraction(157, 50))
"""Constants that are no attempt at a conversion."""
_LARGEST_DISGUISED = 12
"""A model points at an equal number of the text where it means a small constant."""
_WORKING_WEEKS = (5, 6)
_LOOKALIKE = 0.4
"""The cost of taking a count for a conversion. Costs that differ by less are tied."""
_MOST_READINGS, _MOST_ASSIGNMENTS = 24, 40


@dataclass(frozen=True, slots=True)
class Inserted(Number):
    """The factor of a conversion, which the units of another family must not take for their own."""


class Typed(NamedTuple):
    """An expression in one reading."""

    node: Expression
    unit: Monomial = ()
    liberties: int = 0
    cost: float = 0
    """About 1 for each conversion that `node` has gained. Of equals, the one that is easiest to follow costs least."""
    gain: float = 1
    """A fingerprint of what they do to the value, by which two readings are seen to give other answers."""
    is_guess: bool = False
    """Whether those conversions rest on more than the text and the table say."""
    parts: tuple[Typed, ...] = ()
    is_factor: bool = False
    """Whether it is a number that converts."""
    is_ambiguous: bool = False
    """Whether another reading is as cheap, and gives another answer."""

    @property
    def rank(self) -> tuple[int, float]:
        return self.liberties, self.cost


Readings = dict[Monomial, Typed]


def _keep(readings: Readings, new: Typed) -> None:
    if (old := readings.get(new.unit)) is None:
        readings[new.unit] = new
        return
    best, other = (new, old) if new.rank < old.rank else (old, new)
    if other.liberties == best.liberties and other.cost - best.cost < _LOOKALIKE:
        if best.is_guess and not other.is_guess:
            best = other
        elif best.is_guess == other.is_guess and (other.is_ambiguous or not math.isclose(best.gain, other.gain)):
            best = best._replace(is_ambiguous=True)
    readings[new.unit] = best


def _joined(operator: str, left: Typed, right: Typed, unit: Monomial, liberties: int = 0) -> Typed:
    exponent = _EXPONENTS.get(operator)
    return Typed(
        Operation(operator, left.node, right.node),
        unit,
        left.liberties + right.liberties + liberties,
        left.cost + right.cost,
        left.gain * right.gain**exponent if exponent else 0.37 * left.gain + 0.63 * right.gain,
        left.is_guess or right.is_guess,
        (left, right),
        is_ambiguous=left.is_ambiguous or right.is_ambiguous,
    )


class Inference:
    """For the units that are `named`, which are one of the text's `families`."""

    def __init__(self, reading: Reading, named: frozenset[str], equations: Sequence[Equation]) -> None:
        self._reading, self._named, self._equations = reading, named, equations
        self._dimension = UNITS[min(named)].dimension
        self._asked = self._own(reading.asked)
        self._pers = [(), *self._own(reading.asked_per)]
        self._uses = _uses(reading, equations)
        self._wholes = self._own(reading.wholes)
        self._converts = False
        self._unknowns: Mapping[str, Monomial] = {}

    def as_written(self) -> list[Typed]:
        """The cheapest readings without a conversion, the most literal first. Each has its first unknown's unit.

        Its `parts` are the expression of a lone `x = e`, and otherwise the equations, each with its two sides.
        """
        self._converts = False
        wholes = sorted(self._answers(), key=lambda one: one.rank)
        return [one for one in wholes if one.rank == wholes[0].rank]

    def converted(self) -> Typed | None:
        """The cheapest reading with any conversions. An answer whose unit is open gets the one that suits it best."""
        self._converts = True
        wholes = list(self._answers())
        fewest = min((one.liberties for one in wholes), default=0)
        wholes = [one for one in wholes if one.liberties == fewest]
        if not wholes or (cheapest := min(wholes, key=lambda one: one.cost)).cost < 1:
            return cheapest if wholes else None
        alike = [one for one in wholes if degree(one.unit) == degree(cheapest.unit)]
        best = cheapest if self._asked else min(alike, key=self._unsuitability)
        is_tie = any(
            one not in alike and one.cost - cheapest.cost < _LOOKALIKE and one.gain != best.gain for one in wholes
        )
        return best._replace(is_ambiguous=best.is_ambiguous or is_tie)

    def _unsuitability(self, whole: Typed) -> tuple[bool, Fraction, float]:
        """Of the units that are in use, the largest if they are decimal (£3.25), else the smallest (80 minutes)."""
        measures = zip(self._reading.values, self._reading.measures, strict=True)
        used = {measure.unit.unit.name for value, measure in measures if measure.unit and value in self._uses}
        is_decimal = self._dimension == "money" or all("metric" in UNITS[name].systems for name, _ in whole.unit)
        scale = ratio(whole.unit)
        return any(name not in used for name, _ in whole.unit), -scale if is_decimal else scale, whole.cost

    def _answers(self) -> Iterator[Typed]:
        if (expression := explicit_expression(self._equations)) is not None:
            for one in self._visit(expression).values():
                if (liberties := self._misfit(one.unit)) is not None:
                    yield one._replace(liberties=one.liberties + liberties, parts=(one,))
            return
        names = unknowns(self._equations)
        for units in self._assignments(len(names)):
            self._unknowns = dict(zip(names, units, strict=True))
            sides = (self._visit(Operation("=", one.left, one.right)).values() for one in self._equations)
            parts = tuple(min(readings, key=lambda one: one.rank) for readings in sides)
            misfits = [misfit for unit in units if (misfit := self._misfit(unit)) is not None]
            liberties = sum(one.liberties for one in parts) + min(misfits, default=1)
            cost, gain = sum(one.cost for one in parts), math.prod(one.gain for one in parts)
            is_guess = any(one.is_guess or one.is_ambiguous for one in parts)
            yield Typed(Unknown(names[0]), units[0], liberties, cost, gain, is_guess, parts)
            if not (liberties or cost):
                return

    def _assignments(self, count: int) -> Iterable[tuple[Monomial, ...]]:
        """The units that so many unknowns may have."""
        simple = [((name, 1),) for name in sorted(self._named - COINS)]
        options = [product(unit, per, -1) for unit in [*(self._asked or simple), ()] for per in self._pers]
        options = list(dict.fromkeys([*options, *(product((), unit, -1) for unit in simple)]))
        if count and len(options) ** count <= _MOST_ASSIGNMENTS:
            return combinations(options, repeat=count)
        return [(unit,) * count for unit in options if count]

    def _misfit(self, unit: Monomial) -> int | None:
        """The liberties that it takes to call this the answer's unit, or None if it cannot be."""
        reading = self._reading
        is_asked = bool(self._asked) or (reading.asked_dimension == self._dimension and not reading.asked)
        is_open = not (reading.asked_dimension or reading.asks_for_a_count)
        for own in (product(unit, per) for per in self._pers):
            if self._asked:
                fits = own in self._asked or (not own and all(one[0][0] in COUNTABLE for one in self._asked))
            elif not own:
                fits = not is_asked
            elif len(own) == 1:
                powers = reading.asked_powers if self._dimension == "length" else (1,)
                fits = degree(own) in powers and (is_open or is_asked) and own[0][0] not in COINS - {"penny"}
                fits |= is_open and -degree(own) in powers
            elif self._dimension == "time":  # Hours a day.
                fits = is_open and not degree(own) and ratio(own) < 1
            else:  # Miles a gallon.
                fits = is_open and sorted(UNITS[name].power * exponent for name, exponent in own) in ([-3, 1], [-1, 3])
            if fits:
                return 0
        return None if unit else 1

    def _own(self, mentions: Iterable[Mention | None]) -> list[Monomial]:
        own = (one for one in mentions if one and one.unit.name in self._named)
        return list(dict.fromkeys(((one.unit.name, one.exponent),) for one in own))

    def _visit(self, node: Expression) -> Readings:
        readings: Readings = {}
        for one in self._operation(node) if isinstance(node, Operation) else self._leaf(node):
            _keep(readings, one)
        if self._converts and not isinstance(node, Unknown) and not _is_final(node):
            for one in list(readings.values()):
                for converted in self._conversions(one):
                    _keep(readings, converted)
        if len(readings) > _MOST_READINGS:
            kept = sorted(readings.values(), key=lambda one: (bool(one.unit), one.rank, len(one.unit)))
            return {one.unit: one for one in kept[:_MOST_READINGS]}
        return readings

    def _leaf(self, node: Expression) -> Iterator[Typed]:
        """One of them is always a plain number."""
        if isinstance(node, Unknown):
            yield Typed(node, self._unknowns[node.name])
            yield Typed(node, (), liberties=1)
        elif isinstance(node, Inserted):
            yield Typed(node)
        elif isinstance(node, Number):
            yield Typed(node, is_guess=node.value not in _HARMLESS and not self._converts_others(node.value))
            for factor in self._as_factor(node.value):
                yield Typed(node, factor, is_factor=True)
                for whole in self._wholes:  # 60 may also be the minutes of "an hour".
                    if len(unit := product(factor, whole)) == 1:
                        yield Typed(node, unit)
        elif isinstance(node, Slot):
            values = self._reading.values
            for slot, value in enumerate(values):  # A model learns to point at any of equal numbers.
                if value == values[node.index]:
                    measure = self._reading.measures[slot]
                    for one in measure, *measure.perhaps_like:
                        yield from self._quantity(node, value, one)

    def _quantity(self, node: Slot, value: Fraction, measure: Measure) -> Iterator[Typed]:
        (unit,) = self._own([measure.unit]) or [()]
        is_reused = self._uses[value] > self._reading.values.count(value)
        per = self._own([measure.per])
        tops = {unit: 0}
        if unit:  # 4 days a week are also 4 times a week.
            tops[()] = int(unit[0][0] not in COUNTABLE and not (per and unit[0][0] == "day"))
        if per:  # A rate that is added to itself counts its own days.
            bottoms = {per[0]: 0, (): int(not is_reused)}
        else:
            bottoms = dict.fromkeys([(), *(per for per in self._own(measure.perhaps_per) if per != unit)], 0)
        # An equation may do without a rate of the text, but a conversion that rests on that is not certain.
        rates = {*per, *self._own(measure.perhaps_per)} - {unit, *self._wholes}
        for (top, first), (bottom, second) in combinations(tops.items(), bottoms.items()):
            yield Typed(node, product(top, bottom, -1), first + second, is_guess=bool(rates - {bottom}))
        if is_reused and value <= _LARGEST_DISGUISED:
            yield Typed(node, is_guess=value not in _HARMLESS)
        if unit == (("day", 1),) and value in _WORKING_WEEKS and "week" in self._named:
            yield Typed(node, (("day", 1), ("week", -1)), is_factor=True)
        for factor in self._as_factor(value):
            # The 12 of "12 ribbons of 3 feet" is a count that only looks like a conversion, unless it is used twice.
            if is_reused or (unit and unit[0] in factor) or measure.is_bare:
                yield Typed(node, factor, is_factor=True)
            elif all(name in self._named for name, _ in factor):
                yield Typed(node, factor, cost=_LOOKALIKE, is_guess=True, is_factor=True)

    def _converts_others(self, value: Fraction) -> bool:
        """Whether a constant is accounted for by the units of another family."""
        return any(
            all(name in named - self._named for name, _ in factor)
            for dimension, named in self._reading.named.items()
            if len(named) > 1 and named != self._named
            for factor in as_factor(value, dimension, named)
        )

    def _as_factor(self, value: Fraction) -> Iterable[Monomial]:
        return as_factor(value, self._dimension, self._named)

    def _operation(self, node: Operation) -> Iterator[Typed]:
        operator, lefts, rights = node.operator, self._visit(node.left), self._visit(node.right)
        if operator in _EXPONENTS:
            for left, right in combinations(lefts.values(), rights.values()):
                yield _joined(operator, left, right, product(left.unit, right.unit, _EXPONENTS[operator]))
        elif operator == "^":
            power = self._value(node.right)
            for left in lefts.values():
                exponents = [(name, (power or Fraction(0)) * exponent) for name, exponent in left.unit]
                if all(0 < abs(own) < 9 and own.denominator == 1 for _, own in exponents):
                    unit = tuple((name, int(own)) for name, own in exponents)
                    yield _joined(operator, left, rights[()]._replace(is_guess=False), unit)
        else:
            for unit in {**lefts, **rights}:
                for left, right in combinations(self._in_unit(lefts, unit), self._in_unit(rights, unit)):
                    yield _joined(operator, left, right, unit)

    def _in_unit(self, readings: Readings, unit: Monomial) -> Iterator[Typed]:
        """A term of a sum. A constant takes the other term's unit, and so does a plain number at a liberty."""
        if unit in readings:
            yield readings[unit]
        plain = readings[()]
        if not unit:
            return
        if not all(isinstance(leaf, Number) for leaf in leaves(plain.node)):
            yield plain._replace(unit=unit, liberties=plain.liberties + 1)
        elif self._wholes and plain.node == Number(Fraction(1)):
            for whole in (plain._replace(unit=one) for one in self._wholes):
                yield from (one for one in (whole, *self._conversions(whole)) if one.unit == unit)
            yield plain._replace(unit=unit, liberties=1)
        else:
            yield plain._replace(unit=unit)

    def _value(self, node: Expression) -> Fraction | None:
        match node:
            case Slot(index):
                return self._reading.values[index]
            case Operation("/", Number(top), Number(bottom)) if bottom:
                return top / bottom
        return node.value if isinstance(node, Number) else None

    def _conversions(self, typed: Typed) -> Iterator[Typed]:
        """To each other unit of the text. Only what has one unit, or is a rate of the text, can be shown as a step."""
        is_leaf = not isinstance(typed.node, Operation)
        if not self._converts or typed.is_factor or (len(typed.unit) > 1 and not isinstance(typed.node, Slot)):
            return
        for (source, exponent), target in combinations(typed.unit, sorted(self._named)):
            count, rest = divmod(UNITS[source].power * exponent, UNITS[target].power)
            is_odd = target in COINS - {"penny"} and ((target, 1),) not in self._asked
            if rest or is_odd or target in dict(typed.unit):  # 5 hours a day are not to become 5/24.
                continue
            unit = product(((target, count),), ((source, exponent),), -1)
            factor, new = 1 / ratio(unit), product(typed.unit, unit)
            exact = self._reading.is_certain(source, target)
            if factor == 1 and exact:
                yield typed._replace(unit=new)
                continue
            # Rather multiply than divide, convert an amount than a rate, and a result than one of its factors.
            operator, number = ("*", factor) if factor > 1 or source in COINS else ("/", 1 / factor)
            cost = 1 + 0.01 * (operator == "/") + 0.02 * (exponent < 0) + 0.001 * is_leaf
            constant = Typed(
                Inserted(number), product((), unit, _EXPONENTS[operator]), 0, cost, float(number), not exact
            )
            yield _joined(operator, typed, constant, new)


def families(reading: Reading, equations: Sequence[Equation]) -> Iterator[frozenset[str]]:
    """The sets of the text's units that convert into each other: as a rule, those of each dimension."""
    for dimension, named in reading.named.items():
        if dimension != "time" or not reading.is_schedule:
            yield named
            continue
        # Equations for a schedule may count its days in ways that no unit shows: 5 + 2, or 4 weeks to the month.
        constants = [leaf.value for leaf in system_leaves(equations) if isinstance(leaf, Number)]
        reused = _uses(reading, equations) - Counter(reading.values)
        counts_days = any(1 < one < 60 or 360 <= one <= 366 for one in [*constants, *reused])
        if counts_days or constants or reading.has_hours_a_day:
            yield from filter(None, [named & HOURS, None if counts_days else named - HOURS])
        else:
            yield named


def _uses(reading: Reading, equations: Sequence[Equation]) -> Counter[Fraction]:
    return Counter(reading.values[leaf.index] for leaf in system_leaves(equations) if isinstance(leaf, Slot))


def _is_final(node: Expression) -> bool:
    """An equation, or what is rounded: ⌈3 l ÷ 750 ml⌉ is not mended by a factor outside the brackets."""
    return isinstance(node, Operation) and (
        node.operator in ("=", *ROUNDING) or _is_final(node.left) or _is_final(node.right)
    )
