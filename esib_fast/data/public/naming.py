"""The problems that the name of a file, a folder or a data set stands for."""

import os
from collections.abc import Mapping
from pathlib import Path

from esib_fast.data.formats.files import read_problems
from esib_fast.data.formats.folders import SPLITS, UNDIVIDED, split_files
from esib_fast.data.problem import Problem
from esib_fast.data.public.catalogue import DATASET_NAMES
from esib_fast.data.public.datasets import Splits, load_dataset
from esib_fast.errors import InputError


def require_source(source: str) -> None:
    """Finds a mistyped name before a model is loaded."""
    if not (source in DATASET_NAMES or source == "-" or os.path.exists(source)):
        raise InputError(f"{source!r} is neither a file nor a data set; those are {', '.join(DATASET_NAMES)}")


def read_source(
    source: str | os.PathLike[str], *, words: bool, fields: Mapping[str, str] | None = None, encoding: str | None = None
) -> Splits | list[Problem]:
    """The splits of a data set, given by its name or folder, or the problems of a file or an undivided folder.

    A `Path` is never a data set's name.
    """
    if isinstance(source, str):
        require_source(source)
    if source in DATASET_NAMES or (os.path.isdir(source) and UNDIVIDED not in split_files(Path(source))):
        return load_dataset(source, words=words, fields=fields, encoding=encoding)
    return read_problems(source, words=words, fields=fields, encoding=encoding)


def choose_split(found: Splits | list[Problem], split: str, source: str | os.PathLike[str]) -> list[Problem]:
    """Of what `read_source` has found. A file is taken whole."""
    if not isinstance(found, Splits):
        return found
    if split not in SPLITS:
        raise InputError(f"split must be train, valid or test, not {split!r}")
    problems: list[Problem] = getattr(found, split)
    if not problems:
        raise InputError(f"{source} has no {split} split; choose another with --split")
    return problems
