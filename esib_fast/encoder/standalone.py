"""The weights of a saved BERT, RoBERTa, XLM-R or ALBERT under their usual names, without transformers.

Importing its modelling code takes as long as importing torch, and the lean pass of `bert.py` needs none of it.
"""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor, nn

from esib_fast.encoder.layers import Dropout, Gelu
from esib_fast.ops.matmul import Linear
from esib_fast.runtime.memory import Embedding

_ACTIVATIONS = {"gelu": "none", "gelu_new": "tanh"}
_AFTER_PADDING = ("camembert", "roberta", "xlm-roberta")  # Their positions start after the padding token's id.
_SIZES = (
    *("vocab_size", "max_position_embeddings", "type_vocab_size"),
    *("hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads"),
)
_ALBERT_SIZES = ("embedding_size", "num_hidden_groups", "inner_group_num")
_DROPOUTS = ("hidden_dropout_prob", "attention_probs_dropout_prob")
_USUAL = {"is_decoder": False, "add_cross_attention": False, "position_embedding_type": "absolute"}


def suits(settings: Mapping[str, Any]) -> bool:
    """Anything unusual is left to transformers, which also says what is wrong with a configuration."""
    kind = settings.get("model_type")
    sizes = [settings.get(name) for name in (*_SIZES, *(_ALBERT_SIZES if kind == "albert" else ()))]
    return (
        kind in ("albert", "bert", *_AFTER_PADDING)
        and all(type(size) is int and size > 0 for size in sizes)
        and settings["hidden_size"] % settings["num_attention_heads"] == 0
        and settings.get("hidden_act") in tuple(_ACTIVATIONS)
        and type(settings.get("layer_norm_eps")) is float
        and all(type(settings.get(name)) in (int, float) for name in _DROPOUTS)
        and type(settings.get("pad_token_id")) is int
        and all(settings.get(name, usual) == usual for name, usual in _USUAL.items())
    )


def _table(rows: int, width: int, padding: int | None = None) -> nn.Embedding:
    return Embedding(rows, width, padding, _weight=torch.empty(rows, width))


def _group(**parts: nn.Module) -> nn.Module:
    return nn.ModuleDict(parts)


class _Embeddings(nn.Module):
    def __init__(self, config: Any, width: int) -> None:
        super().__init__()
        self.word_embeddings = _table(config.vocab_size, width, config.pad_token_id)
        self.position_embeddings = _table(config.max_position_embeddings, width)
        self.token_type_embeddings = _table(config.type_vocab_size, width)
        self.LayerNorm = nn.LayerNorm(width, config.layer_norm_eps)
        self.dropout = Dropout(config.hidden_dropout_prob)

    def forward(self, input_ids: Tensor, position_ids: Tensor, token_type_ids: Tensor) -> Tensor:
        words = self.word_embeddings(input_ids) + self.token_type_embeddings(token_type_ids)
        return self.dropout(self.LayerNorm(words + self.position_embeddings(position_ids)))


def _layer(config: Any) -> nn.Module:
    d, inner = config.hidden_size, config.intermediate_size
    inputs = {name: Linear(d, d) for name in ("query", "key", "value")}
    attended = {"dense": Linear(d, d), "LayerNorm": nn.LayerNorm(d, config.layer_norm_eps)}
    expand, contract, norm = Linear(d, inner), Linear(inner, d), nn.LayerNorm(d, config.layer_norm_eps)
    activation = Gelu(_ACTIVATIONS[config.hidden_act])
    if config.model_type == "albert":
        attention = _group(**inputs, **attended)
        return _group(
            full_layer_layer_norm=norm, attention=attention, ffn=expand, ffn_output=contract, activation=activation
        )
    attention = _group(output=_group(**attended), self=_group(**inputs))
    intermediate = _group(dense=expand, intermediate_act_fn=activation)
    return _group(attention=attention, intermediate=intermediate, output=_group(dense=contract, LayerNorm=norm))


class StandaloneBert(nn.Module):
    """For weights that are loaded next: it does not initialise them as transformers does."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        super().__init__()
        self.config = config = SimpleNamespace(**settings)
        self.first_position = config.pad_token_id + 1 if config.model_type in _AFTER_PADDING else 0

        def layers(count: int) -> nn.ModuleList:
            return nn.ModuleList(_layer(config) for _ in range(count))

        if config.model_type == "albert":
            groups = (_group(albert_layers=layers(config.inner_group_num)) for _ in range(config.num_hidden_groups))
            widen = Linear(config.embedding_size, config.hidden_size)
            self.embeddings = _Embeddings(config, config.embedding_size)
            self.encoder = _group(embedding_hidden_mapping_in=widen, albert_layer_groups=nn.ModuleList(groups))
        else:
            self.embeddings = _Embeddings(config, config.hidden_size)
            self.encoder = _group(layer=layers(config.num_hidden_layers))

    def get_input_embeddings(self) -> nn.Embedding:
        return self.embeddings.word_embeddings
