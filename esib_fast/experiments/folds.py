"""The data of an experiment's runs."""

import random
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from esib_fast.data import DATASET_NAMES, Problem
from esib_fast.errors import InputError
from esib_fast.recipes import Recipe
from esib_fast.training.data.inputs import load_data
from esib_fast.training.data.sources import Inputs

_FOLD = re.compile(r"(?<=-fold)\d+$")


@dataclass(frozen=True)
class Fold:
    name: str
    inputs: Inputs


def plan_folds(recipe: Recipe, inputs: Inputs, count: int | None) -> list[Fold]:
    """A data set's first `count` published folds if it has any; else the training problems, cut into so many."""
    data_sets = inputs.data_sets(recipe)
    whole = _with_data_sets(inputs, data_sets)
    if count is None:
        return [whole]
    if inputs.test is not None:
        raise InputError("give either --folds or --test, not both: each fold has its own test problems")
    siblings = {name: folds for name in data_sets if (folds := _published_folds(name))}
    if not siblings:
        return _cut(whole, recipe, count)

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


def _cut(whole: Fold, recipe: Recipe, count: int) -> list[Fold]:
    """Copies of a text stay on one side, whatever the seed. Each source keeps its weight."""
    data = load_data(replace(recipe, valid_share=0.0), whole.inputs)
    texts = sorted({problem.identity for problem in data.train})
    if count > len(texts):
        raise InputError(f"--folds {count}: the training problems have only {len(texts)} different texts")
    random.Random(0).shuffle(texts)
    fold_of = {text: place % count for place, text in enumerate(texts)}

    def fold(index: int) -> Fold:
        train: list[list[Problem]] = []
        weights = {}
        for name, span in data.sources["train"].items():
            if kept := [data.train[place] for place in span if fold_of[data.train[place].identity] != index]:
                weights[f"train[{len(train)}]"] = data.weights[name]
                train.append(kept)
        test = [problem for problem in data.train if fold_of[problem.identity] == index]
        inputs = Inputs(train=train, valid=data.valid or None, test=test, weights=weights)
        return Fold(f"{whole.name}-fold{index}of{count}", inputs)

    return [fold(index) for index in range(count)]


def unseen(problems: Sequence[Problem], training: Sequence[Problem]) -> list[Problem]:
    seen = {problem.identity for problem in training}
    return [problem for problem in problems if problem.identity not in seen]
