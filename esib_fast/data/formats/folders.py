"""Folders of problems: files named for their splits, as MWPToolkit and Hugging Face have them, or a single source."""

import logging
import re
from collections.abc import Iterable
from pathlib import Path

from esib_fast.errors import InputError

SPLITS = ("train", "valid", "test")
UNDIVIDED = "all"
"""Stands for the splits of a folder that has none."""

_WORDS = {
    "train": "train|training|训练",
    "valid": "valid|validation|val|dev|development|验证|开发",
    "test": "test|testing|测试",
    "eval": "eval|evaluation|holdout|heldout",  # the test split, or beside one the validation split
}
_NAMES = {
    split: re.compile(rf"(?<![a-z])(?:{words})(?:[-_ ]?(?:set|data|split)|集)?(?![a-z])")
    for split, words in _WORDS.items()
}
_DATA_FILE = re.compile(r"([^.~].*)\.(?:(?:jsonl?|ndjson|csv|tsv|xml|txt)(?:\.gz)?|xlsx|parquet)", re.IGNORECASE)
_NOT_DATA = re.compile(
    r"_.*|readme.*|licen[cs]e.*|dataset_(?:infos?|dict)|state|metadata|.*(?:results|predictions|metrics|config)",
    re.IGNORECASE,
)
_SHARD = re.compile(r"(?:(?P<whole>.*)-\d+-of-(?P<count>\d+)(?:-[0-9a-f]+)?|(?:part-\d.*|\d{4,}))\Z")
_USUAL_FOLDERS = ("data", "default", "main")  # Hugging Face's, for the files and for the first of several variants
_MAX_DEPTH = 2

_logger = logging.getLogger(__name__)


def parallel_lists(folder: Path) -> tuple[Path, Path] | None:
    """The list of texts and the list of their equations, if the folder has both."""
    texts, equations = folder / "mwp.json", folder / "eqs.json"
    return (texts, equations) if texts.is_file() and equations.is_file() else None


def split_files(folder: Path) -> dict[str, list[Path]]:
    """The files of each split that the folder has, or under `UNDIVIDED` those of its one source."""
    if lists := parallel_lists(folder):
        return {UNDIVIDED: list(lists)}
    try:
        if found := _search(folder, _MAX_DEPTH):
            return found
    except OSError as error:
        raise InputError(f"{error.filename or folder}: {error.strerror or error}") from None
    raise InputError(
        f"{folder} is a folder without splits (train.csv, valid.jsonl, data/test-00000-of-00001.parquet "
        "and the like); name a file in it"
    )


def _search(folder: Path, depth: int) -> dict[str, list[Path]]:
    files = _data_files(folder)
    inner = sorted(path for path in folder.iterdir() if path.is_dir() and not path.name.startswith((".", "_")))
    named: dict[str, list[list[Path]]] = {}
    for source in [*_sources(files), *([path] for path in inner)]:
        split = _split_of(_stem(source[0]))
        if split and (source[0].is_file() or _data_files(source[0])):
            named.setdefault(split, []).append(source)
    # A lone file with a longer name, such as testset_nodup.json, is set apart from nothing.
    is_lone = len(_sources(files)) == 1 == len(named) and not inner and not _is_bare(files[0])
    if named and not is_lone:
        return _chosen(folder, named, files)
    below = {path.name: found for path in inner if depth and (found := _search(path, depth - 1))}
    below = {name: found for name, found in below.items() if not (files and UNDIVIDED in found)}
    if not below:
        return {UNDIVIDED: _whole(files)} if len(_sources(files)) == 1 else {}
    usual = [name for name in _USUAL_FOLDERS if name in below]
    if len(below) > 1 and not usual:
        raise InputError(f"{folder} holds several data sets ({_listed(below)}); name one of those folders")
    name = (usual or list(below))[0]
    if len(below) > 1 or files:
        _logger.warning("%s: read only the folder %s in it", folder, name)
    return below[name]


def _chosen(folder: Path, named: dict[str, list[list[Path]]], files: list[Path]) -> dict[str, list[Path]]:
    """One source for each split. A bare name such as train.csv goes before train_old.csv, and plain text last."""
    if "eval" in named:
        named.setdefault("valid" if "test" in named else "test", named["eval"])

    def rank(source: list[Path]) -> tuple[bool, bool]:
        return ".txt" in source[0].suffixes, not _is_bare(source[0])

    found: dict[str, list[Path]] = {}
    for split in filter(named.__contains__, SPLITS):
        best, *others = sorted(named[split], key=rank)
        if others and rank(others[0]) == rank(best):
            raise InputError(f"{folder}: both {best[0].name} and {others[0][0].name} could be the {split} split")
        found[split] = [
            file for source in _sources(_data_files(best[0]) if best[0].is_dir() else best) for file in _whole(source)
        ]
    if unread := [file.name for file in files if not any(file in used for used in found.values())]:
        _logger.warning("%s: took for no split, and did not read: %s", folder, _listed(unread))
    return found


def _data_files(folder: Path) -> list[Path]:
    paths = (
        path
        for path in folder.iterdir()
        if (name := _DATA_FILE.fullmatch(path.name)) and not _NOT_DATA.fullmatch(name[1])
    )
    return sorted(path for path in paths if not path.is_dir() and not _is_empty_list(path))


def _is_empty_list(path: Path) -> bool:
    """MWPToolkit's way to say that a data set lacks a split."""
    return path.stat().st_size < 10 and path.read_bytes().strip() == b"[]"


def _sources(files: list[Path]) -> list[list[Path]]:
    """Each file by itself, but shards together."""
    sources: dict[object, list[Path]] = {}
    for file in files:
        shard = _SHARD.match(_file_stem(file))
        sources.setdefault((shard["whole"], shard["count"], file.suffix) if shard else file, []).append(file)
    return list(sources.values())


def _whole(source: list[Path]) -> list[Path]:
    shard = _SHARD.match(_file_stem(source[0]))
    if shard and shard["count"] and int(shard["count"]) != len(source):
        raise InputError(f"{source[0]} is one of {int(shard['count'])} shards, but its folder has {len(source)}")
    return source


def _file_stem(path: Path) -> str:
    return name[1] if (name := _DATA_FILE.fullmatch(path.name)) else path.name


def _stem(path: Path) -> str:
    """The name without its suffix and a shard's numbers, in small letters, with `mathTrain` as `math_train`."""
    stem = _file_stem(path)
    stem = shard["whole"] or "" if (shard := _SHARD.match(stem)) else stem
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", stem).lower()


def _split_of(stem: str) -> str | None:
    """None also for a name such as train_test."""
    splits = [split for split, name in _NAMES.items() if name.search(stem)]
    return splits[0] if len(splits) == 1 else None


def _is_bare(path: Path) -> bool:
    return any(name.fullmatch(_stem(path)) for name in _NAMES.values())


def _listed(names: Iterable[str]) -> str:
    names = list(names)
    return ", ".join(names[:6]) + (f" and {len(names) - 6} more" if len(names) > 6 else "")
