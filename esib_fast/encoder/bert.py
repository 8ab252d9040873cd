"""A lean forward pass for BERT, RoBERTa, XLM-R, ELECTRA and ALBERT, on a Hugging Face or a `standalone` model.

Each layer maps the flat row of states x, [M, H], to

    a = norm(x + dropout(W_o attention(W_q x, W_k x, W_v x)))
    x = norm(a + dropout(W_2 activation(W_1 a)))

With working weights on a GPU that is eight operators, and for inference on the CPU one operator runs several layers.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from esib_fast.encoder.attention import self_attention
from esib_fast.encoder.layers import Gelu
from esib_fast.encoder.packing import PackedTokens
from esib_fast.ops import encoder_layer
from esib_fast.ops.matmul import joint_linear, joint_weights
from esib_fast.ops.norm import add_norm
from esib_fast.ops.rows import Masks
from esib_fast.ops.working import Stack, checkpoint_contexts
from esib_fast.runtime.deadline import seconds_left

MODEL_TYPES = ("albert", "bert", "camembert", "electra", "roberta", "xlm-roberta")
CHECKPOINTING: dict[str, Any] = {"use_reentrant": False, "context_fn": checkpoint_contexts}


@dataclass(frozen=True)
class _Layer:
    query_key_value: tuple[nn.Module, nn.Module, nn.Module]
    attention_output: nn.Module
    attention_norm: nn.LayerNorm
    expand: nn.Module
    activation: Callable[[Tensor], Tensor]
    contract: nn.Module
    output_norm: nn.LayerNorm

    def __call__(self, x: Tensor, texts: PackedTokens, heads: int, dropout: float, *masks: Masks) -> Tensor:
        """`dropout` is of the attention weights, and the two `masks` are of the residual sums."""
        inputs = joint_linear(x, self.query_key_value)
        attended = self_attention(texts, inputs, heads, dropout, (x.shape[1] // heads) ** -0.5)
        x = add_norm(self.attention_output(attended), x, self.attention_norm, masks[0])
        return add_norm(self.contract(self.activation(self.expand(x))), x, self.output_norm, masks[1])

    def fused(self) -> encoder_layer.Layer | None:
        """None if the one operator would pass over a hook or a replaced module."""
        if not (isinstance(self.activation, Gelu) and encoder_layer.is_plain(self.activation, Gelu)):
            return None
        maps = *self.query_key_value, self.attention_output, self.expand, self.contract
        norms = self.attention_norm, self.output_norm
        return encoder_layer.layer_of(maps, norms, self.activation.approximate == "tanh")


def _bert_layers(model: Any) -> Iterator[_Layer]:
    for layer in model.encoder.layer:
        inner, outer = layer.attention.self, layer.attention.output
        yield _Layer(
            query_key_value=(inner.query, inner.key, inner.value),
            attention_output=outer.dense,
            attention_norm=outer.LayerNorm,
            expand=layer.intermediate.dense,
            activation=layer.intermediate.intermediate_act_fn,
            contract=layer.output.dense,
            output_norm=layer.output.LayerNorm,
        )


def _albert_layers(model: Any) -> Iterator[_Layer]:
    """ALBERT passes through each of its groups of layers several times."""
    groups, passes = model.encoder.albert_layer_groups, model.config.num_hidden_layers
    for index in range(passes):
        for layer in groups[index * len(groups) // passes].albert_layers:
            attention = layer.attention
            yield _Layer(
                query_key_value=(attention.query, attention.key, attention.value),
                attention_output=attention.dense,
                attention_norm=attention.LayerNorm,
                expand=layer.ffn,
                activation=layer.activation,
                contract=layer.ffn_output,
                output_norm=layer.full_layer_layer_norm,
            )


def _layers(model: Any) -> list[_Layer]:
    return list(_albert_layers(model) if model.config.model_type == "albert" else _bert_layers(model))


def matmul_weights(model: Any) -> list[Stack]:
    return [stack for layer in _layers(model) for stack in joint_weights(layer.query_key_value)]


def forward(model: Any, texts: PackedTokens, first_position: int, checkpoints: bool = False) -> Tensor:
    """The last layer's states, [M, H]. With `checkpoints`, the backward pass computes each layer again."""
    config, is_albert = model.config, model.config.model_type == "albert"
    ids, positions = texts.ids.long()[None], texts.positions.long()[None] + first_position
    x = model.embeddings(input_ids=ids, position_ids=positions, token_type_ids=torch.zeros_like(ids)).squeeze(0)
    widen = model.encoder.embedding_hidden_mapping_in if is_albert else getattr(model, "embeddings_project", None)
    if widen is not None:
        x = widen(x)

    layers, heads = _layers(model), config.num_attention_heads
    if not model.training and encoder_layer.suits(x, heads, texts.longest):
        fused = [one for layer in layers if (one := layer.fused())]
        if len(fused) == len(layers) and len({bool(one.centres) for one in fused}) == 1:
            return encoder_layer.run(x, texts.offsets, heads, fused)

    dropout = config.attention_probs_dropout_prob if model.training else 0.0
    masks = Masks.draw_many(2 * len(layers), config.hidden_dropout_prob if model.training else 0.0, x.device)
    for layer, after_attention, after_output in zip(layers, masks[::2], masks[1::2], strict=True):
        seconds_left()
        # ALBERT has no dropout after its feed-forward part.
        inputs = x, texts, heads, dropout, after_attention, Masks() if is_albert else after_output
        x = checkpoint(layer, *inputs, **CHECKPOINTING) if checkpoints and torch.is_grad_enabled() else layer(*inputs)
    return x
