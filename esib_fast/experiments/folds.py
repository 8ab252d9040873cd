"""The data of an experiment's runs."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from esib_fast.data import DATASET_NAMES, Problem
from esib_fast.data.sameness import Wordings, fingerprint
from esib_fast.errors import InputError
from esib_fast.recipes import Recipe
from esib_fast.training.data.reading import read_sources
from esib_fast.training.data.sources import Inputs
from esib_fast.training.data.splitting import fold_numbers

_FOLD = re.compile(r"(?<=-fold)\d+$")

Recut = Callable[[str, list[Problem], list[int]], list[int]]
"""From the name of what is cut, its problems and the fold of each, to the folds to use in their place."""


@dataclass(frozen=True)
class Fold:
    name: str
    inputs: Inputs


def plan_folds(recipe: Recipe, inputs: Inputs, count: int | None, recut: Recut | None = None) -> list[Fold]:
    """A data set's first `count` published folds if it has any; else the training problems, cut into so many."""
    data_sets = inputs.data_sets(recipe)
    whole = _with_data_sets(inputs, data_sets)
    if count is None:
        return [whole]
    if inputs.test is not None:
        raise InputError("give either --folds or --test, not both: each fold has its own test problems")
    siblings = {name: folds for name in data_sets if (folds := _published_folds(name))}
    if not siblings:
        return _cut(whole, recipe, count, recut)

    for folds in siblings.values():
        if count > len(folds):
            raise InputError(f"--folds {count}: there are only {', '.join(folds)}")
    return [_renamed(inputs, data_sets, {name: own[at] for name, own in siblings.items()}) for at in range(count)]


def _with_data_sets(inputs: Inputs, data_sets: Sequence[str]) -> Fold:
    """It is named for its data sets. Files and folders are the user's "own"."""
    names = [name for name in data_sets if name in DATASET_NAMES]
    if inputs.train or not names or len(names) < len(data_sets):
        names.append("own")
    return Fold("+".join(names), replace(inputs, data=list(data_sets) or None))


def _published_folds(name: str) -> list[str]:
    """All the folds of a data set such as mawps-fold0, and none of any other."""
    if name not in DATASET_NAMES or not _FOLD.search(name):
        return []
    return [other for other in DATASET_NAMES if _FOLD.sub("", other) == _FOLD.sub("", name)]


def _renamed(inputs: Inputs, data_sets: Sequence[str], names: Mapping[str, str]) -> Fold:
    """With other data sets in the place of some, and with their weights."""
    weights = {names.get(name, name): weight for name, weight in (inputs.weights or {}).items()}
    return _with_data_sets(replace(inputs, weights=weights), [names.get(name, name) for name in data_sets])


def _cut(whole: Fold, recipe: Recipe, count: int, recut: Recut | None) -> list[Fold]:
    """Each source keeps its weight. Nothing is left out here: each run does that, and lists it."""
    given = read_sources(recipe, whole.inputs)
    problems = [problem for own in given.train.values() for problem in own]
    sources = [name for name, own in given.train.items() for _ in own]
    valid = [problem for own in given.valid.values() for problem in own]
    folds = fold_numbers(problems, count)
    folds = recut(whole.name, problems, folds) if recut else folds

    def fold(index: int) -> Fold:
        train: dict[str, list[Problem]] = {}
        test: list[Problem] = []
        for problem, source, own in zip(problems, sources, folds, strict=True):
            (test if own == index else train.setdefault(source, [])).append(problem)
        weights = {f"train[{place}]": given.weights[name] for place, name in enumerate(train)}
        inputs = Inputs(
            train=list(train.values()),
            valid=valid or None,
            test=test,
            weights=weights,
            start_from=whole.inputs.start_from,
        )
        return Fold(f"{whole.name}-fold{index}of{count}", inputs)

    return [fold(index) for index in range(count)]


def unseen(problems: Sequence[Problem], training: Sequence[Problem]) -> list[Problem]:
    seen = Wordings(fingerprint(problem.text) for problem in training)
    return [problem for problem in problems if fingerprint(problem.text) not in seen]
