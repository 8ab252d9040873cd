"""One encoder that feeds one or two pointer decoders."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain
from operator import add

import numpy as np
from torch import Tensor, nn

from esib_fast.decoders.pointer.decoder import PointerDecoder
from esib_fast.decoders.pointer.forcing import Plan, PlanShape, row_logits, row_states
from esib_fast.decoders.pointer.layers import Memory
from esib_fast.encoder import Encoder, PackedShape, PackedTokens
from esib_fast.ept.labels import Vocabulary
from esib_fast.ept.recipe import EptRecipe
from esib_fast.errors import InputError
from esib_fast.ideas.mutual_learning import mutual_kl
from esib_fast.ideas.second_label import by_decoder
from esib_fast.method import Example, NetworkOutput, Sizes, text_sizes
from esib_fast.ops.matmul import Linear
from esib_fast.runtime.branches import Branch
from esib_fast.runtime.transfer import HOST, extended, host_tensor, offsets_of


@dataclass(frozen=True)
class Batch:
    tokens: PackedTokens
    pieces: Tensor
    """The place of every piece of a number among the batch's tokens."""
    owners: Tensor
    """Which of the batch's slots each piece belongs to."""
    sizes: Tensor
    """The pieces of each slot."""
    slots: np.ndarray
    values: list[tuple[Fraction, ...]]
    plans: list[Plan]
    """One for each decoder; none outside training."""

    @staticmethod
    def sizes_of(examples: Sequence[Example], constants: int) -> Sizes:
        numbers = [example.tokens.numbers for example in examples]
        sizes = text_sizes(examples)
        sizes |= {"numbers": sum(map(len, numbers)), "pieces": sum(map(len, chain.from_iterable(numbers)))}
        for decoder, targets in enumerate(by_decoder(examples)):
            steps = [len(target) for target in targets]
            sizes[f"steps_{decoder}"], sizes[f"longest_target_{decoder}"] = sum(steps), max(steps)
            sizes[f"operands_{decoder}"] = constants + max(map(add, steps, map(len, numbers)))
        return sizes

    @staticmethod
    def on_host(examples: Sequence[Example], constants: int, size_class: Sizes | None = None) -> Batch:
        texts, labels = [example.tokens for example in examples], by_decoder(examples)
        slots = np.array([len(text.numbers) for text in texts])
        starts = offsets_of(np.array([len(text.ids) for text in texts]))[:-1]
        numbers = [places for text in texts for places in text.numbers]
        sizes = np.array([len(places) for places in numbers])
        owners = np.repeat(np.arange(len(sizes)), sizes)
        pieces = np.repeat(starts, slots)[owners] + np.fromiter(chain.from_iterable(numbers), int)
        shape, plan_shapes = _shapes(size_class, len(labels))
        if size_class is not None:  # The pieces that are left over go to one spare slot, the last.
            spare, count = size_class["numbers"], size_class["pieces"]
            pieces, owners = extended(pieces, count), extended(owners, count, spare)
            sizes = extended(sizes, spare + 1, 1)
        plans = [Plan.build(own, slots, constants, at) for own, at in zip(labels, plan_shapes, strict=True)]
        tokens, values = PackedTokens.build([text.ids for text in texts], HOST, shape), [one.values for one in examples]
        return Batch(tokens, host_tensor(pieces), host_tensor(owners), host_tensor(sizes), slots, values, plans)


def _shapes(size_class: Sizes | None, decoders: int) -> tuple[PackedShape | None, Sequence[PlanShape | None]]:
    """Of the texts, and of each decoder. All have equally many fillers, as a decoder's fillers read the texts'."""
    if size_class is None:
        return None, [None] * decoders
    texts = size_class["later_tokens"], size_class["longest"]
    labels = [(size_class[f"steps_{i}"], size_class[f"longest_target_{i}"] + 1) for i in range(decoders)]
    count = size_class["problems"] + max(PackedShape.fillers_needed(*sizes) for sizes in (texts, *labels))
    numbers = size_class["numbers"] + 1
    plans = [
        PlanShape(PackedShape(count, *rows), numbers, size_class[f"operands_{i}"]) for i, rows in enumerate(labels)
    ]
    return PackedShape(count, *texts), plans


@dataclass(frozen=True)
class Pass:
    """Of one decoder, over the rows of its plan."""

    memory: Memory
    plan: Plan
    states: Tensor
    operator_logits: Tensor
    operand_logits: Tensor

    def divergence(self, peer: Pass) -> Tensor:
        """The symmetric KL at each choice of an operator or an operand, weighted as the cross-entropy is there."""
        weights = self.plan.weights
        operators = self.operator_logits.log_softmax(1), peer.operator_logits.log_softmax(1)
        operands = self.operand_logits.flatten(0, 1).log_softmax(1), peer.operand_logits.flatten(0, 1).log_softmax(1)
        return mutual_kl(*operators, weights[:, 0]) + mutual_kl(*operands, weights[:, 1:].flatten())

    def output(self, name: str) -> NetworkOutput:
        tokens, rows, offsets = self.memory.tokens, self.plan.rows, self.memory.packing.offsets
        is_real = self.plan.weights[:, 0].sign()
        real_problems = is_real.index_select(0, rows.offsets[:-1])
        return NetworkOutput(
            name,
            tokens=tokens,
            token_offsets=offsets,
            vectors=tokens.index_select(0, offsets[:-1]),
            problem_weights=real_problems / real_problems.sum(),
            states=self.states,
            logits=self.operator_logits,
            problems=rows.places // rows.longest,
            row_weights=is_real / is_real.sum(),
            operand_logits=self.operand_logits,
        )


class Network(nn.Module):
    def __init__(self, recipe: EptRecipe, encoder: Encoder, vocabulary: Vocabulary) -> None:
        super().__init__()
        width = recipe.hidden_size or encoder.width
        heads, inner = recipe.heads or encoder.heads, recipe.inner_size or 4 * width
        if width % heads:
            raise InputError(f"heads, which is {heads}, must divide the decoder's hidden_size, which is {width}")
        self.encoder = encoder
        if recipe.freeze_embeddings:
            encoder.freeze_embeddings()
        self.projection = nn.Identity() if width == encoder.width else Linear(encoder.width, width)
        sizes = width, len(vocabulary.operators), vocabulary.constant_count, heads, inner, recipe.depth
        self.decoders = nn.ModuleList(PointerDecoder(*sizes, recipe.dropout) for _ in range(recipe.decoder_count))

    def forward(self, batch: Batch) -> Memory:
        """A slot's vector is the mean over its pieces."""
        states = self.projection(self.encoder(batch.tokens))
        pieces = states.index_select(0, batch.pieces).float()
        totals = pieces.new_zeros(len(batch.sizes), states.shape[1]).index_add(0, batch.owners, pieces)
        return Memory(states, batch.tokens, totals / batch.sizes[:, None], batch.slots)

    def force(self, batch: Batch, beside: Branch | None) -> list[Pass]:
        """Teacher forcing of each decoder. The first runs `beside` the second."""
        memory, passes = self(batch), list[Pass]()
        for decoder, plan in zip(self.pointers, batch.plans, strict=True):
            with beside.forked() if beside and not passes else nullcontext():
                y = row_states(decoder, memory, plan)
                passes.append(Pass(memory, plan, y, *row_logits(decoder, memory, plan, y)))
        if beside:
            beside.join()
        return passes

    @property
    def pointers(self) -> list[PointerDecoder]:
        return [decoder for decoder in self.decoders if isinstance(decoder, PointerDecoder)]
