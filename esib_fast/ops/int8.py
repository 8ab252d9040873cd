"""int8 weights, for solving on the CPU. `csrc/dense/operations.h` defines the arithmetic."""

import logging

import torch
from torch import Tensor, nn

from esib_fast.ops import kernels
from esib_fast.runtime.extension import native
from esib_fast.runtime.memory import empty

_log = logging.getLogger(__name__)

_ARGUMENTS = "Tensor(a!) out, Tensor x, Tensor weights, Tensor scales, Tensor? bias"


def _rounded(weights: Tensor) -> tuple[Tensor, Tensor]:
    """Whole numbers within ±127, and what a unit of each last dimension is worth."""
    scales = weights.abs().amax(-1).clamp(min=torch.finfo().tiny) / 127
    return (weights / scales[..., None]).round_(), scales


class Int8Linear(nn.Module):
    """A linear map whose weights are rounded with a scale for each output. It records no gradient."""

    _matmul = staticmethod(kernels.define_on_cpu("int8_product", _ARGUMENTS))
    weights: Tensor
    scales: Tensor
    bias: Tensor | None

    @torch.no_grad()
    def __init__(self, weight: Tensor, bias: Tensor | None = None) -> None:
        super().__init__()
        self.outputs = len(weight)
        weights, scales = self._stored(weight)
        self.register_buffer("weights", weights)
        self.register_buffer("scales", scales)
        self.register_buffer("bias", None if bias is None else bias.detach())

    @staticmethod
    def _stored(weight: Tensor) -> tuple[Tensor, Tensor]:
        (outputs, inputs), group = weight.shape, native.INT8_GROUP
        rounded, scales = _rounded(weight)
        rounded = nn.functional.pad(rounded.to(torch.int8), (0, inputs % 2, 0, -outputs % group))
        return rounded.view(len(rounded) // group, group, -1, 2).transpose(1, 2).flatten(1), scales

    def forward(self, x: Tensor, out: Tensor | None = None) -> Tensor:
        if x.dim() != 2:
            return self.forward(x.reshape(-1, x.shape[-1])).view(*x.shape[:-1], self.outputs)
        rows = (x.detach() if x.requires_grad else x).float()
        out = empty(rows, rows.shape[0], self.outputs) if out is None else out
        is_in_rows = rows.stride(1) == 1 and rows.stride(0) >= rows.shape[1]
        self._matmul(out, rows if is_in_rows else rows.contiguous(), self.weights, self.scales, self.bias)
        return out


class RotatedLinear(Int8Linear):
    """It rounds its inputs to 8 bits too, after a rotation of each block of them that spreads their outliers.

    The weights are rotated alike and have a scale for each block, so on a transformer it errs less than its parent.
    """

    _matmul = staticmethod(kernels.define_on_cpu("rotated_product", _ARGUMENTS))

    @staticmethod
    def _stored(weight: Tensor) -> tuple[Tensor, Tensor]:
        (outputs, inputs), group, terms = weight.shape, native.ROTATED_GROUP, native.ROTATED_TERMS
        inverse = weight.new_full((1, 1), 1 / terms)
        while len(inverse) < terms:
            inverse = torch.kron(weight.new_tensor([[1, 1], [1, -1]]), inverse)
        padded = nn.functional.pad(weight, (0, -inputs % terms, 0, -outputs % group))
        with torch.autocast("cpu", enabled=False):
            rounded, scales = _rounded(padded.view(len(padded), -1, terms) @ inverse)
        unsigned = rounded.add_(128).to(torch.uint8).view(len(padded) // group, group, -1, 4)
        return unsigned.transpose(1, 2).flatten(1), scales.T.contiguous()


def quantize(model: nn.Module) -> None:
    """Rounds the linear layers of each `encoder` in the model, and calls each module's `round_weights`."""
    if native.cpu_kernels() == "portable" or not native.THREADED:
        _log.warning("int8 is fast only with AVX2 and OpenMP. Here it saves memory, but expect it to be slower.")
    rounded = RotatedLinear if native.cpu_kernels() == "avx512" and native.cpu_has_vnni() else Int8Linear
    for name, parent in list(model.named_modules()):
        if "encoder" in name.split("."):
            for child_name, child in parent.named_children():
                if isinstance(child, nn.Linear) and child.in_features <= native.INT8_DEPTH:
                    setattr(parent, child_name, rounded(child.weight, child.bias))
        if round_weights := getattr(parent, "round_weights", None):
            round_weights()
