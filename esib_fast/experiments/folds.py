"""The data of an experiment's runs."""

import random
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from esib_fast.data import DATASET_NAMES, Problem
from esib_fast.errors import InputError
from esib_fast.recipes import Recipe
from esib_fast.training.inputs import RunData, Source, load_run_data

Sources = Mapping[str, Source | None]
"""The arguments "train", "valid" and "test" of `train`."""

_FOLD = re.compile(r"(?<=-fold)\d+$")


@dataclass(frozen=True)
class Fold:
    name: str
    data: str
    """The recipe's setting."""
    sources: Sources

    def load(self, recipe: Recipe, fields: Mapping[str, str] | None) -> RunData:
        """What a run of that recipe would read."""
        train, valid, test = (self.sources.get(split) for split in ("train", "valid", "test"))
        return load_run_data(replace(recipe, data=self.data), train, valid, test, fields)


def plan_folds(recipe: Recipe, sources: Sources, fields: Mapping[str, str] | None, count: int | None) -> list[Fold]:
    """A data set's first `count` published folds if it has any; else its training problems, cut into so many."""
    whole = Fold(recipe.data if recipe.data in DATASET_NAMES else "own", recipe.data, sources)
    if count is None:
        return [whole]
    if sources.get("test") is not None:
        raise InputError("give either --folds or --test, not both: each fold has its own test problems")
    if _FOLD.search(whole.name):
        names = [name for name in DATASET_NAMES if _FOLD.sub("", name) == _FOLD.sub("", whole.name)]
        if count > len(names):
            raise InputError(f"--folds {count}: there are only {', '.join(names)}")
        return [Fold(name, name, sources) for name in names[:count]]

    data = whole.load(replace(recipe, valid_share=0.0), fields)
    texts = sorted({problem.identity for problem in data.train})
    if count > len(texts):
        raise InputError(f"--folds {count}: the training problems have only {len(texts)} different texts")
    random.Random(0).shuffle(texts)  # Copies of a text stay on one side, whatever the seed.
    part = {text: index % count for index, text in enumerate(texts)}

    def cut(index: int) -> Fold:
        train = [problem for problem in data.train if part[problem.identity] != index]
        test = [problem for problem in data.train if part[problem.identity] == index]
        return Fold(f"{whole.name}-fold{index}of{count}", "", {"train": train, "valid": data.valid, "test": test})

    return [cut(index) for index in range(count)]


def unseen(problems: Sequence[Problem], training: Sequence[Problem]) -> list[Problem]:
    seen = {problem.identity for problem in training}
    return [problem for problem in problems if problem.identity not in seen]
