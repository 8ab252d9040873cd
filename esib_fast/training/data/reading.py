"""Reading all that a run is given, before any problem is held out or left out."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from esib_fast.data import DATASET_NAMES, Problem, load_dataset, read_problems, read_rows
from esib_fast.english.mixtures import MIXTURES, Mixed
from esib_fast.errors import InputError
from esib_fast.evaluation.scores import require_gold
from esib_fast.recipes import Recipe
from esib_fast.training.data.sources import Inputs, Source, named_sources, source_weights

BySource = dict[str, list[Problem]]

_SPLIT_HERE = ("asdiv", "hmwp")  # Each was published as one file.


@dataclass(frozen=True)
class Given:
    train: BySource
    valid: BySource
    test: BySource
    weights: Mapping[str, float]
    published: set[tuple[str, str]]
    """(source, split) for each split that a data set was published with. Of a folder, nothing tells that."""


def read_sources(recipe: Recipe, inputs: Inputs) -> Given:
    """Trains on `data` and `train`, or else on the recipe's data set. `valid` and `test` replace the sources' own."""
    options: dict[str, Any] = {"words": recipe.number_words, "fields": inputs.fields}

    def read(name: str, source: Source, split: str) -> list[Problem]:
        if isinstance(source, str | os.PathLike):
            return read_problems(source, split=split, encoding=inputs.encoding, **options)
        return read_rows(source, f"the {name} argument", **options)

    names, own = inputs.data_sets(recipe), named_sources(inputs.train, "train")
    if not names and not own:
        raise InputError("there is nothing to train on: give a training file or the name of a data set")
    if twice := next((name for name in names if name in own), None):
        raise InputError(f"{twice} is given both as a data set and as a training file")
    mixtures = [MIXTURES[name].load(recipe.number_words) for name in names if name in MIXTURES]
    names = [name for name in names if name not in MIXTURES]
    _require_apart(mixtures, [*names, *own])
    defaults = {name: weight for one in mixtures for name, weight in one.mixture.weights.items()}
    chosen_weights = source_weights([*defaults, *names, *own], inputs.weights, defaults)
    data_sets = {name: load_dataset(name, encoding=inputs.encoding, **options) for name in names}
    training = {name: one.train(name) for one in mixtures for name in one.mixture.weights if name in chosen_weights}
    training |= {name: one.train for name, one in data_sets.items()} | {
        name: read(name, own[name], "train") for name in own
    }

    scored: dict[str, BySource] = {}
    for split, given in {"valid": inputs.valid, "test": inputs.test}.items():
        found = {name: read(name, source, split) for name, source in named_sources(given, split).items()}
        if given is None:
            found = {name: problems for one in mixtures for name, problems in getattr(one, split).items()}
            found |= {name: getattr(one, split) for name, one in data_sets.items()}
        scored[split] = {name: problems for name, problems in found.items() if problems}
        for problems in scored[split].values():
            require_gold(problems)

    published = {(name, "train") for name in names if name in DATASET_NAMES and name not in _SPLIT_HERE}
    published |= {
        (name, split)
        for name, _ in published
        for split in scored
        if getattr(inputs, split) is None and name in scored[split]
    }
    return Given(training, scored["valid"], scored["test"], chosen_weights, published)


def _require_apart(mixtures: Sequence[Mixed], others: Sequence[str]) -> None:
    taken = set(others)
    for mixture in (one.mixture for one in mixtures):
        sources = {*mixture.weights, *mixture.valid, *mixture.test}
        if twice := sorted(sources & taken):
            raise InputError(f"{twice[0]} is given twice, as it is also among a mixture's sources")
        taken |= sources
