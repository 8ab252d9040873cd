"""Systems with roots, and non-linear ones, with sympy. Only the worker process imports this module."""

import math
from collections.abc import Sequence
from itertools import product
from typing import Any

import sympy

from esib_fast.algebra.constants import apply_to_reals, is_zero, real_power, settled, to_fraction
from esib_fast.algebra.errors import EvaluationError
from esib_fast.algebra.exponential import NO_METHOD, solve_exponential
from esib_fast.algebra.expression import Equation, Expression, Number, Operation, Unknown, nodes
from esib_fast.algebra.limits import PRECISION
from esib_fast.algebra.operators import OPERATORS
from esib_fast.algebra.precision import WORKING_DIGITS, rounded
from esib_fast.algebra.result import Result, Status

Points = list[dict[Any, Any]] | None
"""All real solutions, or None if a parameter is left free."""

_TOLERANCE = sympy.Rational(1, 10 ** (PRECISION * 2 // 3))
_HIGH_DEGREE, _MAX_DEGREE = 12, 36


def solve_symbolic(equations: Sequence[Equation], names: tuple[str, ...]) -> Result:
    """The real solutions of equations without slots."""
    if len(equations) == 1 and (roots := _undo_operations(equations[0])) is not None:
        return Result.of(names, [(to_fraction(root),) for root in roots])
    system = _System(equations, names)
    zeros, symbols = [zero.xreplace(system.constants) for zero in system.zeros], system.symbols
    if system.exponential:
        points = solve_exponential(zeros, symbols)
    elif not system.constants:
        points = _solve_polynomial(zeros, symbols)
    elif all(sympy.Poly(zero, *symbols).is_linear for zero in system.zeros):
        points = _solve_linear(system)
    else:
        points = _solve_with_constants(system)
    if points is None:
        return Result(Status.INFINITE, names)
    solutions = {
        tuple(to_fraction(point[symbol]) for symbol in system.unknowns.values())
        for point in points
        if all(point[root] >= 0 for root in system.even_roots)
    }
    return Result.of(names, list(solutions))


def _undo_operations(equation: Equation) -> list[Any] | None:
    """The roots if the unknown occurs once, as in 500(1 + x)^360 = 900, whatever the degree. None where that fails."""

    def occurrences(side: Expression) -> int:
        return sum(isinstance(node, Unknown) for node in nodes(side))

    if occurrences(equation.left) + occurrences(equation.right) != 1:
        return None
    constant = _System((), ()).convert
    other, node = sorted((equation.left, equation.right), key=occurrences)
    values = [constant(other)]
    while isinstance(node, Operation):
        operator, on_left = node.operator, occurrences(node.left)
        node, known = (node.left, constant(node.right)) if on_left else (node.right, constant(node.left))
        if operator in ("+", "-"):
            values = [one - known if operator == "+" else one + known if on_left else known - one for one in values]
        elif known == 0 or operator not in OPERATORS or (operator == "^" and not (on_left and known.is_Rational)):
            return None
        elif operator == "^":
            values = [base for one in values for base in _bases(one, known)]
        elif on_left or operator == "*":
            values = [one / known if operator == "*" else one * known for one in values]
        else:
            values = [known / one for one in values if one != 0]
        values = list(map(settled, values))
    return values


def _bases(value: Any, exponent: Any) -> list[Any]:
    """The real numbers that have this power."""
    if value == 0:
        return [value] if exponent > 0 else []
    if value < 0 and exponent.p * exponent.q % 2 == 0:
        return []
    base = real_power(value, 1 / exponent)
    return [base] if exponent.p % 2 else [base, -base]


class _System:
    """Expressions that must be zero, free of roots and of unknown divisors.

    Each root r of b adds the unknown r and r^q - b; each divisor d adds the unknown i and d·i - 1. So no spurious
    solution arises, and odd roots of negative numbers are real, as they are in `evaluate`. A symbol of `constants`
    stands for each irrational number.
    """

    def __init__(self, equations: Sequence[Equation], names: tuple[str, ...]) -> None:
        self.unknowns = {name: sympy.Dummy(real=True) for name in names}
        self.symbols = list(self.unknowns.values())
        self.zeros: list[Any] = []
        self.even_roots: list[Any] = []
        self.constants: dict[Any, Any] = {}
        self.exponential = False
        self._inverses: dict[Any, Any] = {}
        self._degrees: dict[Any, int] = {}
        for equation in equations:
            self.zeros.append(self._named(self.convert(equation.left)) - self._named(self.convert(equation.right)))

    @property
    def degree(self) -> int:
        """A bound on that of the field of the constants."""
        return math.prod(self._degrees.values())

    def convert(self, node: Expression) -> Any:
        if isinstance(node, Number):
            return sympy.Rational(*node.value.as_integer_ratio())
        if isinstance(node, Unknown):
            return self.unknowns[node.name]
        assert isinstance(node, Operation)
        left, right = self.convert(node.left), self.convert(node.right)
        if node.operator not in OPERATORS:
            return apply_to_reals(node.operator, left, right)
        if node.operator == "^":
            return self._power(left, right)
        if node.operator == "/":
            right = self._inverse(right)
        is_constant = left.is_number and right.is_number
        if not is_constant:
            left, right = self._named(left), self._named(right)
        value = left + right if node.operator == "+" else left - right if node.operator == "-" else left * right
        return settled(value) if is_constant else value

    def _named(self, value: Any) -> Any:
        if value.is_Rational or not value.is_number:
            return value
        symbol = next((symbol for symbol, own in self.constants.items() if own == value), sympy.Dummy())
        self.constants[symbol] = value
        return symbol

    def _fresh(self) -> Any:
        self.symbols.append(sympy.Dummy(real=True))
        return self.symbols[-1]

    def _inverse(self, divisor: Any) -> Any:
        if divisor == 0:
            raise EvaluationError("division by zero")
        if divisor.is_number:
            return 1 / divisor
        if divisor not in self._inverses:
            self._inverses[divisor] = self._fresh()
            self.zeros.append(divisor * self._inverses[divisor] - 1)
        return self._inverses[divisor]

    def _power(self, base: Any, exponent: Any) -> Any:
        if base.is_number and exponent.is_number:
            if not (value := real_power(base, exponent)).is_Rational:
                degree = exponent.q if exponent.is_Rational else _MAX_DEGREE + 1
                self._degrees[base] = math.lcm(degree, self._degrees.get(base, 1))
            return value
        if not exponent.is_Rational:
            # sympy's powers of a negative base are not the real ones, so it would miss solutions.
            if not (exponent.is_number or (base.is_number and base > 0)):
                raise EvaluationError(NO_METHOD)
            self.exponential = True
            return base**exponent
        if exponent.q > 1:
            root = self._fresh()
            self.zeros.append(root**exponent.q - base)
            if exponent.q % 2 == 0:
                self.even_roots.append(root)
            base = root
        return (base if exponent.p >= 0 else self._inverse(base)) ** abs(exponent.p)


def _solve_linear(system: _System) -> Points:
    """Elimination needs no more of the constants than a test for zero, so their degree does not matter."""
    symbols = system.symbols
    matrix = sympy.Matrix.hstack(*sympy.linear_eq_to_matrix([sympy.expand(one) for one in system.zeros], symbols))
    reduced, pivots = matrix.xreplace(system.constants).applyfunc(settled).rref(iszerofunc=is_zero)
    if len(symbols) in pivots:
        return []
    return None if len(pivots) < len(symbols) else [dict(zip(symbols, map(settled, reduced[:, -1]), strict=False))]


def _solve_with_constants(system: _System) -> Points:
    """The constants are polynomials in one algebraic number, which joins the system with its minimal polynomial."""
    # Roots merge and terms cancel only where a small polynomial in the constants vanishes. Else their digits serve.
    if system.degree >= _HIGH_DEGREE and (len(system.constants) == 1 or _has_simple_roots(system)):
        points = _solve_polynomial(_in_digits(system, WORKING_DIGITS), system.symbols)
        return points and [{symbol: _shortened(value) for symbol, value in point.items()} for point in points]
    if system.degree > _MAX_DEGREE:
        raise EvaluationError("a non-linear system with several roots of so high a degree cannot be solved exactly")
    generator, values = sympy.Dummy(real=True), list(system.constants.values())
    minimal, weights, forms = sympy.primitive_element(values, generator, ex=True)
    written = dict(zip(system.constants, (sympy.Poly(form, generator).as_expr() for form in forms), strict=True))
    value = _number(sum(weight * own for weight, own in zip(weights, values, strict=True)))
    zeros = [*(zero.xreplace(written) for zero in system.zeros), minimal]
    points = _solve_polynomial(zeros, [*system.symbols, generator])
    return points and [point for point in points if abs(point[generator] - value) <= _TOLERANCE * abs(value)]


def _in_digits(system: _System, count: int) -> list[Any]:
    digits = {symbol: sympy.Rational(str(own.evalf(count))) for symbol, own in system.constants.items()}
    return [zero.xreplace(digits) for zero in system.zeros]


def _has_simple_roots(system: _System) -> bool:
    """Whether it is one polynomial whose degree and roots do not hang on the constants' last digits.

    A discriminant, or a first or last coefficient, that is zero in disguise shrinks as the digits grow.
    """
    if len(system.zeros) > 1 or len(system.symbols) > 1:
        return False
    both = (sympy.Poly(_in_digits(system, count)[0], *system.symbols) for count in (WORKING_DIGITS, 2 * WORKING_DIGITS))
    coarse, fine = (one.discriminant() * one.LC() * one.EC() for one in both)
    return bool(abs(coarse - fine) < _TOLERANCE * abs(fine))


def _shortened(value: Any) -> Any:
    """A fraction that is made of a constant's digits is no exact one."""
    return sympy.Rational(rounded(to_fraction(value))) if value.is_Rational and value.q > 10**PRECISION else value


def _solve_polynomial(zeros: list[Any], symbols: list[Any]) -> Points:
    """A Gröbner basis gives each symbol a polynomial of its own, whose real roots are isolated exactly.

    Their combinations are then tried. `sympy.solve` would lose the roots that have no real closed form.
    """
    basis = sympy.groebner(zeros, *symbols, order="grevlex", domain="QQ")
    if basis.exprs == [1]:
        return []
    if not basis.is_zero_dimensional:
        return None
    candidates = []
    for symbol in symbols:
        order = [other for other in symbols if other != symbol] + [symbol]
        own = sympy.groebner(basis.exprs, *order, order="grevlex", domain="QQ").fglm("lex").exprs[-1]
        roots = sympy.Poly(own, symbol).sqf_part().real_roots(radicals=False)
        candidates.append([_number(root) for root in roots])
    points = (dict(zip(symbols, values, strict=True)) for values in product(*candidates))
    return [point for point in points if all(_vanishes(zero, point) for zero in basis.exprs)]


def _number(value: Any) -> Any:
    return value if value.is_Rational else value.evalf(PRECISION + 10)


def _vanishes(polynomial: Any, point: dict[Any, Any]) -> bool:
    terms = [term.xreplace(point) for term in sympy.Add.make_args(polynomial)]
    if all(term.is_Rational for term in terms):
        return sum(terms) == 0
    return bool(abs(sum(terms)) <= _TOLERANCE * sum(map(abs, terms)))
