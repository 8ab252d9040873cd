"""EPT's settings, and how its hypotheses are ranked. The defaults are the paper's."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Annotated, Any, Literal, Self

from esib_fast.algebra import Equation, Operation, system_nodes, unknowns
from esib_fast.algebra.limits import MAX_LABEL_LENGTH
from esib_fast.recipes.base import Amount, Count, Positive, Recipe, Rule, Share, TwoLabelRecipe, within


@dataclass(frozen=True)
class EptRecipe(TwoLabelRecipe):
    SHAPE = (
        *TwoLabelRecipe.SHAPE,
        *("share_subtrees", "hidden_size", "heads", "inner_size", "depth", "mutual_learning"),
    )
    NEVER_LOWERED = (*Recipe.NEVER_LOWERED, "max_length")

    method: str = "ept"
    encoder: str = "albert-base-v2"
    encoder_dropout: Share = 0.0
    freeze_embeddings: bool = True

    epochs: Positive = 500
    batch_tokens: Positive = 2048
    optimizer: Literal["adamw", "lamb"] = "lamb"
    learning_rate: Amount = 0.00176
    encoder_learning_rate: Amount = 0.00176
    weight_decay: Amount = 0.0
    accumulation: Positive = 2
    warmup_epochs: Amount = 12.5
    clip_norm: Amount = 10.0

    valid_every: Positive = 25
    keep: Literal["best", "last"] = "last"
    beam_size: Annotated[int, within(1, below=100_000)] = 3
    selection: Literal["score", "solvable"] = "score"
    max_length: Annotated[int, within(3, below=1000)] = 32

    rule: Rule = 5
    share_subtrees: bool = False

    hidden_size: Count = 0
    heads: Count = 0
    inner_size: Count = 0
    depth: Positive = 6
    dropout: Share = 0.0
    smoothing: Share = 0.1

    mutual_learning: bool = False
    mutual_weight: Amount = 0.005
    share_forward: bool = True

    def rate_factor(self, update: int, updates_per_epoch: int | Fraction) -> float:
        total, done = int(self.epochs * updates_per_epoch), update - 1
        warmup = min(int(self.warmup_epochs * updates_per_epoch), total // 10)
        return done / warmup if done < warmup else (total - done) / (total - warmup)

    def fine_tuning_defaults(self, start: Self) -> dict[str, Any]:
        return super().fine_tuning_defaults(start) | ({"selection": start.selection} if start.prefers_solvable else {})

    @property
    def prefers_solvable(self) -> bool:
        return self.selection == "solvable"

    def pooling_bonus(self, equations: Sequence[Equation]) -> float:
        """Refunds what label smoothing takes even from a sure decoder, which would favour short labels.

        Each choice gets at most 1 − smoothing. Declaring an unknown is one choice, and an operation or an equals sign
        is three.
        """
        operations = [node for node in system_nodes(equations) if isinstance(node, Operation)]
        written = min(len(equations) + len(set(operations) if self.share_subtrees else operations), MAX_LABEL_LENGTH)
        return -math.log(1 - self.smoothing) * (3 * written + len(unknowns(equations)))
