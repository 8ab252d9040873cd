"""Cramer's rule on symbols: it arranges slots and constants, and never computes with them."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import reduce
from itertools import combinations, permutations
from typing import NamedTuple

from esib_fast.algebra.errors import NonLinear
from esib_fast.algebra.expression import Equation, Expression, Number, Operation, Unknown, chained, has_unknown

Terms = list[tuple[int, Expression]]
"""A sum that has not been written out yet: each term with its sign, 1 or -1."""

_ZERO, _ONE = Number(Fraction(0)), Number(Fraction(1))


class Row(NamedTuple):
    """The equation Σ coefficients[name] · name = constants."""

    coefficients: dict[str, Terms]
    constants: Terms

    @classmethod
    def of(cls, equation: Equation, names: Sequence[str]) -> "Row":
        row = cls({name: [] for name in names}, [])
        for sign, name, factor in [*_flatten(equation.left, 1), *_flatten(equation.right, -1)]:
            if name is None:
                row.constants.append((-sign, factor))
            else:
                row.coefficients[name].append((sign, factor))
        return row

    def treating_as_known(self, name: str) -> "Row":
        """The same equation with the term of `name` moved to the end of the constants."""
        moved = _product(-1, [self.coefficients[name], [(1, Unknown(name))]])
        return Row(self.coefficients, self.constants + moved)


def _flatten(node: Expression, sign: int) -> Iterator[tuple[int, str | None, Expression]]:
    """(sign, unknown, coefficient) for each term in reading order. A subtree without unknowns is a single term."""
    if isinstance(node, Unknown):
        yield sign, node.name, _ONE
    elif not isinstance(node, Operation) or not has_unknown(node):
        if node != _ZERO:
            yield sign, None, node
    elif node.operator in "+-":
        yield from _flatten(node.left, sign)
        yield from _flatten(node.right, sign if node.operator == "+" else -sign)
    elif node.operator == "*" and not has_unknown(node.left):
        yield from ((s, name, _times(node.left, factor)) for s, name, factor in _flatten(node.right, sign))
    elif node.operator in "*/" and not has_unknown(node.right):
        combine = _times if node.operator == "*" else _over
        yield from ((s, name, combine(factor, node.right)) for s, name, factor in _flatten(node.left, sign))
    else:
        raise NonLinear


def determinant(rows: Sequence[Row], names: Sequence[str], replaced: str | None = None) -> Terms:
    """The Leibniz products of the columns `names`, with the constants in place of the column `replaced`."""
    if len(rows) == 1:
        return rows[0].constants if replaced else rows[0].coefficients[names[0]]
    terms: Terms = []
    for order in permutations(range(len(names))):
        entries = [(row, names[column]) for row, column in zip(rows, order, strict=True)]
        factors = [row.coefficients[name] for row, name in entries if name != replaced]
        factors += [row.constants for row, name in entries if name == replaced]
        terms += _product((-1) ** sum(a > b for a, b in combinations(order, 2)), factors)
    return terms


def quotient(numerator: Terms, denominator: Terms) -> Expression:
    if not numerator:
        return _ZERO
    if not (_has_positive(numerator) and _has_positive(denominator)):
        numerator, denominator = _negated(numerator), _negated(denominator)
    return _over(write(numerator), write(denominator))


def write(terms: Terms) -> Expression:
    """The positive terms added in order, or else 0; then the negative ones subtracted in order."""
    first, *others = [term for sign, term in terms if sign > 0] or [_ZERO]
    return chained(first, [("+", term) for term in others] + [("-", term) for sign, term in terms if sign < 0])


def _product(sign: int, factors: Sequence[Terms]) -> Terms:
    """One signed term, or none if a factor is empty. A wholly negative factor passes its sign to the product."""
    if not all(factors):
        return []
    sign *= (-1) ** sum(not _has_positive(factor) for factor in factors)
    written = (write(factor if _has_positive(factor) else _negated(factor)) for factor in factors)
    return [(sign, reduce(_times, written))]


def _has_positive(terms: Terms) -> bool:
    return any(sign > 0 for sign, _ in terms)


def _negated(terms: Terms) -> Terms:
    return [(-sign, term) for sign, term in terms]


def _times(left: Expression, right: Expression) -> Expression:
    return right if left == _ONE else left if right == _ONE else Operation("*", left, right)


def _over(left: Expression, right: Expression) -> Expression:
    return left if right == _ONE else Operation("/", left, right)
