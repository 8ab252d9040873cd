"""Hooks into a training run, for logging, stopping and adding to the loss. `docs/research.md` shows them at work."""

import logging
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from numbers import Real
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from esib_fast.errors import InputError
from esib_fast.method import Model, NetworkOutput

_log = logging.getLogger(__name__)

_RESERVED = ("epoch", "step", "seconds", "valid", "test", "sources")
_WEIGHTS = "trainable weights"  # Among the callbacks' states, where no class can have that name.


@dataclass
class Run:
    """What a callback sees of the run."""

    model: Model
    folder: Path
    total_steps: int
    is_leader: bool
    """Whether this process has rank 0. Every process calls its callbacks, and only that one should write."""
    epoch: int = 0
    """From 1; 0 before the first."""
    step: int = 0
    """How many batches have been trained on."""
    should_stop: bool = False
    logged: dict[str, float] = field(default_factory=dict, repr=False)

    def log(self, name: str, value: float | Tensor) -> None:
        """Writes a number to `metrics.jsonl` and TensorBoard, at this step."""
        if not isinstance(name, str) or name in _RESERVED:
            raise InputError(f"a callback cannot log {name!r}: the name must be a text, and none of {_RESERVED}")
        number = value.item() if isinstance(value, Tensor) and value.numel() == 1 else value
        if not isinstance(number, Real) or not math.isfinite(number):
            raise InputError(f"a callback logged {value!r} as {name!r} at step {self.step}, which is no finite number")
        self.logged[name] = float(number)

    def stop(self) -> None:
        """Ends the run as if it were over: after the update that is under way, it validates, saves and tests."""
        self.should_stop = True


class Callback:
    """Override any of these methods. A resumed run calls the hooks that an unbroken one would from its checkpoint on,
    after `load_state_dict` and one more `on_train_start`."""

    replayable = False
    """Set it if `loss` depends on tensors alone and gives padding no weight. Otherwise a `loss` turns replay off."""

    def on_train_start(self, run: Run) -> None:
        """`run.step` is not 0 if the run is resumed."""

    def on_train_end(self, run: Run) -> None:
        """The model is saved, and not yet tested."""

    def on_epoch_start(self, run: Run) -> None:
        pass

    def on_epoch_end(self, run: Run) -> None:
        """After the epoch's validation, if it has one."""

    def on_validation_start(self, run: Run) -> None:
        pass

    def on_validation_end(self, run: Run, scores: Mapping[str, Mapping[str, Any]]) -> None:
        """`scores` are each network's, such as `scores["cn"]["answer_accuracy"]`."""

    def on_log(self, run: Run, record: Mapping[str, float]) -> None:
        """At each logged step, with the means since the last one. What is logged here joins that record."""

    def loss(self, output: NetworkOutput) -> Mapping[str, Tensor]:
        """Terms to add to the loss of `output.network`, by name, each already multiplied by its weight."""
        return {}

    def trainable_weights(self, model: Model) -> nn.Module | None:
        """A module for `loss` to use, such as a probe. The run moves it to the device, optimises it and checkpoints it.

        Called once, before any other hook. The module is no part of the saved model.
        """
        return None

    def state_dict(self) -> dict[str, Any]:
        """What a checkpoint keeps: JSON values and tensors, in dicts whose keys are texts."""
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Its tensors are on the CPU."""


def _adds_loss(callback: Callback) -> bool:
    return getattr(callback.loss, "__func__", None) is not Callback.loss


def _require_storable(value: Any, whose: str, in_list: bool = False) -> None:
    """What would come back from JSON as something else is refused too."""
    if isinstance(value, dict) and all(isinstance(key, str) and key != "tensor" for key in value):
        for item in value.values():
            _require_storable(item, whose, in_list)
    elif isinstance(value, list):
        for item in value:
            _require_storable(item, whose, in_list=True)
    elif not (isinstance(value, str | int | float | None) or (isinstance(value, Tensor) and not in_list)):
        raise InputError(
            f"a checkpoint cannot keep {value!r:.60} of {whose}.state_dict(). It takes numbers, texts, None, lists of "
            "those, tensors, and dicts whose keys are texts other than 'tensor'"
        )


@contextmanager
def _adding_nothing(model: Model, who: str) -> Iterator[None]:
    keys = model.state_dict().keys()
    yield
    if added := model.state_dict().keys() - keys:
        raise InputError(
            f"{who} added {min(added)} to the model, where it would be neither trained nor loaded again. Keep such a "
            "module in the callback, and return it from trainable_weights."
        )


class Callbacks:
    """Those of a run, by a name that a checkpoint knows them by: their class, and a number from the second on."""

    def __init__(self, callbacks: Iterable[Callback] | Callback = ()) -> None:
        self._named: dict[str, Callback] = {}
        seen: Counter[str] = Counter()
        for callback in [callbacks] if isinstance(callbacks, Callback | type) else callbacks:
            if not isinstance(callback, Callback):
                raise InputError(f"callbacks must be instances of subclasses of esib_fast.Callback, not {callback!r}")
            name, hooks = type(callback).__name__, [one for one in vars(Callback) if one.startswith("on_")]
            if unknown := [one for one in dir(callback) if one.startswith("on_") and one not in hooks]:
                raise InputError(f"{name}.{unknown[0]} would never be called; the hooks are {', '.join(hooks)}")
            seen[name] += 1
            self._named[name if seen[name] == 1 else f"{name} {seen[name]}"] = callback
        self.losses = tuple(one.loss for one in self._named.values() if _adds_loss(one))
        self.unreplayable = [name for name, one in self._named.items() if _adds_loss(one) and not one.replayable]
        self.modules = nn.ModuleDict()
        """Those of `trainable_weights`, by their callbacks' names."""
        self._warned_of: set[str] = set()

    def __bool__(self) -> bool:
        return bool(self._named)

    def make_weights(self, model: Model) -> dict[str, Tensor]:
        """Those that the callbacks bring to be optimised, by name. New ones follow from the run's seed."""
        own = {id(weight) for weight in model.parameters()}
        for name, callback in self._named.items():
            with torch.random.fork_rng(devices=[]), _adding_nothing(model, f"{name}.trainable_weights"):
                torch.default_generator.manual_seed(model.recipe.seed + 1 + len(self.modules))
                module = callback.trainable_weights(model)
            if module is None:
                continue
            if not isinstance(module, nn.Module):
                raise InputError(f"{name}.trainable_weights must return a torch module, not {type(module).__name__}")
            if not _adds_loss(callback):
                raise InputError(f"{name} has trainable_weights, but no loss that would train them")
            if any(id(weight) in own for weight in module.parameters()):
                raise InputError(f"{name}.trainable_weights holds weights of the model, which has its own optimiser")
            if any(map(nn.parameter.is_lazy, module.parameters())):
                raise InputError(f"{name}.trainable_weights has a lazy layer; give its size, such as model.width")
            self.modules[name] = module.to(model.device)
        return {name: weight for name, weight in self.modules.named_parameters() if weight.requires_grad}

    def call(self, hook: str, run: Run, *arguments: Any) -> dict[str, float]:
        """Returns what they have logged."""
        for name, callback in self._named.items():
            with _adding_nothing(run.model, f"{name}.{hook}"):
                getattr(callback, hook)(run, *arguments)
            if hook == "on_log" and name not in self._warned_of:
                self._warn_of_idle_weights(name, run.model)
        logged, run.logged = run.logged, {}
        return logged

    def _warn_of_idle_weights(self, name: str, model: Model) -> None:
        """Those of its attributes that get a gradient. A callback with an optimiser looks after its own."""
        callback = self._named[name]
        held = [callback, *getattr(callback, "__dict__", {}).values()]
        if not _adds_loss(callback) or any(isinstance(one, torch.optim.Optimizer) for one in held):
            return
        weights = {one for one in held if isinstance(one, nn.Parameter)}
        weights.update(*(one.parameters() for one in held if isinstance(one, nn.Module)))
        if any(one.grad is not None for one in weights - {*model.parameters(), *self.modules.parameters()}):
            self._warned_of.add(name)
            _log.warning("The loss of %s uses weights that nothing trains. Return them from trainable_weights.", name)

    def _module_tensors(self) -> dict[str, Tensor]:
        """Each once, also if it is tied to another."""
        return dict(self.modules.named_parameters()) | dict(self.modules.named_buffers())

    def state(self) -> dict[str, Any]:
        """Of those that have a state or a loss. The others may come and go when a run is resumed."""
        states = {name: callback.state_dict() for name, callback in self._named.items()}
        for name, state in states.items():
            _require_storable(state, name)
        kept = {name: state for name, state in states.items() if state or _adds_loss(self._named[name])}
        # Copies, as a callback's own state may hold them too, and a checkpoint takes no tensor twice.
        weights = {name: tensor.detach().clone() for name, tensor in self._module_tensors().items()}
        return kept | ({_WEIGHTS: weights} if weights else {})

    def loss_tensors(self) -> list[Tensor]:
        """The state of those with a loss, which a step may change."""
        pending = [one.state_dict() for one in self._named.values() if _adds_loss(one)]
        tensors = [*self.modules.buffers()]
        while pending:
            values = pending.pop().values()
            pending += [value for value in values if isinstance(value, dict)]
            tensors += [value for value in values if isinstance(value, Tensor)]
        return tensors

    def load_state(self, states: Mapping[str, Any]) -> None:
        if missing := states.keys() - {*self._named, _WEIGHTS}:
            raise InputError(f"the run had the callback {min(missing)}; pass it again to resume")
        for name, callback in self._named.items():
            if name in states:
                callback.load_state_dict(states[name])
            elif _adds_loss(callback):
                raise InputError(f"the run did not have the loss of the callback {name}, so it is another run")
        own, kept = self._module_tensors(), states.get(_WEIGHTS, {})
        shapes = [{(name, tensor.shape) for name, tensor in tensors.items()} for tensors in (own, kept)]
        if other := shapes[0] ^ shapes[1]:
            raise InputError(f"the run had other trainable_weights, such as {min(other)[0]}, so it is another run")
        for name, tensor in own.items():
            tensor.detach().copy_(kept[name])
