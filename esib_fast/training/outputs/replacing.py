"""`--overwrite`: the new run trains in a folder inside the old one's, and takes its place once it has finished."""

import logging
import shutil
from functools import partial
from itertools import count
from pathlib import Path

from esib_fast.saved.files import Writer, write_atomically, write_together
from esib_fast.saved.run import (
    CARD,
    CHECKPOINT,
    DESCRIPTION,
    MANIFEST,
    METRICS,
    MODEL_FILES,
    PREDICTIONS,
    REPORT,
    REPORT_MARK,
    RESULTS,
    TOKENIZER,
    WEIGHTS,
)
from esib_fast.training.outputs.folder import Folder
from esib_fast.training.outputs.ownership import clear_board, has_mark, remove, usable

_log = logging.getLogger(__name__)

_CARD_MARK = b"\nlibrary_name: esib_fast\n"


def begin_replacement(folder: Folder) -> None:
    with usable(folder.path):
        _discard(folder.replacement.path)
        folder.replacement.path.mkdir()
    _log.info("The run trains in %s, and replaces the old one when it has finished", folder.replacement.name)


def complete_replacement(folder: Folder) -> None:
    """The old scores go, then the model is exchanged whole, and then the new scores come.

    The new run is copied and stays whole until the end, so after a kill this can simply be done again.
    """
    old, new = folder.path, folder.replacement.path

    def copy(name: str | Path) -> Writer:
        return partial(shutil.copyfile, new / name)

    with usable(old):
        if has_mark(old / REPORT, REPORT_MARK, within=1000):
            remove(old, REPORT)
        remove(old, CHECKPOINT, RESULTS, PREDICTIONS, METRICS, MANIFEST)
        clear_board(old)
        _set_card_aside(folder)
        write_together(old / DESCRIPTION, copy(DESCRIPTION), {name: copy(name) for name in (WEIGHTS, TOKENIZER)})
        files = [path.relative_to(new) for path in new.rglob("*") if path.is_file()]  # A callback's too.
        for name in sorted(files, key=lambda name: str(name) == RESULTS):
            if str(name) not in MODEL_FILES:
                (old / name).parent.mkdir(parents=True, exist_ok=True)
                write_atomically(old / name, copy(name))
        _discard(new)


def _set_card_aside(folder: Folder) -> None:
    """It has the old model's scores, but may have the user's words too."""
    if has_mark(folder.path / CARD, _CARD_MARK, within=1000):
        name = next(name for number in count(1) if not (folder.path / (name := f"{CARD}.old{number}")).exists())
        (folder.path / CARD).rename(folder.path / name)
        _log.info("The old model's card is now %s", folder.name / name)


def _discard(replacement: Path) -> None:
    if replacement.exists():
        remove(replacement, MANIFEST)  # First: without it, the rest counts for nothing.
        shutil.rmtree(replacement)
