"""Every setting of a training run. The defaults are each method's paper's; `docs/recipes.md` explains each key."""

import difflib
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, Literal, Self, get_args

from esib_fast.errors import InputError

SCRATCH = "scratch"
"""In place of an encoder's name: a small BERT with random weights and the training texts' vocabulary."""


def _number(default: float, least: float = 0, below: float = math.inf) -> Any:
    return field(default=default, metadata={"range": (least, below)})


@dataclass(frozen=True)
class Recipe(ABC):
    """What all methods share."""

    SHAPE: ClassVar[tuple[str, ...]] = ("number_words", "encoder", "encoder_layers", "encoder_width", "encoder_dropout")
    """The settings that a trained model depends on, which fine-tuning therefore keeps."""

    method: str = "esib"
    data: str = ""
    seed: int = _number(1, below=2**63)

    number_words: bool = False
    max_tokens: int = _number(512, least=8)
    max_numbers: int = _number(40, least=1)

    encoder: str = "roberta-base"
    encoder_layers: int = _number(0)
    encoder_width: int = _number(128, least=1)
    encoder_dropout: float = _number(0.1, below=1)

    epochs: int = _number(80, least=1)
    optimizer: Literal["adamw", "lamb"] = "adamw"
    learning_rate: float = _number(5e-5)
    encoder_learning_rate: float = _number(5e-5)
    weight_decay: float = _number(1e-5)
    accumulation: int = _number(1, least=1)
    accumulate: Literal["sum", "last"] = "sum"
    clip_norm: float = _number(0.0)
    precision: Literal["auto", "fast", "float32", "bfloat16", "float16"] = "auto"

    valid_share: float = _number(0.0, below=1)
    valid_every: int = _number(5, least=1)
    keep: Literal["best", "last"] = "best"
    beam_size: int = _number(5, least=1, below=100_000)

    @abstractmethod
    def rate_factor(self, update: int, updates_per_epoch: int) -> float:
        """What multiplies the learning rates at an update, counted from 1."""

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Self:
        """Refuses an unknown key, a wrong type and a value out of range."""
        known = {setting.name: setting for setting in fields(cls)}
        values: dict[str, Any] = {}
        for key, value in settings.items():
            if key not in known:
                nearest = difflib.get_close_matches(str(key), known, n=1, cutoff=0)[0]
                raise InputError(f"there is no setting {key!r}; the nearest is {nearest!r}")
            kind = known[key].type
            values[key] = value = float(value) if kind is float and type(value) is int else value
            if choices := get_args(kind):
                if value not in choices:
                    raise InputError(f"{key} must be one of {', '.join(choices)}, not {value!r}")
            elif type(value) is not kind:
                raise InputError(f"{key} must be {_KINDS[kind]}, not {value!r}")
            if bounds := known[key].metadata.get("range"):
                least, below = bounds
                if not least <= value < below:
                    limit = f" and below {below}" if below < math.inf else ""
                    raise InputError(f"{key} must be at least {least}{limit}, not {value!r}")
        return cls(**values)


_KINDS: dict[Any, str] = {bool: "true or false", int: "a whole number", float: "a number", str: "a text"}


@dataclass(frozen=True)
class EsibRecipe(Recipe):
    SHAPE = (
        *Recipe.SHAPE,
        *("quantity_tokens", "quantity_order", "hidden_size", "operator_size"),
        *("bottleneck", "latent_size", "mutual_learning"),
    )

    batch_size: int = _number(16, least=1)
    batch_by_length: bool = False
    warmup_steps: int = _number(2000)
    schedule: Literal["drop", "linear"] = "drop"

    quantity_tokens: int = _number(15, least=1)
    quantity_order: Literal["value", "position"] = "value"
    constant_min_count: int = _number(5, least=1)
    max_constants: int = _number(50)
    max_length: int = _number(45, least=1, below=100_000)
    max_training_tokens: int = _number(0)
    max_training_symbols: int = _number(0)

    hidden_size: int = _number(1024, least=1)
    operator_size: int = _number(1024, least=1)
    dropout: float = _number(0.5, below=1)

    bottleneck: bool = True
    latent_size: int = _number(50, least=1)
    kl_weight: float = _number(1.0)
    sample_latent: bool = False

    mutual_learning: bool = True
    mutual_weight: float = _number(0.005)
    share_forward: bool = True
    distillation_weight: float = _number(0.0)

    prefer_slots: bool = False

    def rate_factor(self, update: int, updates_per_epoch: int) -> float:
        total = self.epochs * updates_per_epoch
        warmup = max(1, min(self.warmup_steps, total // 10))
        if self.schedule == "linear":
            return min(update / warmup, (total - update + 1) / (total - warmup + 1))
        epoch = (update - 1) // updates_per_epoch
        return min(1, update / warmup) * (0.1 if epoch >= max(1, self.epochs // 3) else 1)


@dataclass(frozen=True)
class EptRecipe(Recipe):
    SHAPE = (
        *Recipe.SHAPE,
        *("rule", "decoders", "rule_4_single", "share_subtrees"),
        *("hidden_size", "heads", "inner_size", "depth"),
    )

    method: str = "ept"
    number_words: bool = True
    encoder: str = "albert-base-v2"
    encoder_dropout: float = _number(0.0, below=1)
    freeze_embeddings: bool = True

    epochs: int = _number(500, least=1)
    batch_tokens: int = _number(2048, least=1)
    optimizer: Literal["adamw", "lamb"] = "lamb"
    learning_rate: float = _number(0.00176)
    encoder_learning_rate: float = _number(0.00176)
    weight_decay: float = _number(0.0)
    accumulation: int = _number(2, least=1)
    warmup_epochs: float = _number(12.5)
    clip_norm: float = _number(10.0)

    valid_every: int = _number(25, least=1)
    keep: Literal["best", "last"] = "last"
    beam_size: int = _number(3, least=1, below=100_000)
    selection: Literal["score", "solvable"] = "score"
    max_length: int = _number(32, least=3, below=1000)

    rule: int = _number(5, below=6)
    decoders: int = _number(2, least=1, below=3)
    rule_4_single: Literal["solve", "keep"] = "solve"
    share_subtrees: bool = False

    hidden_size: int = _number(0)
    heads: int = _number(0)
    inner_size: int = _number(0)
    depth: int = _number(6, least=1)
    dropout: float = _number(0.0, below=1)
    smoothing: float = _number(0.1, below=1)

    def rate_factor(self, update: int, updates_per_epoch: int) -> float:
        total, done = self.epochs * updates_per_epoch, update - 1
        warmup = min(int(self.warmup_epochs * updates_per_epoch), total // 10)
        return done / warmup if done < warmup else (total - done) / (total - warmup)
