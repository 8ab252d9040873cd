"""The problems of a run: which source each comes from, and which are held out."""

import logging
import os
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

from esib_fast.data import Problem, load_dataset, read_problems, read_rows
from esib_fast.english.mixtures import MIXTURES, Mixed
from esib_fast.errors import InputError
from esib_fast.evaluation.scores import require_gold
from esib_fast.recipes import Recipe
from esib_fast.saved.results import LeftOut
from esib_fast.training.data.sources import Inputs, Source, named_sources, source_weights

_log = logging.getLogger(__name__)

_BySource = dict[str, list[Problem]]


@dataclass(frozen=True)
class RunData:
    """Each split holds its sources' problems, one source after the other."""

    train: list[Problem]
    valid: list[Problem]
    test: list[Problem]
    sources: Mapping[str, Mapping[str, range]]
    """[split][a source's name]: the indices of that source's problems."""
    weights: Mapping[str, float]
    """How many times an epoch each source of `train` counts."""
    left_out: list[LeftOut]
    """The training problems that were dropped because another source validates or tests on their text."""
    data_sets: list[str]
    own_splits: list[str]
    """Those that were given as files or rows."""
    seen_unknown: bool = False
    """Whether the model has also trained on problems that are not known, so that none can be called unseen."""

    def by_source(self, split: str) -> dict[str, range]:
        """The indices of each source's problems in that split. Empty if the run has a single source."""
        if all(len(parts) <= 1 for parts in self.sources.values()):
            return {}
        return {name: span for name, span in self.sources[split].items() if span}


def load_data(recipe: Recipe, inputs: Inputs) -> RunData:
    """Trains on `data` and `train`, or else on the recipe's data set. `valid` and `test` replace the sources' own."""
    options: dict[str, Any] = {"words": recipe.number_words, "fields": inputs.fields}

    def read(name: str, source: Source) -> list[Problem]:
        if isinstance(source, str | os.PathLike):
            return read_problems(source, encoding=inputs.encoding, **options)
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
    training |= {name: one.train for name, one in data_sets.items()} | {name: read(name, own[name]) for name in own}

    scored: dict[str, _BySource] = {}
    for split, given in {"valid": inputs.valid, "test": inputs.test}.items():
        found = {name: read(name, source) for name, source in named_sources(given, split).items()}
        if given is None:
            found = {name: problems for one in mixtures for name, problems in getattr(one, split).items()}
            found |= {name: getattr(one, split) for name, one in data_sets.items()}
        scored[split] = {name: problems for name, problems in found.items() if problems}
        for problems in scored[split].values():
            require_gold(problems)

    own_valid = inputs.valid is not None and bool(scored["valid"])
    if recipe.valid_share and not own_valid:
        for name in [name for name in training if name not in scored["valid"]]:
            training[name], scored["valid"][name] = _hold_out(training[name], recipe.valid_share)

    left_out: list[LeftOut] = []
    if len(training) > 1:
        left_out += _drop_shared_texts(training, scored["valid"], "validated", only_warn=own_valid)
        left_out += _drop_shared_texts(training, scored["test"], "tested", only_warn=inputs.test is not None)

    splits = {"train": training, **scored}
    return RunData(
        **{split: [problem for part in parts.values() for problem in part] for split, parts in splits.items()},
        sources={split: _ranges(parts) for split, parts in splits.items()},
        weights=chosen_weights,
        left_out=left_out,
        data_sets=inputs.data_sets(recipe),
        own_splits=[split for split in splits if getattr(inputs, split) is not None],
    )


def _require_apart(mixtures: Sequence[Mixed], others: Sequence[str]) -> None:
    taken = set(others)
    for mixture in (one.mixture for one in mixtures):
        sources = {*mixture.weights, *mixture.valid, *mixture.test}
        if twice := sorted(sources & taken):
            raise InputError(f"{twice[0]} is given twice, as it is also among a mixture's sources")
        taken |= sources


def _hold_out(problems: list[Problem], share: float) -> tuple[list[Problem], list[Problem]]:
    """Copies of a text stay on one side. The choice ignores the seed, so that runs can be compared."""
    texts = list(dict.fromkeys(problem.identity for problem in problems))
    count = min(max(1, int(share * len(texts))), len(texts) - 1) if texts else 0
    held_out = set(random.Random(0).sample(texts, count))
    kept = [problem for problem in problems if problem.identity not in held_out]
    return kept, [problem for problem in problems if problem.identity in held_out]


def _drop_shared_texts(training: _BySource, scored: _BySource, verb: str, only_warn: bool) -> list[LeftOut]:
    """Takes each source's scored texts out of the others' training problems. Its own split stays as published.

    `only_warn` is for a user who has chosen the scored problems, and may mean to score what was trained on.
    """
    left_out: list[LeftOut] = []
    for owner, problems in scored.items():
        texts, reason = {problem.identity for problem in problems}, f"its text is {verb} on in {owner}"
        for name, own in training.items():
            shared = [problem for problem in own if problem.identity in texts]
            if shared and only_warn:
                _log.warning("%d training problems of %s are also %s on in %s", len(shared), name, verb, owner)
            elif shared and name != owner:
                message = "Left out %d problems of %s, as their texts are %s on in %s"
                _log.warning(message, len(shared), name, verb, owner)
                left_out += [left_out_record(problem, reason) for problem in shared]
                training[name] = [problem for problem in own if problem.identity not in texts]
    return left_out


def left_out_record(problem: Problem, reason: str) -> LeftOut:
    return LeftOut(problem.source, problem.id, problem.line, reason)


def _ranges(parts: _BySource) -> dict[str, range]:
    bounds = pairwise(accumulate(map(len, parts.values()), initial=0))
    return {name: range(start, end) for name, (start, end) in zip(parts, bounds, strict=True)}
