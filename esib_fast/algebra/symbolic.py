"""Non-linear systems with sympy. Only the worker process imports this module."""

from collections.abc import Sequence
from fractions import Fraction
from itertools import product
from typing import Any

import sympy

from esib_fast.algebra.arithmetic import bounded, rounded
from esib_fast.algebra.errors import EvaluationError
from esib_fast.algebra.expression import Equation, Expression, Number, Operation, Unknown
from esib_fast.algebra.limits import PRECISION
from esib_fast.algebra.result import Result, Status

_TOLERANCE = sympy.Rational(1, 10 ** (PRECISION * 2 // 3))


def solve_symbolic(equations: Sequence[Equation], names: tuple[str, ...]) -> Result:
    """The real solutions of folded equations."""
    system = _System(equations, names)
    points = _solve_exponential(system) if system.exponential else _solve_polynomial(system)
    if points is None:
        return Result(Status.INFINITE, names)
    solutions = {
        tuple(_fraction(point[symbol]) for symbol in system.unknowns.values())
        for point in points
        if all(point[root] >= 0 for root in system.even_roots)
    }
    return Result.of(names, list(solutions))


class _System:
    """Expressions that must be zero, free of roots and of unknown divisors.

    Each root r of b adds the unknown r and r^q - b; each divisor d adds the unknown i and d·i - 1. So no spurious
    solution arises, and odd roots of negative numbers are real, as they are in `evaluate`.
    """

    def __init__(self, equations: Sequence[Equation], names: tuple[str, ...]) -> None:
        self.unknowns = {name: sympy.Dummy(real=True) for name in names}
        self.symbols = list(self.unknowns.values())
        self.zeros: list[Any] = []
        self.even_roots: list[Any] = []
        self.exponential = False
        self._inverses: dict[Any, Any] = {}
        for equation in equations:
            self.zeros.append(self._convert(equation.left) - self._convert(equation.right))

    def _convert(self, node: Expression) -> Any:
        if isinstance(node, Number):
            return sympy.Rational(*node.value.as_integer_ratio())
        if isinstance(node, Unknown):
            return self.unknowns[node.name]
        assert isinstance(node, Operation)
        left, right = self._convert(node.left), self._convert(node.right)
        if node.operator == "^":
            return self._power(left, right)
        if node.operator == "/":
            return left * self._inverse(right)
        return left * right if node.operator == "*" else left + right if node.operator == "+" else left - right

    def _fresh(self) -> Any:
        self.symbols.append(sympy.Dummy(real=True))
        return self.symbols[-1]

    def _inverse(self, divisor: Any) -> Any:
        if divisor.is_Rational and divisor != 0:
            return 1 / divisor
        if divisor not in self._inverses:
            self._inverses[divisor] = self._fresh()
            self.zeros.append(divisor * self._inverses[divisor] - 1)
        return self._inverses[divisor]

    def _power(self, base: Any, exponent: Any) -> Any:
        if not exponent.is_Rational:
            self.exponential = True
            return base**exponent
        if exponent.q > 1:
            root = self._fresh()
            self.zeros.append(root**exponent.q - base)
            if exponent.q % 2 == 0:
                self.even_roots.append(root)
            base = root
        return (base if exponent.p >= 0 else self._inverse(base)) ** abs(exponent.p)


def _solve_polynomial(system: _System) -> list[dict[Any, Any]] | None:
    """All real solutions, or None if a parameter is left free.

    A Gröbner basis gives each symbol a polynomial of its own, whose real roots are isolated exactly; their
    combinations are then tried. `sympy.solve` would lose the roots that have no real closed form.
    """
    symbols = system.symbols
    basis = sympy.groebner(system.zeros, *symbols, order="grevlex", domain="QQ")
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


def _solve_exponential(system: _System) -> list[dict[Any, Any]] | None:
    """The real solutions that `sympy.solve` finds, or None if a parameter is left free."""
    zeros = [zero for zero in system.zeros if zero != 0]
    if not zeros:
        return None
    try:
        found = sympy.solve(zeros, system.symbols, dict=True)
    except NotImplementedError:
        raise EvaluationError("sympy has no method for an unknown in this exponent") from None
    if any(len(point) < len(system.symbols) or any(value.free_symbols for value in point.values()) for point in found):
        return None
    points = ({symbol: _number(value) for symbol, value in point.items()} for point in found)
    return [point for point in points if all(value.is_real for value in point.values())]


def _number(value: Any) -> Any:
    return value if value.is_Rational else value.evalf(PRECISION + 10)


def _vanishes(polynomial: Any, point: dict[Any, Any]) -> bool:
    terms = [term.xreplace(point) for term in sympy.Add.make_args(polynomial)]
    if all(term.is_Rational for term in terms):
        return sum(terms) == 0
    return bool(abs(sum(terms)) <= _TOLERANCE * sum(map(abs, terms)))


def _fraction(value: Any) -> Fraction:
    exact = sympy.Rational(value)
    return (bounded if value.is_Rational else rounded)(Fraction(int(exact.p), int(exact.q)))
