"""What each epoch trains on: its share of each source, augmented afresh, in batches."""

import logging
import math
import random
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import chain, cycle, islice

from esib_fast.data import Problem, reread
from esib_fast.data.augment import Augmentation, augmenter
from esib_fast.data.sameness import Wordings, fingerprint
from esib_fast.errors import InputError
from esib_fast.method import Example, Model
from esib_fast.prediction import Refusal
from esib_fast.saved.results import LeftOut, SourceResults
from esib_fast.solving.batching import read_examples, warn_if_unreadable
from esib_fast.training.data.batches import epoch_batches
from esib_fast.training.data.inputs import RunData
from esib_fast.training.data.sieve import CONTRADICTION, left_out_record

_log = logging.getLogger(__name__)

_AUGMENTED_BATCHES_IN_A_SAMPLE = 500

Batches = list[list[Example]]


class Epochs:
    """An epoch depends only on the seed and its number, so a resumed run meets the same batches.

    The recipe's augmentations come before the caller's own. `steps` fixes the number of batches in an epoch.
    """

    def __init__(self, model: Model, data: RunData, augment: Augmentation | None, steps: int | None = None) -> None:
        self._model, self.data = model, data
        self.examples, self.left_out = usable_examples(model, data.train, data.left_out)
        self.sources = _describe_sources(data, self.examples)
        built_in = augmenter(model.recipe.augment) if model.recipe.augment else None
        self._augmentations = [one for one in (built_in, augment) if one is not None]
        self.has_own_augmentation, self._has_warned = augment is not None, False
        self._first = epoch_batches(model, self._drawn(1), 1)
        self.own_steps = len(self._first)
        """As many as its problems make, whatever `steps` says."""
        self._first = _with_count(self._first, steps or self.own_steps)
        self.steps = len(self._first)
        """Of every epoch."""

    @property
    def tokens(self) -> set[int]:
        """The ids that training will meet. Empty if they are not known, as augmented texts bring new ones."""
        examples = () if self._augmentations else self.examples.values()
        return {token for example in examples for token in example.tokens.ids}

    def batches(self, epoch: int) -> Batches:
        if epoch == 1:
            return self._first
        return _with_count(epoch_batches(self._model, self._drawn(epoch), epoch), self.steps)

    def sample(self) -> Iterator[list[Example]]:
        """The run's batches from its start, as far as they are cheap to make."""
        epochs = self._model.recipe.epochs
        if self._augmentations:
            epochs = min(epochs, math.ceil(_AUGMENTED_BATCHES_IN_A_SAMPLE / self.steps))
        return chain.from_iterable(map(self.batches, range(1, epochs + 1)))

    def _drawn(self, epoch: int) -> list[Example]:
        indices = epoch_indices(self.data, self.examples, self._model.recipe.seed, epoch)
        examples = [self.examples[index] for index in indices]
        changed: dict[int, Problem] = {}
        for place, index in enumerate(indices if self._augmentations else ()):
            problem = self.data.train[index]
            if (new := self._augmented(problem, f"{epoch}/{place}")) is not problem and not self._leaks(new, problem):
                changed[place] = new

        refusals = []
        for place, example in zip(changed, read_examples(self._model, [*changed.values()], True), strict=True):
            if isinstance(example, Refusal):
                refusals.append(f"{example}, in {changed[place].text!r}")
            else:
                examples[place] = example
        if refusals and not self._has_warned:
            self._has_warned = True
            message = "%d of epoch %d's %d augmented problems cannot be trained on, so their originals are (first: %s)"
            _log.warning(message, len(refusals), epoch, len(changed), refusals[0])
        return examples

    def _augmented(self, problem: Problem, where: str) -> Problem:
        rng, new = random.Random(f"{self._model.recipe.seed}/augment/{where}"), problem
        for augment in self._augmentations:
            before, new = new, augment(new, rng)
            if not isinstance(new, Problem):
                raise InputError(f"augment must return a Problem, but gave {type(new).__name__} for {problem.text!r}")
            if new is not before:
                new = reread(new, self._model.recipe.number_words)
        return new

    def _leaks(self, new: Problem, original: Problem) -> bool:
        """Whether an augmentation has come upon a scored problem, or upon a wording that is to count as unseen."""
        if new.text == original.text or not (self.data.valid or self.data.test):
            return False
        (scored, unseen), own = self._held_out, fingerprint(new.text)
        return own.problem in scored or own in unseen

    @cached_property
    def _held_out(self) -> tuple[set[str], Wordings]:
        trained = Wordings(fingerprint(problem.text) for problem in self.data.train)
        scored = [fingerprint(problem.text) for problem in (*self.data.valid, *self.data.test)]
        return {one.problem for one in scored}, Wordings(one for one in scored if one not in trained)


def usable_examples(
    model: Model, problems: Sequence[Problem], earlier: Sequence[LeftOut] = ()
) -> tuple[dict[int, Example], list[LeftOut]]:
    """The usable examples by their problems' indices, and a record of each problem that is left out.

    `earlier` are those that were left out before the model saw them.
    """
    results = read_examples(model, problems, labelled=True)
    warn_if_unreadable(model, results, problems)
    left_out = []
    by_cause: dict[str, list[str]] = defaultdict(list)
    for problem, result in zip(problems, results, strict=True):
        if isinstance(result, Refusal):
            left_out.append(left_out_record(problem, str(result)))
            cause = f"{result.cause}; to take them, {result.remedy}" if result.remedy else result.cause
            by_cause[cause].append(f"{problem.place}: {result.detail}" if result.detail else problem.place)
    causes = "".join(f"\n  {len(places)}: {cause} (first: {places[0]})" for cause, places in by_cause.items())

    examples = {index: result for index, result in enumerate(results) if isinstance(result, Example)}
    other, more = ("other ", " more") if earlier else ("", "")
    if not examples:
        raise InputError(f"none of the {other}{len(problems)} training problems can be used{causes}")
    contradicted = sum(one.reason.startswith(CONTRADICTION) for one in earlier)
    if len(examples) < model.recipe.min_usable_share * (len(problems) + contradicted):
        raise InputError(
            f"only {len(examples)} of the {len(problems) + contradicted} training problems can be used{causes}"
            + (f"\n  {contradicted}: {CONTRADICTION}" if contradicted else "")
            + "\nTo train on those few all the same, set min_usable_share=0."
        )
    total = f"the other {len(problems)}" if earlier else len(problems)
    _log.info("Training on %d of %s problems; %d%s left out%s", len(examples), total, len(left_out), more, causes)
    return examples, left_out


def epoch_indices(data: RunData, usable: Collection[int], seed: int, epoch: int) -> list[int]:
    """An epoch's problems, as indices of `data.train` that are `usable`: equally many in every epoch, from 1 on.

    A source of n problems and weight w gives round(w · n). Each problem comes ⌊w⌋ times, and they take turns at the
    rest. With weights of 1, the result is `usable` in rising order.
    """
    indices: list[int] = []
    for place, (name, span) in enumerate(data.sources["train"].items()):
        if own := [index for index in span if index in usable]:
            repeats, rest = divmod(max(1, round(data.weights[name] * len(own))), len(own))
            turns = random.Random(f"{seed}/source {place}").sample(own, len(own)) if rest else []
            indices += own * repeats + [turns[turn % len(own)] for turn in range((epoch - 1) * rest, epoch * rest)]
    return indices


def _describe_sources(data: RunData, usable: Collection[int]) -> dict[str, SourceResults]:
    """An entry of the results for each source, to which its scores are added. None for a single source."""
    entries = {name: SourceResults() for split in data.sources for name in data.by_source(split)}
    if not entries:
        return {}
    for name, span in data.sources["train"].items():
        count, weight = sum(index in usable for index in span), data.weights[name]
        entries[name] = SourceResults(count, weight)
        _log.log(logging.INFO if count else logging.WARNING, "%s gives %d problems, of weight %g", name, count, weight)
    return entries


def _with_count(batches: Batches, count: int) -> Batches:
    """A method that fills its batches by tokens makes a few more or fewer of other texts, but the schedule needs
    equally many in every epoch. So the smallest is dealt out to the others, or the largest is halved.
    Batches of one are repeated."""

    def size(index: int) -> int:
        return len(batches[index])

    takers = cycle(range(count))
    while len(batches) > count:
        for example in batches.pop(min(range(len(batches)), key=size)):
            batches[next(takers)].append(example)
    while len(batches) < count:
        index = max(range(len(batches)), key=size)
        if size(index) == 1:
            return list(islice(cycle(batches), count))
        batches[index : index + 1] = batches[index][::2], batches[index][1::2]
    return batches
