"""The file of predictions that `evaluate` writes."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from esib_fast.data import Problem
from esib_fast.errors import InputError
from esib_fast.saved.files import write_atomically, write_json_lines
from esib_fast.saved.run import MANIFEST, PREDICTIONS
from esib_fast.solving.export import CsvWriter

_TELLING_FIELDS = (b'"split"', b'"gold_equations"', b'"gold_answers"', b'"right"', b'"strategy"', b'"template"')


def require_predictions_file(path: Path, problems: Iterable[Problem]) -> None:
    """Call it before any work. A slip of the user's can then replace nothing but earlier predictions."""
    if os.path.isdir(path) or not os.path.isdir(path.parent):
        raise InputError(f"{path} cannot be written: name a file in a folder that exists")
    if path.name == PREDICTIONS and os.path.exists(path.with_name(MANIFEST)):
        raise InputError(f"{path} belongs to a run; write the predictions to another file")
    if not os.path.exists(path):
        return
    sources = {problem.source for problem in problems}
    if any(os.path.isfile(source) and path.samefile(source) for source in sources):
        raise InputError(f"{path} holds the problems; write the predictions to another file")
    if not _holds_predictions(path):
        raise InputError(f"{path} exists and holds no predictions; choose another file")


def _holds_predictions(path: Path) -> bool:
    """The first line names the fields, both in JSON lines and in CSV. An empty file has nothing to lose."""
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return False
    with path.open("rb") as file:
        line = file.readline(1 << 20)
    return not line or all(name in line for name in _TELLING_FIELDS)


def is_csv(path: Path) -> bool:
    return path.suffix.lower() == ".csv"


def write_predictions(path: Path, lines: Iterable[Mapping[str, Any]]) -> None:
    def write_csv(target: Path) -> None:
        # Without the byte order mark, Excel does not read the file as UTF-8.
        with target.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
            CsvWriter(file).write(list(lines))

    if is_csv(path):
        write_atomically(path, write_csv)
    else:
        write_json_lines(path, lines)
