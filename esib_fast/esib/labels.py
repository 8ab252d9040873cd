"""Between equations and the decoder's symbols.

`x = expression` is the tree of that expression. Any other label is one tree with `=` and `;` as binary symbols and its
unknowns as constant leaves (Qin et al., EMNLP 2020): `; = + x y 9 = - x y 1`.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Any, Self

from esib_fast.algebra import (
    OPERATOR_TABLE,
    OPERATORS,
    Equation,
    Expression,
    Number,
    Operation,
    Slot,
    Unknown,
    explicit_expression,
    format_number,
    nodes,
    substitute,
    unknowns,
)
from esib_fast.algebra.expression import nth_unknown
from esib_fast.algebra.gaps import GAPS, gap_of
from esib_fast.algebra.ordering import left_branching, right_branching, standard_label
from esib_fast.data import Problem
from esib_fast.decoders.tree.schedule import Target
from esib_fast.esib.recipe import EsibRecipe
from esib_fast.ideas.second_label import Label, labels_of
from esib_fast.method import Symbols
from esib_fast.prediction import Prediction, Refusal

EQUALS, SEPARATOR = "=", ";"
_SIGNS = (*OPERATOR_TABLE, EQUALS, SEPARATOR)
_MORE_CONSTANTS = "lower constant_min_count or raise max_constants"


def _renamed(label: Label, names: Sequence[str]) -> Label:
    by = {name: nth_unknown(place) for place, name in enumerate(names)}
    return tuple(substitute(equation, by) for equation in label)


def _tree(label: Label) -> Expression:
    *others, tree = (Operation(EQUALS, equation.left, equation.right) for equation in label)
    for equation in reversed(others):
        tree = Operation(SEPARATOR, equation, tree)
    return tree


def trees_of(problem: Problem, recipe: EsibRecipe) -> tuple[Expression, ...] | Refusal:
    """One for each label. In all, the unknowns have the order of the gold equations: their own would undo Rule 2."""
    if not problem.equations:
        return Refusal("no equation")
    is_rewritten = problem.columns.get("applied") is True  # By `esib-fast augment`, whose order is meant.
    labels = labels_of(problem, recipe, standard_label if recipe.standard_order and not is_rewritten else None)
    if gap_of(problem.equations):
        trees = [label[0].right for label in labels]
    elif names := unknowns(problem.equations):
        trees = [explicit_expression(label) or _tree(_renamed(label, names)) for label in labels]
    else:
        return Refusal("the equation has no unknown")
    return tuple(map(right_branching, trees) if recipe.right_branching else trees)


@dataclass(frozen=True)
class Vocabulary(Symbols):
    """The output symbols: these operators, the constants, unknowns and gaps, then a problem's slots."""

    unknown_places: tuple[int, ...] = ()
    """Of x, y and so on among the leaves. A fine-tuned model has gained each kind at the end."""
    gap_places: Mapping[str, int] = field(default_factory=dict)
    """Likewise, by the gaps' names."""

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"unknown_places": self.unknown_places, "gap_places": self.gap_places}

    @classmethod
    def restore(cls, description: Mapping[str, Any]) -> Self:
        symbols, places = Symbols.restore(description), tuple(description["unknown_places"])
        gaps = dict(description["gap_places"])
        every = range(len(symbols.constants) + len(places) + len(gaps))
        if list(places) != [place for place in every if place in places]:
            raise ValueError(f"the unknowns cannot have the places {list(places)}")
        if len((set(every) - set(places)) & set(gaps.values())) < len(gaps) or not GAPS.keys() >= {*map(Unknown, gaps)}:
            raise ValueError(f"the gaps cannot be {gaps}")
        symbols.require_known(_SIGNS)
        return cls(symbols.operators, symbols.constants, places, gaps)

    def widened(self, labels: Iterable[Sequence[Expression]], min_count: int, most: int) -> Vocabulary:
        """With the operators, unknowns and gaps that these problems' trees need, and their commonest other literals."""
        counts: dict[int, Counter[Fraction]] = {}
        signs, names = set(), set()
        for trees in labels:
            for place, tree in enumerate(trees):
                found = list(nodes(tree))
                counts.setdefault(place, Counter()).update(one.value for one in found if isinstance(one, Number))
                signs |= {one.operator for one in found if isinstance(one, Operation)}
                names |= {one.name for one in found if isinstance(one, Unknown)}
        common = (value for own in counts.values() for value, count in own.most_common() if count >= min_count)
        new = [value for value in dict.fromkeys(common) if value not in self.constants][:most]
        gained = [sign for sign in _SIGNS if sign in signs and sign not in self.operators]
        first = len(self.leaves) + len(new)
        gaps = [gap.name for gap in GAPS if gap.name in names]
        places = range(first, first + len(names) - len(gaps) - len(self.unknown_places))
        new_gaps = enumerate((name for name in gaps if name not in self.gap_places), first + len(places))
        gap_places = {**self.gap_places, **{name: place for place, name in new_gaps}}
        operators, constants = (*self.operators, *gained), (*self.constants, *new)
        return Vocabulary(operators, constants, (*self.unknown_places, *places), gap_places)

    @cached_property
    def leaves(self) -> tuple[Number | Unknown, ...]:
        """All but the slots. To the decoder they are constants."""
        leaves: list[Number | Unknown] = [Number(value) for value in self.constants]
        others = {place: nth_unknown(index) for index, place in enumerate(self.unknown_places)}
        others |= {place: Unknown(name) for name, place in self.gap_places.items()}
        for place in sorted(others):
            leaves.insert(place, others[place])
        return tuple(leaves)

    @cached_property
    def _symbols(self) -> dict[str | Number | Unknown, int]:
        return {one: symbol for symbol, one in enumerate((*self.operators, *self.leaves))}

    @property
    def first_slot(self) -> int:
        return len(self.operators) + len(self.leaves)

    @property
    def system_symbols(self) -> dict[str, Any]:
        """As `TreeDecoder` takes them."""
        return {
            "equals": self._symbols.get(EQUALS),
            "separator": self._symbols.get(SEPARATOR),
            "unknowns": [len(self.operators) + place for place in self.unknown_places],
        }

    def target(self, tree: Expression, values: Sequence[Fraction], prefer_slots: bool = False) -> Target | Refusal:
        """A number is the slot that alone has its value, else its constant, else any of the slots that have it.

        With `prefer_slots`, a number that the text has is never a constant.
        """
        symbols: list[int | tuple[int, ...]] = []
        for node in nodes(tree):
            if isinstance(node, Operation):
                if node.operator not in self.operators:
                    return Refusal("the equation has an operator that the model lacks", node.operator)
                symbols.append(self._symbols[node.operator])
                continue
            if isinstance(node, Unknown):
                if node not in self._symbols:
                    return Refusal("the equations have more unknowns than the model")
                symbols.append(self._symbols[node])
                continue
            value = values[node.index] if isinstance(node, Slot) else node.value
            slots = tuple(self.first_slot + i for i, other in enumerate(values) if other == value)
            if len(slots) == 1:
                symbols.append(slots[0])
            elif value in self.constants and not (slots and prefer_slots):
                symbols.append(self._symbols[Number(value)])
            elif slots:
                symbols.append(slots)
            else:
                return Refusal(
                    "the equation has a number that is neither in the text nor a constant",
                    format_number(value),
                    _MORE_CONSTANTS,
                )
        return symbols

    def prediction(self, symbols: Sequence[int], score: float, decoder: int, regroup: bool) -> Prediction:
        for name, place in self.gap_places.items():
            if len(self.operators) + place in symbols:
                return Prediction((), score, fault=GAPS[Unknown(name)], decoder=decoder, is_gap=True)
        return Prediction(self.equations(symbols, regroup), score, decoder=decoder)

    def equations(self, symbols: Sequence[int], regroup: bool = False) -> Label:
        """Of a well-formed tree. The unknowns are named x, y, z, x4, ... in the order in which they occur.

        `regroup` is for a model that has learnt its trees `right_branching`.
        """
        stack: list[Expression] = []
        for symbol in reversed(symbols):
            if symbol < len(self.operators):
                stack.append(Operation(self.operators[symbol], stack.pop(), stack.pop()))
            elif symbol < self.first_slot:
                stack.append(self.leaves[symbol - len(self.operators)])
            else:
                stack.append(Slot(symbol - self.first_slot))
        tree = left_branching(stack.pop()) if regroup else stack.pop()
        if not (isinstance(tree, Operation) and tree.operator in (EQUALS, SEPARATOR)):
            return (Equation(nth_unknown(0), tree),)
        signs = (node for node in nodes(tree) if isinstance(node, Operation) and node.operator == EQUALS)
        label = tuple(Equation(sign.left, sign.right) for sign in signs)
        return _renamed(label, unknowns(label))


ARITHMETIC = Vocabulary(OPERATORS, ())
"""What every new model can write. It gains the other operators that its labels use."""
