"""The batches of an epoch."""

import random
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from esib_fast.method import Example, Model


def epoch_batches(model: Model, examples: Sequence[Example], epoch: int) -> list[list[Example]]:
    """Depends only on the seed and the epoch."""
    rng = random.Random(f"{model.recipe.seed}/{epoch}")
    batches = model.batches(examples, rng)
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
