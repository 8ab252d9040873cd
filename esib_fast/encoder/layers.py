"""Faster stand-ins for the layers of a Hugging Face model. They keep its parameters, their names and its results."""

from torch import Tensor, nn
from transformers.activations import GELUActivation, NewGELUActivation

from esib_fast.ops import rows
from esib_fast.ops.gelu import gelu
from esib_fast.ops.matmul import Linear
from esib_fast.runtime.memory import Embedding


class _Dropout(nn.Dropout):
    """On the CPU, drawing torch's masks takes a large share of a training step."""

    def forward(self, input: Tensor) -> Tensor:
        return rows.dropout(input, self.p) if self.training and input.is_cpu else super().forward(input)


class _Gelu(GELUActivation):
    def forward(self, input: Tensor) -> Tensor:
        return gelu(input, "none")


class _TanhGelu(NewGELUActivation):
    """ALBERT's activation, as one operator in place of eight."""

    def forward(self, input: Tensor) -> Tensor:
        return gelu(input, "tanh")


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
