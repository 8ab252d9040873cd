"""A run's first model: one that fits the memory, and that can be saved and loaded."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch

from esib_fast.data import Problem
from esib_fast.encoder import Encoder
from esib_fast.errors import InputError
from esib_fast.method import Model
from esib_fast.recipes import SCRATCH, Recipe
from esib_fast.registry import MODELS
from esib_fast.saved.model import require_loadable
from esib_fast.saved.sizes import TooLargeError, require_sane_counts, try_skeleton
from esib_fast.training.model.fine_tuning import widened_model
from esib_fast.training.processes import World

_SAMPLE = 64  # Of the problems, for measuring a model: they add only a few rows to it.
_BYTES_A_WEIGHT = 16  # float32: the weight, its gradient and two moments.


def new_model(
    recipe: Recipe, problems: Sequence[Problem], start: Model | None, world: World, on: torch.device
) -> Model:
    """On the CPU. Rank 0 goes first, so that the others find a pretrained encoder already downloaded."""
    own: list[Model] = []

    def build() -> Model:
        torch.manual_seed(recipe.seed)
        if start is not None:
            return widened_model(start, recipe, problems)
        return MODELS[recipe.method].build(recipe, problems)

    def build_first() -> None:
        _require_memory(recipe, problems, start, on)
        own.append(build())
        require_loadable(own[0])

    world.on_rank_zero(build_first)
    return own[0] if own else build()


def _require_memory(recipe: Recipe, problems: Sequence[Problem], start: Model | None, device: torch.device) -> None:
    """Measures the model before it costs any."""
    try:
        require_sane_counts(vars(recipe))
    except ValueError as error:
        raise InputError(str(error)) from None
    memory, method = _memory(device), MODELS[recipe.method]
    if start is None and not method.builds_on_meta():
        return
    try:
        model = start or try_skeleton(lambda: method.build(recipe, problems[:_SAMPLE]))
        if model is not None and _BYTES_A_WEIGHT * _sized_by_recipe(model) > memory:
            raise TooLargeError
    except TooLargeError:
        raise InputError(
            f"the model is too large to train in the {memory / 1e9:.0f} GB of memory on {device}; "
            f"lower one of its sizes: {_sizes(recipe)}"
        ) from None


def _sized_by_recipe(model: Model) -> int:
    """The weights that a recipe can make too many. Of a pretrained encoder those are only the word embeddings."""
    count = sum(weight.numel() for weight in model.parameters())
    for encoder in model.modules():
        if isinstance(encoder, Encoder) and model.recipe.encoder != SCRATCH:
            count -= sum(weight.numel() for weight in encoder.parameters())
            count += encoder.model.get_input_embeddings().weight.numel()
    return count


def _memory(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def _sizes(recipe: Recipe) -> str:
    values = {key: getattr(recipe, key) for key in (*recipe.SHAPE, "max_tokens")}
    sizes = {key: value for key, value in values.items() if type(value) is int and value}
    return ", ".join(f"{key} is {sizes[key]}" for key in sorted(sizes, key=sizes.__getitem__, reverse=True)[:3])


@contextmanager
def memory_errors(recipe: Recipe) -> Iterator[None]:
    """Turns a failed allocation into advice. On the CPU and on mps, torch raises no type of its own for one."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        is_named = isinstance(error, MemoryError | torch.OutOfMemoryError)
        if not (is_named or "allocate memory" in str(error) or "out of memory" in str(error)):
            raise
        raise InputError(f"training ran out of memory; lower the batch's size, or one of: {_sizes(recipe)}") from error
