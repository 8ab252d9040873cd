"""The weights of a saved BERT, RoBERTa, XLM-R or ALBERT under their usual names, without transformers.

Importing its modelling code takes as long as importing torch, and the lean pass of `bert.py` needs none of it.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from types import SimpleNamespace
from typing import Any

from torch import Tensor, nn

from esib_fast.ops.gelu import gelu
from esib_fast.ops.matmul import Linear
from esib_fast.runtime.memory import Embedding, empty

_ACTIVATIONS = {"gelu": "none", "gelu_new": "tanh"}
_AFTER_PADDING = ("camembert", "roberta", "xlm-roberta")  # Their positions start after the padding token's id.
_SIZES = (
    *("vocab_size", "max_position_embeddings", "type_vocab_size"),
    *("hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads"),
)
_ALBERT_SIZES = ("embedding_size", "num_hidden_groups", "inner_group_num")
_USUAL = {"is_decoder": False, "add_cross_attention": False, "position_embedding_type": "absolute"}

_is_wanted = ContextVar("bare_encoders", default=False)


@contextmanager
def bare_encoders() -> Iterator[None]:
    """For a model whose weights are about to be loaded: an encoder that is built meanwhile is bare if it can be."""
    token = _is_wanted.set(True)
    try:
        yield
    finally:
        _is_wanted.reset(token)


def suits(settings: Mapping[str, Any]) -> bool:
    """Anything unusual is left to transformers, which also says what is wrong with a configuration."""
    kind = settings.get("model_type")
    sizes = [settings.get(name) for name in (*_SIZES, *(_ALBERT_SIZES if kind == "albert" else ()))]
    return (
        _is_wanted.get()
        and kind in ("albert", "bert", *_AFTER_PADDING)
        and all(type(size) is int and size > 0 for size in sizes)
        and settings["hidden_size"] % settings["num_attention_heads"] == 0
        and settings.get("hidden_act") in tuple(_ACTIVATIONS)
        and type(settings.get("layer_norm_eps")) is float
        and type(settings.get("pad_token_id")) is int
        and all(settings.get(name, usual) == usual for name, usual in _USUAL.items())
    )


class _Unset:
    """Drawing weights that are about to be replaced would take longer than reading them."""

    weight: Tensor

    def reset_parameters(self) -> None:
        self.weight.data = empty(self.weight, *self.weight.shape)


class _Linear(_Unset, Linear):
    pass


class _Embedding(_Unset, Embedding):
    pass


class _Group(nn.Module):
    def __init__(self, **parts: Any) -> None:
        super().__init__()
        for name, part in parts.items():
            setattr(self, name, part)


class _Embeddings(nn.Module):
    def __init__(self, config: Any, width: int) -> None:
        super().__init__()
        self.word_embeddings = _Embedding(config.vocab_size, width, config.pad_token_id)
        self.position_embeddings = _Embedding(config.max_position_embeddings, width)
        self.token_type_embeddings = _Embedding(config.type_vocab_size, width)
        self.LayerNorm = nn.LayerNorm(width, config.layer_norm_eps)

    def forward(self, input_ids: Tensor, position_ids: Tensor, token_type_ids: Tensor) -> Tensor:
        words = self.word_embeddings(input_ids) + self.token_type_embeddings(token_type_ids)
        return self.LayerNorm(words + self.position_embeddings(position_ids))


def _layer(config: Any) -> nn.Module:
    d, inner = config.hidden_size, config.intermediate_size
    inputs = {name: _Linear(d, d) for name in ("query", "key", "value")}
    attended = {"dense": _Linear(d, d), "LayerNorm": nn.LayerNorm(d, config.layer_norm_eps)}
    expand, contract, norm = _Linear(d, inner), _Linear(inner, d), nn.LayerNorm(d, config.layer_norm_eps)
    activation = partial(gelu, approximate=_ACTIVATIONS[config.hidden_act])
    if config.model_type == "albert":
        attention = _Group(**inputs, **attended)
        return _Group(
            full_layer_layer_norm=norm, attention=attention, ffn=expand, ffn_output=contract, activation=activation
        )
    attention = _Group(output=_Group(**attended))
    attention.add_module("self", _Group(**inputs))
    intermediate = _Group(dense=expand, intermediate_act_fn=activation)
    return _Group(attention=attention, intermediate=intermediate, output=_Group(dense=contract, LayerNorm=norm))


class Bare(nn.Module):
    """Its weights hold whatever the memory held. It has no dropout, so it is not for training."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        super().__init__()
        self.config = config = SimpleNamespace(**settings)
        self.first_position = config.pad_token_id + 1 if config.model_type in _AFTER_PADDING else 0

        def layers(count: int) -> nn.ModuleList:
            return nn.ModuleList(_layer(config) for _ in range(count))

        if config.model_type == "albert":
            groups = (_Group(albert_layers=layers(config.inner_group_num)) for _ in range(config.num_hidden_groups))
            widen = _Linear(config.embedding_size, config.hidden_size)
            self.embeddings = _Embeddings(config, config.embedding_size)
            self.encoder = _Group(embedding_hidden_mapping_in=widen, albert_layer_groups=nn.ModuleList(groups))
        else:
            self.embeddings = _Embeddings(config, config.hidden_size)
            self.encoder = _Group(layer=layers(config.num_hidden_layers))

    def get_input_embeddings(self) -> nn.Embedding:
        return self.embeddings.word_embeddings
