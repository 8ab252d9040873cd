"""Faster stand-ins for the layers of a Hugging Face model. They keep its parameters, their names and its results."""

import torch
from torch import Tensor, nn
from transformers.activations import GELUActivation, NewGELUActivation

from esib_fast.ops import rows
from esib_fast.ops.memory import Embedding, empty
from esib_fast.ops.products import Linear


class _Dropout(nn.Dropout):
    """On the CPU, drawing torch's masks takes a large share of a training step."""

    def forward(self, input: Tensor) -> Tensor:
        return rows.dropout(input, self.p) if self.training and input.is_cpu else super().forward(input)


def _gelu(x: Tensor, approximate: str) -> Tensor:
    """Its result is a layer's largest tensor."""
    if x.requires_grad:
        return nn.functional.gelu(x, approximate=approximate)
    return torch.ops.aten.gelu.out(x, approximate=approximate, out=empty(x, *x.shape))


class _Gelu(GELUActivation):
    def forward(self, input: Tensor) -> Tensor:
        return _gelu(input, "none")


class _TanhGelu(NewGELUActivation):
    """ALBERT's activation, as one operator in place of eight."""

    def forward(self, input: Tensor) -> Tensor:
        return _gelu(input, "tanh")


_FASTER: dict[type, type[nn.Module]] = {
    nn.Dropout: _Dropout,
    nn.Embedding: Embedding,
    nn.Linear: Linear,
    GELUActivation: _Gelu,
    NewGELUActivation: _TanhGelu,
}


def speed_up(model: nn.Module) -> None:
    for module in model.modules():
        module.__class__ = _FASTER.get(type(module), type(module))
