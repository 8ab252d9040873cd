"""The optimisers of a model's networks, their schedule, and mixed precision."""

import math
from typing import Any

import torch
from torch import Tensor

from esib_fast.errors import InputError
from esib_fast.method import Model
from esib_fast.training.lamb import Lamb


def compute_dtype(precision: str, device: torch.device) -> torch.dtype:
    """The float type of forward passes. The weights stay float32."""
    has_bfloat16 = device.type != "cuda" or torch.cuda.get_device_capability(device) >= (8, 0)
    if precision == "auto":
        precision = "float32" if device.type != "cuda" else "bfloat16" if has_bfloat16 else "float16"
    if precision == "bfloat16" and not has_bfloat16:
        raise InputError(f"precision is bfloat16, which {torch.cuda.get_device_name(device)} lacks; use float16")
    return getattr(torch, precision)


class Optimizers:
    """Implements `method.Learner`. An update waits for the device only when LAMB runs under loss scaling."""

    def __init__(self, model: Model, steps_per_epoch: int) -> None:
        self._recipe, self._device, self._steps_per_epoch = model.recipe, model.device, steps_per_epoch
        self.dtype = compute_dtype(model.recipe.precision, model.device)
        self._steps = dict.fromkeys(model.networks, 0)
        self._optimizers = {name: self._optimizer(network) for name, network in model.networks.items()}
        self._scalers = {
            name: torch.amp.GradScaler(model.device.type, enabled=self.dtype == torch.float16)
            for name in model.networks
        }

    def _optimizer(self, network: torch.nn.Module) -> torch.optim.Optimizer:
        encoder: list[Tensor] = []
        rest: list[Tensor] = []
        for name, parameter in network.named_parameters():
            if parameter.requires_grad:
                (encoder if name.startswith("encoder.") else rest).append(parameter)
        groups: list[dict[str, Any]] = [
            {"params": encoder, "peak": self._recipe.encoder_learning_rate},
            {"params": rest, "peak": self._recipe.learning_rate},
        ]
        if self._recipe.optimizer == "lamb":
            return Lamb(groups, weight_decay=self._recipe.weight_decay)
        return torch.optim.AdamW(groups, weight_decay=self._recipe.weight_decay, fused=True)

    def autocast(self) -> torch.autocast:
        if self.dtype == torch.float32:
            return torch.autocast(self._device.type, enabled=False)
        return torch.autocast(self._device.type, self.dtype)

    def update(self, network: str, loss: Tensor) -> None:
        """The weights change after every `accumulation` steps of an epoch, and after its last."""
        recipe, optimizer, scaler = self._recipe, self._optimizers[network], self._scalers[network]
        epoch, step = divmod(self._steps[network], self._steps_per_epoch)
        self._steps[network] += 1
        if recipe.accumulate == "last":
            optimizer.zero_grad()
        scaler.scale(loss).backward()
        if (step + 1) % recipe.accumulation and step + 1 < self._steps_per_epoch:
            return

        per_epoch = math.ceil(self._steps_per_epoch / recipe.accumulation)
        factor = recipe.rate_factor(epoch * per_epoch + step // recipe.accumulation + 1, per_epoch)
        for group in optimizer.param_groups:
            group["lr"] = group["peak"] * factor
        if recipe.clip_norm:
            scaler.unscale_(optimizer)
            parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
            torch.nn.utils.clip_grad_norm_(parameters, recipe.clip_norm, foreach=True)
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()
