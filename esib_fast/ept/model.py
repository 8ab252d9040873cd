"""The EPT method: one decoder learns the gold label, another its rewritten form, and the surer one answers.

With mutual learning there are two such networks, "ept" and its source network "sn".
"""

import copy
import random
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import torch
from torch import Tensor, nn

from esib_fast.algebra import label_length
from esib_fast.data import Problem
from esib_fast.decoders.arena import GROWTH, Beam
from esib_fast.decoders.pointer.decoder import PointerDecoder
from esib_fast.decoders.pointer.forcing import smoothed_losses
from esib_fast.decoders.pointer.search import search
from esib_fast.encoder import Encoder, ProblemTokenizer, Tokens, load_encoder
from esib_fast.ept.labels import Vocabulary, postfix_length
from esib_fast.ept.network import Batch, Network, Pass
from esib_fast.ept.recipe import EptRecipe
from esib_fast.ideas.mutual_learning import take_turns
from esib_fast.ideas.second_label import for_each_decoder, labels_of
from esib_fast.method import EncoderFactory, Example, Learner, Model, Sizes, refuse_text
from esib_fast.prediction import Prediction, Refusal
from esib_fast.runtime.branches import Branch
from esib_fast.runtime.transfer import send

# ESIB's mutual term is a sum over about so many choices, and its cross-entropy their mean. Here both have one divisor,
# so this factor gives `mutual_weight` the same meaning.
_CHOICES_IN_ESIBS_BATCH = 100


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
        encoders = {"ept": encoder} | ({"sn": copy.deepcopy(encoder)} if recipe.mutual_learning else {})
        self.networks = nn.ModuleDict({name: Network(recipe, own, vocabulary) for name, own in encoders.items()})
        self.width = self.decoders[0].width

    @property
    def network(self) -> Network:
        """The first, which gives the results."""
        return self._network("ept")

    @property
    def decoders(self) -> list[PointerDecoder]:
        return self.network.pointers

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
        """A network's loss is the mean of its decoders' losses. Each decoder's peer is the other network's."""
        recipe = self.recipe

        def forward(network: str) -> list[Pass]:
            # Two networks run side by side already, and `take_turns` has the branch.
            return self._network(network).force(batch, None if recipe.mutual_learning else Branch(self.device, "peer"))

        def learn(network: str, passes: list[Pass], peers: list[Pass] | None) -> dict[str, Tensor]:
            terms, weighted = dict[str, Tensor](), list[Tensor]()
            for index, own in enumerate(passes):
                decoder = f"decoder{index + 1}"
                name = decoder if network == "ept" else f"{network}/{decoder}"
                losses = smoothed_losses(own.operator_logits, own.operand_logits, own.plan, recipe.smoothing)
                weights = {}
                if peers:
                    losses["mutual"] = own.divergence(peers[index])
                    weights["mutual"] = recipe.mutual_weight * _CHOICES_IN_ESIBS_BATCH
                if self.added_losses:
                    losses |= self.added_terms(own.output(name), losses)
                for term, whole in losses.items():
                    part = terms[f"{name}/{term}"] = shares[decoder] * whole if shares else whole
                    weighted.append(weights[term] * part if term in weights else part)
            loss = torch.stack(weighted).sum() / len(passes)
            learner.update(network, loss)
            return {name: term.detach() for name, term in ({f"{network}/loss": loss} | terms).items()}

        return take_turns(
            self.networks,
            learner,
            forward,
            learn,
            share_forward=recipe.share_forward,
            # It saves operators at a price in memory, so it is for mixed precision, and against checkpointing's aim.
            collects=lambda weights: bool(weights) and not recipe.gradient_checkpointing,
        )

    @torch.no_grad()
    def hypotheses(self, batch: Batch, network: str, beam_size: int, n_best: int) -> list[list[list[Prediction]]]:
        chosen = self._network(network)
        memory, beam = chosen(batch), Beam(beam_size, n_best, self.max_length)
        return [
            [
                [replace(self.vocabulary.prediction(steps, len(values), score), decoder=index) for steps, score in own]
                for values, own in zip(batch.values, search(decoder, memory, beam).hypotheses, strict=True)
            ]
            for index, decoder in enumerate(chosen.pointers)
        ]

    @torch.no_grad()
    def vectors(self, batch: Batch, network: str) -> Tensor:
        return self._network(network)(batch).tokens.index_select(0, batch.tokens.offsets[:-1])

    def search_bytes(self, tokens: int, beam_size: int) -> int:
        width, rows = self.width, GROWTH * beam_size * self.max_length
        row = (2 * self.recipe.depth + 3) * width + 3 * beam_size + 2 * self.max_length + self.recipe.max_numbers
        return 4 * (tokens * (self.network.encoder.floats_per_token + 3 * width) + rows * row)

    def _network(self, name: str) -> Network:
        network = self.networks[name]
        assert isinstance(network, Network)
        return network
