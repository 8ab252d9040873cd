"""The training loop."""

import logging
import math
import signal
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

import msgspec
from torch import Tensor

from esib_fast.errors import InputError
from esib_fast.evaluation.records import NetworkScores
from esib_fast.method import Example, Model
from esib_fast.runtime.devices import is_emulated
from esib_fast.saved.checkpoint import Checkpoint, LoopState
from esib_fast.saved.files import loading
from esib_fast.saved.manifest import Manifest
from esib_fast.saved.model import load_model, save_model
from esib_fast.saved.results import EarlyStop, ReplaySummary, Results, Validation
from esib_fast.saved.run import CHECKPOINT, DESCRIPTION
from esib_fast.training.callbacks import Callbacks, Run
from esib_fast.training.data.batches import own_part, prefetched, seed_step
from esib_fast.training.data.epochs import Epochs
from esib_fast.training.loop.divergence import diverged_losses
from esib_fast.training.loop.interrupts import Interrupts
from esib_fast.training.loop.selection import ModelSelection
from esib_fast.training.optimization.learner import Optimizers
from esib_fast.training.outputs.checkpoints import CheckpointWriter
from esib_fast.training.outputs.folder import Folder, Output
from esib_fast.training.outputs.journal import Journal
from esib_fast.training.processes import World
from esib_fast.training.replay.replayer import Replayer, make_replayer
from esib_fast.training.replay.stats import ReplayStats
from esib_fast.training.scores import validation_scores

_log = logging.getLogger(__name__)

_NOT_DUE, _TIME_IS_UP = -1, 0  # Below the numbers of the signals, which win over them.


class Loop:
    """A checkpoint follows an update, so it holds no gradients.

    It also comes before each validation, and is on disk before that saves a model. Whatever stops the run after that,
    resuming validates and saves the same weights again, so the saved model is always the one that the results describe.
    """

    def __init__(
        self,
        model: Model,
        epochs: Epochs,
        callbacks: Callbacks,
        manifest: Manifest,
        output: Output,
        folder: Folder,
        world: World,
    ) -> None:
        self._model, self._epochs, self._callbacks = model, epochs, callbacks
        self._manifest, self._output, self._folder, self._world = manifest, output, folder, world
        self._selection = ModelSelection(model.recipe, bool(epochs.data.valid))
        if model.recipe.gradient_checkpointing and model.device.type == "mps":
            raise InputError("gradient_checkpointing cannot be used on mps, where torch would not repeat its dropout")
        model.prepare_training(callbacks.losses)
        self._learner = Optimizers(model, epochs.steps, world.size, epochs.tokens, callbacks.make_weights(model))
        self._run = Run(model, folder.name, self._learner.total_steps, is_leader=world.rank == 0)
        last_epoch = math.ceil(self._run.total_steps / epochs.steps)
        self._journal = Journal(folder.path, output.tensorboard, last_epoch, self._run.total_steps, world, model.device)
        self._interrupts, self._stats = Interrupts(), ReplayStats()
        self._replayer: Replayer | None = None
        self._writer = CheckpointWriter(folder.path / CHECKPOINT, model.device)
        self._checkpoint_time = time.monotonic()

    def _state(self) -> LoopState:
        return LoopState(
            saved=self._selection.saved,
            best=self._selection.best,
            without_gain=self._selection.without_gain,
            steps_per_epoch=self._epochs.steps,
            examples=len(self._epochs.examples),
            journal=self._journal.state(),
            learner=self._learner.state(),
            replay=asdict(self._stats),
            callbacks=self._callbacks.state(),
            own_augmentation=self._epochs.has_own_augmentation,
            should_stop=self._run.should_stop,
        )

    def resume(self, state: LoopState, remeasures: bool) -> None:
        """`remeasures` is for a run whose stored scores are of other problems, or by another judge."""
        run, epochs, selection = self._run, self._epochs, self._selection
        with loading(self._folder.path / CHECKPOINT):
            if state.own_augmentation != epochs.has_own_augmentation:
                article = "an" if state.own_augmentation else "no"
                raise ValueError(f"the run had {article} augment function; resume it likewise")
            self._callbacks.load_state(state.callbacks)
            self._learner.load_state(state.learner)
            self._stats = msgspec.convert(state.replay, ReplayStats)
        self._journal.load_state(state.journal)
        selection.saved, selection.best, selection.without_gain = state.saved, state.best, state.without_gain
        self._writer.step = run.step = state.journal.steps
        run.epoch, run.should_stop = math.ceil(run.step / epochs.steps), state.should_stop
        _log.info("Resuming after step %d", run.step)
        is_same = state.examples in (None, len(epochs.examples)) and epochs.own_steps == epochs.steps
        if not is_same and self._manifest.problems_changed_at is None:
            _log.warning("The run will not repeat bit for bit, since this release makes other batches of its problems")
        if remeasures and selection.best.valid:
            selection.remeasure(self._world.on_rank_zero(self._scores_of_saved_model))

    def _scores_of_saved_model(self) -> NetworkScores:
        """None if it has the checkpoint's weights, whose validation comes next."""
        if not self._epochs.data.valid or not (self._folder.path / DESCRIPTION).exists():
            return {}
        saved = load_model(self._folder.path).to(self._model.device)
        if saved.recipe != self._model.recipe:  # The run has chosen a setting that its release lacked.
            saved.recipe = self._model.recipe
            save_model(saved, self._folder.path)
        if all(map(Tensor.equal, saved.parameters(), self._model.parameters())):
            return {}
        _log.info("Validating the model of epoch %d again, to compare later ones with", self._selection.saved.epoch)
        return validation_scores(saved, self._epochs.data.valid, {})[0]

    def _prepare(self) -> None:
        model, learner, processes = self._model, self._learner, self._world.size
        precision = str(learner.dtype).removeprefix("torch.")
        rounding = f" with {learner.rounding} products" if learner.rounding else ""
        several = f", with {processes} processes" if processes > 1 else ""
        _log.info("Training on %s in %s%s%s", model.device, precision, rounding, several)
        if is_emulated(learner.dtype, model.device):
            _log.warning(
                "This processor has no %s instructions, so training may take 20 times as long as in float32. "
                "Set precision=fast, which rounds only where that is faster.",
                precision,
            )
        self._replayer = make_replayer(model, learner, self._epochs.sample(), self._stats, processes, self._callbacks)

    def fit(self) -> Results:
        """The results still lack the saved model's scores."""
        self._prepare()
        try:
            with self._interrupts, self._journal, self._writer:
                self._notify("on_train_start")
                self._callbacks.state()  # A state that no checkpoint could keep is refused before any work.
                epoch = max(1, self._run.epoch)
                while not (cause := self._epoch(epoch)):
                    epoch += 1
                self._world.on_rank_zero(self._writer.wait)
                self._notify("on_train_end")
        except InputError as error:
            step = self._writer.step if self._run.is_leader else 0
            kept = f"\nThe checkpoint of step {step} is kept." if step else ""
            raise InputError(f"{error}{kept}") from error
        stopped = None
        if cause != "epochs":
            _log.info("Stopped after step %d, by %s", self._run.step, cause)
            stopped = EarlyStop(cause, epoch, self._run.step)
        epochs, saved, best = self._epochs, self._selection.saved, self._selection.best
        return Results(
            training_problems=len(epochs.examples),
            own_splits=epochs.data.own_splits,
            fine_tuned=self._manifest.start_sha256 is not None,
            data_sets=epochs.data.data_sets if epochs.sources else None,
            sources=epochs.sources,
            seconds=round(self._journal.seconds, 1),
            epoch=saved.epoch,
            best=best if best.valid and best.epoch != saved.epoch else None,
            stopped=stopped,
            replay=ReplaySummary(**self._stats.summary()),
            left_out=epochs.data.left_out + epochs.left_out,
        )

    def _epoch(self, epoch: int) -> str | None:
        """What is left of it. Returns what ends the run, if anything does."""
        run, recipe = self._run, self._model.recipe
        run.epoch, done = epoch, run.step - (epoch - 1) * self._epochs.steps
        is_due = epoch % recipe.valid_every == 0
        if not done:
            self._notify("on_epoch_start")
        if not (done and run.should_stop):  # Else it was resumed from the checkpoint before its last validation.
            self._train(self._epochs.batches(epoch)[done : done + run.total_steps - run.step], is_due)

        is_validated = is_due or run.should_stop or run.step == run.total_steps
        if is_validated:
            self._validate()
        self._notify("on_epoch_end")
        if run.should_stop and not is_validated:
            self._validate()

        if run.step == recipe.epochs * self._epochs.steps:
            return "epochs"
        if run.step == run.total_steps:
            return "max_steps"
        return "callback" if run.should_stop else "patience" if self._selection.is_out_of_patience else None

    def _train(self, batches: Sequence[Sequence[Example]], is_validated: bool) -> None:
        model, run, learner = self._model.train(), self._run, self._learner
        try:
            for place, (batch, step) in enumerate(zip(batches, self._steps_on(batches), strict=True), 1):
                seed_step(model, run.step, self._world)
                self._journal.add_step(step(), len(batch))
                self._stats.note_step(batch)
                run.step, is_last = run.step + 1, place == len(batches)
                if is_last or self._journal.is_full or (run.should_stop and learner.has_updated):
                    self._log_step(is_last)
                if learner.has_updated:
                    is_ending = run.should_stop or run.step == run.total_steps
                    self._checkpoint_if_due(anyway=is_ending or (is_last and is_validated))
                    if is_ending:
                        return
        except FloatingPointError as error:
            raise self._diverged(f"{error} not finite") from None

    def _steps_on(self, batches: Sequence[Sequence[Example]]) -> Iterator[Callable[[], dict[str, Tensor]]]:
        """Each gives its loss terms and the learner's measures.

        The gradient's norm takes some 3% of a step, so one for each record must do.
        """
        model, learner, replayer = self._model, self._learner, self._replayer
        if replayer is not None:
            yield from (partial(replayer.step, examples, not self._journal.has_norm) for examples in batches)
            return

        def eager(batch: Any, shares: Mapping[str, float] | None) -> dict[str, Tensor]:
            learner.measures_norm = not self._journal.has_norm
            return model.step(batch, learner, shares) | learner.take_measures()

        parts = [own_part(model, batch, self._world) for batch in batches]
        for batch, (_, shares) in zip(prefetched(model, (own for own, _ in parts)), parts, strict=True):
            yield partial(eager, batch, shares)

    def _log_step(self, ends_epoch: bool) -> None:
        encoder_rate, rate = self._learner.rates
        record = self._journal.take_means() | {"learning_rate": rate, "encoder_learning_rate": encoder_rate}
        record |= self._call("on_log", dict(record))
        self._journal.record(self._run.epoch, record)
        self._journal.show(self._run.epoch, record, ends_epoch)

    def _call(self, hook: str, *arguments: Any) -> dict[str, float]:
        """Returns what the callbacks have logged. A stop that one process asks for is a stop for all."""
        if not self._callbacks:
            return {}
        was_training, self._run.folder = self._model.training, self._folder.name
        logged = self._callbacks.call(hook, self._run, *arguments)
        self._model.train(was_training)  # A callback may have evaluated it.
        if self._replayer is not None:
            self._replayer.notice_changes()
        self._run.should_stop = bool(self._world.maximum(int(self._run.should_stop)))
        return logged

    def _notify(self, hook: str, *arguments: Any) -> None:
        logged = self._call(hook, *arguments)
        # Rank 0 may be the only one that logs.
        if self._callbacks and self._world.on_rank_zero(lambda: bool(logged)):
            self._journal.record(self._run.epoch, logged)

    def _checkpoint_if_due(self, anyway: bool) -> None:
        late = time.monotonic() - self._checkpoint_time >= self._output.checkpoint_seconds
        reason = self._world.maximum(self._interrupts.pending or (_TIME_IS_UP if late else _NOT_DUE))
        if reason == _NOT_DUE and not anyway:
            return
        checkpoint = Checkpoint(self._model, self._manifest, self._state())
        self._world.on_rank_zero(lambda: self._save(checkpoint))
        self._checkpoint_time = time.monotonic()
        if reason > _TIME_IS_UP:
            self._world.on_rank_zero(self._writer.wait)
            name = signal.Signals(reason).name
            _log.warning("%s: saved a checkpoint of step %d. Add --resume to go on.", name, self._journal.steps)
            self._interrupts.deliver(reason)

    def _save(self, checkpoint: Checkpoint) -> None:
        try:
            self._writer.start(checkpoint, self._journal.steps)
        except FloatingPointError as error:
            raise self._diverged(f"{error} not finite") from None

    def _save_model(self, validation: Validation) -> None:
        """Right answers show that the last update was sound. Without any, its loss has to."""
        self._writer.wait()
        if not any(scores.answer_accuracy for scores in validation.valid.values()):
            batch = self._epochs.batches(1)[0]
            if losses := diverged_losses(self._model, batch, self._journal.first_means):
                raise self._diverged(f"after its update, {' and '.join(losses)}")
        save_model(self._model, self._folder.path)

    def _diverged(self, sign: str) -> InputError:
        return InputError(
            f"training diverged by step {self._run.step}, in epoch {self._run.epoch}: {sign}. "
            "Lower learning_rate and encoder_learning_rate, or set clip_norm."
        )

    def _validate(self) -> None:
        data, validation = self._epochs.data, Validation(self._run.epoch)
        with self._interrupts.allowed():
            if data.valid:
                self._notify("on_validation_start")
                measure = partial(validation_scores, self._model, data.valid, data.by_source("valid"))
                validation.valid, sources = self._world.on_rank_zero(measure)
                record = {"valid": validation.valid} | ({"sources": sources} if sources else {})
                self._journal.record(self._run.epoch, msgspec.to_builtins(record))
            if self._selection.add(validation):
                self._world.on_rank_zero(lambda: self._save_model(validation))
            if data.valid:
                self._notify("on_validation_end", msgspec.to_builtins(validation.valid))
