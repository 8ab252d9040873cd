"""The decoder of the Expression-Pointer Transformer (Kim et al., EMNLP 2020) as a module for any encoder."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from esib_fast.decoders.arena import Beam
from esib_fast.decoders.arguments import Reduction, check_loss_options, check_padded
from esib_fast.decoders.pointer import arena
from esib_fast.decoders.pointer.forcing import Plan, row_logits, row_states
from esib_fast.decoders.pointer.layers import Memory, PointerLayers, cast
from esib_fast.decoders.pointer.output import PointerOutput
from esib_fast.decoders.pointer.search import search
from esib_fast.decoders.pointer.targets import Numbering, Targets, Triple
from esib_fast.runtime.devices import matmul_dtype, without_autocast
from esib_fast.runtime.transfer import send
from esib_fast.runtime.uncompiled import uncompiled

_MOST_STEPS = 1000  # The arena packs an operator and two operands into 31 bits.


@dataclass(frozen=True)
class PointerHypothesis:
    steps: list[Triple]
    """As a target has them."""
    score: float
    """The sum of the log-probabilities of its operators, its operands and END."""


class PointerDecoder(PointerLayers):
    """Decodes a system of equations, as steps (operator, first operand, second operand), from token and number states.

    An operator is VARIABLE, which declares an unknown and has the operands 0 and 0; EQUALS; or one of the O binary
    operators from FIRST_OPERATOR on. Operands are numbered: the C constants, then the problem's N slots; −1 − j is the
    result of step j. Tensors are batch-first and masks are true where real. Masks and targets are read on the CPU.

    Args:
        hidden_size: d, the width of all inputs.
        operators: O.
        constants: C.
        heads: of attention. They must divide d; by default 8, or else 4, 2 or 1.
        inner_size: the width inside the feed-forward block; 4d by default.
        depth: how often the one layer is applied.
        dropout: applied in training mode to attention's weights, inside the feed-forward block and to each residual.
    """

    END, VARIABLE, EQUALS, FIRST_OPERATOR = arena.END, arena.VARIABLE, arena.EQUALS, arena.EQUALS + 1

    def __init__(
        self,
        hidden_size: int,
        operators: int,
        constants: int,
        heads: int | None = None,
        inner_size: int | None = None,
        depth: int = 6,
        dropout: float = 0.0,
    ) -> None:
        heads = math.gcd(hidden_size, 8) if heads is None else heads
        inner_size = 4 * hidden_size if inner_size is None else inner_size
        if min(hidden_size, heads, inner_size, depth) < 1 or min(operators, constants) < 0:
            raise ValueError(
                "hidden_size, heads, inner_size and depth must be positive, and operators and constants at least 0"
            )
        if hidden_size % heads:
            raise ValueError(f"heads, which is {heads}, must divide hidden_size, which is {hidden_size}")
        if not 0 <= dropout < 1:
            raise ValueError(f"dropout must be at least 0 and below 1, not {dropout}")
        super().__init__(hidden_size, heads, inner_size, self.FIRST_OPERATOR + operators, constants, depth, dropout)

    @uncompiled  # Its work depends on the targets' values.
    def forward(
        self,
        tokens: Tensor,
        token_mask: Tensor,
        numbers: Tensor,
        number_mask: Tensor,
        targets: Targets,
        reduction: Reduction = "mean",
        label_smoothing: float = 0.0,
    ) -> PointerOutput:
        """Teacher forcing. The result has the cross-entropy `loss`, and each step's logits and `states`.

        Args:
            tokens, token_mask: [B, S, d] and [B, S], what attention reads.
            numbers, number_mask: [B, N, d] and [B, N], the embedding of each slot.
            targets: a list of steps for each problem, of which the last is an equation. Or a tensor [B, T, 3], padded
                with 0 or any negative value.
            reduction: the "mean" or the "sum" over all choices, which are the operators, the operands and each END.
                Or "none" for the sum over each problem's, [B].
            label_smoothing: the share of each choice that is spread evenly over all that could be chosen there.
        """
        real_tokens, numbering, dtype = self._checked(tokens, token_mask, numbers, number_mask)
        check_loss_options(reduction, label_smoothing)
        if not (systems := numbering.read(targets)):
            sources = [tokens, numbers, *self.parameters()]
            return PointerOutput.empty(sources, tokens.sum(1).to(dtype), numbering, reduction)
        # The casts are our own, since autocast's would outlive an optimiser step.
        with without_autocast(tokens.device.type):
            decoder = cast(self, torch.float32, of_maps=dtype)
            memory = Memory.from_padded(tokens.to(dtype), real_tokens, numbers.float(), numbering.number_mask)
            plan = send(Plan.build(systems, memory.slots, numbering.constants), tokens.device)
            states = row_states(decoder, memory, plan)
            logits = row_logits(decoder, memory, plan, states)
            return PointerOutput.from_rows(states, *logits, plan, numbering, reduction, label_smoothing)

    @uncompiled
    @torch.no_grad()
    def beam_search(
        self,
        tokens: Tensor,
        token_mask: Tensor,
        numbers: Tensor,
        number_mask: Tensor,
        beam_size: int = 5,
        n_best: int = 1,
        max_length: int = 32,
    ) -> list[list[PointerHypothesis]]:
        """The `n_best` best systems of each problem, or as many as exist, by summed log-probability.

        Every one has at most `max_length` steps and ends with an equation. There is no dropout, whatever the mode.
        """
        real_tokens, numbering, dtype = self._checked(tokens, token_mask, numbers, number_mask)
        if not isinstance(max_length, int) or not 1 <= max_length <= _MOST_STEPS:
            raise ValueError(f"max_length must be an integer from 1 to {_MOST_STEPS}, not {max_length!r}")
        beam, real_slots = Beam(beam_size, n_best, max_length + 1), numbering.number_mask  # The arena counts END.
        if not len(tokens):
            return []
        has_leaves = np.asarray(numbering.constants + real_slots.sum(1) > 0)
        if not has_leaves.all():  # The arena needs one for each problem, so these search with a stand-in.
            numbers, real_slots = nn.functional.pad(numbers, (0, 0, 0, 1)), np.column_stack([real_slots, ~has_leaves])
        memory = Memory.from_padded(tokens, real_tokens, numbers, real_slots)
        found = search(cast(self, dtype, dtype), memory, beam).hypotheses
        return [
            [PointerHypothesis(numbering.write(b, steps), score) for steps, score in own if has_leaves[b]]
            for b, own in enumerate(found)
        ]

    def _checked(
        self, tokens: Tensor, token_mask: Tensor, numbers: Tensor, number_mask: Tensor
    ) -> tuple[np.ndarray, Numbering, torch.dtype]:
        """The token mask on the host, the operands of this batch, and the float type to compute in."""
        check_padded(tokens=tokens, token_mask=token_mask, numbers=numbers, number_mask=number_mask)
        if tokens.shape[2] != self.width:
            raise ValueError(f"tokens must have the decoder's width {self.width}, not {tokens.shape[2]}")
        if tokens.device != self.constants.device:
            raise ValueError(f"tokens is on {tokens.device}, but the decoder is on {self.constants.device}")
        real_tokens, real_slots = (mask.bool().cpu().numpy() for mask in (token_mask, number_mask))
        if not real_tokens.any(1).all():
            raise ValueError(f"token_mask leaves problem {real_tokens.any(1).argmin()} without tokens")
        # The kernels have no float64, so such weights compute in float32.
        dtype = matmul_dtype(self.constants.float() if self.constants.dtype == torch.float64 else self.constants)
        return real_tokens, Numbering(len(self.operators), len(self.constants), real_slots), dtype

    def extra_repr(self) -> str:
        return (
            f"hidden_size={self.width}, operators={len(self.operators) - self.FIRST_OPERATOR}, "
            f"constants={len(self.constants)}, heads={self.heads}, depth={self.depth}, dropout={self.dropout}"
        )
