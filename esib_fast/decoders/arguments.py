"""Checks of what a user passes to either decoder."""

from numbers import Real
from typing import Literal, get_args

from torch import Tensor

Reduction = Literal["mean", "sum", "none"]

_AXES = {"root": "Bd", "tokens": "BSd", "token_mask": "BS", "numbers": "BNd", "number_mask": "BN"}


def check_padded(**tensors: Tensor) -> None:
    """Their types, their shapes, and that they are on the device of the first. A mask may be on the CPU instead."""
    sizes: dict[str, int] = {}
    first = next(iter(tensors))
    for name, tensor in tensors.items():
        axes, is_mask = _AXES[name], name.endswith("mask")
        if not isinstance(tensor, Tensor):
            raise TypeError(f"{name} must be a tensor, not {type(tensor).__name__}")
        if tensor.is_floating_point() == is_mask:
            raise TypeError(f"{name} must hold {'booleans' if is_mask else 'floats'}, not {tensor.dtype}")
        if tensor.dim() != len(axes) or any(
            sizes.setdefault(a, n) != n for a, n in zip(axes, tensor.shape, strict=True)
        ):
            known = "".join(f", {axis} = {sizes[axis]}" for axis in axes if axis in sizes)
            raise ValueError(f"{name} must have shape [{', '.join(axes)}]{known}, not {list(tensor.shape)}")
        if tensor.device != tensors[first].device and not (is_mask and tensor.is_cpu):
            raise ValueError(f"{name} is on {tensor.device}, but {first} is on {tensors[first].device}")


def check_loss_options(reduction: Reduction, label_smoothing: float) -> None:
    if not (isinstance(reduction, str) and reduction in get_args(Reduction)):
        raise ValueError(f"reduction must be 'mean', 'sum' or 'none', not {reduction!r}")
    if not (isinstance(label_smoothing, Real) and 0 <= label_smoothing <= 1):
        raise ValueError(f"label_smoothing must be a number from 0 to 1, not {label_smoothing!r}")
