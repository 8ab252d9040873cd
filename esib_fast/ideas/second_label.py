"""Label augmentation: a rule rewrites each gold label into a second one with the same answers.

Either a second decoder learns it, and the loss is the mean of both decoders' losses; or one decoder learns both.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from esib_fast.algebra import Equation, Unknown, apply_rule, bind_slots, unknowns
from esib_fast.algebra.expression import leaves
from esib_fast.data import Problem
from esib_fast.method import Example
from esib_fast.recipes.base import TwoLabelRecipe

Label = tuple[Equation, ...]


def _lists_answers(label: Label) -> bool:
    """Whether each equation gives one more unknown by the earlier ones, as for a question in several parts."""
    return all(
        isinstance(one.left, Unknown)
        and unknowns(label[: place + 1])[place:] == (one.left.name,)
        and one.left not in leaves(one.right)
        for place, one in enumerate(label)
    )


def labels_of(
    problem: Problem, recipe: TwoLabelRecipe, tidy: Callable[[Label], Label] | None = None
) -> tuple[Label, ...]:
    """The gold label, then its rewritten form if the recipe has a rule. `tidy` comes first, or it would undo Rule 3."""
    gold = bind_slots(problem.equations, problem.values)
    gold = tidy(gold) if tidy else gold
    if not recipe.rule:
        return (gold,)
    kept = recipe.rule == 4 and recipe.rule_4_single == "keep" and len(unknowns(gold)) == 1
    kept |= recipe.rule == 1 and _lists_answers(gold)  # Their order alone says which part each one answers.
    return gold, gold if kept else apply_rule(recipe.rule, gold, problem.values)


def for_each_decoder(examples: Sequence[Example], recipe: TwoLabelRecipe) -> Sequence[Example]:
    """An example's target is a tuple with an entry for each label. To a single decoder, two labels are two examples."""
    if not recipe.rule or recipe.decoder_count > 1:
        return examples
    return [replace(example, target=(target,)) for example in examples for target in example.target]


def by_decoder(examples: Sequence[Example]) -> list[tuple[Any, ...]]:
    """Each decoder's targets. There are none outside training."""
    return list(zip(*(example.target or () for example in examples), strict=True))
