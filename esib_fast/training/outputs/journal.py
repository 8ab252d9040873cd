"""What a run shows while it trains: a progress bar, log lines, `metrics.jsonl` and TensorBoard."""

import json
import logging
import math
import resource
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from statistics import fmean
from typing import Any, Self, TextIO, cast

import torch
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from torch import Tensor

from esib_fast.errors import InputError
from esib_fast.saved.checkpoint import JournalState
from esib_fast.saved.run import BOARD, METRICS
from esib_fast.training.optimization.learner import GRADIENT_NORM
from esib_fast.training.outputs.ownership import clear_board
from esib_fast.training.outputs.terminal import Losable, drop_lost_output
from esib_fast.training.processes import World

_log = logging.getLogger(__name__)

_STEPS_IN_A_RECORD = 50  # Losses stay on the device for so long, since reading them makes the host wait.
_SECONDS_BETWEEN_LINES = 30


def _peak_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.max_memory_reserved(device)  # Unlike the allocated memory, this counts a graph's pool.
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def _numbers(record: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, float]]:
    """Each with its path in the record."""
    for name, value in record.items():
        if isinstance(value, Mapping):
            yield from _numbers(value, f"{prefix}{name}/")
        elif isinstance(value, int | float) and name != "step":
            yield prefix + name, value


class Journal:
    """Raises `FloatingPointError` when it reads a loss that is not finite."""

    def __init__(
        self, folder: Path, tensorboard: bool, epochs: int, total_steps: int, world: World, device: torch.device
    ) -> None:
        self._folder, self._tensorboard = folder, tensorboard
        self._epochs, self._total_steps, self._world, self._device = epochs, total_steps, world, device
        self._board: Any = None
        self._unread: list[dict[str, Tensor]] = []
        self._unrecorded: list[dict[str, float]] = []
        self._records: list[dict[str, Any]] = []
        self._started = self._last_line = time.monotonic()
        self._problems, self._last_record = 0, self._started
        self.steps = 0
        console = Console(file=cast(TextIO, Losable(sys.stderr)))
        columns = TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
        hidden = bool(world.rank) or not console.is_terminal
        self._bar = Progress(*columns, "left", console=console, transient=True, disable=hidden)

    def __enter__(self) -> Self:
        """The files start over, with the records of the loaded state."""
        self._world.on_rank_zero(lambda: self._write(self._records, "w"))
        self._task = self._bar.add_task("training", total=self._total_steps, completed=self.steps)
        self._bar.start()
        self._last_record = time.monotonic()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            drop_lost_output()
            self._bar.stop()
        if self._board:
            with suppress(OSError):  # Every record was flushed, or its failure reported.
                self._board.close()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    def state(self) -> JournalState:
        self._read_losses()
        return JournalState(self.steps, self.seconds, self._records, self._unrecorded)

    def load_state(self, state: JournalState) -> None:
        self.steps, self._records, self._unrecorded = state.steps, state.records, state.losses
        self._started = time.monotonic() - state.seconds

    def add_step(self, values: dict[str, Tensor], problems: int) -> None:
        """`values` are this process's shares of the loss terms, and after an update the norms of the gradients."""
        self.steps += 1
        self._problems += problems
        self._unread.append(values)
        self._bar.advance(self._task)

    @property
    def is_full(self) -> bool:
        return len(self._unread) + len(self._unrecorded) >= _STEPS_IN_A_RECORD

    @property
    def has_norm(self) -> bool:
        """Whether a step since the last record has measured its gradient's norm."""
        steps: list[Mapping[str, Any]] = [*self._unrecorded, *self._unread]
        return any(name.endswith(f"/{GRADIENT_NORM}") for step in steps for name in step)

    @property
    def first_means(self) -> dict[str, float]:
        return next((record for record in self._records if "learning_rate" in record), {})

    def take_means(self) -> dict[str, float]:
        """Of the steps since the last call, with their speed, and the most memory that the process has held so far."""
        self._read_losses()
        names = dict.fromkeys(name for step in self._unrecorded for name in step)
        means = {name: fmean(step[name] for step in self._unrecorded if name in step) for name in names}
        speed = self._problems / (time.monotonic() - self._last_record)
        self._unrecorded, self._problems = [], 0
        return means | {"problems_per_s": round(speed, 1), "peak_memory_mb": round(_peak_bytes(self._device) / 1e6, 1)}

    def show(self, epoch: int, means: Mapping[str, float], ends_epoch: bool) -> None:
        totals = "  ".join(f"{name} {mean:.3f}" for name, mean in means.items() if name.endswith("/loss"))
        summary = f"epoch {epoch}/{self._epochs}  {totals}"
        self._bar.update(self._task, description=summary)
        if ends_epoch or (self._bar.disable and time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES):
            left = timedelta(seconds=round(self.seconds / self.steps * (self._total_steps - self.steps)))
            _log.info("%s  step %d/%d  %s left", summary, self.steps, self._total_steps, left)
            self._last_line = time.monotonic()

    def _read_losses(self) -> None:
        if not self._unread:
            return
        flat = torch.stack([value for values in self._unread for value in values.values()])
        numbers = iter(self._world.sum(flat.cpu()).tolist())
        for step, values in enumerate(self._unread, self.steps - len(self._unread) + 1):
            read = {name: next(numbers) for name in values}
            # Every process has the whole norm. It is not finite where loss scaling has skipped the update.
            norms = {name: read.pop(name) / self._world.size for name in values if name.endswith(f"/{GRADIENT_NORM}")}
            if broken := [name for name, loss in read.items() if not math.isfinite(loss)]:
                raise FloatingPointError(f"{', '.join(broken)} of step {step}")
            self._unrecorded.append(read | {name: norm for name, norm in norms.items() if math.isfinite(norm)})
        self._unread.clear()

    def record(self, epoch: int, values: dict[str, Any]) -> None:
        self._records.append({"epoch": epoch, "step": self.steps, "seconds": round(self.seconds, 1), **values})
        self._world.on_rank_zero(lambda: self._write(self._records[-1:], "a"))
        self._last_record = time.monotonic()  # So a validation does not count against the speed.

    def _write(self, records: Sequence[Mapping[str, Any]], mode: str) -> None:
        try:
            with (self._folder / METRICS).open(mode, encoding="utf-8") as file:
                file.writelines(json.dumps(record) + "\n" for record in records)
            if self._tensorboard:
                self._add_to_board(records)
        except OSError as error:
            raise InputError(f"the metrics in {self._folder} cannot be written: {error}") from error

    def _add_to_board(self, records: Sequence[Mapping[str, Any]]) -> None:
        """It starts empty, so a resumed run shows none of the steps that it takes again."""
        if self._board is None:
            from torch.utils.tensorboard import SummaryWriter

            clear_board(self._folder)
            self._board = SummaryWriter(str(self._folder / BOARD))
        for record in records:
            for path, number in _numbers(record):
                self._board.add_scalar(path, number, record["step"])
        self._board.flush()
