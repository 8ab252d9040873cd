"""Loading a data set by name, or from a folder of splits."""

import os
import sys
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from esib_fast.data.formats.files import no_problems, read_problems, shard_problems
from esib_fast.data.formats.folders import UNDIVIDED, split_files
from esib_fast.data.problem import Problem
from esib_fast.data.public.catalogue import DATASET_NAMES, DATASETS, MIXTURE_NAMES, Dataset
from esib_fast.data.public.sources import Source, data_folder, download, is_intact, sole_fetcher, sources
from esib_fast.errors import InputError


class Splits:
    """The splits of a data set. Each is read when first used, and is empty if the set has none."""

    def __init__(self, load: Callable[[str], list[Problem]]) -> None:
        self._load = load

    @cached_property
    def train(self) -> list[Problem]:
        return self._load("train")

    @cached_property
    def valid(self) -> list[Problem]:
        return self._load("valid")

    @cached_property
    def test(self) -> list[Problem]:
        return self._load("test")


def load_dataset(
    name: str | os.PathLike[str],
    *,
    words: bool = True,
    fields: Mapping[str, str] | None = None,
    encoding: str | None = None,
) -> Splits:
    """One of `DATASET_NAMES`, fetched if it is not in the data folder yet, or a folder of splits.

    A folder that is not divided is all `train`. `encoding` is that of a folder's files. The named data sets are UTF-8.
    """
    read = partial(read_problems, words=words, fields=fields)
    if isinstance(name, str) and name in MIXTURE_NAMES:
        return Splits(_mixture(name).load(words).all_sources)
    if isinstance(name, str) and name in DATASETS:
        dataset, folder = DATASETS[name], data_folder()
        _fetch_files(name, lambda one: one.file == dataset.large_training_file or (folder / one.file).is_file())

        def read_named(split: str) -> list[Problem]:
            if split == "train" and dataset.large_training_file:
                _fetch_files(name, lambda one: _path(folder, dataset, one.file).is_file())
            return dataset.split(split, [_path(folder, dataset, file) for file in dataset.files], read)

        return Splits(read_named)
    if Path(name).is_dir():
        found = split_files(Path(name))
        if UNDIVIDED in found:
            return Splits(lambda split: read(name, encoding=encoding) if split == "train" else [])

        def read_split(split: str) -> list[Problem]:
            problems = list(shard_problems(found.get(split, ()), words=words, fields=fields, encoding=encoding))
            if split in found and not problems:
                raise no_problems(found[split][0])
            return problems

        return Splits(read_split)
    raise InputError(f"{os.fspath(name)!r} is neither a folder nor a data set; those are {', '.join(DATASET_NAMES)}")


def _path(folder: Path, dataset: Dataset, file: str) -> Path:
    path, compressed = folder / file, folder / f"{file}.gz"
    return compressed if file == dataset.large_training_file and not path.is_file() and compressed.is_file() else path


def _mixture(name: str) -> Any:
    """Mixtures are built on this module, so theirs is imported on first use."""
    return resolve_name("esib_fast.english.mixtures:MIXTURES")[name]


def fetch_dataset(name: str) -> list[Path]:
    """Make sure that the data folder has the pinned files of a data set, replacing any that differ from them."""
    if name in MIXTURE_NAMES:
        return [path for source in _mixture(name).data_sets for path in fetch_dataset(source)]
    if name not in DATASETS:
        raise InputError(f"unknown data set {name!r}; the data sets are {', '.join(DATASET_NAMES)}")
    dataset, folder = DATASETS[name], data_folder()
    large = dataset.large_training_file
    kept = large if large and _path(folder, dataset, large).is_file() else None
    if not _fetch_files(name, lambda one: one.file == kept or is_intact(one)):
        print(attribution(name), file=sys.stderr)
    if kept and not is_intact(sources()[kept]):
        print(f"{_path(folder, dataset, kept)} is not the pinned file; remove it to fetch that", file=sys.stderr)
    return [_path(folder, dataset, file) for file in dataset.files]


def attribution(name: str) -> str:
    dataset = DATASETS[name]
    copies = (f"  from {repository}, licence: {licence}" for repository, licence in licences(dataset).items())
    return "\n".join([f"{name}: {dataset.credit}", *copies])


def licences(dataset: Dataset) -> dict[str, str]:
    return {f"github.com/{sources()[file].repository}": sources()[file].licence for file in dataset.files}


def _fetch_files(name: str, is_there: Callable[[Source], bool]) -> bool:
    """Fetch the files that are not there; return whether there were any."""
    files = [sources()[file] for file in DATASETS[name].files]
    if all(map(is_there, files)):
        return False
    with sole_fetcher():
        missing = [file for file in files if not is_there(file)]  # Another process may have fetched them meanwhile.
        if missing:
            print(attribution(name), file=sys.stderr)
        for file in missing:
            download(file)
    return bool(missing)
