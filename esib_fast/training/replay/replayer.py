"""Takes the steps of a run: by replay where a batch fits a size class that has passed its check, else eagerly."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor

from esib_fast.errors import InputError
from esib_fast.method import Example, Model
from esib_fast.runtime.devices import accelerator
from esib_fast.runtime.transfer import Staged
from esib_fast.training.callbacks import Callbacks
from esib_fast.training.data.batches import seed_generators
from esib_fast.training.optimization.learner import Optimizers
from esib_fast.training.replay.check import Snapshot, require_same
from esib_fast.training.replay.graph import GraphRecorder
from esib_fast.training.replay.padder import Padder
from esib_fast.training.replay.rates import DeviceRates
from esib_fast.training.replay.stats import ReplayStats
from esib_fast.training.replay.tape import Step, TapeRecorder

_log = logging.getLogger(__name__)

SAMPLED_BATCHES = 5000
_RECORDED_RATE = 0.25  # Of the peak rates, which the check takes. The schedule's own might be equal, or 0.
_RECORDED_SEED, _CHECKED_SEED = 1, 2

Examples = Sequence[Example]


class _Kind(NamedTuple):
    """Of a step. Each has its own recording."""

    size_class: int
    updates: bool
    measures_norm: bool


class Recorder(Protocol):
    def record(self, step: Step) -> Step:
        """May run the step several times. The result repeats its work on the device, and none of its Python."""


@dataclass(frozen=True)
class _Recording:
    staged: Staged[Any]
    replay: Step
    names: list[str]
    """Of the values that a replay returns."""


def _obstacle(model: Model, learner: Optimizers, first: Examples, processes: int, callbacks: Callbacks) -> str | None:
    if processes > 1:
        return "training on several processes"
    if model.device.type == accelerator() != "cuda":
        return f"the device {model.device}"
    if model.sizes(first) is None:
        return f"the method {model.recipe.method!r}, which cannot pad its batches"
    if model.recipe.optimizer == "lamb" and learner.dtype == torch.float16:
        return "LAMB in float16"
    if model.recipe.gradient_checkpointing:
        return "gradient_checkpointing"
    if callbacks.unreplayable:
        return f"the loss of the callback {callbacks.unreplayable[0]}, which is not marked replayable"
    return None


def make_replayer(
    model: Model,
    learner: Optimizers,
    batches: Iterable[Examples],
    stats: ReplayStats,
    processes: int = 1,
    callbacks: Callbacks | None = None,
) -> Replayer | None:
    """None if the recipe or the run rules it out. `batches` are the run's from its start, also when it is resumed."""
    setting, is_gpu = model.recipe.replay, model.device.type == "cuda"
    if setting == "off" or (setting == "auto" and not is_gpu):
        return None
    batches, callbacks = iter(batches), callbacks or Callbacks()
    first = next(batches)
    if obstacle := _obstacle(model, learner, first, processes, callbacks):
        _log.warning("Replay is off, as it does not support %s. The run goes on eagerly.", obstacle)
        return None
    sample = [first, *islice(batches, SAMPLED_BATCHES - 1)]
    recorder = partial(GraphRecorder, model.device) if is_gpu else TapeRecorder
    return Replayer(model, learner, sample, stats, recorder, callbacks)


def _frozen_by_recording(model: Model, callbacks: Callbacks) -> list[Any]:
    """Which weights there are and which are trained, and the modules' settings."""
    modules, weights = (
        [*model.modules(), *callbacks.modules.modules()],
        [*model.parameters(), *callbacks.modules.parameters()],
    )
    holders = [*modules, *(vars(module)["config"] for module in modules if "config" in vars(module))]
    attributes = chain.from_iterable(getattr(holder, "__dict__", {}).items() for holder in holders)
    settings = [value for name, value in attributes if isinstance(value, int | float | str) and name != "training"]
    modes = [module.training for module in callbacks.modules.modules()]  # The loop sets only the model's.
    return [model.recipe, settings, modes, [(weight.data_ptr(), weight.requires_grad) for weight in weights]]


class Replayer:
    """A class is recorded when its first batch comes: once for steps that end in an update, once for the others.

    The commonest class is also recorded with the gradient's norm, which no other step then has to take for the log.
    """

    def __init__(
        self,
        model: Model,
        learner: Optimizers,
        sample: Sequence[Examples],
        stats: ReplayStats,
        make_recorder: Callable[[], Recorder],
        callbacks: Callbacks,
    ) -> None:
        self._model, self._optimizers, self._stats, self._callbacks = model, learner, stats, callbacks
        self._make_recorder, self._learner = make_recorder, DeviceRates(learner, model.device)
        self._spare_examples = [one for batch in sample[:20] for one in batch]
        self._padder = Padder(model, sample, learner.total_steps)
        self.classes = self._padder.classes
        self._has_warned = self._is_stopped = False
        self._drop_recordings()

    def _drop_recordings(self) -> None:
        self._recordings: dict[_Kind, _Recording | None] = {}
        self._recorder, self._frozen = self._make_recorder(), _frozen_by_recording(self._model, self._callbacks)
        self._optimizers.keep_in_place()

    def notice_changes(self) -> None:
        """After a callback, which may have changed the model so that its recordings no longer hold."""
        if _frozen_by_recording(self._model, self._callbacks) != self._frozen:
            self._drop_recordings()

    def step(self, examples: Examples, wants_norm: bool = False) -> dict[str, Tensor]:
        """As `Model.step`, with the learner's measures. The caller seeds the generators."""
        self._optimizers.advance()
        updates, recording = self._optimizers.has_updated, None
        size_class, batch = (None, None) if self._is_stopped else self._padder.pad(examples)
        has_norm_anyway = bool(self._model.recipe.clip_norm)
        measures = wants_norm and updates and not has_norm_anyway and size_class in (None, self.classes.commonest)
        self._optimizers.measures_norm = measures
        if size_class is not None:
            recording = self._recording(_Kind(size_class, updates, measures), examples)
        self._learner.prepare(updates, self._optimizers.rates)
        if size_class is None or batch is None or recording is None:
            return self._eager(self._model.collate(examples))
        recording.staged.load(batch)
        self._stats.note_replay(size_class, examples, len(batch.tokens.ids))
        return dict(zip(recording.names, recording.replay().unbind(), strict=True))

    def _recording(self, kind: _Kind, examples: Examples) -> _Recording | None:
        if kind not in self._recordings:
            recording = self._try_to_record(kind.size_class, kind.updates, examples)  # It may drop all the others.
            self._recordings[kind] = recording
        return self._recordings[kind]

    def _eager(self, batch: Any) -> dict[str, Tensor]:
        return self._model.step(batch, self._learner) | self._optimizers.take_measures()

    def _try_to_record(self, size_class: int, updates: bool, examples: Examples) -> _Recording | None:
        """Whatever happens, weights, moments and generators are afterwards as they were."""
        device, snapshot = self._model.device, None
        with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
            try:
                snapshot = Snapshot(self._optimizers, self._callbacks.loss_tensors())
                recording = self._record(size_class, updates, examples, snapshot)
                snapshot.restore()
                return recording
            except InputError:
                raise
            except Exception as error:  # A fault of the step itself shows again in the eager step.
                out_of_memory = isinstance(error, torch.OutOfMemoryError | MemoryError)
                cause = str(error).strip().partition("\n")[0]
            # Only here is the error gone, and with it the memory of the step that it ended.
            if snapshot is not None:
                snapshot.restore(after_failure=True)
        if out_of_memory:  # The eager steps may need the memory that the other recordings hold.
            self._is_stopped = True
            self._drop_recordings()
            _log.warning("Replay is off, as a recorded step does not fit in memory. The run goes on eagerly.")
        elif not self._has_warned:
            _log.warning("A size class cannot be replayed: %s. The run goes on, eagerly for any such class.", cause)
        self._has_warned = True
        return None

    def _record(self, size_class: int, updates: bool, examples: Examples, snapshot: Snapshot) -> _Recording:
        """It is recorded with another batch, rate and seed than it is checked with, so that a frozen one shows."""
        model, sizes, names = self._model, self.classes[size_class], list[str]()
        staged = Staged(model.padded(self._another_batch(examples, size_class), sizes), model.device)

        def step() -> Tensor:
            values = self._eager(staged.batch)
            names[:] = values
            return torch.stack(list(values.values()))

        self._learner.prepare(updates, [_RECORDED_RATE * peak for peak in self._optimizers.peak_rates])
        seed_generators(model.device, _RECORDED_SEED)
        replay = self._recorder.record(step)

        self._learner.prepare(updates, self._optimizers.peak_rates)
        batch = model.padded(examples, sizes)
        staged.load(batch)
        fresh = Staged(batch, model.device).batch  # With its own Python values, unlike the recorded one.
        require_same(
            lambda: torch.stack(list(self._eager(fresh).values())), replay, snapshot, model.device, _CHECKED_SEED
        )
        return _Recording(staged, replay, names)

    def _another_batch(self, examples: Examples, size_class: int) -> Examples:
        """One that the class holds. Only a batch of one example may have none."""
        if len(examples) > 1:
            return examples[1:]
        limits = self.classes[size_class]
        others = ([one] for one in self._spare_examples if one != examples[0])
        return next(
            batch
            for batch in chain(others, [examples])
            if all(size <= limits.get(name, 0) for name, size in (self._model.sizes(batch) or {}).items())
        )
