"""A step's loss is that of the weights before its update. So no step sees the weights that are about to be saved."""

import math
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from torch import Tensor

from esib_fast.method import Example, Model

_EXAMPLES = 8  # Few, as the pass is in float32 and must fit where the training's own did.
_EXPLOSION = 100  # Times the first loss. That is a guess's, and a single batch's is at most a few times as high.


class _NoUpdates:
    def autocast(self) -> AbstractContextManager[Any]:
        return nullcontext()

    def update(self, network: str, loss: Tensor) -> None:
        pass


def diverged_losses(model: Model, batch: Sequence[Example], first: Mapping[str, float]) -> list[str]:
    """Describes each network's loss that is not finite, or far above the run's `first`. The model stays as it is."""
    added, model.added_losses = model.added_losses, ()
    try:
        terms = model.eval().step(model.collate(batch[:_EXAMPLES]), _NoUpdates())
    finally:
        model.added_losses = added
    losses = {name: term.item() for name, term in terms.items() if name.endswith("/loss")}
    return [
        f"{name} is {loss:.3g}"
        for name, loss in losses.items()
        if not math.isfinite(loss) or loss > _EXPLOSION * max(1, abs(first.get(name, math.inf)))
    ]
