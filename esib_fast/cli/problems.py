"""The problems that a FILE_OR_NAME argument stands for."""

import os
from collections.abc import Mapping
from pathlib import Path

from esib_fast.data import DATASET_NAMES, Problem, Splits, load_dataset, read_problems
from esib_fast.data.formats.folders import UNDIVIDED, split_files
from esib_fast.errors import InputError


def require_source(source: str) -> None:
    """Finds a mistyped name before a model is loaded."""
    if not (source in DATASET_NAMES or source == "-" or os.path.exists(source)):
        raise InputError(f"{source!r} is neither a file nor a data set; those are {', '.join(DATASET_NAMES)}")


def read_source(
    source: str, *, words: bool, fields: Mapping[str, str] | None = None, encoding: str | None = None
) -> Splits | list[Problem]:
    """The splits of a data set, given by its name or folder, or the problems of a file or an undivided folder."""
    require_source(source)
    if source in DATASET_NAMES or (os.path.isdir(source) and UNDIVIDED not in split_files(Path(source))):
        return load_dataset(source, words=words, fields=fields, encoding=encoding)
    return read_problems(source, words=words, fields=fields, encoding=encoding)
