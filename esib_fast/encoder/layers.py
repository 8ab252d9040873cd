"""Faster stand-ins for the layers of a Hugging Face model. They keep its parameters, their names and its results."""

from torch import Tensor, nn

from esib_fast.ops import rows
from esib_fast.ops.gelu import gelu
from esib_fast.ops.matmul import Linear
from esib_fast.runtime.memory import Embedding


class Dropout(nn.Dropout):
    """On the CPU, drawing torch's masks takes a large share of a training step."""

    def forward(self, input: Tensor) -> Tensor:
        return rows.dropout(input, self.p) if self.training and input.is_cpu else super().forward(input)


class Gelu(nn.GELU):
    """With "tanh" it is ALBERT's activation, as one operator for eight."""

    def forward(self, input: Tensor) -> Tensor:
        return gelu(input, self.approximate == "tanh")


def _stand_in(layer: nn.Module) -> nn.Module | None:
    """None for a subclass, which may compute something else."""
    from transformers.activations import GELUActivation, NewGELUActivation

    if type(layer) is nn.Linear:
        return Linear(layer.in_features, layer.out_features, layer.bias is not None, device="meta")
    if type(layer) is nn.Embedding:
        options = layer.padding_idx, layer.max_norm, layer.norm_type, layer.scale_grad_by_freq, layer.sparse
        return Embedding(layer.num_embeddings, layer.embedding_dim, *options, _weight=layer.weight)
    if type(layer) is nn.Dropout:
        return Dropout(layer.p, layer.inplace)
    if type(layer) is GELUActivation:
        return Gelu("none")
    return Gelu("tanh") if type(layer) is NewGELUActivation else None


def replace_layers(model: nn.Module) -> None:
    for name, layer in list(model.named_modules(remove_duplicate=False)):
        if (faster := _stand_in(layer)) is not None:
            for weight_name, weight in layer.named_parameters():
                faster.register_parameter(weight_name, weight)
            model.set_submodule(name, faster.train(layer.training))
