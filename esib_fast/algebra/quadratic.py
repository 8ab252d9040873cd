"""Non-linear systems that need no sympy: their linear equations leave one parameter, and the rest a quadratic in it."""

import time
from collections.abc import Sequence
from fractions import Fraction

from esib_fast.algebra.expression import Equation, Expression, Number, Operation, Unknown
from esib_fast.algebra.linear import Row
from esib_fast.algebra.polynomial import Polynomial, add, derivative, divide, gcd, multiply, subtract, trim
from esib_fast.algebra.precision import WORKING_DIGITS, bounded, exact_root, rounded, rounded_power
from esib_fast.algebra.result import Result, Status

_MAX_DEGREE = 8
_ONE = [Fraction(1)]


class _TooHard(Exception):
    pass


def solve_quadratic(
    equations: Sequence[Equation], names: tuple[str, ...], pivots: dict[int, Row], deadline: float
) -> Result | None:
    """Solve folded `equations` together with the eliminated linear ones in `pivots`; None if that takes sympy."""
    free = [column for column in range(len(names)) if column not in pivots]
    if len(free) > 1:
        return None
    # Each unknown is offset + slope · t, where t is the free unknown.
    lines = [(Fraction(0), Fraction(1))] * len(names)
    for column, row in pivots.items():
        lines[column] = Fraction(-row[-1], row[column]), Fraction(-row[free[0]] if free else 0, row[column])
    fractions = _Fractions({name: trim(list(line)) for name, line in zip(names, lines, strict=True)}, deadline)
    common: Polynomial = []
    try:
        for equation in equations:
            common = gcd(fractions.of(Operation("-", equation.left, equation.right))[0], common)
    except _TooHard:
        return None
    if not all(fractions.divisors):
        return Result.of(names, [])
    if not common:
        return Result(Status.INFINITE, names) if free else Result.of(names, [tuple(offset for offset, _ in lines)])
    common = divide(common, gcd(common, derivative(common)))[0]
    for divisor in fractions.divisors:
        common = divide(common, gcd(common, divisor))[0]
    if len(common) > 3:
        return None
    roots, exact = _real_roots(common)
    return Result.of(
        names,
        [
            tuple((bounded if exact or not slope else rounded)(offset + slope * root) for offset, slope in lines)
            for root in roots
        ],
    )


def _real_roots(monic: Polynomial) -> tuple[list[Fraction], bool]:
    """The roots of a polynomial of degree up to 2 without a repeated root, and whether they are exact."""
    if len(monic) < 3:
        return [-coefficient for coefficient in monic[:-1]], True
    product, middle = monic[0], -monic[1] / 2
    discriminant = middle * middle - product
    if discriminant < 0:
        return [], True
    exact = exact_root(discriminant, 2)
    spread = exact or rounded_power(discriminant, Fraction(1, 2), WORKING_DIGITS)
    # The smaller root comes from the product of the two, as subtracting would lose its digits.
    larger = middle + spread if middle >= 0 else middle - spread
    return [larger, product / larger], exact is not None


class _Fractions:
    """Writes expressions as numerator and denominator in t, and notes the polynomials that must not be zero."""

    def __init__(self, unknowns: dict[str, Polynomial], deadline: float) -> None:
        self.unknowns, self.deadline = unknowns, deadline
        self.divisors: list[Polynomial] = []

    def of(self, node: Expression) -> tuple[Polynomial, Polynomial]:
        if isinstance(node, Number):
            return trim([node.value]), _ONE
        if isinstance(node, Unknown):
            return self.unknowns[node.name], _ONE
        assert isinstance(node, Operation)
        (a, b), (c, d) = self.of(node.left), self.of(node.right)
        if time.monotonic() > self.deadline:
            raise TimeoutError
        if node.operator == "^":
            numerator, denominator = self._power(a, b, node.right)
        elif node.operator == "*":
            numerator, denominator = multiply(a, c), multiply(b, d)
        elif node.operator == "/":
            numerator, denominator = multiply(a, d), multiply(b, c)
            self._must_not_vanish(c)
        elif node.operator in ("+", "-"):
            combine = add if node.operator == "+" else subtract
            numerator, denominator = combine(multiply(a, d), multiply(c, b)), multiply(b, d)
        else:
            raise _TooHard
        if max(len(numerator), len(denominator)) > _MAX_DEGREE + 1:
            raise _TooHard
        return numerator, denominator

    def _power(self, a: Polynomial, b: Polynomial, exponent: Expression) -> tuple[Polynomial, Polynomial]:
        if not isinstance(exponent, Number) or exponent.value.denominator != 1:
            raise _TooHard
        count = exponent.value.numerator
        if abs(count) * max(len(a) - 1, len(b) - 1, 1) > _MAX_DEGREE:
            raise _TooHard
        if count < 0:
            self._must_not_vanish(a)
            a, b = b, a
        numerator = denominator = _ONE
        for _ in range(abs(count)):
            numerator, denominator = multiply(numerator, a), multiply(denominator, b)
        return numerator, denominator

    def _must_not_vanish(self, divisor: Polynomial) -> None:
        if len(divisor) != 1 and divisor not in self.divisors:
            self.divisors.append(divisor)
