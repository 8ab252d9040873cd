"""int8 weights, for solving on the CPU. `csrc/dense/operations.h` defines the arithmetic."""

import logging

import torch
from torch import Tensor, nn

from esib_fast.ops import kernels
from esib_fast.ops.extension import native
from esib_fast.ops.memory import empty

_log = logging.getLogger(__name__)

_product = kernels.define_on_cpu(
    "int8_product", "Tensor(a!) out, Tensor x, Tensor weights, Tensor scales, Tensor? bias"
)


class Int8Linear(nn.Module):
    """A linear map whose weights are rounded with a scale for each output. It records no gradient."""

    weights: Tensor
    scales: Tensor
    bias: Tensor | None

    @torch.no_grad()
    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        (outputs, inputs), group = layer.weight.shape, native.INT8_GROUP
        scales = layer.weight.abs().amax(1).clamp(min=torch.finfo().tiny) / 127
        rounded = (layer.weight / scales[:, None]).round().to(torch.int8)
        rounded = nn.functional.pad(rounded, (0, inputs % 2, 0, -outputs % group))
        self.register_buffer("weights", rounded.view(len(rounded) // group, group, -1, 2).transpose(1, 2).flatten(1))
        self.register_buffer("scales", scales)
        self.register_buffer("bias", None if layer.bias is None else layer.bias.detach())

    def forward(self, x: Tensor) -> Tensor:
        out = empty(self.scales, *x.shape[:-1], len(self.scales))
        rows = x.detach().float().contiguous().view(-1, x.shape[-1])
        _product(out.view(-1, len(self.scales)), rows, self.weights, self.scales, self.bias)
        return out


def quantize(model: nn.Module) -> None:
    """Rounds the linear layers of each `encoder` in the model. Decoders stay float32: they take little of the time."""
    if native.cpu_kernels() == "portable" or not native.THREADED:
        _log.warning("int8 is fast only with AVX2 and OpenMP. Here it saves memory, but expect it to be slower.")
    for name, parent in list(model.named_modules()):
        if "encoder" in name.split("."):
            for child_name, child in parent.named_children():
                if isinstance(child, nn.Linear) and child.in_features <= native.INT8_DEPTH:
                    setattr(parent, child_name, Int8Linear(child))
