"""The problems of a run: which source each comes from, and which are held out."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import accumulate, pairwise

from esib_fast.data import Problem
from esib_fast.errors import InputError
from esib_fast.recipes import Recipe
from esib_fast.saved.results import LeftOut
from esib_fast.training.data.reading import BySource, read_sources
from esib_fast.training.data.sieve import Sieve
from esib_fast.training.data.sources import Inputs

_log = logging.getLogger(__name__)

HoldOut = Callable[[list[Problem]], list[Problem]]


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
    """The problems that are scored elsewhere, and those whose label contradicts their answer."""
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


def load_data(recipe: Recipe, inputs: Inputs, hold_out: HoldOut | None = None) -> RunData:
    """What is scored is left out of training, and what is tested out of validation, unless a data set was published so.

    `hold_out` is for a run that an earlier release began: it picks a source's validation problems as that release did.
    Such a run may have scored all that it trained on, and must still go on.
    """
    given = read_sources(recipe, inputs)
    sieve = Sieve(given.published)
    training, valid = dict(given.train), sieve.without(given.valid, given.test, "valid", "test")
    to_split = [name for name in training if name not in valid]
    if not recipe.valid_share or (inputs.valid is not None and valid):
        to_split = []
    if hold_out:
        held = {name: hold_out(training[name]) for name in to_split}
        training, valid = _moved(training, valid, held)
        valid = sieve.without(valid, given.test, "valid", "test")
    unsieved, training = training, sieve.without(training, given.test, "train", "test")
    if to_split and not hold_out:
        training, valid = _moved(training, valid, sieve.share(training, to_split, recipe.valid_share, given.test))
    training = sieve.without_contradictions(sieve.without(training, valid, "train", "valid"))
    if not any(training.values()) and sieve.summary:
        if not hold_out:
            raise InputError(f"no problem is left to train on. {' '.join(sieve.summary)}")
        _log.warning("That would leave nothing to train on, so this run of an earlier release keeps them.")
        training, sieve.left_out = unsieved, []

    splits = {"train": training, "valid": valid, "test": given.test}
    return RunData(
        train=_joined(training),
        valid=_joined(valid),
        test=_joined(given.test),
        sources={split: _ranges(parts) for split, parts in splits.items()},
        weights=given.weights,
        left_out=sieve.left_out,
        data_sets=inputs.data_sets(recipe),
        own_splits=[split for split in splits if getattr(inputs, split) is not None],
        seen_unknown=inputs.start_from is not None,
    )


def _moved(training: BySource, valid: BySource, held: BySource) -> tuple[BySource, BySource]:
    gone = {name: set(map(id, problems)) for name, problems in held.items()}
    kept = {name: [one for one in own if id(one) not in gone.get(name, ())] for name, own in training.items()}
    return kept, valid | held


def _joined(parts: BySource) -> list[Problem]:
    return [problem for part in parts.values() for problem in part]


def _ranges(parts: BySource) -> dict[str, range]:
    bounds = pairwise(accumulate(map(len, parts.values()), initial=0))
    return {name: range(start, end) for name, (start, end) in zip(parts, bounds, strict=True)}
