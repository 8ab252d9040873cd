"""What the benchmarks run on: trained weights, and problems that they were not trained on."""

import hashlib
import json
import logging
import os
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import cycle, islice
from pathlib import Path
from typing import Any, Literal

import torch

from esib_fast.algebra import label_length
from esib_fast.data import Problem, load_dataset
from esib_fast.data.synthetic import synthetic_problems
from esib_fast.errors import InputError
from esib_fast.method import Example, Model
from esib_fast.recipes import load_recipe
from esib_fast.saved.run import RESULTS
from esib_fast.solver import Solver
from esib_fast.solving.batching import read_examples
from esib_fast.solving.budget import require_beam
from esib_fast.solving.precision import choose_precision
from esib_fast.training.run import train

_log = logging.getLogger(__name__)

RecipeName = Literal["tree", "pointer", "solve", "quick", "tour"]
"""Of the recipes in this folder."""

_TINY: dict[str, dict[str, Any]] = {
    "tree": {"hidden_size": 32, "operator_size": 32, "encoder_width": 32, "encoder_layers": 1, "learning_rate": 1e-2},
    "pointer": {"epochs": 30, "max_length": 12},
}
_load_once = cache(load_dataset)  # Several benchmarks in one process read the same data set.


def cache_folder() -> Path:
    return Path(os.environ.get("ESIB_FAST_BENCH_CACHE") or Path.home() / ".cache" / "esib_fast" / "benchmarks")


@dataclass(frozen=True)
class Workload:
    """A model and problems for it.

    Attributes:
        solver: the model, loaded from `folder`.
        data: the name of the problems.
        tiny: whether everything is shrunk, to rehearse the code.
        has_own_step: whether a training step is that of the model's recipe, and not the paper's at base size.
        batch_size, beam_size, precision: in place of a benchmark's own, where it has one.
        replay: in place of the recipe's.
    """

    solver: Solver
    folder: str | Path
    data: str
    training: Sequence[Problem]
    held_out: Sequence[Problem]
    tiny: bool = False
    has_own_step: bool = False
    batch_size: int | None = None
    beam_size: int | None = None
    precision: str | None = None
    replay: str | None = None

    @staticmethod
    def built_in(weights: RecipeName, device: torch.device, synthetic: bool, tiny: bool = False) -> "Workload":
        """Trains the weights on first use. With `synthetic` or `tiny`, no encoder is downloaded."""
        weights = "tree" if weights in ("solve", "quick") and (synthetic or tiny) else weights
        recipe, settings = Path(__file__).with_name(f"{weights}.toml"), _TINY[weights] if tiny else {}
        written = tomllib.loads(recipe.read_text(encoding="utf-8"))
        name = "synthetic" if synthetic else load_recipe(recipe).data
        if synthetic:
            problems = synthetic_problems(256 + (200 if weights == "pointer" else 3200))
            training, held_out = problems[256:], problems[:256]
        else:
            data = _load_once(name, words=weights == "pointer")
            training, held_out = data.train, [*data.valid, *data.test]
        if tiny and weights == "pointer":
            training, held_out = sorted(training, key=lambda one: label_length(one.equations))[:4], held_out[:3]
        elif tiny:
            training, held_out = training[:1000], held_out[:8]

        texts = synthetic and [problem.text for problem in training]  # A release may change the templates.
        key = hashlib.sha256(json.dumps([written | settings, texts], sort_keys=True).encode()).hexdigest()
        folder = cache_folder() / f"weights-{key[:12]}"
        if not (folder / RESULTS).exists():
            _log.info("Training the benchmark's weights once, into %s", folder)
            train(recipe, folder, train=training, settings=settings, device=device, resume=True)
        solver = Solver.from_pretrained(folder, device)
        return Workload(solver, folder, name, training, held_out, tiny, weights == "tour")

    @property
    def device(self) -> torch.device:
        return self.model.device

    @property
    def model(self) -> Model:
        return self.solver.model

    @property
    def beam(self) -> int:
        return require_beam(self.model, self.beam_size or self.model.recipe.beam_size)

    @property
    def search_precision(self) -> str:
        return choose_precision(self.precision or "float32", self.device)

    def problems(self, count: int) -> list[Problem]:
        """The first held-out ones that the model takes, in order of length. They repeat if there are too few."""
        return [problem for problem, _ in self._held_out(count)]

    def examples(self, count: int) -> list[Example]:
        """Of those problems."""
        return [example for _, example in self._held_out(count)]

    def _held_out(self, count: int) -> list[tuple[Problem, Example]]:
        pairs = self.usable(self.held_out, labelled=False)
        chosen = pairs[:count] if self.tiny else islice(cycle(pairs), count)
        return sorted(chosen, key=lambda pair: len(pair[1].tokens.ids))

    def describe(self) -> dict[str, Any]:
        """The accuracy is on the 256 problems that the searches are timed on."""
        figures = {"data": self.data, "encoder": self.model.recipe.encoder}
        problems = self.problems(256)
        if not any(problem.answers or problem.equations for problem in problems):
            return figures
        return figures | {"weights_accuracy": self.solver.evaluate(problems)["answer_accuracy"]}

    def usable(
        self, problems: Sequence[Problem], labelled: bool, model: Model | None = None
    ) -> list[tuple[Problem, Example]]:
        """Those that this workload's model, or another, can read or be trained on. There must be one."""
        pairs = zip(problems, read_examples(model or self.model, problems, labelled), strict=True)
        if usable := [(problem, example) for problem, example in pairs if isinstance(example, Example)]:
            return usable
        cause = "can be trained on" if labelled else "can be read"
        raise InputError(f"none of the problems ({self.data}) {cause} by {self.folder}; choose others with --data")
