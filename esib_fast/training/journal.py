"""What a run shows while it trains: a progress bar, log lines, and `metrics.jsonl`."""

import json
import logging
import math
import time
from datetime import timedelta
from pathlib import Path
from typing import Any, Self

import torch
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from torch import Tensor

from esib_fast.errors import InputError

METRICS = "metrics.jsonl"

_log = logging.getLogger(__name__)

_STEPS_IN_A_RECORD = 50  # Losses stay on the device for so long, since reading them makes the host wait.
_SECONDS_BETWEEN_LINES = 30


class Journal:
    def __init__(self, folder: Path, epochs: int, total_steps: int) -> None:
        self._path, self._epochs, self._total_steps = folder / METRICS, epochs, total_steps
        self._pending: list[dict[str, Tensor]] = []
        self._started = self._last_line = time.monotonic()
        self.steps = 0
        console = Console(stderr=True)
        columns = TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
        self._bar = Progress(*columns, "left", console=console, transient=True, disable=not console.is_terminal)
        self._task = self._bar.add_task("training", total=total_steps)

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    def add_step(self, epoch: int, losses: dict[str, Tensor], ends_epoch: bool) -> None:
        self.steps += 1
        self._pending.append(losses)
        self._bar.advance(self._task)
        if len(self._pending) < _STEPS_IN_A_RECORD and not ends_epoch:
            return
        table = torch.stack([step[name] for step in self._pending for name in losses]).view(-1, len(losses))
        means = dict(zip(losses, table.mean(0).tolist(), strict=True))
        self._pending.clear()
        if broken := [name for name, mean in means.items() if not math.isfinite(mean)]:
            raise InputError(
                f"training diverged by step {self.steps}, in epoch {epoch}: {', '.join(broken)} not finite. "
                "Lower learning_rate and encoder_learning_rate, or set clip_norm."
            )
        self.record(epoch, means)

        totals = "  ".join(f"{name} {mean:.3f}" for name, mean in means.items() if name.endswith("/loss"))
        summary = f"epoch {epoch}/{self._epochs}  {totals}"
        self._bar.update(self._task, description=summary)
        if ends_epoch or (self._bar.disable and time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES):
            left = timedelta(seconds=round(self.seconds / self.steps * (self._total_steps - self.steps)))
            _log.info("%s  step %d/%d  %s left", summary, self.steps, self._total_steps, left)
            self._last_line = time.monotonic()

    def record(self, epoch: int, values: dict[str, Any]) -> None:
        line = json.dumps({"epoch": epoch, "step": self.steps, "seconds": round(self.seconds, 1), **values})
        try:
            with self._path.open("a", encoding="utf-8") as file:
                print(line, file=file)
        except OSError as error:
            raise InputError(f"{self._path} cannot be written: {error}") from error
