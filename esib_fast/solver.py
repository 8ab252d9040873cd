"""A trained model, for solving problems and for measuring how well it does."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import Any

import torch

from esib_fast.algebra import json_number, solve_equations, to_infix
from esib_fast.data import Problem, make_problem, read_problems, reread
from esib_fast.method import Model, Prediction, Refusal
from esib_fast.metrics import require_gold, score
from esib_fast.ops.devices import resolve_device
from esib_fast.prediction import predict, read_examples, warn_if_unreadable
from esib_fast.storage import load_model


@dataclass(frozen=True)
class Solution:
    text: str
    equations: list[str] = field(default_factory=list)
    """In infix form, with the text's numbers."""
    exact_answers: list[Fraction] = field(default_factory=list)
    confidence: float | None = None
    """The model's probability of these equations. It is not calibrated."""
    error: str | None = None
    """Why there is no answer."""
    unknowns: list[str] = field(default_factory=list)
    """Their names. The answers are a value for each, in this order, for one solution after the other."""

    @property
    def answers(self) -> list[int | float]:
        return [json_number(answer) for answer in self.exact_answers]

    def to_dict(self) -> dict[str, Any]:
        """As `esib-fast solve --json` prints it."""
        return {name: getattr(self, name) for name in ("text", "equations", "answers", "confidence", "error")}


def _solution(problem: Problem, prediction: Prediction | Refusal) -> Solution:
    if isinstance(prediction, Refusal):
        return Solution(problem.text, error=problem.text_error or str(prediction))
    confidence = math.exp(prediction.score)
    if prediction.fault:
        return Solution(problem.text, confidence=confidence, error=prediction.fault)
    result = solve_equations(prediction.equations, problem.values)
    equations = [to_infix(equation, problem.values) for equation in prediction.equations]
    return Solution(problem.text, equations, list(result.answers), confidence, result.error, list(result.unknowns))


class Solver:
    """`network` names one of the model's, by default its first (ESIB's "cn"); `beam_size` replaces the recipe's."""

    def __init__(self, model: Model) -> None:
        self.model = model.eval()

    @classmethod
    def from_pretrained(cls, folder: str | os.PathLike[str], device: str | torch.device = "auto") -> Solver:
        """Loads the folder that a training run wrote. `device` is "auto", "cpu", "cuda" or "cuda:N"."""
        target = resolve_device(device)
        return cls(load_model(Path(folder)).to(target))

    @property
    def reads_number_words(self) -> bool:
        """Whether "twelve" is a number to this model."""
        return self.model.recipe.number_words

    def solve(
        self, texts: str | Iterable[str | Problem], *, network: str | None = None, beam_size: int | None = None
    ) -> list[Solution]:
        """A solution for each text. One that cannot be solved has its `error` set and does not stop the others."""
        problems = self._read([texts] if isinstance(texts, str) else texts)
        return list(map(_solution, problems, self._predict(problems, network, beam_size)))

    def evaluate(
        self,
        problems: str | os.PathLike[str] | Iterable[Problem],
        *,
        network: str | None = None,
        beam_size: int | None = None,
    ) -> dict[str, Any]:
        """Answer accuracy, equation accuracy and diversity, as shares of all the problems of a file or a list."""
        if isinstance(problems, str | os.PathLike):
            problems = read_problems(problems, words=self.reads_number_words)
        problems = self._read(problems)
        require_gold(problems)
        return score(problems, self._predict(problems, network, beam_size), self.model.writes_systems)

    def _read(self, texts: Iterable[str | Problem]) -> list[Problem]:
        """With their numbers read as they were in training."""
        words = self.reads_number_words
        return [reread(text, words) if isinstance(text, Problem) else make_problem(text, words=words) for text in texts]

    def _predict(
        self, problems: Sequence[Problem], network: str | None, beam_size: int | None
    ) -> list[Prediction | Refusal]:
        examples = read_examples(self.model, problems, labelled=False)
        warn_if_unreadable(self.model, examples)
        return predict(self.model, examples, network, beam_size)
