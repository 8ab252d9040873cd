"""A run's folder: its files, who may write to it, and how far the run in it has come."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import Enum, auto
from importlib.util import find_spec
from pathlib import Path

from esib_fast.errors import InputError
from esib_fast.saved.description import settle_model
from esib_fast.saved.files import partial
from esib_fast.saved.run import BOARD, CHECKPOINT, MANIFEST, METRICS, MODEL_FILES, PREDICTIONS, RESULTS, read_object

# Removed in this order, what remains at any moment passes neither for a run to resume nor for a model.
_RUN_FILES = (CHECKPOINT, MANIFEST, RESULTS, *MODEL_FILES, METRICS, PREDICTIONS)


@dataclass(frozen=True)
class Output:
    """The arguments of `train` that say where a run writes, and how."""

    folder: Path
    overwrite: bool
    resume: bool
    checkpoint_seconds: float
    tensorboard: bool

    def __post_init__(self) -> None:
        if self.resume and self.overwrite:
            raise InputError("give either --resume or --overwrite, not both")
        if not self.checkpoint_seconds >= 0:
            raise InputError(f"checkpoint_seconds must be at least 0, not {self.checkpoint_seconds}")
        if self.tensorboard and find_spec("tensorboard") is None:
            raise InputError("--tensorboard needs the tensorboard package: pip install tensorboard")


class Stage(Enum):
    NEW = auto()
    STARTED = auto()
    FINISHED = auto()


@contextmanager
def claimed(output: Output) -> Iterator[Stage]:
    """Keeps other runs out. Folders that are made here are removed again if they stay empty."""
    folder = output.folder
    with _usable(folder):
        made = [path for path in (folder, *folder.parents) if not path.exists()]
        folder.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            made = []
            raise InputError(f"{folder} is in use by a run that is still training") from None
        except OSError:  # Some network file systems cannot lock a folder.
            pass
        stage = Stage.NEW if output.overwrite else _stage(folder, output.resume)
        with _usable(folder):
            _remove_unfinished_files(folder)
        yield stage
    finally:
        os.close(descriptor)
        with suppress(OSError):
            for path in made:
                path.rmdir()


def _stage(folder: Path, resume: bool) -> Stage:
    found = [name for name in _RUN_FILES if (folder / name).exists()]
    if not found:
        return Stage.NEW
    if resume and RESULTS in found and MANIFEST in found:
        return Stage.FINISHED
    if resume and CHECKPOINT in found:
        return Stage.STARTED
    # Other programs write files of these names too.
    if resume and set(found) <= {MANIFEST, METRICS} and "start_sha256" in (read_object(folder / MANIFEST) or {}):
        return Stage.NEW
    lack = f" but no {CHECKPOINT} to resume from" if resume else ""
    offer = "pass --resume to continue it, " if CHECKPOINT in found else ""
    raise InputError(
        f"{folder} already holds a run ({found[0]}){lack}; {offer}choose another folder, or pass --overwrite"
    )


def _remove_unfinished_files(folder: Path) -> None:
    """A save that was killed leaves its `.partial` file, and beside it the temporary file of safetensors."""
    partials = [path for name in _RUN_FILES if (path := partial(folder / name)).exists()]
    settle_model(folder)
    if partials:
        for path in *folder.glob(".tmp??????"), *partials:
            path.unlink(missing_ok=True)


def clear(folder: Path) -> None:
    """Removes only the files that a run writes."""
    remove(folder, *_RUN_FILES)
    clear_board(folder)


def clear_board(folder: Path) -> None:
    remove(folder / BOARD, *(path.name for path in (folder / BOARD).glob("events.out.tfevents.*")))


def remove(folder: Path, *names: str) -> None:
    with _usable(folder):
        for name in names:
            (folder / name).unlink(missing_ok=True)


@contextmanager
def _usable(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{folder} cannot be used for the run: {error.strerror}") from error
