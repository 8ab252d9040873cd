"""The goal-driven tree decoder (Xie and Sun, IJCAI 2019) as a module for any encoder."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import torch
from torch import Tensor, nn

from esib_fast.decoders.arena import Beam, Hypothesis, SearchResult
from esib_fast.decoders.arguments import Reduction
from esib_fast.decoders.tree.forcing import teacher_force
from esib_fast.decoders.tree.grammar import require_well_formed, symbol_roles
from esib_fast.decoders.tree.gts import StateDict, weights_from_gts, weights_to_gts
from esib_fast.decoders.tree.inputs import Encoded, Weights, initial_weights
from esib_fast.decoders.tree.output import TreeOutput
from esib_fast.decoders.tree.sampling import sample
from esib_fast.decoders.tree.schedule import Schedule, Target
from esib_fast.decoders.tree.search import search
from esib_fast.decoders.tree.search_weights import SearchWeights
from esib_fast.decoders.tree.targets import unpadded
from esib_fast.ops.int8 import Int8Linear
from esib_fast.ops.rows import Masks
from esib_fast.ops.working import Stack, working
from esib_fast.runtime.devices import matmul_dtype
from esib_fast.runtime.extension import native
from esib_fast.runtime.uncompiled import uncompiled

MAX_LENGTH = 45


class TreeDecoder(nn.Module):
    """Decodes an expression tree in prefix order from a problem's vector, token states and number states.

    Symbols are numbered: the O binary operators, the C constants, then the problem's N slots. Tensors are batch-first
    and masks are true where real. On a GPU the masks may stay on the CPU, which lets the decoder skip the padding.

    Args:
        hidden_size: d, the width of all inputs.
        operators: O.
        constants: C.
        embedding_size: e, the width of an operator's embedding; d by default.
        dropout: applied in training mode to the input of every matmul but the token keys'.
        equals, separator: the symbols of the operators `=` and `;`, for a decoder that also writes systems. Its trees
            are then an expression without unknowns, an equation `= e e`, or `; equation system`.
        unknowns: the symbols of the constants that stand for unknowns.
    """

    _rounded: SearchWeights | None = None

    def __init__(
        self,
        hidden_size: int,
        operators: int,
        constants: int,
        embedding_size: int | None = None,
        dropout: float = 0.5,
        *,
        equals: int | None = None,
        separator: int | None = None,
        unknowns: Sequence[int] = (),
    ) -> None:
        super().__init__()
        embedding_size = hidden_size if embedding_size is None else embedding_size
        if min(hidden_size, operators, embedding_size) < 1 or constants < 0:
            raise ValueError("hidden_size, operators and embedding_size must be positive, and constants at least 0")
        if not 0 <= dropout < 1:
            raise ValueError(f"dropout must be at least 0 and below 1, not {dropout}")
        self.hidden_size, self.embedding_size, self.dropout = hidden_size, embedding_size, dropout
        self.operator_count, self.constant_count = operators, constants
        self.roles = symbol_roles(operators, constants, equals, separator, unknowns)
        for name, tensor in initial_weights(hidden_size, embedding_size, operators, constants)._asdict().items():
            self.register_parameter(name, nn.Parameter(tensor))

    @classmethod
    def from_gts(
        cls,
        prediction: Mapping[str, Tensor],
        generate: Mapping[str, Tensor],
        merge: Mapping[str, Tensor],
        dropout: float = 0.5,
        *,
        equals: int | None = None,
        separator: int | None = None,
        unknowns: Sequence[int] = (),
    ) -> TreeDecoder:
        """A decoder with a copy of the weights of a GTS-family model, such as MWPToolkit's, in evaluation mode.

        The arguments are the state dicts of its `Prediction`, `GenerateNode` and `Merge` modules. These do not say
        which symbols make a system, so name those as for the constructor.
        """
        weights = weights_from_gts(prediction, generate, merge)
        (constants, d), (operators, e) = weights.constants.shape, weights.operators.shape
        with torch.device("meta"):
            decoder = cls(d, operators, constants, e, dropout, equals=equals, separator=separator, unknowns=unknowns)
        decoder.load_state_dict(weights._asdict(), assign=True)
        return decoder.eval()

    def to_gts(self) -> tuple[StateDict, StateDict, StateDict]:
        """A copy of the weights, as the three state dicts that `from_gts` takes and that those modules load."""
        return weights_to_gts(self._weights())

    @torch.no_grad()
    def round_weights(self) -> None:
        """Replaces the parameters by 8-bit weights, with which `beam_search` and `sample` are faster on the CPU.

        It cannot be undone. The decoder can then no longer be trained, saved or moved, so round a copy to keep one.
        """
        if self._rounded is not None or 2 * self.hidden_size > native.INT8_DEPTH:
            return
        weights = Weights(*(weight.detach().float() for weight in self._weights()))
        if not weights.constants.is_cpu:
            raise ValueError(f"int8 runs only on the CPU, but the decoder is on {weights.constants.device}")
        with torch.autocast("cpu", enabled=False):
            self._rounded = SearchWeights.of(weights, Int8Linear)
        for name in Weights._fields:
            delattr(self, name)
        # As submodules, they tell whoever would save a model that it is rounded.
        self.rounded_maps = nn.ModuleList(one for one in self._rounded if isinstance(one, Int8Linear))

    @uncompiled  # Its work depends on the targets' values, and is fused already.
    def forward(
        self,
        root: Tensor,
        tokens: Tensor,
        token_mask: Tensor,
        numbers: Tensor,
        number_mask: Tensor,
        targets: Sequence[Target] | Tensor,
        reduction: Reduction = "mean",
        label_smoothing: float = 0.0,
    ) -> TreeOutput:
        """Teacher forcing. The result has the cross-entropy `loss`, and each step's `logits`, `goals` and `attention`.

        Args:
            root: [B, d], the goal of each tree's root.
            tokens, token_mask: [B, S, d] and [B, S], what attention reads.
            numbers, number_mask: [B, N, d] and [B, N], the embedding of each slot.
            targets: a list of symbols in prefix order for each problem. An ambiguous leaf is a tuple of the symbols
                of its slots; its embedding is their mean. Or a tensor [B, T], padded with any one value.
            reduction: the "mean" or the "sum" over all symbols, or "none" for the sum over each problem's, [B].
            label_smoothing: the share of each target that is spread evenly over the symbols that its problem has.
        """
        encoded = Encoded.from_padded(root, tokens, token_mask, numbers, number_mask)
        trees = unpadded(targets, self.operator_count) if isinstance(targets, Tensor) else targets
        output = self.force(encoded, trees)
        require_well_formed(trees, self.roles, self.operator_count)
        return replace(output, padding=encoded.padding, reduction=reduction, label_smoothing=label_smoothing)

    @uncompiled
    def beam_search(
        self,
        root: Tensor,
        tokens: Tensor,
        token_mask: Tensor,
        numbers: Tensor,
        number_mask: Tensor,
        beam_size: int = 5,
        n_best: int = 1,
        max_length: int = MAX_LENGTH,
    ) -> list[list[Hypothesis]]:
        """The `n_best` best expressions of each problem, or as many as exist, by summed log-probability.

        Every one is a well-formed tree of at most `max_length` symbols. There is no dropout, in any mode.
        """
        with torch.no_grad():
            encoded = Encoded.from_padded(root, tokens, token_mask, numbers, number_mask)
        return self.search(encoded, beam_size, n_best, max_length).hypotheses

    @uncompiled
    @torch.no_grad()
    def sample(
        self,
        root: Tensor,
        tokens: Tensor,
        token_mask: Tensor,
        numbers: Tensor,
        number_mask: Tensor,
        samples: int = 8,
        temperature: float = 1.0,
        max_length: int = MAX_LENGTH,
        generator: torch.Generator | None = None,
    ) -> list[list[Hypothesis]]:
        """`samples` independent random expressions for each problem, a symbol at a time from softmax(logits / T).

        Each draw is among the symbols that leave a well-formed tree of at most `max_length`. A score is that of
        `beam_search`: the log-probability at temperature 1, among all symbols. There is no dropout.
        """
        encoded = Encoded.from_padded(root, tokens, token_mask, numbers, number_mask)
        return sample(*self._for_search(encoded), samples, temperature, max_length, generator, self.roles)

    def force(self, encoded: Encoded, targets: Sequence[Target] | Schedule) -> TreeOutput:
        """`forward` for a batch without padding, whose schedule may be made already."""
        inputs, device = self._cast(encoded), encoded.root.device
        if not isinstance(targets, Schedule):
            targets = Schedule.build(targets, encoded.slots, self.operator_count, self.constant_count, device)
        return teacher_force(*inputs, targets, Masks.draw(self.dropout if self.training else 0, device))

    @torch.no_grad()
    def search(self, encoded: Encoded, beam_size: int, n_best: int, max_length: int) -> SearchResult[Hypothesis]:
        """`beam_search` for a batch without padding."""
        return search(*self._for_search(encoded), Beam(beam_size, n_best, max_length), self.roles)

    def matmul_weights(self) -> list[Stack]:
        return [[getattr(self, name)] for name in Weights._fields if not name.endswith("_score")]

    def _weights(self) -> Weights:
        if self._rounded is not None:
            raise RuntimeError("the decoder's weights are rounded to int8, so it can only search and sample")
        return Weights(*(getattr(self, name) for name in Weights._fields))

    def _for_search(self, encoded: Encoded) -> tuple[SearchWeights, Encoded]:
        """Nothing that is made from the parameters outlives a call, so a change of them cannot leave it stale."""
        if self._rounded is not None:
            return self._rounded, self._checked(encoded, self._rounded.constants)
        weights, encoded = self._cast(encoded)
        return SearchWeights.of(weights), encoded

    def _cast(self, encoded: Encoded) -> tuple[Weights, Encoded]:
        """Working copies, or else cast anew at each call: autocast's own casts would outlive an optimiser step."""
        weights = Weights(*map(working, self._weights()))
        # The kernels have no float64, so such weights compute in float32.
        example = weights.constants.float() if weights.constants.dtype == torch.float64 else weights.constants
        dtype = matmul_dtype(example)
        cast = (x.float() if name.endswith("_score") else x.to(dtype) for name, x in weights._asdict().items())
        weights = Weights(*(x.contiguous() for x in cast))
        return weights, self._checked(encoded, weights.constants)

    def _checked(self, encoded: Encoded, weight: Tensor) -> Encoded:
        """In the float type of that weight."""
        if encoded.root.shape[1] != self.hidden_size:
            raise ValueError(f"root must have the decoder's width {self.hidden_size}, not {encoded.root.shape[1]}")
        if encoded.root.device != weight.device:
            raise ValueError(f"root is on {encoded.root.device}, but the decoder is on {weight.device}")
        return encoded.to(weight.dtype)

    def extra_repr(self) -> str:
        return (
            f"hidden_size={self.hidden_size}, operators={self.operator_count}, constants={self.constant_count}, "
            f"embedding_size={self.embedding_size}, dropout={self.dropout}"
        )
