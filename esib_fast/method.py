"""All that training, evaluation and solving know of a method: build, step, search."""

from __future__ import annotations

import math
import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, ClassVar, Protocol, Self

import torch
from torch import Tensor, nn

from esib_fast.data import Problem
from esib_fast.encoder import Encoder, ProblemTokenizer, Tokens
from esib_fast.errors import InputError
from esib_fast.prediction import Prediction, Refusal
from esib_fast.recipes import SCRATCH, Recipe


@dataclass(frozen=True, slots=True)
class Example:
    """A problem as a network reads it. `target` is the method's own form of the label, and None outside training."""

    tokens: Tokens
    values: tuple[Fraction, ...]
    target: Any = None


@dataclass(frozen=True)
class Symbols:
    """What a model can write beside a problem's own numbers."""

    operators: tuple[str, ...]
    constants: tuple[Fraction, ...]

    def describe(self) -> dict[str, Any]:
        return {"operators": self.operators, "constants": [one.as_integer_ratio() for one in self.constants]}

    @classmethod
    def restore(cls, description: Mapping[str, Any]) -> Self:
        return cls(tuple(description["operators"]), tuple(Fraction(*ratio) for ratio in description["constants"]))

    def require_known(self, operators: Collection[str]) -> None:
        """A later release's model may have others."""
        if unknown := [name for name in self.operators if name not in operators]:
            raise ValueError(f"it has the operator {unknown[0]!r}, which this release does not know")


def refuse_text(text: Tokens, recipe: Recipe, encoder_tokens: int, training_tokens: int = 0) -> Refusal | None:
    numbers = len(text.numbers)
    if not numbers:
        if recipe.number_words:
            return Refusal("the text has no numbers")
        return Refusal("the text has no numbers written in digits", remedy="set number_words=true")
    if numbers > recipe.max_numbers:
        detail = f"{numbers}, and the model takes {recipe.max_numbers}"
        return Refusal("the text has too many numbers", detail, "raise max_numbers")
    follows_recipe = recipe.encoder == SCRATCH and encoder_tokens == recipe.max_tokens
    limits = {
        "use an encoder for longer texts": math.inf if follows_recipe else encoder_tokens,
        "raise max_tokens": recipe.max_tokens,
        "raise max_training_tokens": training_tokens or math.inf,
    }
    if remedies := [remedy for remedy, limit in limits.items() if len(text.ids) > limit]:
        detail = f"{len(text.ids)} tokens, and the model takes {min(limits.values())}"
        return Refusal("the text is too long", detail, " and ".join(remedies))
    return None


Sizes = Mapping[str, int]
"""How much a training batch has of each thing that shapes its tensors. A name that is absent means 0.

Those of `text_sizes` are always there. A size class is the largest of each over some batches.
"""


def text_sizes(examples: Sequence[Example]) -> dict[str, int]:
    """`later_tokens` are those of `encoder.PackedShape`."""
    lengths = [len(example.tokens.ids) for example in examples]
    return {"problems": len(lengths), "later_tokens": sum(lengths) - len(lengths), "longest": max(lengths)}


@dataclass(frozen=True)
class NetworkOutput:
    """A teacher-forced pass that is about to be learnt from, for a loss term of one's own.

    The batch has B problems of M tokens, and the decoder writes R rows: the nodes of ESIB's trees, or EPT's steps.
    Under replay all three counts include padding, which the weights leave out.
    """

    network: str
    """"cn" or "sn" in ESIB, and "decoder1" or "decoder2" in EPT, with "sn/" before those of its source network."""
    tokens: Tensor
    """[M, d]: the encoder's states as the decoder reads them, one text after the other."""
    token_offsets: Tensor
    """[B + 1], int32: where each text starts."""
    vectors: Tensor
    """[B, d]: ESIB's root goals, after the bottleneck; in EPT the state of each text's first token."""
    problem_weights: Tensor
    """[B]: `(x * problem_weights).sum()` is the mean of x over the problems."""
    states: Tensor
    """[R, d]: each node's goal, or each step's state."""
    logits: Tensor
    """[R, V], float32: of all symbols in ESIB, with -inf for a slot that the problem lacks; of EPT's operators."""
    problems: Tensor
    """[R], int32: whose each row is."""
    row_weights: Tensor
    """[R]: likewise for a mean over the rows."""
    operand_logits: Tensor | None = None
    """[R, 2, K], in EPT: of both operands, with -inf where one cannot be chosen."""


AddedLoss = Callable[[NetworkOutput], Mapping[str, Tensor]]
EncoderFactory = Callable[[dict[str, Any]], Encoder]
"""From an encoder's `config`."""


class Learner(Protocol):
    """The training loop's side of a step."""

    def autocast(self) -> AbstractContextManager[Any]:
        """Wraps forward passes. Leave it before `update`: it caches casts of the weights."""

    def update(self, network: str, loss: Tensor) -> None:
        """One backward pass of that network, and an optimiser step if one is due."""


class Model(nn.Module, ABC):
    """One or more `networks`, each with an `encoder` and an optimiser of its own. The first gives the results."""

    recipe: Recipe
    tokenizer: ProblemTokenizer
    networks: nn.ModuleDict
    width: int
    """d, of the states in a `NetworkOutput`. A method that `takes_added_losses` sets it."""
    writes_systems: bool = False
    """Whether it writes systems of equations, which have scores of their own, or one `x = expression`."""
    writes_gaps: bool = False
    """Whether it has learnt to say that a text cannot be answered. See `algebra.gaps`."""
    standard_order: bool = False
    """Whether it learns its labels as `algebra.ordering` writes them, which then count as the gold equations."""
    takes_added_losses: ClassVar[bool] = False
    """Whether its `step` adds the `added_terms`."""
    added_losses: Sequence[AddedLoss] = ()

    @classmethod
    @abstractmethod
    def build(cls, recipe: Any, problems: Sequence[Problem]) -> Self:
        """An untrained model for these training problems. Every `recipe` that it is given is of its own class."""

    @classmethod
    def restore(cls, recipe: Recipe, tokenizer: ProblemTokenizer, description: Mapping[str, Any]) -> Self:
        """A model of the described shape, ready for its weights. A method implements this or `restore_with`."""
        return cls.restore_with(Encoder.from_config, recipe, tokenizer, description)

    @classmethod
    def restore_with(
        cls, make_encoder: EncoderFactory, recipe: Any, tokenizer: ProblemTokenizer, description: Mapping[str, Any]
    ) -> Self:
        """As `restore`, with the caller's kind of encoder. It loads faster.

        A class that defines it is first built on the meta device, here and by `build`, to be measured before it costs
        memory. So every tensor outside its encoders must be a parameter.
        """
        raise NotImplementedError(f"{cls.__name__} implements neither restore nor restore_with")

    @classmethod
    def builds_on_meta(cls) -> bool:
        """A subclass does not inherit that, since it may add tensors or a `restore` of its own."""
        return "restore_with" in vars(cls)

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """What `restore` needs, as JSON."""

    @abstractmethod
    def widen(self, recipe: Any, problems: Sequence[Problem]) -> dict[str, Any]:
        """The entries of `describe` that change if the model is to learn these problems too. New symbols come last."""

    @abstractmethod
    def examples(self, problems: Sequence[Problem], labelled: bool) -> list[Example | Refusal]:
        """One for each problem."""

    @abstractmethod
    def batches(self, examples: Sequence[Example], rng: random.Random) -> list[list[Example]]:
        """An epoch's training batches, in any order. Their number does not depend on `rng`."""

    @abstractmethod
    def collate(self, examples: Sequence[Example]) -> Any:
        """A batch on the model's device. It waits for nothing."""

    @abstractmethod
    def divisors(self, examples: Sequence[Example]) -> dict[str, int]:
        """Each loss term of a batch is a sum over its problems, divided by one of these."""

    @abstractmethod
    def step(self, batch: Any, learner: Learner, shares: Mapping[str, float] | None = None) -> dict[str, Tensor]:
        """Trains on one batch and returns every loss term, still on the device.

        If the batch is part of a larger one, `shares` multiply the terms: its `divisors` over the larger one's.
        """

    @abstractmethod
    def hypotheses(self, batch: Any, network: str, beam_size: int, n_best: int) -> list[list[list[Prediction]]]:
        """[decoder][problem][rank]: up to `n_best` predictions of each of the network's decoders, best first."""

    @abstractmethod
    def vectors(self, batch: Any, network: str) -> Tensor:
        """[B, width]: the state of each problem's first token, as the decoder would read it."""

    @abstractmethod
    def search_bytes(self, tokens: int, beam_size: int) -> int:
        """The memory that decoding one problem takes if its whole beam runs to the length limit."""

    def prepare_training(self, added_losses: Sequence[AddedLoss] = ()) -> None:
        """Freezes or checkpoints the encoders if the recipe says so. It comes before the optimisers are made."""
        if added_losses and not self.takes_added_losses:
            raise InputError(f"the method {self.recipe.method!r} cannot add a callback's loss")
        self.added_losses = added_losses
        for network in self.networks.values():
            if self.recipe.freeze_encoder:
                network.get_submodule("encoder").requires_grad_(False)
            elif self.recipe.gradient_checkpointing:
                if not isinstance(network.encoder, Encoder):
                    raise InputError(f"gradient_checkpointing is not available for the method {self.recipe.method!r}")
                network.encoder.checkpoint_layers()

    def added_terms(self, output: NetworkOutput, own_names: Collection[str]) -> dict[str, Tensor]:
        """Those of the `added_losses`, as float32 scalars."""
        terms: dict[str, Tensor] = {}
        for added in self.added_losses:
            if not isinstance(found := added(output), Mapping):
                raise InputError(f"a callback's loss must return a dict of named terms, not {type(found).__name__}")
            for name, term in found.items():
                if name in (*own_names, *terms, "loss", "gradient_norm"):
                    raise InputError(f"a callback's loss has the term {name!r}, and that name is taken")
                if not isinstance(term, Tensor) or term.dim():
                    raise InputError(f"the term {name!r} of a callback's loss must be a tensor of no dimensions")
                terms[name] = term.float()
        return terms

    def sizes(self, examples: Sequence[Example]) -> Sizes | None:
        """Those of a training batch. None says that the method cannot pad its batches, so its step is not replayed."""
        return None

    def padded(self, examples: Sequence[Example], size_class: Sizes) -> Any:
        """As `collate`, but on the host, and padded to a class that holds the batch's `sizes`.

        The result is a dataclass whose `tokens` are `PackedTokens`. The shapes of its tensors depend on the class
        alone, the padding changes no loss and no gradient, and `step` reads nothing else that varies.
        """
        raise NotImplementedError

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device
