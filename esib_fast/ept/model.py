"""The EPT method: one decoder learns the gold label, another its rewritten form, and the surer one answers."""

import random
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, Self

import torch
from torch import Tensor, nn

from esib_fast.algebra import label_length
from esib_fast.data import Problem
from esib_fast.decoders.arena import GROWTH, Beam
from esib_fast.decoders.pointer.decoder import PointerDecoder
from esib_fast.decoders.pointer.forcing import row_logits, row_states, smoothed_losses
from esib_fast.decoders.pointer.search import search
from esib_fast.encoder import Encoder, ProblemTokenizer, Tokens, load_encoder
from esib_fast.ept.labels import Vocabulary, postfix_length
from esib_fast.ept.network import Batch, Network, network_output
from esib_fast.ept.recipe import EptRecipe
from esib_fast.ideas.second_label import for_each_decoder, labels_of
from esib_fast.method import EncoderFactory, Example, Learner, Model, Sizes, refuse_text
from esib_fast.ops.repeats import collecting
from esib_fast.ops.working import WorkingWeights
from esib_fast.prediction import Prediction, Refusal
from esib_fast.runtime.branches import Branch
from esib_fast.runtime.transfer import send


def _outputs(
    recipe: EptRecipe, problems: Sequence[Problem], tokenizer: ProblemTokenizer, encoder: Encoder
) -> tuple[Vocabulary, int]:
    """The vocabulary and the length limit that these training problems need."""
    sound = [problem for problem in problems if not problem.error]
    labels = [
        label
        for problem, text in zip(sound, tokenizer.encode(sound, join_chinese=recipe.join_chinese), strict=True)
        if not refuse_text(text, recipe, encoder.max_tokens)
        for label in labels_of(problem, recipe)
    ]
    return Vocabulary.from_labels(labels), max(recipe.max_length, 1 + max(map(label_length, labels), default=0))


class Ept(Model):
    recipe: EptRecipe
    writes_systems = takes_added_losses = True

    def __init__(
        self, recipe: EptRecipe, tokenizer: ProblemTokenizer, encoder: Encoder, vocabulary: Vocabulary, max_length: int
    ) -> None:
        super().__init__()
        self.recipe, self.tokenizer, self.vocabulary, self.max_length = recipe, tokenizer, vocabulary, max_length
        self.networks = nn.ModuleDict({"ept": Network(recipe, encoder, vocabulary)})

    @property
    def network(self) -> Network:
        network = self.networks["ept"]
        assert isinstance(network, Network)
        return network

    @property
    def decoders(self) -> list[PointerDecoder]:
        return [decoder for decoder in self.network.decoders if isinstance(decoder, PointerDecoder)]

    @classmethod
    def build(cls, recipe: EptRecipe, problems: Sequence[Problem]) -> Self:
        encoder, tokenizer = load_encoder(recipe, problems, with_numbers=True)
        return cls(recipe, tokenizer, encoder, *_outputs(recipe, problems, tokenizer, encoder))

    @classmethod
    def restore_with(
        cls, make_encoder: EncoderFactory, recipe: Any, tokenizer: ProblemTokenizer, description: Mapping[str, Any]
    ) -> Self:
        vocabulary, encoder = Vocabulary.restore(description), make_encoder(description["encoder"])
        return cls(recipe, tokenizer, encoder, vocabulary, int(description["max_length"]))

    def describe(self) -> dict[str, Any]:
        return self.vocabulary.describe() | {"max_length": self.max_length, "encoder": self.network.encoder.config}

    def widen(self, recipe: EptRecipe, problems: Sequence[Problem]) -> dict[str, Any]:
        vocabulary, max_length = _outputs(recipe, problems, self.tokenizer, self.network.encoder)
        return (self.vocabulary | vocabulary).describe() | {"max_length": max(max_length, self.max_length)}

    def examples(self, problems: Sequence[Problem], labelled: bool) -> list[Example | Refusal]:
        texts = self.tokenizer.encode(problems, join_chinese=self.recipe.join_chinese)
        return [self._example(problem, text, labelled) for problem, text in zip(problems, texts, strict=True)]

    def _example(self, problem: Problem, text: Tokens, labelled: bool) -> Example | Refusal:
        """Its target is a tuple with one for each label."""
        if refusal := refuse_text(text, self.recipe, self.network.encoder.max_tokens):
            return refusal
        if not labelled:
            return Example(text, problem.values)
        labels = labels_of(problem, self.recipe)
        targets = self.vocabulary.targets(labels, len(problem.quantities), self.recipe.share_subtrees)
        return targets if isinstance(targets, Refusal) else Example(text, problem.values, targets)

    def batches(self, examples: Sequence[Example], rng: random.Random) -> list[list[Example]]:
        """The same in every epoch: problems by length, while count × largest size is within `batch_tokens`."""

        def lengths(example: Example) -> tuple[int, int]:
            label = max(max(postfix_length(target), len(target)) for target in example.target)
            return len(example.tokens.ids) - 2 + len(example.values), label

        batches: list[list[Example]] = []
        largest = 0
        for example in sorted(for_each_decoder(examples, self.recipe), key=lengths):
            size = 2 + max(lengths(example))
            largest = max(largest, size)
            if not batches or (len(batches[-1]) + 1) * largest > self.recipe.batch_tokens:
                batches.append([])
                largest = size
            batches[-1].append(example)
        return batches

    def collate(self, examples: Sequence[Example]) -> Batch:
        return send(Batch.on_host(examples, self.vocabulary.constant_count), self.device)

    def sizes(self, examples: Sequence[Example]) -> Sizes:
        return Batch.sizes_of(examples, self.vocabulary.constant_count)

    def padded(self, examples: Sequence[Example], size_class: Sizes) -> Batch:
        return Batch.on_host(examples, self.vocabulary.constant_count, size_class)

    def divisors(self, examples: Sequence[Example]) -> dict[str, int]:
        """Those of `smoothed_losses`."""
        by_decoder = enumerate(zip(*(example.target for example in examples), strict=True), 1)
        return {f"decoder{number}": len(targets) * (max(map(len, targets)) + 2) for number, targets in by_decoder}

    def step(self, batch: Batch, learner: Learner, shares: Mapping[str, float] | None = None) -> dict[str, Tensor]:
        """The loss is the mean of the decoders' losses."""
        terms: dict[str, Tensor] = {}
        with learner.autocast():
            weights = WorkingWeights(self.network)
        # It saves operators at a price in memory, so it is for mixed precision, and against checkpointing's aim.
        collects = bool(weights) and not self.recipe.gradient_checkpointing
        with learner.autocast(), weights.in_use(), collecting(collects, weights.late):
            memory, beside = self.network(batch), Branch(self.device, "peer")
            passes: list[tuple[Any, Tensor, tuple[Tensor, Tensor]]] = []
            for decoder, plan in zip(self.decoders, batch.plans, strict=True):
                with nullcontext() if passes else beside.forked():
                    y = row_states(decoder, memory, plan)
                    passes.append((plan, y, row_logits(decoder, memory, plan, y)))
            beside.join()
        for number, (plan, y, logits) in enumerate(passes, 1):
            name, losses = f"decoder{number}", smoothed_losses(*logits, plan, self.recipe.smoothing)
            if self.added_losses:
                losses |= self.added_terms(network_output(name, memory, plan, y, logits), losses)
            terms |= {f"{name}/{term}": shares[name] * loss if shares else loss for term, loss in losses.items()}
        loss = torch.stack(list(terms.values())).sum() / len(batch.plans)
        learner.update("ept", loss)
        return {name: term.detach() for name, term in ({"ept/loss": loss} | terms).items()}

    @torch.no_grad()
    def hypotheses(self, batch: Batch, network: str, beam_size: int, n_best: int) -> list[list[list[Prediction]]]:
        memory, beam = self.network(batch), Beam(beam_size, n_best, self.max_length)
        return [
            [
                [replace(self.vocabulary.prediction(steps, len(values), score), decoder=index) for steps, score in own]
                for values, own in zip(batch.values, search(decoder, memory, beam).hypotheses, strict=True)
            ]
            for index, decoder in enumerate(self.decoders)
        ]

    @torch.no_grad()
    def vectors(self, batch: Batch, network: str) -> Tensor:
        return self.network(batch).tokens.index_select(0, batch.tokens.offsets[:-1])

    def search_bytes(self, tokens: int, beam_size: int) -> int:
        width, rows = self.decoders[0].width, GROWTH * beam_size * self.max_length
        row = (2 * self.recipe.depth + 3) * width + 3 * beam_size + 2 * self.max_length + self.recipe.max_numbers
        return 4 * (tokens * (self.network.encoder.floats_per_token + 3 * width) + rows * row)
