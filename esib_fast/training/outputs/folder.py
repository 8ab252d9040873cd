"""A run's folder: who may write to it, and how far the run in it has come."""

import fcntl
import logging
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from enum import Enum, auto
from importlib.util import find_spec
from pathlib import Path

from esib_fast.errors import InputError
from esib_fast.saved.description import settle_model
from esib_fast.saved.files import partial
from esib_fast.saved.run import CHECKPOINT, DESCRIPTION, MANIFEST, METRICS, RESULTS
from esib_fast.training.outputs.ownership import REPLACEMENT, RUN_FILES, remove, require_own, require_unread, usable
from esib_fast.training.processes import World

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Output:
    """The arguments of `train` that say where a run writes, and how."""

    folder: Path
    overwrite: bool = False
    resume: bool = False
    checkpoint_seconds: float = 300
    tensorboard: bool = False

    def __post_init__(self) -> None:
        if self.resume and self.overwrite:
            raise InputError("give either --resume or --overwrite, not both")
        if not self.checkpoint_seconds >= 0:
            raise InputError(f"checkpoint_seconds must be at least 0, not {self.checkpoint_seconds}")
        if self.tensorboard and find_spec("tensorboard") is None:
            raise InputError("--tensorboard needs the tensorboard package: pip install tensorboard")


@dataclass(frozen=True)
class Folder:
    given: Path
    path: Path
    """Leads to the folder that was opened, whatever has become of its name. All files are reached through it."""

    @property
    def name(self) -> Path:
        """What the user would call it now."""
        return self.given if self.has_its_name else Path(os.path.realpath(self.path))

    @property
    def has_its_name(self) -> bool:
        return os.path.realpath(self.given) == os.path.realpath(self.path)

    @property
    def replacement(self) -> "Folder":
        return Folder(self.given / REPLACEMENT, self.path / REPLACEMENT)


class Stage(Enum):
    NEW = auto()
    STARTED = auto()
    """It has a manifest, and no checkpoint yet."""
    STOPPED = auto()
    FINISHED = auto()


@contextmanager
def claimed(given: Path, world: World) -> Iterator[Folder]:
    """Keeps other runs out. An error that leaves the block calls the folder by its name."""
    with ExitStack() as stack:
        path = world.on_rank_zero(lambda: stack.enter_context(_locked(given)))
        folder = Folder(given, given if world.rank else path)  # The other processes only read, and only at the start.
        try:
            yield folder
        except InputError as error:
            error.args = (re.sub(rf"{re.escape(str(path))}(?!\d)", lambda _: str(folder.name), str(error)),)
            raise
        finally:
            if not folder.has_its_name:
                _log.warning("%s was moved during the run, whose files went with it to %s", given, folder.name)


@contextmanager
def _locked(folder: Path) -> Iterator[Path]:
    """Folders that are made here are removed again if they stay empty."""
    with usable(folder):
        made = [path for path in (folder, *folder.parents) if not path.exists()]
        folder.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(folder, os.O_RDONLY)
    path = Path(f"/proc/{os.getpid()}/fd/{descriptor}")
    if not os.path.isdir(path):  # There is no /proc.
        path = folder.resolve()
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            made = []
            raise InputError(f"{folder} is in use by a run that is still training") from None
        except OSError:  # Some network file systems cannot lock a folder.
            pass
        yield path
    finally:
        with suppress(OSError):
            for own in made if Folder(folder, path).has_its_name else ():
                own.rmdir()
        os.close(descriptor)


def survey(folder: Path, output: Output, inputs: Iterable[str | os.PathLike[str]]) -> tuple[Stage, bool]:
    """The stage of the run to carry out, and whether it lies in the folder's `replacement`."""
    replacement = folder / REPLACEMENT
    is_being_replaced = os.path.exists(replacement / MANIFEST)
    if output.resume and not is_being_replaced and _is_finished(folder):
        stage, replaces = Stage.FINISHED, False
    else:
        require_unread(folder, inputs)
        require_own(folder)
        if output.overwrite:
            stage, replaces = Stage.NEW, any(os.path.lexists(folder / name) for name in (REPLACEMENT, *RUN_FILES))
        else:
            stage, replaces = _stage(replacement if is_being_replaced else folder, folder, output), is_being_replaced
    with usable(folder):
        for own in (folder, replacement) if is_being_replaced else (folder,):
            _remove_unfinished_files(own)
        if not is_being_replaced and replacement.is_dir():  # A kill has cut its removal short.
            remove(replacement, *RUN_FILES)
            with suppress(OSError):
                replacement.rmdir()
    return stage, replaces


def _is_finished(folder: Path) -> bool:
    return all(os.path.exists(folder / name) for name in (RESULTS, MANIFEST))


def _stage(run: Path, folder: Path, output: Output) -> Stage:
    found = [name for name in RUN_FILES if (run / name).exists()]
    if not found:
        return Stage.NEW
    if output.resume and _is_finished(run):
        return Stage.FINISHED
    if output.resume and CHECKPOINT in found:
        return Stage.STOPPED
    if output.resume and set(found) <= {MANIFEST, METRICS}:
        return Stage.NEW if run == folder else Stage.STARTED
    what = "a model" if found[0] == DESCRIPTION else "a run"
    lack = f" but no {CHECKPOINT} to resume from" if output.resume else ""
    offer = "pass --resume to continue it, " if CHECKPOINT in found else ""
    raise InputError(
        f"{folder} already holds {what} ({(run / found[0]).relative_to(folder)}){lack}; "
        f"{offer}choose another folder, or pass --overwrite"
    )


def _remove_unfinished_files(folder: Path) -> None:
    """A save that was killed leaves its `.partial` file, and beside it the temporary file of safetensors."""
    partials = [path for name in RUN_FILES if (path := partial(folder / name)).exists()]
    settle_model(folder)
    if partials:
        for path in *folder.glob(".tmp??????"), *partials:
            path.unlink(missing_ok=True)
