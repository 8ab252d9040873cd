"""From a description, which may be damaged or a stranger's, to a model that fits the saved weights."""

import logging
import math
from collections.abc import Mapping
from typing import Any

import torch

from esib_fast.algebra.limits import MAX_EQUATION_LENGTH
from esib_fast.encoder import Encoder, ProblemTokenizer
from esib_fast.method import EncoderFactory, Model
from esib_fast.recipes import SCRATCH, Recipe
from esib_fast.recipes.base import least_value
from esib_fast.registry import MODELS
from esib_fast.runtime.memory import allocate
from esib_fast.saved.sizes import TooLargeError, require_sane_counts, skeleton

_log = logging.getLogger(__name__)

Shapes = Mapping[str, tuple[int, ...]]

_SPARE_NUMBERS = 1 << 24  # For buffers that are not saved.


def shapes_of(tensors: Mapping[str, torch.Tensor]) -> Shapes:
    return {name: tuple(tensor.shape) for name, tensor in tensors.items()}


def restore_model(
    recipe: Recipe,
    tokenizer: ProblemTokenizer,
    description: Mapping[str, Any],
    saved: Shapes,
    make_encoder: EncoderFactory = Encoder.from_config,
) -> Model:
    """Ready for weights of the `saved` shapes, or a `ValueError`."""
    require_sane_counts(vars(recipe))
    _require_sane_length(recipe, description)
    if isinstance(config := description.get("encoder"), dict):
        require_sane_counts(config)
        if (layers := config.get("num_hidden_layers")) is not None and layers < 1:
            raise ValueError(f"num_hidden_layers is {layers}, and must be at least 1")

    method, arguments = MODELS[recipe.method], (recipe, tokenizer, description)
    with torch.random.fork_rng(devices=[]):  # The caller's random stream stays put.
        try:
            if not method.builds_on_meta():
                return _with_shapes(method.restore(*arguments), saved)
            return _allocated(_with_shapes(skeleton(lambda: method.restore_with(make_encoder, *arguments)), saved))
        except TooLargeError:
            raise ValueError(f"it describes a model far larger than the {_numbers(saved):,} saved weights") from None


def _allocated(model: Model) -> Model:
    for encoder in [module for module in model.modules() if isinstance(module, Encoder)]:
        encoder.allocate()
    allocate(model)
    return model


def _numbers(shapes: Shapes) -> int:
    return sum(map(math.prod, shapes.values()))


def _with_shapes(model: Model, saved: Shapes) -> Model:
    if sum(one.numel() for one in (*model.parameters(), *model.buffers())) > 3 * _numbers(saved) + _SPARE_NUMBERS:
        raise TooLargeError
    built = shapes_of(model.state_dict())
    for name in (*built, *saved):
        if built.get(name) != saved.get(name):
            raise ValueError(
                f"it does not describe the saved weights: {name} would be {_describe(built.get(name))}, "
                f"and is {_describe(saved.get(name))} there"
            )
    return model


def _describe(shape: tuple[int, ...] | None) -> str:
    return "absent" if shape is None else f"of shape {list(shape)}"


def _require_sane_length(recipe: Recipe, description: Mapping[str, Any]) -> None:
    """A model's limit is its recipe's, or that of its longest training label."""
    if (limit := vars(recipe).get("max_length")) is None or "max_length" not in description:
        return
    length, most = description["max_length"], max(limit, MAX_EQUATION_LENGTH)
    least = 1 if (least := least_value(recipe, "max_length")) is None else least
    if type(length) is not int or not least <= length <= most:
        raise ValueError(f"max_length must be a whole number from {least} to {most}, not {length!r}")


def require_fitting_tokenizer(model: Model) -> None:
    """All that can be told without a checksum. A pretrained encoder may have a few embeddings that no token uses."""
    recipe, tokenizer = model.recipe, model.tokenizer
    rows = model.describe().get("encoder", {}).get("vocab_size")
    if rows is None:
        return
    rows -= getattr(recipe, "quantity_tokens", 0)
    fits = len(tokenizer) == rows if recipe.encoder == SCRATCH else tokenizer.ordinary_tokens <= rows
    if not fits or len(tokenizer) < 0.9 * rows:
        raise ValueError(f"it belongs to another model: it has {len(tokenizer):,} tokens, and the encoder {rows:,}")
    if len(tokenizer) < 0.99 * rows:
        _log.warning("The tokenizer may be another model's: it has %d tokens, and the encoder %d", len(tokenizer), rows)
