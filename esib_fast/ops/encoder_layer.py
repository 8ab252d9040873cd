"""A whole layer of an encoder as one operator, for inference on the CPU. `csrc/dense/operations.h` has the formula.

It reads the layer's own tensors at each call, so it follows any change of them.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules import module as all_modules

from esib_fast.ops import kernels, ragged
from esib_fast.ops.int8 import Int8Linear
from esib_fast.ops.matmul import Linear, uses_native
from esib_fast.ops.matmul_state import current
from esib_fast.runtime.memory import empty

_layer = kernels.define_on_cpu(
    "encoder_layer",
    "Tensor(a!) out, Tensor(b!) work, Tensor x, Tensor offsets, Tensor[] weights, Tensor[] biases, Tensor[] centres, "
    "Tensor[] norms, float[] epsilons, int heads, bool tanh",
)
_LINE = 16  # Floats in a cache line. Rows that lie an odd number of lines apart spread over all of the cache's sets.


def suits(x: Tensor, heads: int, longest: int) -> bool:
    """Whether it may take these states, in the modes that this thread is in."""
    if torch.is_grad_enabled() or torch.is_autocast_enabled("cpu") or not ragged.can_attend(x, heads, longest):
        return False
    is_watched = all_modules._global_forward_hooks or all_modules._global_forward_pre_hooks
    return uses_native(current()) and not (current().rounding or is_watched)


def is_plain(module: Any, kind: type[nn.Module]) -> bool:
    """Whether calling the module would run nothing but `kind.forward`."""
    return type(module) is kind and not (
        module._forward_hooks or module._forward_pre_hooks or "forward" in vars(module)
    )


class EncoderLayers:
    """Takes the states of some texts through one layer after another, which share their working memory."""

    def __init__(self, offsets: Tensor, heads: int) -> None:
        self._offsets, self._heads = offsets, heads
        self._work: Tensor | None = None

    def __call__(self, x: Tensor, maps: Sequence[Any], norms: Sequence[nn.LayerNorm], tanh: bool) -> Tensor | None:
        """`maps` are W_q, W_k, W_v, W_o, W_1 and W_2. None if they are not all plain, and of one kind."""
        kind = Int8Linear if type(maps[0]) is Int8Linear else Linear
        if not all(is_plain(one, kind) for one in maps):
            return None
        weights, biases = [one.weight for one in maps], [one.bias for one in maps]
        if not all(weight.is_contiguous() and bias is not None for weight, bias in zip(weights, biases, strict=True)):
            return None
        centres = [one.centre for one in maps] if kind is Int8Linear else []
        rows, width = x.shape
        cols = width + max(3 * width, biases[4].shape[0])
        if self._work is None or self._work.shape[1] < cols:
            self._work = empty(x, rows, (-(-cols // _LINE) | 1) * _LINE)
        out, epsilons = empty(x, rows, width), [norm.eps for norm in norms]
        affine = [tensor for norm in norms for tensor in (norm.weight, norm.bias)]
        _layer(out, self._work, x, self._offsets, weights, biases, centres, affine, epsilons, self._heads, tanh)
        return out
