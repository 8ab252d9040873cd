"""A Hugging Face encoder that does no arithmetic on padding. Transformers is imported only where it is needed."""

from __future__ import annotations

import inspect
import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, Self

import torch
from torch import Tensor, nn

from esib_fast.encoder import bare, bert
from esib_fast.encoder.attention import PACKED_ATTENTION, offer_to_transformers
from esib_fast.encoder.packing import PackedTokens
from esib_fast.errors import InputError
from esib_fast.ops.working import Stack

if TYPE_CHECKING:
    import transformers

_log = logging.getLogger(__name__)

_NAMES_CODE = re.compile(r"^_|auto_map|_implementation$")


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Hides the reports about unused heads and the progress bars of loading weights."""
    from transformers.utils import logging as tools

    level, bars = tools.get_verbosity(), tools.is_progress_bar_enabled()
    tools.set_verbosity_error()
    tools.disable_progress_bar()
    try:
        yield
    finally:
        tools.set_verbosity(level)
        if bars:
            tools.enable_progress_bar()


def model_options(config: transformers.PretrainedConfig) -> dict[str, Any]:
    """float32 weights, and no pooler, which nothing reads."""
    import transformers

    parameters = inspect.signature(transformers.MODEL_MAPPING[type(config)].__init__).parameters
    return {"dtype": torch.float32} | ({"add_pooling_layer": False} if "add_pooling_layer" in parameters else {})


def _from_settings(settings: dict[str, Any]) -> transformers.PreTrainedModel:
    import transformers

    config = transformers.AutoConfig.for_model(**settings)
    with quiet_transformers():
        return transformers.AutoModel.from_config(config, trust_remote_code=False, **model_options(config))


def _speed_up(model: nn.Module) -> None:
    from esib_fast.encoder.layers import speed_up

    speed_up(model)


class Encoder(nn.Module):
    """Maps `PackedTokens` to the last layer's states, [M, width].

    The model runs on one flat row if a trial shows that this equals its padded result, and on a padded batch if not.
    On a flat row the BERT family takes the lean pass of `bert.py`, and other models their own with our attention.

    A `bare` model becomes the Hugging Face one, with the same weights, when `model` is read or training begins.
    """

    model: Any
    first_position: int | None
    is_lean = _checkpoints = False

    def __init__(self, model: transformers.PreTrainedModel | bare.Bare) -> None:
        super().__init__()
        self.add_module("model", model)
        self.eval()
        if isinstance(model, bare.Bare):
            self.is_lean, self.first_position = True, model.first_position
            return
        _speed_up(model)
        with quiet_transformers(), torch.no_grad():
            self.first_position = self._find_first_position()
        if self.first_position is None:
            _log.info("This %s encoder runs on padded batches, which is slower.", model.config.model_type)

    @staticmethod
    def from_config(settings: dict[str, Any]) -> Encoder:
        """With random weights; `settings` is an encoder's `config`. It may be a stranger's, so it names no code."""
        inert = {key: value for key, value in settings.items() if not _NAMES_CODE.search(key)}
        return Encoder(bare.Bare(inert) if bare.suits(inert) else _from_settings(inert))

    def __getattr__(self, name: str) -> Any:
        if name == "model" and isinstance(self._modules.get(name), bare.Bare):
            self._dress()
        return super().__getattr__(name)

    def train(self, mode: bool = True) -> Self:
        if mode and isinstance(self._core, bare.Bare):
            self._dress()
        return super().train(mode)

    def _dress(self) -> None:
        with torch.inference_mode(False), torch.random.fork_rng(devices=[]), torch.device("cpu"):
            model = _from_settings(self.config).eval()
        _speed_up(model)
        for name, layer in self._core.named_modules():
            if not any(layer.children()):
                if isinstance(layer, nn.Embedding):
                    layer.padding_idx = model.get_submodule(name).padding_idx
                model.set_submodule(name, layer)
        self._modules["model"] = model.to(self._core.get_input_embeddings().weight.device)

    @property
    def _core(self) -> Any:
        """`model` as it is."""
        return self._modules["model"]

    @property
    def config(self) -> dict[str, Any]:
        config = self._core.config
        settings = vars(config) if isinstance(self._core, bare.Bare) else config.to_dict()
        return {key: value for key, value in settings.items() if not key.startswith("_")}

    @property
    def heads(self) -> int:
        return self._core.config.num_attention_heads

    @property
    def width(self) -> int:
        return self._core.config.hidden_size

    @property
    def floats_per_token(self) -> int:
        """About the most that a pass without gradient holds at once."""
        return 2 * getattr(self._core.config, "intermediate_size", 4 * self.width) + 8 * self.width

    @property
    def vocabulary_size(self) -> int:
        return self._core.get_input_embeddings().num_embeddings

    @property
    def max_tokens(self) -> int:
        # RoBERTa's family reserves two positions; for a model that failed the trial, assume as much.
        reserved = 2 if self.first_position is None else self.first_position
        return self._core.config.max_position_embeddings - reserved

    def add_tokens(self, count: int) -> None:
        """Appends `count` word embeddings, drawn from N(0, 0.02²)."""
        with quiet_transformers():
            embeddings = self.model.resize_token_embeddings(self.vocabulary_size + count, mean_resizing=False)
        _speed_up(embeddings)
        nn.init.normal_(embeddings.weight[-count:], std=0.02)

    def freeze_embeddings(self) -> None:
        """Those of words, positions and segments, with their norm."""
        getattr(self._core, "embeddings", self._core.get_input_embeddings()).requires_grad_(False)

    def checkpoint_layers(self) -> None:
        """From now on, training keeps only each layer's input, and the backward pass computes the rest again."""
        if not (self.is_lean or self.model.supports_gradient_checkpointing):
            raise InputError(f"gradient_checkpointing is not available for a {self.model.config.model_type} encoder")
        self._checkpoints = True
        if not self.is_lean:
            with warnings.catch_warnings(action="ignore", category=FutureWarning):  # Transformers 6 renames it.
                self.model.gradient_checkpointing_enable(dict(bert.CHECKPOINTING))

    def matmul_weights(self) -> list[Stack]:
        return bert.matmul_weights(self._core) if self.is_lean else []

    def forward(self, tokens: PackedTokens) -> Tensor:
        return self._padded(tokens) if self.first_position is None else self._flat(tokens, self.first_position)

    def _flat(self, tokens: PackedTokens, first_position: int) -> Tensor:
        if self.is_lean:
            return bert.forward(self._core, tokens, first_position, self._checkpoints)
        offer_to_transformers()
        ids, positions = tokens.ids.long()[None], tokens.positions.long()[None] + first_position
        output = self.model(input_ids=ids, position_ids=positions, token_type_ids=torch.zeros_like(ids), packing=tokens)
        return output.last_hidden_state.squeeze(0)

    def _padded(self, tokens: PackedTokens) -> Tensor:
        ids = tokens.pad(tokens.ids).long().masked_fill(~tokens.mask, self.model.config.pad_token_id or 0)
        return tokens.unpad(self.model(input_ids=ids, attention_mask=tokens.mask.long()).last_hidden_state)

    def _find_first_position(self) -> int | None:
        """BERT's positions start at 0 and RoBERTa's after its padding id; a wrong start gives no error of its own."""
        config, last = self.model.config, self.vocabulary_size - 1
        trial = PackedTokens.build([[last, last - 1, last, last], [last - 1, last]], self.model.device)
        expected, original = self._padded(trial), config._attn_implementation

        def matching_start() -> int | None:
            try:
                for first in 0, (config.pad_token_id or 0) + 1:
                    if torch.allclose(self._flat(trial, first), expected, atol=1e-4, rtol=1e-4):
                        return first
            except (TypeError, ValueError, KeyError, AttributeError):  # It is not built as we expect.
                pass
            return None

        self.is_lean = config.model_type in bert.MODEL_TYPES
        if self.is_lean and (first := matching_start()) is not None:
            return first
        self.is_lean = False
        offer_to_transformers()
        with suppress(TypeError, ValueError, KeyError):
            self.model.set_attn_implementation(PACKED_ATTENTION)
        if (first := matching_start()) is None:
            self.model.set_attn_implementation(original)
        return first
