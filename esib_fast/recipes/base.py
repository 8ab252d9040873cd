"""The settings that all methods share. Each method adds its own; `docs/recipes.md` explains every key."""

import difflib
import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from fractions import Fraction
from typing import Annotated, Any, ClassVar, Literal, Self, get_args, get_origin, get_type_hints

import msgspec

from esib_fast.algebra import Equation
from esib_fast.data.augment import chances
from esib_fast.errors import InputError
from esib_fast.registry import RECIPES

SCRATCH = "scratch"
"""In place of an encoder's name: a small BERT with random weights and the training texts' vocabulary."""


def within(least: int, below: int | None = None) -> msgspec.Meta:
    """A numeric setting's range, with the words that refuse a value outside it."""
    words = f"at least {least}" if below is None else f"at least {least} and below {below}"
    return msgspec.Meta(ge=least, lt=below, description=words)


Count = Annotated[int, within(0)]
Positive = Annotated[int, within(1)]
Share = Annotated[float, within(0, below=1)]
Rule = Annotated[int, within(0, below=6)]
Amount = Annotated[float, msgspec.Meta(ge=0, le=sys.float_info.max, description="at least 0 and finite")]


@dataclass(frozen=True)
class Recipe(ABC):
    """What all methods share."""

    SHAPE: ClassVar[tuple[str, ...]] = (
        *("number_words", "join_chinese"),
        *("encoder", "encoder_layers", "encoder_width", "encoder_dropout"),
    )
    """The settings that a trained model depends on, which fine-tuning therefore keeps."""
    NEVER_LOWERED: ClassVar[tuple[str, ...]] = ("max_tokens", "max_numbers", "beam_size", "checks")
    """What a trained model can take and does. Fine-tuning lowers these, or turns them off, only when told by name."""
    FREE_ON_RESUME: ClassVar[tuple[str, ...]] = ("replay", "gradient_checkpointing")
    """The settings that change how a step is run, and not what it learns."""

    method: str = "esib"
    data: str = ""
    seed: Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1, description=f"at least 0 and below {2**63}")] = 1

    number_words: bool = True
    join_chinese: bool = field(default=True, kw_only=True)
    max_tokens: Annotated[int, within(8)] = 512
    max_numbers: Positive = 40

    encoder: str = "roberta-base"
    encoder_layers: Count = 0
    encoder_width: Positive = 128
    encoder_dropout: Share = 0.1
    freeze_encoder: bool = False
    gradient_checkpointing: bool = False

    augment: str = ""
    epochs: Positive = 80
    max_steps: Count = 0
    optimizer: Literal["adamw", "lamb"] = "adamw"
    learning_rate: Amount = 5e-5
    encoder_learning_rate: Amount = 5e-5
    layer_decay: Annotated[float, msgspec.Meta(gt=0, le=1, description="above 0 and at most 1")] = field(
        default=1.0, kw_only=True
    )
    weight_decay: Amount = 1e-5
    accumulation: Positive = 1
    accumulate: Literal["sum", "last"] = "sum"
    clip_norm: Amount = 0.0
    precision: Literal["auto", "fast", "int8", "float32", "bfloat16", "float16"] = "auto"
    replay: Literal["auto", "on", "off"] = "auto"

    valid_share: Share = 0.0
    valid_every: Positive = 5
    patience: Count = 0
    keep: Literal["best", "last"] = "best"
    beam_size: Annotated[int, within(1, below=100_000)] = 5
    checks: bool = False
    require_question: bool = field(default=True, kw_only=True)
    min_usable_share: Share = field(default=0.5, kw_only=True)

    @abstractmethod
    def rate_factor(self, update: int, updates_per_epoch: int | Fraction) -> float:
        """What multiplies the learning rates at an update, counted from 1. `max_steps` shortens every epoch alike."""

    def fine_tuning_defaults(self, start: Self) -> dict[str, Any]:
        """What replaces this recipe's own values when it goes on from a model that was trained with `start`."""
        kept = {key: max(getattr(self, key), getattr(start, key)) for key in self.NEVER_LOWERED}
        if (chance := start.chance_of("unanswerable")) and not self.chance_of("unanswerable"):  # Or it would unlearn.
            kept["augment"] = ",".join(filter(None, [self.augment, f"unanswerable:{chance}"]))
        # A few rows do not teach a model to refuse, so it keeps the rules that it had in place of that.
        refuses = self.require_question or self.chance_of("unanswerable") > 0
        return kept | {"require_question": refuses and start.require_question}

    def chance_of(self, augmentation: str) -> float:
        return chances(self.augment).get(augmentation, 0) if self.augment else 0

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
        known, kinds = [setting.name for setting in fields(cls)], get_type_hints(cls, include_extras=True)
        values = {}
        for key, value in settings.items():
            if key not in known:
                if owners := [name for name, other in RECIPES.items() if key in {one.name for one in fields(other)}]:
                    method = settings.get("method", cls.method)
                    raise InputError(
                        f"{key} would do nothing for method = {method!r}; it is a setting of {owners[0]!r}"
                    )
                nearest = difflib.get_close_matches(str(key), known, n=1, cutoff=0)[0]
                raise InputError(f"there is no setting {key!r}; the nearest is {nearest!r}")
            try:
                values[key] = msgspec.convert(value, kinds[key])
            except (msgspec.ValidationError, UnicodeError) as error:
                wanted = _wanted(kinds[key], value) or f"valid ({error})"
                raise InputError(f"{key} must be {wanted}, not {value!r}") from None
        if values.get("augment"):
            chances(values["augment"])
        return cls(**values)


@dataclass(frozen=True, kw_only=True)
class TwoLabelRecipe(Recipe):
    """Of a method that can learn a second, rewritten label."""

    SHAPE = (*Recipe.SHAPE, "rule", "decoders", "rule_4_single")

    rule: Rule = 0
    decoders: Annotated[int, within(1, below=3)] = 2
    rule_4_single: Literal["solve", "keep"] = "solve"

    @property
    def decoder_count(self) -> int:
        """Without a rule there is no second label to learn."""
        return self.decoders if self.rule else 1


def least_value(recipe: Recipe, key: str) -> int | None:
    """None if that setting has no range."""
    kind = get_type_hints(type(recipe), include_extras=True)[key]
    return getattr(get_args(kind)[-1], "ge", None) if get_origin(kind) is Annotated else None


def _wanted(kind: Any, refused: object) -> str | None:
    """In the words of a recipe's author, where msgspec has those of a programmer."""
    if get_origin(kind) is Literal:
        return f"one of {', '.join(map(str, get_args(kind)))}"
    if get_origin(kind) is Annotated:
        plain, *_, limits = get_args(kind)
        return getattr(limits, "description", None) if type(refused) in (int, plain) else _wanted(plain, refused)
    return {bool: "true or false", int: "a whole number", float: "a number", str: "a text"}.get(kind)
