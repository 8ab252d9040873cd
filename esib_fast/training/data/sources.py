"""The files, data sets and rows that a run is given: their names and their weights."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any

from esib_fast.data import Problem
from esib_fast.errors import InputError
from esib_fast.recipes import Recipe

Source = str | os.PathLike[str] | Iterable[Problem | Mapping[str, Any]]
"""A file, problems that are already read, or rows such as those of a `datasets.Dataset`."""

Sources = Source | Sequence[Source]
DataSets = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

MAX_WEIGHT = 1000


@dataclass(frozen=True)
class Inputs:
    """The arguments of `train` that say which problems a run has, and how to read them."""

    data: DataSets | None = None
    train: Sources | None = None
    valid: Sources | None = None
    test: Sources | None = None
    weights: Mapping[Any, float] | None = None
    fields: Mapping[str, str] | None = None
    encoding: str | None = None
    start_from: str | os.PathLike[str] | None = None

    def settings(self) -> dict[str, str]:
        """What they change in a recipe."""
        if self.data is None and self.train is None:
            return {}
        return {"data": next(iter(_data_set_names(self.data)), "")}

    def data_sets(self, recipe: Recipe) -> list[str]:
        """The recipe's is read only if neither `data` nor `train` is given."""
        return _data_set_names(self.data or (recipe.data if self.train is None else None))


def named_sources(given: Sources | None, argument: str) -> dict[str, Source]:
    """A file is named by its path, and rows by their place among the arguments: `train`, or `train[1]` in a list."""
    if given is None:
        return {}
    several = isinstance(given, list | tuple) and bool(given) and all(map(_is_source, given))
    listed: Any = given if several else [given]
    named: dict[str, Source] = {}
    files = set()
    for place, source in enumerate(listed):
        if not isinstance(source, str | os.PathLike):
            named[f"{argument}[{place}]" if several else argument] = source
        elif (file := os.path.realpath(source)) not in files:
            files.add(file)
            named[os.fspath(source)] = source
    return named


def _is_source(item: object) -> bool:
    """And not one row of a source."""
    return isinstance(item, os.PathLike | Iterable) and not isinstance(item, Mapping)


def _data_set_names(given: DataSets | None) -> list[str]:
    if given is None:
        return []
    listed = [given] if isinstance(given, str | os.PathLike) else given
    if not isinstance(listed, list | tuple) or not all(isinstance(one, str | os.PathLike) for one in listed):
        raise InputError("data must be a data set's name or folder, or a list of them; give rows as train")
    return [name for name in named_sources(listed or None, "data") if name]


def source_weights(
    names: Sequence[str], weights: Mapping[Any, float] | None, of_mixtures: Mapping[str, float]
) -> dict[str, float]:
    """One for each name; 1 by default. A file may also be called by its last part, if no other shares that.

    The sources `of_mixtures` have defaults of their own, and a weight of 0 leaves one out.
    """
    if not isinstance(weights, Mapping | None):
        raise InputError(f"weights must be a dict from a source's name to its weight; the sources are {list(names)}")
    chosen: dict[str, float] = {}
    for key, weight in (weights or {}).items():
        found = [name for name in names if os.path.realpath(name) == os.path.realpath(str(key))]
        found = found or [name for name in names if Path(name).name == str(key)]
        if len(found) != 1:
            raise InputError(f"the weight of {key} must name one source; the sources are {', '.join(names)}")
        leaves_out = weight == 0 and found[0] in of_mixtures
        if not leaves_out and (not isinstance(weight, Real) or not 0 < float(weight) <= MAX_WEIGHT):
            raise InputError(f"the weight of {key} must be above 0 and at most {MAX_WEIGHT}, not {weight!r}")
        if chosen.setdefault(found[0], float(weight)) != float(weight):
            raise InputError(f"{found[0]} is given two weights, {chosen[found[0]]:g} and {float(weight):g}")
    return {name: weight for name in names if (weight := float(chosen.get(name, of_mixtures.get(name, 1))))}
