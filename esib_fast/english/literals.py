"""Tying a worked solution's numbers back to its text.

Its writer puts 1.2 for "20% more", a division by 2 for "half", and 4 for "she and 3 friends". A decoder can learn those
only as constants that come from nowhere, if it has them at all.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import combinations

from esib_fast.algebra import Equation, Expression, Number, Operation, Slot, bind_slots, evaluate, explicit_expression
from esib_fast.algebra.expression import chained, leaves, operands
from esib_fast.data import Problem

_ONE = Number(Fraction(1))
_UNIT_SIZES = [Number(Fraction(size)) for size in (2, 7, 12, 60, 100)]
_FACTS = frozenset(map(Fraction, (0, 1, 2, 7, 12, 24, 52, 60, 100, 365, 1000)))


def tied_to_text(problem: Problem) -> Problem:
    """The same answer, by the text's fractions and unused numbers wherever they explain a constant."""
    values, label = problem.values, bind_slots(problem.equations, problem.values)
    if problem.error or (expression := explicit_expression(label)) is None:
        return problem
    used = {values[leaf.index] for leaf in leaves(expression) if isinstance(leaf, Slot)}
    slots = {value: Slot(values.index(value)) for value in values}
    unused = [slot for value, slot in slots.items() if value not in used]
    fractions = [slot for value, slot in slots.items() if 0 < value < 1]
    spelt: list[Expression] = [*unused, *fractions]
    spelt += (Operation(sign, _ONE, slot) for slot in fractions for sign in "-+")
    shares = {evaluate(one, values): one for one in reversed(spelt)}
    sums = {evaluate(one, values): one for one in reversed([*_results(unused, [*slots.values()], values)])}

    def tied(node: Expression) -> Expression:
        if isinstance(node, Number):
            return shares.get(node.value) or (node if node.value in _FACTS else sums.get(node.value, node))
        if not isinstance(node, Operation):
            return node
        if node.operator in "*/" and (scaled := by_a_share(operands(node, "*/", "*"))):
            return scaled
        return Operation(node.operator, tied(node.left), tied(node.right))

    def by_a_share(factors: list[tuple[str, Expression]]) -> Expression | None:
        """`e / 3 * 2` for two thirds of e, or `e * 2` for the whole of which e is half."""
        constants = [(sign, one) for sign, one in factors if isinstance(one, Number) and one.value]
        product = evaluate(chained(_ONE, constants))
        for sign, factor in ("*", product), ("/", 1 / product):
            if factor != 1 and factor in shares:
                rest = [(own, tied(one)) for own, one in factors if (own, one) not in constants]
                (first_sign, first), *others = sorted([*rest, (sign, shares[factor])], key=lambda one: one[0])
                return chained(first, others) if first_sign == "*" else None
        return None

    new = tied(expression)
    return problem if new == expression else replace(problem, equations=(Equation(label[0].left, new),))


def _results(unused: Sequence[Slot], slots: Sequence[Slot], values: Sequence[Fraction]) -> Iterator[Expression]:
    """What is worked out in one's head, the likeliest first."""
    pairs: list[tuple[Expression, Expression]] = [*combinations(unused, 2)]
    others: list[Expression] = [_ONE, *slots, *_UNIT_SIZES]
    pairs += [(one, other) for one in unused for other in others if other != one]
    for pair in pairs:
        small, large = sorted(pair, key=lambda one: evaluate(one, values))
        yield from (Operation(sign, large, small) for sign in "+-*")
