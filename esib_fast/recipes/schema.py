"""Every setting of a training run. The defaults are the ESIB paper's; `docs/recipes.md` explains each key."""

import difflib
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal, Self, get_args

from esib_fast.errors import InputError

SCRATCH = "scratch"
"""In place of an encoder's name: a small BERT with random weights and the training texts' vocabulary."""


def _number(default: float, least: float = 0, below: float = math.inf) -> Any:
    return field(default=default, metadata={"range": (least, below)})


@dataclass(frozen=True)
class Recipe:
    """What all methods share."""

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
    batch_size: int = _number(16, least=1)
    batch_by_length: bool = False
    learning_rate: float = _number(5e-5)
    encoder_learning_rate: float = _number(5e-5)
    weight_decay: float = _number(1e-5)
    warmup_steps: int = _number(2000)
    schedule: Literal["drop", "linear"] = "drop"
    clip_norm: float = _number(0.0)
    precision: Literal["auto", "float32", "bfloat16", "float16"] = "auto"

    valid_share: float = _number(0.0, below=1)
    valid_every: int = _number(5, least=1)
    beam_size: int = _number(5, least=1, below=100_000)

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
