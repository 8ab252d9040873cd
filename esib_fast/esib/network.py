"""One ESIB network: encoder, projection, variational bottleneck, and one or two tree decoders."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
import torch
from torch import Tensor, nn

from esib_fast.decoders.tree.decoder import TreeDecoder
from esib_fast.decoders.tree.inputs import Encoded
from esib_fast.decoders.tree.output import TreeOutput
from esib_fast.decoders.tree.schedule import Schedule
from esib_fast.encoder import Encoder, PackedShape, PackedTokens
from esib_fast.esib.labels import Vocabulary
from esib_fast.esib.recipe import EsibRecipe
from esib_fast.ideas.bottleneck import Bottleneck
from esib_fast.ideas.second_label import by_decoder
from esib_fast.method import Example, NetworkOutput, Sizes, text_sizes
from esib_fast.ops.matmul import Linear
from esib_fast.runtime.transfer import HOST, extended, host_tensor

# With small weights tanh is nearly linear, so an additive score ranks its keys alike for every query, and a goal fades
# within two gates. Training then spends its first hundreds of steps growing them.
_AMPLIFIED = (
    *("left_goal", "right_goal", "child_goals", "merge"),
    *("attention_query", "attention_key", "leaf_query", "leaf_key"),
)
_SIZE_PREFIXES = "", "second_"  # Of the names of each decoder's sizes.


def project(projection: nn.Module, encoded: Tensor, state_norm: bool) -> Tensor:
    """The encoder's states at the decoder's width."""
    if not state_norm:
        return projection(encoded.relu())
    states = projection(encoded)
    return nn.functional.layer_norm(states, states.shape[-1:]).to(states.dtype)


@dataclass(frozen=True)
class Batch:
    tokens: PackedTokens
    numbers: Tensor
    """The place of every quantity among the batch's tokens."""
    number_mask: Tensor
    slots: np.ndarray
    """`number_mask` on the host."""
    schedules: list[Schedule]
    """Of each decoder's targets; none outside training."""
    weights: Tensor
    """[B]: each problem's share in a mean over the problems, which is 0 for padding."""

    @staticmethod
    def sizes_of(examples: Sequence[Example], vocabulary: Vocabulary) -> Sizes:
        sizes, slots = text_sizes(examples), _slots(examples)
        for prefix, targets in zip(_SIZE_PREFIXES, by_decoder(examples), strict=False):
            own = Schedule.sizes(targets, slots, len(vocabulary.operators), len(vocabulary.leaves))
            sizes |= {prefix + name: size for name, size in own.items()}
        return sizes

    @staticmethod
    def on_host(examples: Sequence[Example], vocabulary: Vocabulary, size_class: Sizes | None = None) -> Batch:
        texts = [example.tokens for example in examples]
        starts = accumulate((len(text.ids) for text in texts), initial=0)
        places = np.array([start + at for text, start in zip(texts, starts, strict=False) for (at,) in text.numbers])
        slots = mask = _slots(examples, size_class["slots"] if size_class else None)
        weights, shape = np.full(len(texts), 1 / len(texts)), None
        if size_class is not None:
            problems, later_tokens, longest = (size_class[name] for name in ("problems", "later_tokens", "longest"))
            shape = PackedShape(problems + PackedShape.fillers_needed(later_tokens, longest), later_tokens, longest)
            places, weights = extended(places, size_class["numbers"]), extended(weights, problems)
            mask = extended(slots.ravel(), problems * slots.shape[1]).reshape(problems, -1)
        symbols = len(vocabulary.operators), len(vocabulary.leaves)
        schedules = [
            Schedule.build(targets, slots, *symbols, HOST, size_class and _own_sizes(size_class, prefix))
            for prefix, targets in zip(_SIZE_PREFIXES, by_decoder(examples), strict=False)
        ]
        tokens = PackedTokens.build([text.ids for text in texts], HOST, shape)
        return Batch(tokens, host_tensor(places), host_tensor(mask), mask, schedules, host_tensor(weights))


def _own_sizes(size_class: Sizes, prefix: str) -> Sizes:
    return {name.removeprefix(prefix): size for name, size in size_class.items() if name.startswith(prefix)}


def _slots(examples: Sequence[Example], width: int | None = None) -> np.ndarray:
    counts = np.array([len(example.tokens.numbers) for example in examples])
    return np.arange(width or counts.max()) < counts[:, None]


@dataclass(frozen=True)
class Pass:
    """A teacher-forced forward pass."""

    trees: list[TreeOutput]
    """One for each decoder."""
    encoded: Encoded
    kl: Tensor | None

    def output(self, network: str, batch: Batch) -> NetworkOutput:
        """That of the decoder of the gold label."""
        tree = self.trees[0]
        return NetworkOutput(
            network,
            tokens=self.encoded.tokens,
            token_offsets=self.encoded.token_offsets,
            vectors=self.encoded.root,
            problem_weights=batch.weights,
            states=tree.node_goals,
            logits=tree.node_logits,
            problems=tree.schedule.problems,
            row_weights=tree.schedule.weights,
        )


def _decoder(recipe: EsibRecipe, vocabulary: Vocabulary) -> TreeDecoder:
    sizes = recipe.hidden_size, len(vocabulary.operators), len(vocabulary.leaves), recipe.operator_size
    decoder = TreeDecoder(*sizes, recipe.dropout, **vocabulary.system_symbols)
    for name in _AMPLIFIED if recipe.decoder_gain != 1 else ():
        decoder.get_parameter(name).detach().mul_(recipe.decoder_gain)
    return decoder


class Network(nn.Module):
    def __init__(self, recipe: EsibRecipe, encoder: Encoder, vocabulary: Vocabulary) -> None:
        super().__init__()
        d = recipe.hidden_size
        self.encoder = encoder
        self.projection = Linear(encoder.width, d)
        self.bottleneck = Bottleneck(d, recipe.latent_size) if recipe.bottleneck else None
        self.decoder = _decoder(recipe, vocabulary)
        self.second_decoder = _decoder(recipe, vocabulary) if recipe.decoder_count > 1 else None
        self.state_norm = recipe.state_norm

    @property
    def decoders(self) -> list[TreeDecoder]:
        return [self.decoder] if self.second_decoder is None else [self.decoder, self.second_decoder]

    def encode(
        self, batch: Batch, sample: bool, generator: torch.Generator | None = None
    ) -> tuple[Encoded, Tensor | None]:
        """What the decoder reads, and the bottleneck's KL term. Only the root goal passes the bottleneck."""
        offsets = batch.tokens.offsets[: len(batch.weights) + 1]  # The texts after these are fillers.
        states = project(self.projection, self.encoder(batch.tokens), self.state_norm)
        roots, kl = states.index_select(0, offsets[:-1]), None
        if self.bottleneck is not None:
            roots, kl = self.bottleneck(roots, sample, generator, batch.weights)
        numbers, longest = states.index_select(0, batch.numbers), batch.tokens.longest
        return Encoded(roots, states, offsets, longest, numbers, batch.number_mask, batch.slots, has_gaps=False), kl

    def forward(self, batch: Batch) -> Pass:
        encoded, kl = self.encode(batch, sample=self.training)
        trees = [decoder.force(encoded, own) for decoder, own in zip(self.decoders, batch.schedules, strict=True)]
        return Pass(trees, encoded, kl)
