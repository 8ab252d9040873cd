"""The learner of a step that may be recorded."""

from collections.abc import Sequence

import torch
from torch import Tensor

from esib_fast.training.optimization.learner import Optimizers


class DeviceRates:
    """Implements `method.Learner` with learning rates that are tensors, and without counting any step."""

    def __init__(self, optimizers: Optimizers, device: torch.device) -> None:
        self._optimizers, self.autocast, self._updates = optimizers, optimizers.autocast, True
        dtype = torch.float32 if device.type == "cuda" else torch.float64  # As fused AdamW reads them there.
        self._rates = [torch.zeros((), dtype=dtype, device=device) for _ in optimizers.peak_rates]

    def prepare(self, updates: bool, rates: Sequence[float]) -> None:
        """Before a step or a replay: whether it changes the weights, and at which rates."""
        self._updates = updates
        for tensor, rate in zip(self._rates, rates, strict=True):
            tensor.fill_(rate)

    def update(self, network: str, loss: Tensor) -> None:
        self._optimizers.apply(network, loss, self._updates, self._rates)
