"""Between expressions and the decoder's symbols."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence

from esib_fast.algebra import (
    OPERATORS,
    Expression,
    Number,
    Operation,
    Slot,
    bind_slots,
    explicit_expression,
    format_number,
    leaves,
    nodes,
)
from esib_fast.algebra.ordering import in_standard_order
from esib_fast.data import Problem
from esib_fast.decoders.tree.schedule import Target
from esib_fast.method import Symbols
from esib_fast.prediction import Refusal


def _gold(problem: Problem) -> Expression | None:
    return explicit_expression(bind_slots(problem.equations, problem.values))


class Vocabulary(Symbols):
    """The output symbols: these operators, these constants, then a problem's slots."""

    @staticmethod
    def from_problems(
        problems: Iterable[Problem], min_count: int, most: int, known: Vocabulary | None = None
    ) -> Vocabulary:
        """The `known` symbols, then the commonest other literals that are absent from their problem's text."""
        known = known or Vocabulary(OPERATORS, ())
        golds = (_gold(problem) for problem in problems if not problem.error)
        counts = Counter(leaf.value for gold in golds if gold for leaf in leaves(gold) if isinstance(leaf, Number))
        new = [value for value, count in counts.most_common() if count >= min_count and value not in known.constants]
        return Vocabulary(known.operators, (*known.constants, *new[:most]))

    @property
    def first_slot(self) -> int:
        return len(self.operators) + len(self.constants)

    def target(self, problem: Problem, prefer_slots: bool = False, standard_order: bool = False) -> Target | Refusal:
        """A number is the slot that alone has its value, else its constant, else any of the slots that have it.

        With `prefer_slots`, a number that the text has is never a constant.
        """
        if not problem.equations:
            return Refusal("no equation")
        if (gold := _gold(problem)) is None:
            return Refusal("the equation is not of the form x = expression")
        values = problem.values
        symbols: list[int | tuple[int, ...]] = []
        for node in nodes(in_standard_order(gold) if standard_order else gold):
            if isinstance(node, Operation):
                if node.operator not in self.operators:
                    return Refusal("the equation has an operator that the model lacks", node.operator)
                symbols.append(self.operators.index(node.operator))
                continue
            assert isinstance(node, Slot | Number)
            value = values[node.index] if isinstance(node, Slot) else node.value
            slots = tuple(self.first_slot + i for i, other in enumerate(values) if other == value)
            if len(slots) == 1:
                symbols.append(slots[0])
            elif value in self.constants and not (slots and prefer_slots):
                symbols.append(len(self.operators) + self.constants.index(value))
            elif slots:
                symbols.append(slots)
            else:
                return Refusal(
                    "the equation has a number that is neither in the text nor a constant", format_number(value)
                )
        return symbols

    def expression(self, symbols: Sequence[int]) -> Expression:
        stack: list[Expression] = []
        for symbol in reversed(symbols):
            if symbol < len(self.operators):
                stack.append(Operation(self.operators[symbol], stack.pop(), stack.pop()))
            elif symbol < self.first_slot:
                stack.append(Number(self.constants[symbol - len(self.operators)]))
            else:
                stack.append(Slot(symbol - self.first_slot))
        return stack.pop()
