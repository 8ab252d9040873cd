"""ESIB's settings. The defaults are the paper's, but for the changes that `docs/methods.md` lists."""

from dataclasses import dataclass, field
from fractions import Fraction
from typing import Annotated, Any, Literal, Self

from esib_fast.recipes.base import Amount, Count, Positive, Recipe, Share, TwoLabelRecipe, within


@dataclass(frozen=True)
class EsibRecipe(TwoLabelRecipe):
    SHAPE = (
        *TwoLabelRecipe.SHAPE,
        *("quantity_tokens", "quantity_order", "quantity_words", "state_norm", "hidden_size", "operator_size"),
        *("bottleneck", "latent_size", "mutual_learning"),
    )
    NEVER_LOWERED = (*Recipe.NEVER_LOWERED, "max_length", "prefer_slots", "standard_order")

    batch_size: Positive = 16
    batch_by_length: bool = False
    warmup_steps: Count = 2000
    schedule: Literal["drop", "linear"] = "drop"

    quantity_tokens: Positive = 15
    quantity_order: Literal["value", "position"] = "value"
    quantity_words: bool = False
    constant_min_count: Positive = 5
    max_constants: Count = 50
    max_length: Annotated[int, within(1, below=100_000)] = 45
    max_training_tokens: Count = 0
    max_training_symbols: Count = 0

    hidden_size: Positive = 1024
    operator_size: Positive = 1024
    dropout: Share = 0.5
    state_norm: bool = True
    decoder_gain: Annotated[float, within(0, below=100)] = 4.0

    bottleneck: bool = True
    latent_size: Positive = 50
    kl_weight: Amount = 1.0
    sample_latent: bool = False

    mutual_learning: bool = True
    mutual_weight: Amount = 0.005
    share_forward: bool = True
    distillation_weight: Amount = 0.0

    prefer_slots: bool = True
    standard_order: bool = True
    free_nats: Amount = 0.0
    right_branching: bool = field(default=False, kw_only=True)
    smoothing: Share = field(default=0.0, kw_only=True)

    def fine_tuning_defaults(self, start: Self) -> dict[str, Any]:
        """Among a few rows every constant is rare, and another shape of trees is not learnt."""
        return super().fine_tuning_defaults(start) | {"constant_min_count": 1, "right_branching": start.right_branching}

    def rate_factor(self, update: int, updates_per_epoch: int | Fraction) -> float:
        total = int(self.epochs * updates_per_epoch)
        warmup = max(1, min(self.warmup_steps, total // 10))
        if self.schedule == "linear":
            return min(update / warmup, (total - update + 1) / (total - warmup + 1))
        epoch = (update - 1) // updates_per_epoch
        return min(1, update / warmup) * (0.1 if epoch >= max(1, self.epochs // 3) else 1)
