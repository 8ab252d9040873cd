"""A run's first model: one that fits the memory, and that can be saved and loaded."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

import torch

from esib_fast.data import Problem
from esib_fast.errors import InputError
from esib_fast.method import Model
from esib_fast.recipes import Recipe
from esib_fast.registry import MODELS
from esib_fast.saved.model import require_loadable
from esib_fast.saved.sizes import Allowance, TooLargeError, require_sane_counts
from esib_fast.training.model.fine_tuning import widened_model
from esib_fast.training.processes import World

_QUICKLY_DRAWN = 1 << 27  # So many random weights take about a second.
_BYTES_A_WEIGHT = 16  # float32: the weight, its gradient and two moments.


def new_model(
    recipe: Recipe, problems: Sequence[Problem], start: Model | None, world: World, on: torch.device
) -> Model:
    """On the CPU. The leader goes first, so that the others find a pretrained encoder already downloaded."""
    own: list[Model] = []

    def build() -> Model:
        torch.manual_seed(recipe.seed)
        if start is not None:
            return widened_model(start, recipe, problems)
        return MODELS[recipe.method].build(recipe, problems)

    def build_first() -> None:
        own.append(_within_memory(build, recipe, on))
        require_loadable(own[0])

    world.on_rank_zero(build_first)
    return own[0] if own else build()


def _within_memory(build: Callable[[], Model], recipe: Recipe, device: torch.device) -> Model:
    """A model that is not small is measured before its weights are drawn."""
    try:
        require_sane_counts(vars(recipe))
    except ValueError as error:
        raise InputError(str(error)) from None
    with suppress(TooLargeError), Allowance(_QUICKLY_DRAWN):
        return build()
    memory = _memory(device)
    try:
        with Allowance(memory / _BYTES_A_WEIGHT, fills="none"):
            build()
    except TooLargeError:
        raise InputError(
            f"the model is too large to train in the {memory / 1e9:.0f} GB of memory on {device}; "
            f"lower one of its sizes: {_sizes(recipe)}"
        ) from None
    return build()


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
