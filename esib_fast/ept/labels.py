"""Between systems of equations and the decoder's 3-tuples."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from typing import Any, Self

from esib_fast.algebra import (
    OPERATOR_TABLE,
    Equation,
    Expression,
    Number,
    Operation,
    Slot,
    Unknown,
    system_nodes,
    unknowns,
)
from esib_fast.algebra.expression import nth_unknown
from esib_fast.decoders.pointer.arena import EQUALS, VARIABLE, Step, Target
from esib_fast.ideas.second_label import Label
from esib_fast.method import Symbols
from esib_fast.prediction import Prediction, Refusal

UNKNOWN_CONSTANT = 0
"""The operand that stands for any constant that the training labels lack."""

_MOST_LEAVES = 10_000  # A step may be used many times, so 32 steps can spell 2^30 leaves.


def postfix_length(target: Target) -> int:
    """The label's operands, operators and equals signs."""
    return sum(2 + (step.operator == EQUALS) for step in target if step.operator >= EQUALS)


class Vocabulary(Symbols):
    """The operators after BEGIN, END, VARIABLE and EQUALS, and the constants after the unknown one."""

    @classmethod
    def restore(cls, description: Mapping[str, Any]) -> Self:
        vocabulary = super().restore(description)
        vocabulary.require_known(OPERATOR_TABLE)
        return vocabulary

    @staticmethod
    def from_labels(labels: Iterable[Label]) -> Vocabulary:
        """All that the labels use, and 0 and 1, which the rules may write."""
        found = [node for label in labels for node in system_nodes(label)]
        operators = {node.operator for node in found if isinstance(node, Operation)}
        constants = Counter(node.value for node in found if isinstance(node, Number))
        ordered = dict.fromkeys([Fraction(0), Fraction(1), *(value for value, _ in constants.most_common())])
        return Vocabulary(tuple(operator for operator in OPERATOR_TABLE if operator in operators), tuple(ordered))

    def __or__(self, other: Vocabulary) -> Vocabulary:
        """What only `other` has comes last."""
        operators, constants = self.operators + other.operators, self.constants + other.constants
        return Vocabulary(tuple(dict.fromkeys(operators)), tuple(dict.fromkeys(constants)))

    @property
    def operator_count(self) -> int:
        return EQUALS + 1 + len(self.operators)

    @property
    def constant_count(self) -> int:
        return 1 + len(self.constants)

    @cached_property
    def _constant_operands(self) -> dict[Fraction, int]:
        return {value: operand for operand, value in enumerate(self.constants, 1)}

    def targets(
        self, labels: Sequence[Label], slots: int, share_subtrees: bool = False
    ) -> tuple[Target, ...] | Refusal:
        """In all of them the unknowns have the order of the first label: their own would undo Rule 2."""
        if not labels[0]:
            return Refusal("no equation")
        if not (names := unknowns(labels[0])):
            return Refusal("the equation has no unknown")
        for node in (node for label in labels for node in system_nodes(label)):
            if isinstance(node, Operation) and node.operator not in self.operators:
                return Refusal("the equation has an operator that the model lacks", node.operator)
        return tuple(self._target(label, names, slots, share_subtrees) for label in labels)

    def _target(self, label: Label, names: Sequence[str], slots: int, share_subtrees: bool) -> Target:
        first_step, steps = self.constant_count + slots, [Step(VARIABLE)] * len(names)

        def write(node: Expression) -> int:
            """Adds the steps of a subtree, and returns its operand."""
            if isinstance(node, Number):
                return self._constant_operands.get(node.value, UNKNOWN_CONSTANT)
            if isinstance(node, Slot):
                return self.constant_count + node.index
            if isinstance(node, Unknown):
                return first_step + names.index(node.name)
            step = Step(EQUALS + 1 + self.operators.index(node.operator), write(node.left), write(node.right))
            if share_subtrees and step in steps:
                return first_step + steps.index(step)
            steps.append(step)
            return first_step + len(steps) - 1

        for equation in label:
            operands = write(equation.left), write(equation.right)
            steps.append(Step(EQUALS, *operands))
        return tuple(steps)

    def prediction(self, steps: Target, slots: int, score: float) -> Prediction:
        """The unknowns are named x, y, z, x4, ... in the order in which the equations use them."""
        first_step = self.constant_count + slots
        sizes = [1] * first_step
        for step in steps:
            sizes.append(sizes[step.first] + sizes[step.second] if step.operator >= EQUALS else 1)
        used = {operand for step in steps for operand in step[1:]}
        if UNKNOWN_CONSTANT in used:
            return Prediction((), score, fault="the equations need a constant that the model does not know")
        if max(sizes) > _MOST_LEAVES:
            return Prediction((), score, fault="the equations are too large to write out")
        names: dict[int, Unknown] = {}

        def read(operand: int) -> Expression:
            if operand < self.constant_count:
                return Number(self.constants[operand - 1])
            if operand < first_step:
                return Slot(operand - self.constant_count)
            step = steps[operand - first_step]
            if step.operator == VARIABLE:
                return names.setdefault(operand, nth_unknown(len(names)))
            return Operation(self.operators[step.operator - EQUALS - 1], read(step.first), read(step.second))

        equations = tuple(Equation(read(step.first), read(step.second)) for step in steps if step.operator == EQUALS)
        roots = (operand for operand, step in enumerate(steps, first_step) if step.operator != EQUALS)
        return Prediction(equations, score, tuple(read(operand) for operand in roots if operand not in used))
