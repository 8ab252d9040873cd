"""Which files of a folder a run may replace: those that a run wrote, and that this one does not read."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from esib_fast.errors import InputError
from esib_fast.saved.description import Description
from esib_fast.saved.run import (
    BOARD,
    CHECKPOINT,
    DESCRIPTION,
    MANIFEST,
    METRICS,
    MODEL_FILES,
    PREDICTIONS,
    RESULTS,
    WEIGHTS,
)

RUN_FILES = (CHECKPOINT, MANIFEST, RESULTS, *MODEL_FILES, METRICS, PREDICTIONS)
REPLACEMENT = "overwrite.partial"
"""The folder, inside that of a run, in which the run that is to replace it trains."""

# Other programs write files of the same names. Every release has had these keys, in a file or in its first line.
_KEYS = {
    MANIFEST: "start_sha256",
    DESCRIPTION: "esib_fast_version",
    RESULTS: "training_problems",
    METRICS: "seconds",
    PREDICTIONS: "gold_equations",
}
_CHECKPOINT_MARK = b"start_sha256"  # Its header holds the manifest.
_HEAD_BYTES = 1 << 24
_TRANSFORMERS_CONFIG = "config.json"


def require_unread(folder: Path, inputs: Iterable[str | os.PathLike[str]]) -> None:
    """Refuses an input that the run would write over, whichever links lead to it."""
    written = {os.path.realpath(folder / f"{name}{end}") for name in RUN_FILES for end in ("", ".partial", ".replaced")}
    for given in inputs:
        file = "/dev/stdin" if os.fspath(given) == "-" else os.fspath(given)
        real = os.path.realpath(file) if os.path.exists(file) else ""
        if real in written or Path(real).is_relative_to(os.path.realpath(folder / REPLACEMENT)):
            raise InputError(f"the run reads {file}, and would write over it in {folder}; give it a folder of its own")


def require_own(folder: Path) -> None:
    """Refuses a folder in which a file that no run wrote has the name of a run's."""
    with usable(folder):
        if (folder / _TRANSFORMERS_CONFIG).is_file() and _holds_other_weights(folder):
            raise InputError(f"{folder} holds a Hugging Face model, not a run; give the run a folder of its own")
        is_ours = has_mark(folder / CHECKPOINT, _CHECKPOINT_MARK) or any(
            _has_key(path) for path in (folder / MANIFEST, folder / DESCRIPTION, folder / REPLACEMENT / MANIFEST)
        )
        for path in (folder / name for name in RUN_FILES if os.path.lexists(folder / name)):
            if not is_ours or path.is_dir() or _has_key(path) is False:
                raise InputError(
                    f"{path} was not written by a run, and this one would write over it; "
                    "move it, or choose another folder"
                )
    if os.path.islink(folder / REPLACEMENT) or os.path.isfile(folder / REPLACEMENT):
        raise InputError(f"{folder / REPLACEMENT} was not written by a run; move it, or choose another folder")


def _holds_other_weights(folder: Path) -> bool:
    """Ours would replace them, or be loaded in their place."""
    if not has_mark(folder / _TRANSFORMERS_CONFIG, b'"model_type"'):
        return False
    if not (folder / WEIGHTS).exists():
        return not (folder / MANIFEST).exists()
    try:
        Description.read(folder).require_unchanged(folder, WEIGHTS)
    except InputError:
        return True
    return False


def _has_key(path: Path) -> bool | None:
    """None if the file cannot tell: it has no key to look for, or is empty or damaged."""
    if path.name not in _KEYS or not path.is_file():
        return None
    with path.open("rb") as file:
        content = file.readline() if path.suffix == ".jsonl" else file.read()
    try:
        record = json.loads(content)
    except (ValueError, RecursionError):
        return False if content and path.name == PREDICTIONS else None  # Ours are written whole or not at all.
    return isinstance(record, dict) and _KEYS[path.name] in record


def has_mark(path: Path, mark: bytes, within: int = _HEAD_BYTES) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return mark in file.read(within)


def clear_board(folder: Path) -> None:
    """Leaves the events that other programs have logged there."""
    with usable(folder):
        for path in (folder / BOARD).glob("events.out.tfevents.*"):
            if has_mark(path, b"problems_per_s"):
                path.unlink()


def remove(folder: Path, *names: str) -> None:
    with usable(folder):
        for name in names:
            if os.path.lexists(folder / name):  # On a read-only disk, even removing nothing fails.
                (folder / name).unlink()


@contextmanager
def usable(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{folder} cannot be used for the run: {error.strerror or error}") from error
