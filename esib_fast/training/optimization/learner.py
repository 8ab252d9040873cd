"""The optimisers of a model's networks, their schedule, mixed precision, and gradients over several processes."""

import math
import sys
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from fractions import Fraction
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from esib_fast.encoder import Encoder
from esib_fast.errors import InputError
from esib_fast.method import Model
from esib_fast.ops import matmul
from esib_fast.training.optimization.added_weights import AddedWeights
from esib_fast.training.optimization.lamb import Lamb
from esib_fast.training.optimization.layer_rates import layer_factors
from esib_fast.training.optimization.used_rows import UsedRows, leaves_unused_rows_alone

GRADIENT_NORM = "gradient_norm"
_ADDED = "callbacks"


def compute_dtype(precision: str, device: torch.device) -> torch.dtype:
    """The float type of forward passes. The weights stay float32."""
    has_bfloat16 = device.type != "cuda" or torch.cuda.get_device_capability(device) >= (8, 0)
    if precision in ("auto", *matmul.ROUNDING_PRECISIONS):
        precision = "float32" if device.type != "cuda" else "bfloat16" if has_bfloat16 else "float16"
    if precision == "bfloat16" and not has_bfloat16:
        raise InputError(f"precision is bfloat16, which {torch.cuda.get_device_name(device)} lacks; use float16")
    return getattr(torch, precision)


def _parameters_of(optimizer: torch.optim.Optimizer) -> list[Tensor]:
    return [parameter for group in optimizer.param_groups for parameter in group["params"]]


class _Replica(nn.Module):
    """What DistributedDataParallel wraps. Only a loss passes through it, just before its backward pass.

    A step may so run its networks in any order, with or without gradient. Each parameter must get a gradient.
    """

    def __init__(self, parameters: Iterable[Tensor]) -> None:
        super().__init__()
        self.weights = nn.ParameterList(parameters)  # Without the buffers, which never change.

    def forward(self, loss: Tensor) -> Tensor:
        return loss


class Optimizers:
    """Implements `method.Learner`. An update waits for the device only when LAMB runs under loss scaling.

    `tokens` are the ids that training will meet, if they are known. That saves time and changes no result.
    `added` are weights outside the networks, which any network's loss may use. They have an optimiser of their own,
    which follows the last network's.
    """

    def __init__(
        self,
        model: Model,
        steps_per_epoch: int,
        processes: int = 1,
        tokens: Collection[int] = (),
        added: Mapping[str, Tensor] | None = None,
    ) -> None:
        self._recipe, self._device, self._steps_per_epoch = model.recipe, model.device, steps_per_epoch
        self.dtype = compute_dtype(model.recipe.precision, model.device)
        self.rounding = matmul.rounding_for(model.recipe.precision, model.device)
        """What the factors of large products are rounded to, forward and backward."""
        self.rounds = self.rounding is not None
        self.peak_rates = model.recipe.encoder_learning_rate, model.recipe.learning_rate
        self.rates: Sequence[float] = self.peak_rates
        """The encoder's and the rest's, at the last step."""
        self.total_steps = min(model.recipe.epochs * steps_per_epoch, model.recipe.max_steps or sys.maxsize)
        self.has_updated = True
        """Whether the last step changed the weights, which leaves no gradient behind."""
        self.measures_norm = True
        """Whether an update takes the gradient's norm even if it does not clip."""
        self._processes, self._keeps_gradients = processes, False
        self._measures: dict[str, Tensor] = {}
        self._used_rows = {
            name: UsedRows(network.encoder, tokens)
            for name, network in model.networks.items()
            if tokens and leaves_unused_rows_alone(model.recipe)
            if isinstance(network.encoder, Encoder) and UsedRows.suit(network.encoder)
        }
        self._parameters = {name: self._trained(name, network) for name, network in model.networks.items()}
        self._steps = dict.fromkeys(model.networks, 0)
        self._scalers = {
            name: torch.amp.GradScaler(model.device.type, enabled=self.dtype == torch.float16)
            for name in model.networks
        }
        self._replicas = {
            name: DistributedDataParallel(_Replica(own.values()))
            for name, own in self._parameters.items()
            if processes > 1
        }
        self._added, self._last_network = AddedWeights(added or {}, processes), [*model.networks][-1]
        if added:
            self._parameters[_ADDED] = dict(added)
            self._scalers[_ADDED] = torch.amp.GradScaler(model.device.type, enabled=False)
        self._optimizers = {name: self._optimizer(own) for name, own in self._parameters.items()}

    def _trained(self, name: str, network: nn.Module) -> dict[str, Tensor]:
        used = self._used_rows.get(name)
        return {key: used.rows if used and one is used.table else one for key, one in network.named_parameters()}

    def _optimizer(self, parameters: Mapping[str, Tensor]) -> torch.optim.Optimizer:
        """A group's rate is its `factor` times the encoder's rate or the rest's, as its `part` is 0 or 1."""
        factors = layer_factors([name for name in parameters if name.startswith("encoder.")], self._recipe.layer_decay)
        members: dict[tuple[int, float], list[Tensor]] = {(0, 1.0): [], (1, 1.0): []}
        for name, parameter in parameters.items():
            if parameter.requires_grad:
                members.setdefault((0, factors[name]) if name in factors else (1, 1.0), []).append(parameter)
        groups = [{"params": own, "part": part, "factor": factor} for (part, factor), own in members.items()]
        if self._recipe.optimizer == "lamb":
            return Lamb(groups, weight_decay=self._recipe.weight_decay)
        return torch.optim.AdamW(groups, weight_decay=self._recipe.weight_decay, fused=True)

    def autocast(self) -> AbstractContextManager[Any]:
        if self.rounds:
            return matmul.rounding(to=self.rounding)
        if self.dtype == torch.float32:
            return torch.autocast(self._device.type, enabled=False)
        return torch.autocast(self._device.type, self.dtype)

    def update(self, network: str, loss: Tensor) -> None:
        """The weights change after every `accumulation` steps of an epoch, after its last, and after the run's last."""
        self._count_step(network)
        self.apply(network, loss, self.has_updated, self.rates)

    def advance(self) -> None:
        """The host's part of `update`, for every network. It sets `has_updated` and `rates` for the step to come."""
        for network in self._steps:
            self._count_step(network)

    def _count_step(self, network: str) -> None:
        recipe, done = self._recipe, self._steps[network] + 1
        self._steps[network] = done
        self.has_updated = done == self.total_steps or self._updates_in(done + 1) > self._updates_in(done)
        updates_per_epoch = Fraction(self._updates_in(self.total_steps), recipe.epochs)
        factor = recipe.rate_factor(self._updates_in(done), updates_per_epoch)
        self.rates = [peak * float(factor) for peak in self.peak_rates]

    def _updates_in(self, steps: int) -> int:
        """How many the run's first steps belong to."""
        (epochs, rest), size = divmod(steps, self._steps_per_epoch), self._recipe.accumulation
        return epochs * math.ceil(self._steps_per_epoch / size) + math.ceil(rest / size)

    def apply(self, network: str, loss: Tensor, updates: bool, rates: Sequence[float | Tensor]) -> None:
        """The device's part of `update`. `rates` are the encoder's and the rest's."""
        scaler = self._scalers[network]
        with matmul.rounding(to=self.rounding), self._added.unscaled(scaler):
            self._backward(network, scaler.scale(loss), updates)
        self._step(network, updates, rates)
        if _ADDED in self._optimizers and network == self._last_network:
            if updates:
                self._added.sum_gradients()
            self._step(_ADDED, updates, rates)

    def _step(self, network: str, updates: bool, rates: Sequence[float | Tensor]) -> None:
        optimizer, scaler = self._optimizers[network], self._scalers[network]
        if not updates:
            if self._recipe.accumulate == "last":
                optimizer.zero_grad()
            return

        parameters = _parameters_of(optimizer)
        gradients = [parameter.grad for parameter in parameters if parameter.grad is not None]
        if not gradients:  # Added weights may be unused or frozen for a while.
            return
        capturing = self._device.type == "cuda" and torch.cuda.is_current_stream_capturing()
        for group in optimizer.param_groups:
            # Fused AdamW only checks the flag, and warns outside a capture.
            group.update(lr=rates[group["part"]] * group["factor"], capturable=capturing)
        scaler.unscale_(optimizer)
        if self.measures_norm or self._recipe.clip_norm:
            norm = self._measures[f"{network}/{GRADIENT_NORM}"] = nn.utils.get_total_norm(gradients)
        if self._recipe.clip_norm:
            nn.utils.clip_grads_with_norm_(parameters, self._recipe.clip_norm, norm)
        scaler.step(optimizer)
        scaler.update()
        if self._keeps_gradients:
            torch._foreach_zero_(gradients)
        else:
            optimizer.zero_grad()
        if used := self._used_rows.get(network):
            used.write_back()

    def take_measures(self) -> dict[str, Tensor]:
        """The norm of each gradient that was applied since the last call, before clipping and still on the device."""
        measures, self._measures = self._measures, {}
        return measures

    def keep_in_place(self) -> None:
        """From now on, all that passes from one step to the next stays in the same tensors, as a recording needs."""
        self._keeps_gradients = self._recipe.accumulation > 1 and self._recipe.accumulate == "sum"
        for name, optimizer in self._optimizers.items():
            self._scalers[name].scale(torch.zeros((), device=self._device))  # Makes its tensors.
            for parameter in _parameters_of(optimizer) if self._keeps_gradients else ():
                if not parameter.requires_grad:
                    parameter.grad = None
                elif parameter.grad is None:
                    parameter.grad = torch.zeros_like(parameter)

    def tensors(self) -> dict[str, list[Tensor]]:
        """All that a step changes, by kind."""
        trained = [parameter for optimizer in self._optimizers.values() for parameter in _parameters_of(optimizer)]
        scalers = [scaler for scaler in self._scalers.values() if scaler.is_enabled()]
        kinds: dict[str, list[Any]] = {
            "weights": trained + [used.table for used in self._used_rows.values()],
            "summed gradients": [parameter.grad for parameter in trained if parameter.grad is not None],
            "loss scales": [tensor for scaler in scalers for tensor in (scaler._scale, scaler._growth_tracker)],
        }
        for optimizer in self._optimizers.values():
            for moments in optimizer.state.values():
                for name, tensor in moments.items():
                    kinds.setdefault(f"optimiser's {name}", []).append(tensor)
        return kinds

    def mark(self) -> Callable[[], None]:
        """Returns a function that clears away what a step has left that broke off, but for the values of `tensors`."""
        gradients = {one: one.grad for optimizer in self._optimizers.values() for one in _parameters_of(optimizer)}
        states = {name: dict(optimizer.state) for name, optimizer in self._optimizers.items()}

        def return_to_mark() -> None:
            self._measures = {}
            for parameter, gradient in gradients.items():
                parameter.grad = gradient
            for name, optimizer in self._optimizers.items():
                optimizer.state.clear()
                optimizer.state.update(states[name])
                self._scalers[name].update(self._scalers[name].get_scale())  # Ends the update that it is in.
                for lent in "grad_scale", "found_inf":  # The scaler lends them to the optimiser for one step.
                    vars(optimizer).pop(lent, None)

        return return_to_mark

    def _backward(self, network: str, loss: Tensor, updates: bool) -> None:
        """The processes' losses are shares that add up, whereas DistributedDataParallel takes a mean."""
        if (replica := self._replicas.get(network)) is None:
            loss.backward()
            return
        with nullcontext() if updates else replica.no_sync():
            replica(loss * self._processes).backward()

    def state(self) -> dict[str, Any]:
        """Whole only while `has_updated`. Moments go by their parameters' names."""
        states = {}
        for name, optimizer in self._optimizers.items():
            used = self._used_rows.get(name)
            moments = {
                key: used.widen(optimizer.state[one]) if used and one is used.rows else optimizer.state[one]
                for key, one in self._parameters[name].items()
                if one in optimizer.state
            }
            steps, scaler = self._steps.get(name, 0), self._scalers[name].state_dict()
            states[name] = {"steps": steps, "moments": moments, "scaler": scaler}
        return states

    def load_state(self, states: Mapping[str, Any]) -> None:
        self._steps = {name: states[name]["steps"] for name in self._steps}
        for name, optimizer in self._optimizers.items():
            state, parameters, used = states[name], self._parameters[name], self._used_rows.get(name)
            places = {parameter: place for place, parameter in enumerate(_parameters_of(optimizer))}
            moments = {
                places[parameters[key]]: used.narrow(own) if used and parameters[key] is used.rows else own
                for key, own in state["moments"].items()
            }
            optimizer.load_state_dict(optimizer.state_dict() | {"state": moments})
            if state["scaler"]:  # Empty if the run has not been in float16 so far.
                self._scalers[name].load_state_dict(state["scaler"])
