"""Linear maps with int8 weights on the CPU. `csrc/dense/rotation.h` and `int8.h` define the arithmetic."""

import logging
from collections.abc import Callable

import torch
from torch import Tensor, nn

from esib_fast.ops import kernels
from esib_fast.runtime.extension import native
from esib_fast.runtime.memory import empty

_log = logging.getLogger(__name__)

_round = kernels.define_on_cpu("round_weights", "Tensor(a!) out, Tensor weights")
_matmul = kernels.define_on_cpu("int8_product", "Tensor(a!) out, Tensor x, Tensor weight, Tensor centre, Tensor bias")


def _in_rows(x: Tensor) -> Tensor:
    x = (x.detach() if x.requires_grad else x).float()
    return x if x.stride(1) == 1 and x.stride(0) >= x.shape[1] else x.contiguous()


def _rounded(weight: Tensor) -> Tensor:
    groups, blocks = -(-len(weight) // native.INT8_GROUP), -(-weight.shape[1] // native.INT8_TERMS)
    rounded = empty(weight.view(torch.uint8), groups, blocks * native.INT8_BLOCK_BYTES)
    _round(rounded, weight)
    return rounded


def rounded_linear(out: Tensor, x: Tensor, weight: Tensor, bias: Tensor | None) -> None:
    """For weights that change, and so are rounded at each call."""
    outputs, inputs = weight.shape
    _matmul(out, x, _rounded(weight), x.new_zeros(inputs), x.new_zeros(outputs) if bias is None else bias)


class Int8Linear(nn.Module):
    """A linear map that holds its weights rounded to 8 bits, and rounds its inputs alike. It records no gradient.

    The errors grow with the length of an input. So given a `centre` that inputs lie around, it computes
    W (x − centre) + (W centre + b), of which only the first product is rounded.
    """

    rounded: Tensor  # Not `weight`: some models cast their states to its type, or compute with it.
    centre: Tensor
    bias: Tensor

    def __init__(self, weight: Tensor, bias: Tensor | None = None, centre: Tensor | None = None) -> None:
        super().__init__()
        (self.outputs, inputs), weight = weight.shape, _in_rows(weight)
        self.register_buffer("rounded", _rounded(weight))
        start = weight.new_zeros(self.outputs) if bias is None else bias.detach().float().clone()
        self.register_buffer("centre", weight.new_zeros(inputs) if centre is None else centre)
        self.register_buffer("bias", start if centre is None else start.addmv_(weight, centre))

    def forward(self, x: Tensor, out: Tensor | None = None) -> Tensor:
        if x.dim() != 2:
            return self.forward(x.reshape(-1, x.shape[-1])).view(*x.shape[:-1], self.outputs)
        rows = _in_rows(x)
        out = empty(rows, rows.shape[0], self.outputs) if out is None else out
        _matmul(out, rows, self.rounded, self.centre, self.bias)
        return out


def _centre(moments: list[Tensor]) -> Tensor:
    """The mean of the inputs that are always large, as a few of RoBERTa's are. That of another is mostly chance."""
    mean, square = torch.stack(moments).mean(0)
    is_large, is_steady = mean**2 > 16 * square.mean(), mean**2 > 4 * (square - mean**2)
    return torch.where(is_large & is_steady, mean, 0)


def round_linear_layers(module: nn.Module, trial: Callable[[], object] = tuple) -> None:
    """Replaces each by an `Int8Linear`, whose centre comes from the inputs that it gets during the `trial`.

    Their first row is left out: a transformer's first token has states like no other's.
    """
    layers = {
        name: layer
        for name, layer in module.named_modules(remove_duplicate=False)
        if name and isinstance(layer, nn.Linear) and layer.in_features <= native.INT8_DEPTH
    }
    moments: dict[nn.Module, list[Tensor]] = {layer: [] for layer in layers.values()}

    def note(layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        if inputs and len(rows := inputs[0].reshape(-1, inputs[0].shape[-1])[1:]):
            moments[layer].append(torch.stack([rows.mean(0), rows.square().mean(0)]))

    hooks = [layer.register_forward_pre_hook(note) for layer in moments]
    with torch.no_grad(), torch.autocast("cpu", enabled=False):
        trial()
        for hook in hooks:
            hook.remove()
        centres = {layer: _centre(own) for layer, own in moments.items() if own}
        for name, layer in layers.items():
            module.set_submodule(name, Int8Linear(layer.weight, layer.bias, centres.get(layer)))


def quantize(model: nn.Module) -> None:
    """Calls each module's `round_weights`. Of an `encoder` that has none, it rounds the linear layers."""
    if native.cpu_kernels() == "portable" or not native.THREADED:
        _log.warning("int8 is fast only with AVX2 and OpenMP. Here it saves memory, but expect it to be slower.")
    for name, module in list(model.named_modules()):
        if round_weights := getattr(module, "round_weights", None):
            round_weights()
        elif name.rpartition(".")[2] == "encoder":
            round_linear_layers(module)
