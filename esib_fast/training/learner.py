"""The optimisers of a model's networks, their schedule, and mixed precision."""

from typing import Any

import torch
from torch import Tensor

from esib_fast.errors import InputError
from esib_fast.method import Model
from esib_fast.recipes import Recipe


def compute_dtype(precision: str, device: torch.device) -> torch.dtype:
    """The float type of forward passes. The weights stay float32."""
    has_bfloat16 = device.type != "cuda" or torch.cuda.get_device_capability(device) >= (8, 0)
    if precision == "auto":
        precision = "float32" if device.type != "cuda" else "bfloat16" if has_bfloat16 else "float16"
    if precision == "bfloat16" and not has_bfloat16:
        raise InputError(f"precision is bfloat16, which {torch.cuda.get_device_name(device)} lacks; use float16")
    return getattr(torch, precision)


def rate_factor(recipe: Recipe, update: int, updates_per_epoch: int) -> float:
    """What multiplies the learning rates at an update, counted from 1."""
    total = recipe.epochs * updates_per_epoch
    warmup = max(1, min(recipe.warmup_steps, total // 10))
    if recipe.schedule == "linear":
        return min(update / warmup, (total - update + 1) / (total - warmup + 1))
    epoch = (update - 1) // updates_per_epoch
    return min(1, update / warmup) * (0.1 if epoch >= max(1, recipe.epochs // 3) else 1)


class AdamWLearner:
    """Implements `method.Learner`. An update never waits for the device, with loss scaling either."""

    def __init__(self, model: Model, updates_per_epoch: int) -> None:
        self._recipe, self._device, self._updates_per_epoch = model.recipe, model.device, updates_per_epoch
        self.dtype = compute_dtype(model.recipe.precision, model.device)
        self._updates = dict.fromkeys(model.networks, 0)
        self._optimizers = {name: self._optimizer(network) for name, network in model.networks.items()}
        self._scalers = {
            name: torch.amp.GradScaler(model.device.type, enabled=self.dtype == torch.float16)
            for name in model.networks
        }

    def _optimizer(self, network: torch.nn.Module) -> torch.optim.AdamW:
        encoder: list[Tensor] = []
        rest: list[Tensor] = []
        for name, parameter in network.named_parameters():
            (encoder if name.startswith("encoder.") else rest).append(parameter)
        groups: list[dict[str, Any]] = [
            {"params": encoder, "peak": self._recipe.encoder_learning_rate},
            {"params": rest, "peak": self._recipe.learning_rate},
        ]
        return torch.optim.AdamW(groups, weight_decay=self._recipe.weight_decay, fused=True)

    def autocast(self) -> torch.autocast:
        if self.dtype == torch.float32:
            return torch.autocast(self._device.type, enabled=False)
        return torch.autocast(self._device.type, self.dtype)

    def update(self, network: str, loss: Tensor) -> None:
        optimizer, scaler = self._optimizers[network], self._scalers[network]
        self._updates[network] += 1
        factor = rate_factor(self._recipe, self._updates[network], self._updates_per_epoch)
        for group in optimizer.param_groups:
            group["lr"] = group["peak"] * factor
        scaler.scale(loss).backward()
        if self._recipe.clip_norm:
            scaler.unscale_(optimizer)
            parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
            torch.nn.utils.clip_grad_norm_(parameters, self._recipe.clip_norm)
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()
