"""The parts of a run one by one, so that each can be timed."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from esib_fast.method import Example
from esib_fast.saved.model import load_weights, save_model
from esib_fast.training.loop.trainer import Loop
from esib_fast.training.optimization.learner import Optimizers


class Rehearsal(Loop):
    """A loop that trains on the batches that it is given, in place of its epochs."""

    @contextmanager
    def running(self) -> Iterator[None]:
        self._prepare()
        self._run.total_steps = 0  # So no step ends the run.
        with self._journal, self._writer:
            yield

    @property
    def learner(self) -> Optimizers:
        return self._learner

    @property
    def size_classes(self) -> tuple[int, int]:
        """How many have been replayed, and how many the run has."""
        return len(self._stats.classes), len(self._replayer.classes) if self._replayer else 0

    @property
    def replayed_share(self) -> float:
        return self._stats.summary()["replayed_share"]

    @property
    def peak_mb(self) -> float:
        """As in the run's metrics."""
        return self._journal.take_means()["peak_memory_mb"]

    def train(self, batches: Sequence[Sequence[Example]]) -> None:
        self._train(batches, is_validated=False)

    def checkpoint(self) -> None:
        self._checkpoint_if_due(anyway=True)
        self._writer.wait()

    def save(self) -> None:
        save_model(self._model, self._folder.path)

    def load(self) -> None:
        """As for the final scores."""
        load_weights(self._model, self._folder.path)

    def _log_step(self, ends_epoch: bool) -> None:
        """Reading the losses waits for the device. They mean nothing to a reader."""
        self._journal.take_means()
