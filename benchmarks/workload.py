"""What the benchmarks run on: trained weights, real problems, and a cache for both the weights and the peer."""

import argparse
import hashlib
import json
import os
import random
import sys
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from esib_fast import Solver, TreeDecoder, train
from esib_fast.data import Problem, load_dataset
from esib_fast.data.synthetic import synthetic_problems
from esib_fast.esib.model import Esib
from esib_fast.esib.network import Network
from esib_fast.method import Example
from esib_fast.ops.devices import resolve_device
from esib_fast.ops.schedule import Target
from esib_fast.prediction import read_examples
from esib_fast.training.run import RESULTS

_RECIPE = Path(__file__).with_name("tree-weights.toml")
_TINY = {"hidden_size": 32, "operator_size": 32, "encoder_width": 32, "encoder_layers": 1, "learning_rate": 1e-2}


def cache_folder() -> Path:
    return Path(os.environ.get("ESIB_FAST_BENCH_CACHE") or Path.home() / ".cache" / "esib_fast" / "benchmarks")


def validation_accuracy(run: Path) -> float:
    scores = json.loads((run / RESULTS).read_text(encoding="utf-8"))["valid"]
    return next(iter(scores.values()))["answer_accuracy"]


class Inputs(NamedTuple):
    """The arguments of `TreeDecoder`. The masks stay on the CPU."""

    root: Tensor
    tokens: Tensor
    token_mask: Tensor
    numbers: Tensor
    number_mask: Tensor

    def alone(self, b: int) -> "Inputs":
        """Problem b without padding."""
        tokens, numbers, own = int(self.token_mask[b].sum()), int(self.number_mask[b].sum()), slice(b, b + 1)
        return Inputs(
            self.root[own],
            *(x[own, :tokens] for x in (self.tokens, self.token_mask)),
            *(x[own, :numbers] for x in (self.numbers, self.number_mask)),
        )


@dataclass(frozen=True)
class Workload:
    """`synthetic` replaces Math23K by the demo's problems. `tiny` shrinks everything, to rehearse the code."""

    device: torch.device
    synthetic: bool = False
    tiny: bool = False

    @staticmethod
    def add_options(parser: argparse.ArgumentParser) -> None:
        parser.add_argument("--device", default="auto", help="auto, cpu, cuda or cuda:N")
        parser.add_argument("--synthetic", action="store_true", help="use the demo's problems in place of real ones")
        parser.add_argument("--tiny", action="store_true", help="rehearse with tiny models; the times mean nothing")

    @staticmethod
    def from_options(options: argparse.Namespace) -> "Workload":
        return Workload(resolve_device(options.device), options.synthetic, options.tiny)

    @cached_property
    def _splits(self) -> tuple[list[Problem], list[Problem]]:
        if self.synthetic:
            problems = synthetic_problems(1200 if self.tiny else 11_000)
            return problems[len(problems) // 11 :], problems[: len(problems) // 11]
        data = load_dataset("math23k", words=False)
        return data.train[: 1000 if self.tiny else None], data.valid

    def trained(self, recipe: Path, settings: dict[str, Any], training: list[Problem], valid: list[Problem]) -> Path:
        """The folder of a run, which is trained on first use. A change to the recipe gives another folder."""
        key = json.dumps([tomllib.loads(recipe.read_text(encoding="utf-8")) | settings, self.synthetic], sort_keys=True)
        folder = cache_folder() / f"weights-{hashlib.sha256(key.encode()).hexdigest()[:12]}"
        if not (folder / RESULTS).exists():
            print(f"Training the benchmark's weights once, into {folder}", file=sys.stderr)
            train(recipe, folder, train=training, valid=valid, settings=settings, device=self.device, overwrite=True)
        return folder

    @cached_property
    def _run(self) -> Path:
        return self.trained(_RECIPE, _TINY if self.tiny else {}, *self._splits)

    @cached_property
    def model(self) -> Esib:
        model = Solver.from_pretrained(self._run, self.device).model
        assert isinstance(model, Esib)
        return model

    @property
    def network(self) -> Network:
        network = self.model.networks["cn"]
        assert isinstance(network, Network)
        return network

    @property
    def decoder(self) -> TreeDecoder:
        return self.network.decoder

    def describe(self) -> dict[str, Any]:
        return {
            "data": "synthetic" if self.synthetic else "Math23K",
            "hidden_size": self.decoder.hidden_size,
            "weights_accuracy": validation_accuracy(self._run),
        }

    def held_out(self, count: int) -> list[Example]:
        """Validation problems, which the weights were not trained on; they repeat if there are too few."""
        examples = [one for one in read_examples(self.model, self._splits[1], False) if isinstance(one, Example)]
        return [examples[i % len(examples)] for i in range(count)]

    def shuffled_batches(self, count: int, size: int) -> list[list[Example]]:
        """Training batches. Ambiguous targets are left out, since the peer treats them differently."""
        problems = random.Random(0).sample(self._splits[0], 2 * count * size)
        examples = [
            one
            for one in read_examples(self.model, problems, True)
            if isinstance(one, Example) and all(isinstance(symbol, int) for symbol in one.target)
        ]
        return [examples[i * size : (i + 1) * size] for i in range(count)]

    @torch.no_grad()
    def encode(self, examples: Sequence[Example]) -> tuple[Inputs, list[Target]]:
        """The encoder's output, padded as a user of `TreeDecoder` would have it."""
        batch = self.model.collate(examples)
        encoded, _ = self.network.encode(batch, sample=False)
        numbers = encoded.numbers.new_zeros(*batch.slots.shape, self.decoder.hidden_size)
        numbers[batch.number_mask] = encoded.numbers
        tokens = batch.tokens.pad(encoded.tokens)
        return Inputs(encoded.root, tokens, batch.tokens.mask.cpu(), numbers, batch.number_mask.cpu()), batch.targets
