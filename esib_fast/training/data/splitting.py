"""Cutting problems into a validation share or into folds, with each wording on one side.

Where there are too few wordings for that, only the copies of a problem stay together. No choice depends on a run's
seed, so that runs can be compared.
"""

import logging
import random
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import TypeVar

from esib_fast.data import Problem
from esib_fast.data.sameness import Fingerprint, fingerprint, wording_groups
from esib_fast.errors import InputError

_log = logging.getLogger(__name__)

_FEWEST_WORDINGS = 5  # With fewer, a model would be denied a large part of what it is meant to learn.

_Key = TypeVar("_Key", bound=Hashable)


def validation_share(
    sources: Mapping[str, Sequence[Fingerprint]], asked: Sequence[str], share: float, tested: Collection[str]
) -> dict[str, set[str]]:
    """The `Fingerprint.problem`s to validate on, for each source that is `asked`. None of them is `tested`.

    A wording that several sources have is held out of all of them, or of none.
    """
    everything = [one for own in sources.values() for one in own]
    wording = dict(zip((one.problem for one in everything), wording_groups(everything), strict=True))
    problems = {name: list(dict.fromkeys(one.problem for one in own)) for name, own in sources.items()}
    sizes = {name: Counter(wording[problem] for problem in own) for name, own in problems.items()}
    wanted = {name: min(max(1, int(share * len(problems[name]))), len(problems[name]) - 1) for name in asked}
    divisible = [name for name in asked if len(sizes[name]) >= _FEWEST_WORDINGS]
    barred = {wording[problem] for problem in tested if problem in wording}
    barred |= {group for name in sources if name not in divisible for group in sizes[name]}

    held: set[int] = set()
    counts: Counter[str] = Counter()
    for name in divisible:
        for group in _shuffled([group for group in sizes[name] if group not in barred], wanted[name]):
            after = {other: counts[other] + sizes[other][group] for other in divisible if group in sizes[other]}
            is_nearer = counts[name] + after[name] < 2 * wanted[name]
            fits = all(count <= min(2 * wanted[other], len(problems[other]) - 1) for other, count in after.items())
            if is_nearer and fits and group not in held:
                held.add(group)
                counts.update({other: sizes[other][group] for other in after})

    chosen: dict[str, set[str]] = {}
    taken: set[str] = set()
    for name in asked:
        chosen[name] = {problem for problem in problems[name] if wording[problem] in held}
        if 2 * counts[name] < wanted[name]:
            rest = [one for one in problems[name] if wording[one] not in held and one not in tested]
            missing = wanted[name] - counts[name]
            chosen[name] |= set(_shuffled([one for one in rest if one not in taken], missing)[:missing])
            if len(sizes[name]) < len(problems[name]):
                _log.warning("%s has too few wordings to validate on others than it trains on", name)
        taken |= chosen[name]
    return chosen


def fold_numbers(problems: Sequence[Problem], count: int) -> list[int]:
    """The fold of each problem."""
    prints = [fingerprint(problem.text) for problem in problems]
    if count > (different := len({one.problem for one in prints})):
        raise InputError(f"--folds {count}: the training problems have only {different} different texts")
    wordings = wording_groups(prints)
    if len(set(wordings)) >= max(count, _FEWEST_WORDINGS):
        folds = _dealt(problems, prints, wordings, count)
        sizes = Counter(fold for fold, _ in set(zip(folds, (one.problem for one in prints), strict=True)))
        if 2 * min(sizes.values()) >= different // count:
            return folds
    if len(set(wordings)) < different:
        _log.warning("The problems have too few wordings to give each fold its own")
    return _dealt(problems, prints, [one.problem for one in prints], count)


def _dealt(problems: Sequence[Problem], prints: Sequence[Fingerprint], groups: Sequence[_Key], count: int) -> list[int]:
    """Each group goes to the fold that has least, the largest first. The order of the file plays no part."""
    members: dict[_Key, set[str]] = defaultdict(set)
    for _, place in sorted(("".join(problem.text.split()), place) for place, problem in enumerate(problems)):
        members[groups[place]].add(prints[place].problem)
    order = list(members)
    random.Random(0).shuffle(order)
    sizes, fold_of = [0] * count, {}
    for group in sorted(order, key=lambda group: -len(members[group])):
        fold_of[group] = sizes.index(min(sizes))
        sizes[fold_of[group]] += len(members[group])
    return [fold_of[group] for group in groups]


def _shuffled(keys: Sequence[_Key], first: int) -> list[_Key]:
    """It begins with `sample(keys, first)`, so problems without twins are split as in runs of every release."""
    rng = random.Random(0)
    return list(dict.fromkeys(rng.sample(keys, min(first, len(keys))) + rng.sample(keys, len(keys))))
