"""The ESIB method: a collaborator network (CN) and a source network (SN) that learn from each other."""

import copy
import math
import random
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any, Self

import torch
from torch import Tensor, nn

from esib_fast.algebra import Expression
from esib_fast.algebra.gaps import GAPS
from esib_fast.data import Problem
from esib_fast.decoders.arena import GROWTH, Hypothesis
from esib_fast.decoders.tree.schedule import Target
from esib_fast.encoder import Encoder, ProblemTokenizer, Tokens, load_encoder
from esib_fast.esib.labels import ARITHMETIC, EQUALS, Vocabulary, trees_of
from esib_fast.esib.network import Batch, Network, Pass
from esib_fast.esib.recipe import EsibRecipe
from esib_fast.ideas.bottleneck import above
from esib_fast.ideas.mutual_learning import mutual_kl, take_turns
from esib_fast.ideas.second_label import by_decoder, for_each_decoder
from esib_fast.ideas.self_distillation import self_distillation
from esib_fast.method import EncoderFactory, Example, Learner, Model, Sizes, refuse_text
from esib_fast.prediction import Prediction, Refusal
from esib_fast.runtime.transfer import send

_BATCHES_IN_A_POOL = 16
_PAPER_BATCH_SIZE = 16  # The mutual loss is a sum over the batch, so its weight is stated for this size.
_DECODER_SUFFIXES = "", "_2"  # Of the names of each decoder's loss terms.


def _outputs(recipe: EsibRecipe, problems: Sequence[Problem], known: Vocabulary = ARITHMETIC) -> tuple[Vocabulary, int]:
    """The vocabulary and the length limit that these training problems need."""
    found = ((problem, trees_of(problem, recipe)) for problem in problems if not problem.error)
    labelled = [(problem.values, trees) for problem, trees in found if not isinstance(trees, Refusal)]
    gaps = [[*GAPS]] if recipe.chance_of("unanswerable") else []
    vocabulary = known.widened(
        [*gaps, *(trees for _, trees in labelled)], recipe.constant_min_count, recipe.max_constants
    )
    targets = (vocabulary.target(tree, values) for values, trees in labelled for tree in trees)
    longest = max((len(target) for target in targets if not isinstance(target, Refusal)), default=0)
    return vocabulary, max(recipe.max_length, min(longest, recipe.max_training_symbols or longest))


def _unsmoothed(beam: list[Hypothesis], smoothing: float) -> list[Hypothesis]:
    """Ranked anew, with a refund of what label smoothing takes from each symbol of even a sure decoder."""
    if not smoothing:
        return beam
    refund = -math.log(1 - smoothing)
    refunded = (Hypothesis(one.symbols, min(0.0, one.score + refund * len(one.symbols))) for one in beam)
    return sorted(refunded, key=lambda one: -one.score)


class Esib(Model):
    recipe: EsibRecipe
    takes_added_losses = True

    def __init__(
        self,
        recipe: EsibRecipe,
        tokenizer: ProblemTokenizer,
        encoders: Sequence[Encoder],
        vocabulary: Vocabulary,
        max_length: int,
    ) -> None:
        super().__init__()
        self.recipe, self.tokenizer, self.vocabulary, self.max_length = recipe, tokenizer, vocabulary, max_length
        networks = (Network(recipe, encoder, vocabulary) for encoder in encoders)
        self.networks = nn.ModuleDict(dict(zip(("cn", "sn"), networks, strict=False)))
        self._first_quantity_id = encoders[0].vocabulary_size - recipe.quantity_tokens
        self._encoder_config, self.width = encoders[0].config, recipe.hidden_size
        self.writes_systems, self.standard_order = EQUALS in vocabulary.operators, recipe.standard_order
        self.writes_gaps = bool(vocabulary.gap_places)

    @classmethod
    def build(cls, recipe: EsibRecipe, problems: Sequence[Problem]) -> Self:
        encoder, tokenizer = load_encoder(recipe, problems, recipe.quantity_words)
        encoders = [encoder, copy.deepcopy(encoder)] if recipe.mutual_learning else [encoder]
        for encoder in encoders:
            encoder.add_tokens(recipe.quantity_tokens)
        return cls(recipe, tokenizer, encoders, *_outputs(recipe, problems))

    @classmethod
    def restore_with(
        cls, make_encoder: EncoderFactory, recipe: Any, tokenizer: ProblemTokenizer, description: Mapping[str, Any]
    ) -> Self:
        encoder = make_encoder(description["encoder"])
        encoders = [encoder, copy.deepcopy(encoder)] if recipe.mutual_learning else [encoder]
        return cls(recipe, tokenizer, encoders, Vocabulary.restore(description), int(description["max_length"]))

    def describe(self) -> dict[str, Any]:
        return self.vocabulary.describe() | {"max_length": self.max_length, "encoder": self._encoder_config}

    def widen(self, recipe: EsibRecipe, problems: Sequence[Problem]) -> dict[str, Any]:
        vocabulary, max_length = _outputs(recipe, problems, self.vocabulary)
        return vocabulary.describe() | {"max_length": max(max_length, self.max_length)}

    def examples(self, problems: Sequence[Problem], labelled: bool) -> list[Example | Refusal]:
        markers = [self._quantity_ids(problem.values) for problem in problems]
        texts = self.tokenizer.encode(problems, markers, self.recipe.quantity_words, self.recipe.join_chinese)
        limit = self._network("cn").encoder.max_tokens
        return [self._example(problem, text, labelled, limit) for problem, text in zip(problems, texts, strict=True)]

    def _quantity_ids(self, values: Sequence[Fraction]) -> list[int]:
        """By value, equal quantities share the highest of their ranks."""
        ranks: Sequence[int] = range(len(values))
        if self.recipe.quantity_order == "value":
            keys = [value.numerator if value.denominator == 1 else value for value in values]  # Ints compare faster.
            rising = sorted(keys)
            ranks = [bisect_right(rising, key) - 1 for key in keys]
        return [self._first_quantity_id + min(rank, self.recipe.quantity_tokens - 1) for rank in ranks]

    def _example(self, problem: Problem, text: Tokens, labelled: bool, max_tokens: int) -> Example | Refusal:
        """Its target has an entry for each label. A second one that cannot be written gives way to the gold one."""
        recipe = self.recipe
        if refusal := refuse_text(text, recipe, max_tokens, recipe.max_training_tokens if labelled else 0):
            return refusal
        if not labelled:
            return Example(text, problem.values)
        if isinstance(trees := trees_of(problem, recipe), Refusal):
            return trees
        gold, *rewritten = (self._target(tree, problem) for tree in trees)
        if isinstance(gold, Refusal):
            return gold
        return Example(text, problem.values, (gold, *(gold if isinstance(one, Refusal) else one for one in rewritten)))

    def _target(self, tree: Expression, problem: Problem) -> Target | Refusal:
        target = self.vocabulary.target(tree, problem.values, self.recipe.prefer_slots)
        if not isinstance(target, Refusal) and len(target) > (self.recipe.max_training_symbols or len(target)):
            return Refusal("the equation is too long", f"{len(target)} symbols", "raise max_training_symbols")
        return target

    def batches(self, examples: Sequence[Example], rng: random.Random) -> list[list[Example]]:
        """One batch may be short."""
        examples = for_each_decoder(examples, self.recipe)
        size, order = self.recipe.batch_size, rng.sample(examples, len(examples))
        if self.recipe.batch_by_length:
            pool = size * _BATCHES_IN_A_POOL
            for start in range(0, len(order), pool):
                order[start : start + pool] = sorted(order[start : start + pool], key=lambda one: len(one.tokens.ids))
        return [order[start : start + size] for start in range(0, len(order), size)]

    def collate(self, examples: Sequence[Example]) -> Batch:
        return send(Batch.on_host(examples, self.vocabulary), self.device)

    def sizes(self, examples: Sequence[Example]) -> Sizes:
        return Batch.sizes_of(examples, self.vocabulary)

    def padded(self, examples: Sequence[Example], size_class: Sizes) -> Batch:
        return Batch.on_host(examples, self.vocabulary, size_class)

    def divisors(self, examples: Sequence[Example]) -> dict[str, int]:
        divisors = {"kl": len(examples)}
        for suffix, targets in zip(_DECODER_SUFFIXES, by_decoder(examples), strict=False):
            own = {"cross_entropy": sum(map(len, targets)), "mutual": 1, "distillation": len(examples)}
            divisors |= {name + suffix: divisor for name, divisor in own.items()}
        return divisors

    def step(self, batch: Batch, learner: Learner, shares: Mapping[str, float] | None = None) -> dict[str, Tensor]:
        def learn(network: str, own: Pass, peer: Pass | None) -> dict[str, Tensor]:
            terms = self._terms(batch, own, peer)
            if self.added_losses:
                terms |= {name: (1.0, one) for name, one in self.added_terms(own.output(network, batch), terms).items()}
            if shares:  # An added term is taken for a mean over the problems, as the KL term is.
                terms = {name: (weight, shares.get(name, shares["kl"]) * one) for name, (weight, one) in terms.items()}
            loss = torch.stack([weight * term for weight, term in terms.values()]).sum()
            learner.update(network, loss)
            return {f"{network}/{name}": term.detach() for name, (_, term) in ({"loss": (1.0, loss)} | terms).items()}

        return take_turns(
            self.networks,
            learner,
            lambda network: self.networks[network](batch),
            learn,
            share_forward=self.recipe.share_forward,
            collects=lambda weights: bool(weights.late),
        )

    def _terms(self, batch: Batch, own: Pass, peer: Pass | None) -> dict[str, tuple[float, Tensor]]:
        """Each term of the loss, with its weight. Two decoders share each weight."""
        recipe, share = self.recipe, 1 / len(own.trees)
        terms = {
            f"cross_entropy{end}": (share, replace(tree, label_smoothing=recipe.smoothing).loss)
            for end, tree in zip(_DECODER_SUFFIXES, own.trees, strict=False)
        }
        if own.kl is not None:
            terms["kl"] = recipe.kl_weight, above(own.kl, recipe.free_nats)
        for index, tree in enumerate(own.trees):
            end = _DECODER_SUFFIXES[index]
            if peer is not None:
                weight = share * recipe.mutual_weight * _PAPER_BATCH_SIZE / recipe.batch_size
                both = tree.node_log_probabilities, peer.trees[index].node_log_probabilities
                terms[f"mutual{end}"] = weight, mutual_kl(*both, tree.schedule.weights.sign())
            if recipe.distillation_weight:
                distillation = self_distillation(tree, own.encoded.root, batch.weights)
                terms[f"distillation{end}"] = share * recipe.distillation_weight, distillation
        return terms

    @torch.no_grad()
    def hypotheses(self, batch: Batch, network: str, beam_size: int, n_best: int) -> list[list[list[Prediction]]]:
        chosen, sample = self._network(network), self.recipe.sample_latent
        generator = torch.Generator(self.device).manual_seed(self.recipe.seed) if sample else None
        encoded, _ = chosen.encode(batch, sample, generator)
        searched = beam_size if self.recipe.smoothing else n_best
        return [
            [
                [
                    self.vocabulary.prediction(one.symbols, one.score, index, self.recipe.right_branching)
                    for one in _unsmoothed(own, self.recipe.smoothing)[:n_best]
                ]
                for own in decoder.search(encoded, beam_size, searched, self.max_length).hypotheses
            ]
            for index, decoder in enumerate(chosen.decoders)
        ]

    @torch.no_grad()
    def vectors(self, batch: Batch, network: str) -> Tensor:
        encoded, _ = self._network(network).encode(batch, sample=False)
        return encoded.tokens.index_select(0, encoded.token_offsets[:-1])

    def search_bytes(self, tokens: int, beam_size: int) -> int:
        d, rows = self.recipe.hidden_size, GROWTH * beam_size * self.max_length
        leaves = len(self.vocabulary.leaves) + min(tokens, self.recipe.max_numbers)
        encoder = self._network("cn").encoder.floats_per_token
        return 4 * (tokens * (encoder + 2 * d) + leaves * 2 * d + rows * (4 * d + 3 * beam_size))

    def _network(self, name: str) -> Network:
        network = self.networks[name]
        assert isinstance(network, Network)
        return network
