"""A Hugging Face encoder that does no arithmetic on padding. Transformers is imported only where it is needed."""

from __future__ import annotations

import inspect
import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn

from esib_fast.encoder import bert, standalone
from esib_fast.encoder.attention import PACKED_ATTENTION, offer_to_transformers
from esib_fast.encoder.layers import replace_layers
from esib_fast.encoder.packing import PackedTokens
from esib_fast.errors import InputError
from esib_fast.ops.int8 import round_linear_layers
from esib_fast.ops.working import Stack
from esib_fast.runtime.memory import allocate

if TYPE_CHECKING:
    import transformers

_log = logging.getLogger(__name__)

_NAMES_CODE = re.compile(r"^_|auto_map|_implementation$")
_TRIAL_TOKENS = 32
_PERIOD = 65_521  # A prime, so that the rows of a matrix that repeats so many numbers differ.


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Hides the reports about unused heads and the progress bars of loading weights, but not those of downloads."""
    from transformers.utils import logging as tools

    level = tools.get_verbosity()
    hook = tools.set_tqdm_hook(lambda bar, arguments, options: bar(*arguments, **options | {"disable": True}))
    tools.set_verbosity_error()
    try:
        yield
    finally:
        tools.set_verbosity(level)
        tools.set_tqdm_hook(hook)


def model_options(config: transformers.PretrainedConfig) -> dict[str, Any]:
    """float32 weights, and no pooler, which nothing reads."""
    import transformers

    parameters = inspect.signature(transformers.MODEL_MAPPING[type(config)].__init__).parameters
    return {"dtype": torch.float32} | ({"add_pooling_layer": False} if "add_pooling_layer" in parameters else {})


def _without_code(settings: dict[str, Any]) -> dict[str, Any]:
    """A configuration may be a stranger's."""
    return {key: value for key, value in settings.items() if not _NAMES_CODE.search(key)}


def random_model(config: transformers.PretrainedConfig) -> transformers.PreTrainedModel:
    import transformers

    with quiet_transformers():
        return transformers.AutoModel.from_config(config, trust_remote_code=False, **model_options(config))


def _from_settings(settings: dict[str, Any]) -> transformers.PreTrainedModel:
    import transformers

    return random_model(transformers.AutoConfig.for_model(**_without_code(settings)))


class Encoder(nn.Module):
    """Maps `PackedTokens` to the last layer's states, [M, width].

    The model runs on one flat row if a trial shows that this equals its padded result, and on a padded batch if not.
    On a flat row the BERT family takes the lean pass of `bert.py`, and other models their own with our attention.
    On the meta device there are no results to compare, so the trial waits for `allocate`.
    """

    def __init__(self, model: transformers.PreTrainedModel | standalone.StandaloneBert) -> None:
        super().__init__()
        self.model: Any = model
        self.first_position: int | None = None
        self.is_lean = self._checkpoints = False
        if isinstance(model, standalone.StandaloneBert):
            self.is_lean, self.first_position = True, model.first_position
        else:
            replace_layers(model)
        self.eval()
        if not (self.is_lean or self.model.device.type == "meta"):
            self._choose_pass()

    @staticmethod
    def from_config(settings: dict[str, Any]) -> Encoder:
        """A Hugging Face model with random weights; `settings` is an encoder's `config`."""
        return Encoder(_from_settings(settings))

    @staticmethod
    def for_solving(settings: dict[str, Any]) -> Encoder:
        """For weights that are loaded next. The BERT family then needs no transformers, and no trial."""
        if standalone.suits(settings):
            return Encoder(standalone.StandaloneBert(_without_code(settings)))
        return Encoder.from_config(settings)

    def allocate(self) -> None:
        """Takes an encoder from the meta device to the CPU, for weights that are loaded next."""
        if isinstance(self.model, standalone.StandaloneBert):
            allocate(self.model)
            return
        # The trial needs random weights. Repeating a few is much quicker than drawing all, and serves it as well.
        self.model.to_empty(device="cpu")
        pattern = torch.empty(_PERIOD, device="cpu").normal_(std=0.02)
        for weight in self.model.parameters():
            if weight.numel() > _PERIOD:
                for part in weight.detach().view(-1).split(_PERIOD):
                    part.copy_(pattern[: len(part)])
                weight._is_hf_initialized = True
        self.model.init_weights()  # The rest, and the buffers that are not saved.
        self._choose_pass()

    def to_transformers(self) -> transformers.PreTrainedModel:
        """A copy of the model as Hugging Face builds it, on the CPU."""
        with torch.random.fork_rng(devices=[]):
            model = _from_settings(self.config)
        model.load_state_dict(self.model.state_dict())
        return model.eval()

    @property
    def config(self) -> dict[str, Any]:
        config = self.model.config
        settings = vars(config) if isinstance(self.model, standalone.StandaloneBert) else config.to_dict()
        return {key: value for key, value in settings.items() if not key.startswith("_")}

    @property
    def heads(self) -> int:
        return self.model.config.num_attention_heads

    @property
    def width(self) -> int:
        return self.model.config.hidden_size

    @property
    def floats_per_token(self) -> int:
        """About the most that a pass without gradient holds at once."""
        return 2 * getattr(self.model.config, "intermediate_size", 4 * self.width) + 8 * self.width

    @property
    def vocabulary_size(self) -> int:
        return self.model.get_input_embeddings().num_embeddings

    @property
    def max_tokens(self) -> int:
        # RoBERTa's family reserves two positions; for a model that failed the trial, assume as much.
        reserved = 2 if self.first_position is None else self.first_position
        return self.model.config.max_position_embeddings - reserved

    def add_tokens(self, count: int) -> None:
        """Appends `count` word embeddings, drawn from N(0, 0.02²)."""
        with quiet_transformers():
            embeddings = self.model.resize_token_embeddings(self.vocabulary_size + count, mean_resizing=False)
        replace_layers(self.model)
        nn.init.normal_(embeddings.weight[-count:], std=0.02)

    def freeze_embeddings(self) -> None:
        """Those of words, positions and segments, with their norm."""
        getattr(self.model, "embeddings", self.model.get_input_embeddings()).requires_grad_(False)

    def checkpoint_layers(self) -> None:
        """From now on, training keeps only each layer's input, and the backward pass computes the rest again."""
        if not (self.is_lean or self.model.supports_gradient_checkpointing):
            raise InputError(f"gradient_checkpointing is not available for a {self.model.config.model_type} encoder")
        self._checkpoints = True
        if not self.is_lean:
            with warnings.catch_warnings(action="ignore", category=FutureWarning):  # Transformers 6 renames it.
                self.model.gradient_checkpointing_enable(dict(bert.CHECKPOINTING))

    def round_weights(self) -> None:
        """To int8, for good. A layer's largest inputs are the same for any text, so a made-up one shows them."""
        length = min(_TRIAL_TOKENS, self.max_tokens)
        trial = PackedTokens.build([[157 * i % self.vocabulary_size for i in range(length)]], torch.device("cpu"))
        round_linear_layers(self.eval(), lambda: self(trial))

    def matmul_weights(self) -> list[Stack]:
        return bert.matmul_weights(self.model) if self.is_lean else []

    def forward(self, tokens: PackedTokens) -> Tensor:
        return self._padded(tokens) if self.first_position is None else self._flat(tokens, self.first_position)

    def _flat(self, tokens: PackedTokens, first_position: int) -> Tensor:
        if self.is_lean:
            return bert.forward(self.model, tokens, first_position, self._checkpoints)
        offer_to_transformers()
        ids, positions = tokens.ids.long()[None], tokens.positions.long()[None] + first_position
        output = self.model(input_ids=ids, position_ids=positions, token_type_ids=torch.zeros_like(ids), packing=tokens)
        return output.last_hidden_state.squeeze(0)

    def _padded(self, tokens: PackedTokens) -> Tensor:
        ids = tokens.pad(tokens.ids).long().masked_fill(~tokens.mask, self.model.config.pad_token_id or 0)
        return tokens.unpad(self.model(input_ids=ids, attention_mask=tokens.mask.long()).last_hidden_state)

    def _choose_pass(self) -> None:
        with quiet_transformers(), torch.no_grad():
            self.first_position = self._find_first_position()
        if self.first_position is None:
            _log.info("This %s encoder runs on padded batches, which is slower.", self.model.config.model_type)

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
