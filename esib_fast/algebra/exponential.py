"""Systems with an unknown in an exponent, by steps that lose no solution. Only the worker process imports this module.

`sympy.solve` would return those that it happens to find: two of the three of 2^x = x^2.
"""

from collections.abc import Iterator
from typing import Any

import sympy

from esib_fast.algebra.constants import is_zero, settled
from esib_fast.algebra.errors import EvaluationError

NO_METHOD = "sympy has no method that finds every solution with an unknown in this exponent"


def solve_exponential(zeros: list[Any], symbols: list[Any], combine: bool = True) -> list[dict[Any, Any]] | None:
    """All real solutions, or None if a parameter is left free."""
    if any(zero.is_number and not (_is_real(zero) and is_zero(zero)) for zero in zeros):
        return []
    zeros = [_without_powers(zero) for zero in zeros if not zero.is_number]
    if not zeros:
        return None if symbols else [{}]
    for index, symbol, roots in _isolated(zeros, symbols):
        points = []
        for root in roots:
            rest = [zero.subs(symbol, root) for zero in zeros[:index] + zeros[index + 1 :]]
            found = solve_exponential(rest, [other for other in symbols if other != symbol])
            if found is None:
                return None
            points += [point | {symbol: settled(own)} for point in found if _is_real(own := root.subs(point))]
        return points
    if combine and len(zeros) > 1:  # Sums of the equations may hold fewer powers.
        return solve_exponential(sympy.groebner(zeros).exprs, symbols, combine=False)
    raise EvaluationError(NO_METHOD)


def _without_powers(zero: Any) -> Any:
    """a - b as log a - log b, where both are positive products that hold an unknown exponent."""
    terms = sympy.Add.make_args(zero)
    if len(terms) == 2 and any(one.exp.free_symbols for one in zero.atoms(sympy.Pow)):
        for first, second in terms, terms[::-1]:
            if first.is_positive and second.is_negative:
                return sympy.expand_log(sympy.log(first) - sympy.log(-second))
    return zero


def _isolated(zeros: list[Any], symbols: list[Any]) -> Iterator[tuple[int, Any, list[Any]]]:
    """The index of an equation, a symbol, and all the values that the equation allows it."""
    for index, zero in enumerate(zeros):
        for symbol in symbols:
            slope, rest = zero.diff(symbol), zero.subs(symbol, 0)
            # In slope · symbol = -rest, a slope of zero gives no solution unless the rest is zero too.
            if slope != 0 and not slope.has(symbol) and any(map(_is_never_zero, (slope, rest))):
                yield index, symbol, [-rest / slope]
    for index, zero in enumerate(zeros):
        if len(zero.free_symbols) == 1:
            (symbol,) = zero.free_symbols
            roots = sympy.solveset(zero, symbol, sympy.S.Reals)  # Unlike `solve`, it says when it does not know.
            if roots is sympy.S.EmptySet or isinstance(roots, sympy.FiniteSet):
                yield index, symbol, list(roots)


def _is_never_zero(term: Any) -> bool:
    return _is_real(term) and not is_zero(term) if term.is_number else bool(term.is_nonzero)


def _is_real(number: Any) -> bool:
    return bool(number.evalf().is_real)
