"""ESIB's settings. The defaults are the paper's."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

from esib_fast.recipes.base import Recipe, number


@dataclass(frozen=True)
class EsibRecipe(Recipe):
    SHAPE = (
        *Recipe.SHAPE,
        *("quantity_tokens", "quantity_order", "quantity_words", "state_norm", "hidden_size", "operator_size"),
        *("bottleneck", "latent_size", "mutual_learning"),
    )

    batch_size: int = number(16, least=1)
    batch_by_length: bool = False
    warmup_steps: int = number(2000)
    schedule: Literal["drop", "linear"] = "drop"

    quantity_tokens: int = number(15, least=1)
    quantity_order: Literal["value", "position"] = "value"
    quantity_words: bool = False
    constant_min_count: int = number(5, least=1)
    max_constants: int = number(50)
    max_length: int = number(45, least=1, below=100_000)
    max_training_tokens: int = number(0)
    max_training_symbols: int = number(0)

    hidden_size: int = number(1024, least=1)
    operator_size: int = number(1024, least=1)
    dropout: float = number(0.5, below=1)
    state_norm: bool = False
    decoder_gain: float = number(1.0, below=100)

    bottleneck: bool = True
    latent_size: int = number(50, least=1)
    kl_weight: float = number(1.0)
    sample_latent: bool = False

    mutual_learning: bool = True
    mutual_weight: float = number(0.005)
    share_forward: bool = True
    distillation_weight: float = number(0.0)

    prefer_slots: bool = False
    standard_order: bool = False
    free_nats: float = number(0.0)

    def rate_factor(self, update: int, updates_per_epoch: int | Fraction) -> float:
        total = int(self.epochs * updates_per_epoch)
        warmup = max(1, min(self.warmup_steps, total // 10))
        if self.schedule == "linear":
            return min(update / warmup, (total - update + 1) / (total - warmup + 1))
        epoch = (update - 1) // updates_per_epoch
        return min(1, update / warmup) * (0.1 if epoch >= max(1, self.epochs // 3) else 1)
