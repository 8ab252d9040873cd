"""Whole layers of an encoder as one operator, for inference on the CPU. `csrc/dense/operations.h` has the formula.

It reads the layers' own tensors at each call, so it follows any change of them.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.modules import module as all_modules

from esib_fast.ops import kernels, ragged
from esib_fast.ops.int8 import Int8Linear
from esib_fast.ops.matmul import Linear, uses_native
from esib_fast.ops.matmul_state import current
from esib_fast.runtime.deadline import seconds_left
from esib_fast.runtime.memory import empty

_operator = kernels.define_on_cpu(
    "encoder_layer",
    "Tensor(a!) out, Tensor(b!) work, Tensor x, Tensor offsets, Tensor[] weights, Tensor[] biases, Tensor[] centres, "
    "Tensor[] norms, float[] epsilons, bool[] tanh, int heads",
)
_LINE = 16  # Floats in a cache line. Rows that lie an odd number of lines apart spread over all of the cache's sets.
_TOKENS_A_CALL = 4096  # Summed over its layers. Ctrl-C cannot end a call.


class Layer(NamedTuple):
    """The operator's lists, for one layer."""

    weights: list[Tensor]
    biases: list[Tensor]
    centres: list[Tensor]
    norms: list[Tensor]
    epsilons: list[float]
    tanh: list[bool]


def suits(x: Tensor, heads: int, longest: int) -> bool:
    """Whether it may take these states, in the modes that this thread is in."""
    if torch.is_grad_enabled() or torch.is_autocast_enabled("cpu") or not ragged.can_attend(x, heads, longest):
        return False
    is_watched = all_modules._global_forward_hooks or all_modules._global_forward_pre_hooks
    return uses_native(current()) and not (current().rounding or current().copies or is_watched)


def is_plain(module: nn.Module, kind: type[nn.Module]) -> bool:
    """Whether calling the module would run nothing but `kind.forward`."""
    return type(module) is kind and not (
        module._forward_hooks or module._forward_pre_hooks or "forward" in vars(module)
    )


def layer_of(maps: Sequence[nn.Module], norms: Sequence[nn.LayerNorm], tanh: bool) -> Layer | None:
    """`maps` are W_q, W_k, W_v, W_o, W_1 and W_2. None unless they are all plain, and of one kind."""
    is_int8 = type(maps[0]) is Int8Linear
    layer = Layer([], [], [], [], [norm.eps for norm in norms], [tanh])
    for one in maps:
        if not is_plain(one, Int8Linear if is_int8 else Linear):
            return None
        tensors: Any = one._buffers if is_int8 else one._parameters  # A module's attributes take ten times as long.
        weight, bias = tensors.get("rounded" if is_int8 else "weight"), tensors.get("bias")
        if weight is None or bias is None or not weight.is_contiguous():
            return None
        layer.weights.append(weight)
        layer.biases.append(bias)
        if is_int8:
            layer.centres.append(tensors["centre"])
    layer.norms.extend(tensor for norm in norms for tensor in (norm.weight, norm.bias))
    return layer


def run(x: Tensor, offsets: Tensor, heads: int, layers: Sequence[Layer]) -> Tensor:
    """The states after these layers, which are all in float32 or all in int8."""
    rows, width = x.shape
    cols = width + max(3 * width, *(layer.biases[4].shape[0] for layer in layers))
    out, work = empty(x, rows, width), empty(x, rows, (-(-cols // _LINE) | 1) * _LINE)
    count = max(1, _TOKENS_A_CALL // rows) if seconds_left() == math.inf else 1  # A time limit is kept to a layer.
    for start in range(0, len(layers), count):
        seconds_left()
        lists = ([item for own in field for item in own] for field in zip(*layers[start : start + count], strict=True))
        _operator(out, work, out if start else x, offsets, *lists, heads)
    return out
