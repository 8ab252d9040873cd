"""Writes a run's checkpoints, on an accelerator while the training goes on."""

from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Self

import torch

from esib_fast.runtime.backup import Backup
from esib_fast.saved.checkpoint import Checkpoint, Contents

_IN_THE_FOREGROUND = ("cpu",)  # There a thread would take the training's own cores, and a second copy of its memory.


class CheckpointWriter:
    """One file is written at a time, and it replaces the last only when whole. A failure is raised by the next call.

    Leaving the block lets the file be finished, so that a run that ends in an error keeps it.
    """

    def __init__(self, path: Path, device: torch.device) -> None:
        self._path, self._in_background = path, device.type not in _IN_THE_FOREGROUND
        self._pending: Future[None] | None = None
        self.step = 0
        """That of the checkpoint on disk, or 0."""

    def __enter__(self) -> Self:
        self._thread = ThreadPoolExecutor(1, "checkpoint")
        return self

    def __exit__(self, *_: object) -> None:
        self._thread.shutdown()

    def start(self, checkpoint: Checkpoint, step: int) -> None:
        """The run may change its state at once. Raises `FloatingPointError` if a tensor is not finite."""
        self.wait()
        contents = Contents.of(checkpoint)
        if not self._in_background:
            return self._write(contents, step)
        backup = Backup(list(contents.tensors.values()))

        def write() -> None:
            self._write(replace(contents, tensors=dict(zip(contents.tensors, backup.on_host(), strict=True))), step)

        self._pending = self._thread.submit(write)

    def wait(self) -> None:
        pending, self._pending = self._pending, None
        if pending is not None:
            pending.result()

    def _write(self, contents: Contents, step: int) -> None:
        contents.write(self._path)
        self.step = step
