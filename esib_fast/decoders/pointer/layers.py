"""The weights of the pointer decoder, and the parts of it that teacher forcing and the search share."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import gelu

from esib_fast.encoder import PackedTokens
from esib_fast.ops.matmul import Linear, joint_weights
from esib_fast.ops.norm import add_norm
from esib_fast.ops.rows import Masks, dropout
from esib_fast.ops.working import Stack, working
from esib_fast.runtime.memory import draw_normal
from esib_fast.runtime.transfer import send, to_device

_Module = TypeVar("_Module", bound=nn.Module)

_EPSILON, _DEVIATION = 1e-12, 0.02
_FIRST_SCALE = math.sqrt(128)  # The root of ALBERT's embedding width.


@dataclass(frozen=True)
class Memory:
    """A batch of encoded problems, without padding."""

    tokens: Tensor
    """[M, H]"""
    packing: PackedTokens
    numbers: Tensor
    """[Q, H]: the problems' slots, end to end."""
    slots: np.ndarray
    """[B]: how many each problem has."""

    @staticmethod
    def from_padded(tokens: Tensor, token_mask: np.ndarray, numbers: Tensor, number_mask: np.ndarray) -> Memory:
        def real(padded: Tensor, mask: np.ndarray) -> Tensor:
            places = to_device(torch.from_numpy(np.flatnonzero(mask)), padded.device)
            return padded.flatten(0, 1).index_select(0, places)

        lengths = token_mask.sum(1)
        packing = send(PackedTokens.on_host(np.zeros(lengths.sum(), int), lengths, lengths.max()), tokens.device)
        return Memory(real(tokens, token_mask), packing, real(numbers, number_mask), number_mask.sum(1))


def cast(module: _Module, dtype: torch.dtype, of_maps: torch.dtype) -> _Module:
    """A stand-in with contiguous weights of `dtype`, or in linear maps `of_maps`. Gradients reach the originals.

    Only the weights that differ are copied. Unlike `torch.func.functional_call` it leaves the module as it is, which
    other threads may be using.
    """
    twin, dtype = object.__new__(type(module)), of_maps if isinstance(module, nn.Linear) else dtype
    weights = {name: one if one is None else one.to(dtype).contiguous() for name, one in module._parameters.items()}
    children = {name: one if one is None else cast(one, dtype, of_maps) for name, one in module._modules.items()}
    vars(twin).update(vars(module), _parameters=weights, _modules=children)
    return twin


def position_codes(length: int, width: int, device: torch.device) -> Tensor:
    """[length, width]: sines in the even columns, cosines in the odd ones."""
    columns = torch.arange(width, dtype=torch.float32, device=device)
    angles = torch.arange(length, device=device)[:, None] / 10_000 ** ((columns - columns % 2) / width)
    return torch.where(columns % 2 == 0, angles.sin(), angles.cos())


def stacked(*maps: nn.Linear) -> tuple[Tensor, Tensor]:
    """The weight and bias of one matmul for several maps. They are stored apart since LAMB scales each by itself."""
    weights, biases = joint_weights(maps)
    return working(*weights), working(*biases)


class Attention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.query, self.key, self.value, self.out = (Linear(width, width) for _ in range(4))
        self.norm = nn.LayerNorm(width, _EPSILON)

    def residual(self, y: Tensor, attended: Tensor, p: float = 0.0) -> Tensor:
        return add_norm(self.out(attended), y, self.norm, Masks.draw(p, y.device))


class FeedForward(nn.Module):
    def __init__(self, width: int, inner: int) -> None:
        super().__init__()
        self.expand, self.contract = Linear(width, inner), Linear(inner, width)
        self.norm = nn.LayerNorm(width, _EPSILON)

    def forward(self, y: Tensor, p: float = 0.0) -> Tensor:
        inner = dropout(gelu(self.expand(y), approximate="tanh"), p)
        return add_norm(self.contract(inner), y, self.norm, Masks.draw(p, y.device))


class PointerLayers(nn.Module):
    """One post-norm layer, applied `depth` times, that reads and writes 3-tuples. See `forcing` and `search`."""

    def __init__(
        self, width: int, heads: int, inner: int, operators: int, constants: int, depth: int = 6, dropout: float = 0.0
    ) -> None:
        super().__init__()
        self.width, self.heads, self.depth, self.dropout = width, heads, depth, dropout
        self.operators, self.constants, self.sources = (
            nn.Parameter(draw_normal(torch.empty(rows, width)).mul_(_DEVIATION)) for rows in (operators, constants, 3)
        )
        self.operator_scale, self.source_scale = (nn.Parameter(torch.tensor(_FIRST_SCALE)) for _ in range(2))
        self.operator_norm, self.operand_norm = (nn.LayerNorm(width, _EPSILON) for _ in range(2))
        self.input = Linear(3 * width, width)
        self.own, self.cross, self.feed_forward = Attention(width), Attention(width), FeedForward(width, inner)
        self.operator_head = Linear(width, operators)
        self.first_query, self.first_key, self.second_query, self.second_key = (Linear(width, width) for _ in range(4))
        for module in self.modules():
            if isinstance(module, nn.Linear):
                draw_normal(module.weight, _DEVIATION)
                nn.init.zeros_(module.bias)

    def matmul_weights(self) -> list[Stack]:
        """The maps that teacher forcing stacks."""
        own, cross = self.own, self.cross
        queries, keys = (self.first_query, self.second_query), (self.first_key, self.second_key)
        joint = (own.query, own.key, own.value), (cross.key, cross.value), queries, keys
        return [stack for maps in joint for stack in joint_weights(maps)]

    def input_tables(self, numbers: Tensor, length: int) -> tuple[Tensor, Tensor]:
        """Every embedding that a step at a position below `length` can have.

        The first table is of operator * length + position. The second is of [constants; numbers; steps; no operand].
        """
        codes = position_codes(length, self.width, numbers.device).to(self.operators.dtype)
        operators = self.operator_norm(self.operator_scale * self.operators[:, None] + codes).flatten(0, 1)
        contexts = zip(self.source_scale * self.sources, (self.constants, numbers, codes), strict=True)
        operands = self.operand_norm(torch.cat([source + context for source, context in contexts]))
        # The norm of a missing operand's zeros is the bias, but its derivative there would overflow float16.
        return operators, torch.cat([operands, self.operand_norm.bias[None]])
