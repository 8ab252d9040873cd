"""The settings that all methods share. Each method adds its own; `docs/recipes.md` explains every key."""

import difflib
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from fractions import Fraction
from typing import Any, ClassVar, Literal, Self, get_args, get_type_hints

from esib_fast.algebra import Equation
from esib_fast.data.augment import augmenter
from esib_fast.errors import InputError

SCRATCH = "scratch"
"""In place of an encoder's name: a small BERT with random weights and the training texts' vocabulary."""


def number(default: float, least: float = 0, below: float = math.inf) -> Any:
    """A numeric setting, with the range that a recipe must keep to."""
    return field(default=default, metadata={"range": (least, below)})


@dataclass(frozen=True)
class Recipe(ABC):
    """What all methods share."""

    SHAPE: ClassVar[tuple[str, ...]] = (
        *("number_words", "join_chinese"),
        *("encoder", "encoder_layers", "encoder_width", "encoder_dropout"),
    )
    """The settings that a trained model depends on, which fine-tuning therefore keeps."""
    FREE_ON_RESUME: ClassVar[tuple[str, ...]] = ("replay", "gradient_checkpointing")
    """The settings that change how a step is run, and not what it learns."""

    method: str = "esib"
    data: str = ""
    seed: int = number(1, below=2**63)

    number_words: bool = False
    join_chinese: bool = field(default=False, kw_only=True)
    max_tokens: int = number(512, least=8)
    max_numbers: int = number(40, least=1)

    encoder: str = "roberta-base"
    encoder_layers: int = number(0)
    encoder_width: int = number(128, least=1)
    encoder_dropout: float = number(0.1, below=1)
    freeze_encoder: bool = False
    gradient_checkpointing: bool = False

    augment: str = ""
    epochs: int = number(80, least=1)
    max_steps: int = number(0)
    optimizer: Literal["adamw", "lamb"] = "adamw"
    learning_rate: float = number(5e-5)
    encoder_learning_rate: float = number(5e-5)
    weight_decay: float = number(1e-5)
    accumulation: int = number(1, least=1)
    accumulate: Literal["sum", "last"] = "sum"
    clip_norm: float = number(0.0)
    precision: Literal["auto", "fast", "float32", "bfloat16", "float16"] = "auto"
    replay: Literal["auto", "on", "off"] = "auto"

    valid_share: float = number(0.0, below=1)
    valid_every: int = number(5, least=1)
    patience: int = number(0)
    keep: Literal["best", "last"] = "best"
    beam_size: int = number(5, least=1, below=100_000)
    checks: bool = False

    @abstractmethod
    def rate_factor(self, update: int, updates_per_epoch: int | Fraction) -> float:
        """What multiplies the learning rates at an update, counted from 1. `max_steps` shortens every epoch alike."""

    @property
    def prefers_solvable(self) -> bool:
        """Whether a hypothesis that has a solution ranks above a likelier one that has none."""
        return False

    def pooling_bonus(self, equations: Sequence[Equation]) -> float:
        """What pooling adds to the log-probability of these equations when it ranks their answer."""
        return 0.0

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Self:
        """Refuses an unknown key, a wrong type and a value out of range."""
        known = {setting.name: setting for setting in fields(cls)}
        kinds = get_type_hints(cls)
        values: dict[str, Any] = {}
        for key, value in settings.items():
            if key not in known:
                nearest = difflib.get_close_matches(str(key), known, n=1, cutoff=0)[0]
                raise InputError(f"there is no setting {key!r}; the nearest is {nearest!r}")
            kind = kinds[key]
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
        if values.get("augment"):
            augmenter(values["augment"])
        return cls(**values)


_KINDS: dict[Any, str] = {bool: "true or false", int: "a whole number", float: "a number", str: "a text"}
