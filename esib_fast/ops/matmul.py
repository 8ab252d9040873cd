"""Matmuls. They are torch's, but for float32 on a processor that the extension has tuned kernels for."""

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import torch
from torch import Tensor, nn

from esib_fast.errors import InputError
from esib_fast.ops import kernels
from esib_fast.ops.autograd import first_order
from esib_fast.ops.int8 import rounded_linear
from esib_fast.ops.matmul_state import MatmulState, Rounding, changed, current
from esib_fast.ops.working import Stack
from esib_fast.runtime import devices
from esib_fast.runtime.extension import native
from esib_fast.runtime.memory import empty

_ARGUMENTS = "Tensor(a!) out, Tensor left, bool left_transposed, Tensor right, bool right_transposed, Tensor? bias"
_KERNELS = {None: "product", "bfloat16": "rounded_product", "int16": "scaled_product", "int8": "byte_product"}
_BY_ROUNDING = {rounding: kernels.define_on_cpu(name, _ARGUMENTS) for rounding, name in _KERNELS.items()}
ROUNDING_PRECISIONS = "fast", "int8"
_SMALL = 1 << 16  # With fewer weights, the call costs more than it can save.


def _forced_choice() -> bool | None:
    choice = os.environ.get("ESIB_FAST_PRODUCTS")
    if choice and choice not in ("native", "torch"):
        raise InputError(f"ESIB_FAST_PRODUCTS must be native or torch, not {choice!r}")
    if not devices.NATIVE:
        return False
    return choice == "native" if choice else None


def prefers_native() -> bool:
    """The extension's matmuls are tuned for AVX2 and AVX-512, and need OpenMP to use more than one core."""
    choice = _forced_choice()
    return native.THREADED and native.cpu_kernels() != "portable" if choice is None else choice


NATIVE = prefers_native()


def uses_native(state: MatmulState) -> bool:
    return NATIVE if state.native is None else state.native


def rounding_for(precision: str, device: torch.device) -> Rounding | None:
    """Of the roundings that this `precision` of training allows, the one that is known to be fastest here, if any."""
    if precision not in ROUNDING_PRECISIONS or device.type != "cpu" or not uses_native(current()):
        return None
    if precision == "int8" and native.cpu_has_vnni() and native.cpu_kernels() == "avx512":
        return "int8"
    # Intel's bfloat16 instruction does no more terms a cycle than its float32 one.
    if native.cpu_is_amd() and native.cpu_has_bfloat16() and native.cpu_kernels() == "avx512":
        return "bfloat16"
    return "int16" if native.cpu_is_zen3_or_later() and native.cpu_kernels() != "portable" else None


def as_before(choice: str | None) -> AbstractContextManager[None]:
    """In this thread, takes the matmuls, "native" or "torch", that a run began with."""
    return changed() if choice is None or _forced_choice() is not None else changed(native=choice == "native")


def by_vendor() -> str:
    return "native" if NATIVE and native.cpu_is_amd() else "torch"


def chosen() -> str:
    return "native" if uses_native(current()) else "torch"


def rounding(to: Rounding | None = "bfloat16") -> AbstractContextManager[None]:
    """In this thread, native matmuls with many rows round their factors. Tensors and sums stay float32.

    Unlike autocast, it makes no copies, and it holds for a backward pass only if that too runs inside it.
    """
    return changed(rounding=to)


def _is_native(left: Tensor, right: Tensor, weights: int) -> bool:
    plain = right.is_cpu and left.dtype is right.dtype is torch.float32 and uses_native(current())
    return plain and weights >= _SMALL and not torch.is_autocast_enabled("cpu")


def _stored(x: Tensor) -> tuple[Tensor, bool]:
    """A matrix with contiguous rows, and whether it is the transpose of x."""
    (rows, cols), (down, along) = x.shape, x.stride()
    if along == 1 and down >= cols:
        return x, False
    return (x.T, True) if down == 1 and along >= rows else (x.contiguous(), False)


def matmul(left: Tensor, right: Tensor, bias: Tensor | None = None, out: Tensor | None = None) -> Tensor:
    """left @ right + bias, without gradient."""
    terms, cols = right.shape
    weights = cols * (len(left) if left.stride(0) == 1 else terms)  # A transposed left factor gives their gradient.
    if not (terms and _is_native(left, right, weights)):
        return torch.mm(left, right, out=out) if bias is None else torch.addmm(bias, left, right, out=out)
    out = empty(left, len(left), right.shape[1]) if out is None else out
    return _native_matmul(*_stored(left), *_stored(right), bias, out)


def _native_matmul(
    left: Tensor, left_transposed: bool, right: Tensor, right_transposed: bool, bias: Tensor | None, out: Tensor
) -> Tensor:
    to = current().rounding if len(out) > native.FEW_ROWS else None
    # A forward pass. Its states have outliers, and without the rotation they end four times as far off.
    if to == "int8" and right_transposed and not left_transposed and left.shape[1] <= native.INT8_DEPTH:
        rounded_linear(out, left, right, bias)
    else:
        _BY_ROUNDING[to](out, left, left_transposed, right, right_transposed, bias)
    return out


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        out = empty(x, *x.shape[:-1], len(weight))
        matmul(x.reshape(-1, x.shape[-1]), weight.T, bias, out.view(-1, len(weight)))
        return out

    @staticmethod
    @first_order
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), (for_x, for_weight, for_bias) = ctx.saved_tensors, ctx.needs_input_grad
        grad = grad.reshape(-1, len(weight))
        return (
            matmul(grad, weight).view(x.shape) if for_x else None,
            matmul(grad.T, x.reshape(-1, x.shape[-1])) if for_weight else None,
            grad.sum(0) if for_bias else None,
        )


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None, out: Tensor | None = None) -> Tensor:
    """x @ weight.T + bias. With `out` there is no gradient."""
    if out is not None or (x.dim() == 2 and not torch.is_grad_enabled()):
        if not (x.is_contiguous() and weight.is_contiguous() and _is_native(x, weight, weight.numel())):
            return matmul(x, weight.T, bias, out)
        # For a single text, turning the weight there and back costs time that shows.
        return _native_matmul(
            x, False, weight, True, bias, empty(x, x.shape[0], weight.shape[0]) if out is None else out
        )
    if _is_native(x, weight, weight.numel()):
        return _Linear.apply(x, weight, bias)
    return nn.functional.linear(x, weight, bias)


def narrow_linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """`linear` with weights that may be working copies, whose float type x then takes, or may be `RepeatedMaps`."""
    if weight.dtype.itemsize < x.dtype.itemsize:
        x = x.to(weight.dtype)
    repeats = current().repeats
    if repeats is not None and bias is not None and weight.requires_grad and x.dim() == 2 and x.dtype == weight.dtype:
        return repeats.linear(x, weight, bias)
    return linear(x, weight, bias)


class Linear(nn.Linear):
    def matmul_weights(self) -> list[Stack]:
        return [[weight] for weight in self.parameters()]

    def forward(self, input: Tensor) -> Tensor:
        working = current().working
        return narrow_linear(input, working(self.weight), None if self.bias is None else working(self.bias))


def joint_weights(maps: Sequence[Any]) -> tuple[Stack, Stack]:
    """The weights and the biases of linear maps that read the same input."""
    return [one.weight for one in maps], [one.bias for one in maps]


def joint_linear(x: Tensor, maps: Sequence[nn.Module]) -> tuple[Tensor, ...]:
    """Each map of x. They are equally wide, and share one matmul if their working copies are stacked."""
    if isinstance(maps[0], nn.Linear):
        weight, bias = (current().copy_of(*stack) for stack in joint_weights(maps))
        if weight is not None:
            return narrow_linear(x, weight, bias).chunk(len(maps), 1)
    return tuple(one(x) for one in maps)
