"""All that training, evaluation and solving know of a method: build, step, decode."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol, Self

import torch
from torch import Tensor, nn

from esib_fast.algebra import Equation
from esib_fast.data import Problem
from esib_fast.encoder import ProblemTokenizer, Tokens
from esib_fast.recipes import Recipe


@dataclass(frozen=True)
class Prediction:
    equations: tuple[Equation, ...]
    """Their slots index the problem's quantities."""
    score: float
    """Their log-probability."""


@dataclass(frozen=True, slots=True)
class Example:
    """A problem as a network reads it. `target` is the method's own form of the label, and None outside training."""

    tokens: Tokens
    target: Any = None


@dataclass(frozen=True, slots=True)
class Refusal:
    """Why a problem is no example. Many problems share a `cause`; `detail` is this one's."""

    cause: str
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.cause}: {self.detail}" if self.detail else self.cause


class Learner(Protocol):
    """The training loop's side of a step."""

    def autocast(self) -> AbstractContextManager[Any]:
        """Wraps forward passes. Leave it before `update`: it caches casts of the weights."""

    def update(self, network: str, loss: Tensor) -> None:
        """One backward pass and optimiser step of that network."""


class Model(nn.Module, ABC):
    """One or more `networks`, each with an `encoder` and an optimiser of its own. The first gives the results."""

    recipe: Recipe
    tokenizer: ProblemTokenizer
    networks: nn.ModuleDict

    @classmethod
    @abstractmethod
    def build(cls, recipe: Recipe, problems: Sequence[Problem]) -> Self:
        """An untrained model for these training problems."""

    @classmethod
    @abstractmethod
    def restore(cls, recipe: Recipe, tokenizer: ProblemTokenizer, description: Mapping[str, Any]) -> Self:
        """A model of the described shape, ready for its weights."""

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """What `restore` needs, as JSON."""

    @abstractmethod
    def examples(self, problems: Sequence[Problem], labelled: bool) -> list[Example | Refusal]:
        """One for each problem."""

    @abstractmethod
    def collate(self, examples: Sequence[Example]) -> Any:
        """A batch on the model's device. It waits for nothing."""

    @abstractmethod
    def step(self, batch: Any, learner: Learner) -> dict[str, Tensor]:
        """Trains on one batch and returns every loss term, still on the device."""

    @abstractmethod
    def decode(self, batch: Any, network: str, beam_size: int) -> list[Prediction]:
        """The best prediction for each problem."""

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device
