"""The batches of an epoch."""

import random
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from esib_fast.method import Example, Model
from esib_fast.recipes import Recipe

_BATCHES_IN_A_POOL = 16


def epoch_batches(examples: Sequence[Example], recipe: Recipe, epoch: int) -> list[list[Example]]:
    """Depends only on the seed and the epoch. One batch may be short."""
    rng, size = random.Random(f"{recipe.seed}/{epoch}"), recipe.batch_size
    order = rng.sample(examples, len(examples))
    if recipe.batch_by_length:
        pool = size * _BATCHES_IN_A_POOL
        for start in range(0, len(order), pool):
            order[start : start + pool] = sorted(order[start : start + pool], key=lambda one: len(one.tokens.ids))
    batches = [order[start : start + size] for start in range(0, len(order), size)]
    rng.shuffle(batches)
    return batches


def prefetched(model: Model, batches: Iterable[Sequence[Example]]) -> Iterator[Any]:
    """Starts each batch's transfer before the step on the one before. One stream serves both, so they need no event."""
    ready = None
    for examples in batches:
        upcoming = model.collate(examples)
        if ready is not None:
            yield ready
        ready = upcoming
    if ready is not None:
        yield ready
