"""LAMB (You et al., ICLR 2020), in the variant that EPT's learning rates assume."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from esib_fast.runtime.memory import empty
from esib_fast.runtime.transfer import upload

_LARGEST_NORM = 10
_ROW = 1024


def _count_dtype(weight: Tensor) -> torch.dtype:
    """Apple's GPUs have no float64, nor do all of Intel's."""
    return torch.float32 if weight.device.type in ("mps", "xpu") else torch.float64


class Lamb(torch.optim.Optimizer):
    """For each tensor w, with Adam's moments m and v at update t:

        U = m / (√v + eps) + weight_decay w
        r = min(‖w‖, 10) / ‖U‖, or 1 if either norm is 0
        w ← w − lr √(1 − β₂ᵗ) / (1 − β₁ᵗ) r U

    The bias correction lies outside r, so it does not cancel: it acts as a second warm-up.

    The counts t lie on the device, and `lr` may be a tensor there, so a step can be recorded once it has run.
    """

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__(params, {"lr": lr, "betas": betas, "eps": eps, "weight_decay": weight_decay})
        self._owners: dict[tuple[int, ...], Tensor] = {}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """A count may be a tensor or a number."""
        super().load_state_dict(state_dict)
        for weight, state in self.state.items():
            state["step"] = torch.as_tensor(state["step"], dtype=_count_dtype(weight), device=weight.device)

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            if weights := [weight for weight in group["params"] if weight.grad is not None]:
                self._update(weights, group)

    def _update(self, weights: list[Any], group: dict[str, Any]) -> None:
        beta1, beta2 = group["betas"]
        states = [self.state[weight] for weight in weights]
        for weight, state in zip(weights, states, strict=True):
            if not state:
                count = weight.new_zeros((), dtype=_count_dtype(weight))
                state.update(step=count, mean=torch.zeros_like(weight), square=torch.zeros_like(weight))
        grads = [weight.grad for weight in weights]
        counts, means, squares = ([state[name] for state in states] for name in ("step", "mean", "square"))
        torch._foreach_add_(counts, 1)
        torch._foreach_lerp_(means, grads, 1 - beta1)
        torch._foreach_mul_(squares, beta2)
        torch._foreach_addcmul_(squares, grads, grads, 1 - beta2)

        table, owners, updates = self._in_one_table(weights)
        torch._foreach_copy_(updates, squares)
        table.sqrt_().add_(group["eps"]).reciprocal_()
        torch._foreach_mul_(updates, means)
        if group["weight_decay"]:
            torch._foreach_add_(updates, weights, alpha=group["weight_decay"])

        weight_norms, update_norms = (torch.stack(torch._foreach_norm(tensors)) for tensors in (weights, updates))
        trusted = (weight_norms > 0) & (update_norms > 0)
        ratios = torch.where(trusted, weight_norms.clamp(max=_LARGEST_NORM) / update_norms, 1)
        t = torch.stack(counts)
        rates = -group["lr"] * (1 - beta2**t).sqrt() / (1 - beta1**t)
        table.mul_((ratios * rates.to(ratios.dtype)).index_select(0, owners)[:, None])
        torch._foreach_add_(weights, updates)

    def _in_one_table(self, weights: list[Tensor]) -> tuple[Tensor, Tensor, list[Tensor]]:
        """Room for a tensor like each weight, in whole rows of a table, so that one launch scales each by its factor.

        Returns the table, whose each row is, and the tensors.
        """
        rows = tuple(math.ceil(weight.numel() / _ROW) for weight in weights)
        table = empty(max(weights, key=Tensor.element_size), sum(rows), _ROW)
        if rows not in self._owners:
            (self._owners[rows],) = upload([np.repeat(np.arange(len(rows)), rows)], table.device)
        parts = zip(table.split(rows), weights, strict=True)
        return table, self._owners[rows], [part.view(-1)[: one.numel()].view_as(one) for part, one in parts]
