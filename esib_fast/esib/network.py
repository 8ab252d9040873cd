"""One ESIB network: encoder, projection, variational bottleneck, tree decoder."""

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
from esib_fast.decoders.tree.schedule import Schedule, Target
from esib_fast.encoder import Encoder, PackedShape, PackedTokens
from esib_fast.esib.labels import Vocabulary
from esib_fast.esib.recipe import EsibRecipe
from esib_fast.ideas.bottleneck import Bottleneck
from esib_fast.method import Example, NetworkOutput, Sizes, text_sizes
from esib_fast.ops.matmul import Linear
from esib_fast.runtime.transfer import HOST, extended, host_tensor

# With small weights tanh is nearly linear, so an additive score ranks its keys alike for every query, and a goal fades
# within two gates. Training then spends its first hundreds of steps growing them.
_AMPLIFIED = (
    *("left_goal", "right_goal", "child_goals", "merge"),
    *("attention_query", "attention_key", "leaf_query", "leaf_key"),
)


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
    targets: list[Target]
    schedule: Schedule | None
    """Of the targets; None outside training."""
    weights: Tensor
    """[B]: each problem's share in a mean over the problems, which is 0 for padding."""

    @staticmethod
    def sizes_of(examples: Sequence[Example], vocabulary: Vocabulary) -> Sizes:
        targets, symbols = [one.target for one in examples], (len(vocabulary.operators), len(vocabulary.constants))
        return text_sizes(examples) | Schedule.sizes(targets, _slots(examples), *symbols)

    @staticmethod
    def on_host(examples: Sequence[Example], vocabulary: Vocabulary, size_class: Sizes | None = None) -> Batch:
        texts, targets = [example.tokens for example in examples], [example.target for example in examples]
        starts = accumulate((len(text.ids) for text in texts), initial=0)
        places = np.array([start + at for text, start in zip(texts, starts, strict=False) for (at,) in text.numbers])
        slots = mask = _slots(examples, size_class["slots"] if size_class else None)
        weights, shape, schedule = np.full(len(texts), 1 / len(texts)), None, None
        if size_class is not None:
            problems, later_tokens, longest = (size_class[name] for name in ("problems", "later_tokens", "longest"))
            shape = PackedShape(problems + PackedShape.fillers_needed(later_tokens, longest), later_tokens, longest)
            places, weights = extended(places, size_class["numbers"]), extended(weights, problems)
            mask = extended(slots.ravel(), problems * slots.shape[1]).reshape(problems, -1)
        if targets[0] is not None:
            symbols = len(vocabulary.operators), len(vocabulary.constants)
            schedule = Schedule.build(targets, slots, *symbols, HOST, size_class)
        tokens = PackedTokens.build([text.ids for text in texts], HOST, shape)
        return Batch(tokens, host_tensor(places), host_tensor(mask), mask, targets, schedule, host_tensor(weights))


def _slots(examples: Sequence[Example], width: int | None = None) -> np.ndarray:
    counts = np.array([len(example.tokens.numbers) for example in examples])
    return np.arange(width or counts.max()) < counts[:, None]


@dataclass(frozen=True)
class Pass:
    """A teacher-forced forward pass."""

    tree: TreeOutput
    encoded: Encoded
    kl: Tensor | None

    def output(self, network: str, batch: Batch) -> NetworkOutput:
        return NetworkOutput(
            network,
            tokens=self.encoded.tokens,
            token_offsets=self.encoded.token_offsets,
            vectors=self.encoded.root,
            problem_weights=batch.weights,
            states=self.tree.node_goals,
            logits=self.tree.node_logits,
            problems=self.tree.schedule.problems,
            row_weights=self.tree.schedule.weights,
        )


class Network(nn.Module):
    def __init__(self, recipe: EsibRecipe, encoder: Encoder, vocabulary: Vocabulary) -> None:
        super().__init__()
        d = recipe.hidden_size
        self.encoder = encoder
        self.projection = Linear(encoder.width, d)
        self.bottleneck = Bottleneck(d, recipe.latent_size) if recipe.bottleneck else None
        operators, constants = len(vocabulary.operators), len(vocabulary.constants)
        self.decoder = TreeDecoder(d, operators, constants, recipe.operator_size, recipe.dropout)
        self.state_norm = recipe.state_norm
        for name in _AMPLIFIED if recipe.decoder_gain != 1 else ():
            self.decoder.get_parameter(name).detach().mul_(recipe.decoder_gain)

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
        assert batch.schedule is not None
        return Pass(self.decoder.force(encoded, batch.schedule), encoded, kl)
