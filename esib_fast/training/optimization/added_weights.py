"""The gradients of weights that belong to no network, and so are summed over the backward passes of all."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager

import torch
import torch.distributed as dist
from torch import Tensor


class AddedWeights:
    """Every process starts with those of rank 0."""

    def __init__(self, weights: Mapping[str, Tensor], processes: int) -> None:
        self._weights, self._processes = list(weights.values()), processes
        for weight in self._weights if processes > 1 else ():
            dist.broadcast(weight.detach(), 0)

    def _trained(self) -> list[Tensor]:
        """A callback may freeze some during the run."""
        return [weight for weight in self._weights if weight.requires_grad]

    @contextmanager
    def unscaled(self, scaler: torch.amp.GradScaler) -> Iterator[None]:
        """Around a backward pass. Each network has a loss scale of its own, and an overflow under it counts as 0."""

        def unscale(gradient: Tensor) -> Tensor:
            return (gradient / scaler.scale(gradient.new_ones(()))).nan_to_num(0, 0, 0)

        with ExitStack() as hooks:
            for weight in self._trained() if scaler.is_enabled() else ():
                hooks.enter_context(weight.register_hook(unscale))
            yield

    def sum_gradients(self) -> None:
        """Over the processes, each of which has multiplied its loss by their number."""
        for weight in self._trained() if self._processes > 1 else ():
            weight.grad = torch.zeros_like(weight) if weight.grad is None else weight.grad / self._processes
            dist.all_reduce(weight.grad)
