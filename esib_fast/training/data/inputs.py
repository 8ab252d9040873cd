"""The problems of a run: which source each comes from, which are held out, and which make up an epoch."""

import logging
import os
import random
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from esib_fast.data import Problem, load_dataset, read_problems, read_rows
from esib_fast.data.public.datasets import load_mixture
from esib_fast.english.mixtures import MIXTURES, Mixed
from esib_fast.errors import InputError
from esib_fast.evaluation.scores import require_gold
from esib_fast.method import Example, Model
from esib_fast.recipes import Recipe
from esib_fast.training.data.examples import LeftOut, left_out_record, usable_examples
from esib_fast.training.data.sources import DataSets, Source, Sources, data_set_names, named_sources, source_weights

_log = logging.getLogger(__name__)

_BySource = dict[str, list[Problem]]


@dataclass(frozen=True)
class RunData:
    """Each split holds its sources' problems, one source after the other."""

    train: list[Problem]
    valid: list[Problem]
    test: list[Problem]
    sources: Mapping[str, Mapping[str, range]] = field(default_factory=dict)
    """[split][a source's name]: the indices of that source's problems."""
    weights: Mapping[str, float] = field(default_factory=dict)
    """How many times an epoch each source of `train` counts."""
    left_out: LeftOut = field(default_factory=list)
    """The training problems that were dropped because another source validates or tests on their text."""


def load_run_data(
    recipe: Recipe,
    train: Sources | None,
    valid: Sources | None,
    test: Sources | None,
    fields: Mapping[str, str] | None,
    *,
    data: DataSets | None = None,
    weights: Mapping[Any, float] | None = None,
    encoding: str | None = None,
) -> RunData:
    """Trains on `data` and `train`, or else on the recipe's data set. `valid` and `test` replace the sources' own."""
    options: dict[str, Any] = {"words": recipe.number_words, "fields": fields}

    def read(name: str, source: Source) -> list[Problem]:
        if isinstance(source, str | os.PathLike):
            return read_problems(source, encoding=encoding, **options)
        return read_rows(source, f"the {name} argument", **options)

    names, own = data_set_names(data or (recipe.data if train is None else None)), named_sources(train, "train")
    if not names and not own:
        raise InputError("there is nothing to train on: give a training file or the name of a data set")
    if twice := next((name for name in names if name in own), None):
        raise InputError(f"{twice} is given both as a data set and as a training file")
    mixtures = [load_mixture(name, recipe.number_words) for name in names if name in MIXTURES]
    names = [name for name in names if name not in MIXTURES]
    _require_apart(mixtures, [*names, *own])
    defaults = {name: weight for one in mixtures for name, weight in one.mixture.weights.items()}
    chosen_weights = source_weights([*defaults, *names, *own], weights, defaults)
    data_sets = {name: load_dataset(name, encoding=encoding, **options) for name in names}
    training = {name: one.train(name) for one in mixtures for name in one.mixture.weights if name in chosen_weights}
    training |= {name: one.train for name, one in data_sets.items()} | {name: read(name, own[name]) for name in own}

    scored: dict[str, _BySource] = {}
    for split, given in {"valid": valid, "test": test}.items():
        found = {name: read(name, source) for name, source in named_sources(given, split).items()}
        if given is None:
            found = {name: problems for one in mixtures for name, problems in getattr(one, split).items()}
            found |= {name: getattr(one, split) for name, one in data_sets.items()}
        scored[split] = {name: problems for name, problems in found.items() if problems}
        for problems in scored[split].values():
            require_gold(problems)

    own_valid = valid is not None and bool(scored["valid"])
    if recipe.valid_share and not own_valid:
        for name in [name for name in training if name not in scored["valid"]]:
            training[name], scored["valid"][name] = _hold_out(training[name], recipe.valid_share)

    left_out: LeftOut = []
    if len(training) > 1:
        for split, is_given in ("valid", own_valid), ("test", test is not None):
            verb = {"valid": "validated", "test": "tested"}[split]
            if is_given:
                _report_shared_texts(training, scored[split], verb)
            else:
                left_out += _drop_shared_texts(training, scored[split], verb)

    splits = {"train": training, **scored}
    flat = {split: [problem for part in parts.values() for problem in part] for split, parts in splits.items()}
    sources = {split: _ranges(parts) for split, parts in splits.items()}
    return RunData(flat["train"], flat["valid"], flat["test"], sources, chosen_weights, left_out)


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


def _drop_shared_texts(training: _BySource, scored: _BySource, verb: str) -> LeftOut:
    """Takes each source's scored texts out of the others' training problems. Its own split stays as published."""
    left_out: LeftOut = []
    for owner, problems in scored.items():
        texts, reason = {problem.identity for problem in problems}, f"its text is {verb} on in {owner}"
        for name in [name for name in training if name != owner]:
            if shared := [problem for problem in training[name] if problem.identity in texts]:
                _log.warning(
                    "Left out %d problems of %s, as their texts are %s on in %s", len(shared), name, verb, owner
                )
                left_out += [left_out_record(problem, reason) for problem in shared]
                training[name] = [problem for problem in training[name] if problem.identity not in texts]
    return left_out


def _report_shared_texts(training: _BySource, scored: _BySource, verb: str) -> None:
    """The user has chosen these problems, and may mean to score what was trained on."""
    for owner, problems in scored.items():
        texts = {problem.identity for problem in problems}
        for name, own in training.items():
            if count := sum(problem.identity in texts for problem in own):
                _log.warning("%d training problems of %s are also %s on in %s", count, name, verb, owner)


def _ranges(parts: _BySource) -> dict[str, range]:
    ranges, start = {}, 0
    for name, problems in parts.items():
        ranges[name] = range(start, start + len(problems))
        start += len(problems)
    return ranges


def epoch_indices(data: RunData, usable: Collection[int], seed: int, epoch: int) -> list[int]:
    """An epoch's problems, as indices of `data.train` that are `usable`: equally many in every epoch, from 1 on.

    A source of n problems and weight w gives round(w · n). Each problem comes ⌊w⌋ times, and they take turns at the
    rest. With weights of 1, the result is `usable` in rising order.
    """
    indices: list[int] = []
    for place, (name, span) in enumerate(data.sources.get("train", {"": range(len(data.train))}).items()):
        if own := [index for index in span if index in usable]:
            repeats, rest = divmod(max(1, round(data.weights.get(name, 1) * len(own))), len(own))
            turns = random.Random(f"{seed}/source {place}").sample(own, len(own)) if rest else []
            indices += own * repeats + [turns[turn % len(own)] for turn in range((epoch - 1) * rest, epoch * rest)]
    return indices


def source_indices(data: RunData, split: str = "valid") -> dict[str, range]:
    """Each source's name, with the indices of its problems in that split. Empty if the run has a single source."""
    if all(len(parts) <= 1 for parts in data.sources.values()):
        return {}
    return {name: span for name, span in data.sources[split].items() if span}


def describe_sources(data: RunData, usable: Collection[int]) -> dict[str, dict[str, Any]]:
    """An entry of the results for each source, to which its scores are added. None for a single source."""
    entries: dict[str, dict[str, Any]] = {name: {} for split in data.sources for name in source_indices(data, split)}
    if not entries:
        return {}
    for name, span in data.sources["train"].items():
        count, weight = sum(index in usable for index in span), data.weights[name]
        entries[name] = {"training_problems": count, "weight": weight}
        _log.log(logging.INFO if count else logging.WARNING, "%s gives %d problems, of weight %g", name, count, weight)
    return entries


def training_examples(model: Model, problems: Sequence[Problem]) -> tuple[list[Example], LeftOut]:
    """`usable_examples`, without their indices."""
    examples, left_out = usable_examples(model, problems)
    return list(examples.values()), left_out
