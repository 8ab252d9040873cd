"""Leaving out the problems that would flatter a score or teach a mistake, with a record of each."""

import logging
from collections.abc import Collection, Sequence
from functools import cache

from esib_fast.data import Problem
from esib_fast.data.sameness import fingerprint
from esib_fast.saved.results import LeftOut
from esib_fast.training.data.labels import contradiction
from esib_fast.training.data.reading import BySource
from esib_fast.training.data.splitting import validation_share

_log = logging.getLogger(__name__)

CONTRADICTION = "its label contradicts its answer"
_NOUNS = {"train": "training", "valid": "validation"}
_VERBS = {"valid": "validated", "test": "tested"}


def left_out_record(problem: Problem, reason: str) -> LeftOut:
    return LeftOut(problem.source, problem.id, problem.line, reason)


class Sieve:
    """`published` are the (source, split) pairs that keep what they share with their own source's other splits."""

    def __init__(self, published: Collection[tuple[str, str]]) -> None:
        self._published, self._fingerprint = published, cache(fingerprint)
        self.left_out: list[LeftOut] = []
        self.summary: list[str] = []
        """What was logged."""

    def without(self, sources: BySource, scored: BySource, split: str, scored_split: str) -> BySource:
        """The `sources` of a split without the copies of what another split scores."""
        verb, kept = _VERBS[scored_split], {}
        texts = {owner: self._texts(problems) for owner, problems in scored.items()}
        for name, problems in sources.items():
            is_published = (name, split) in self._published and (name, scored_split) in self._published
            for owner in (owner for owner in texts if not (is_published and owner == name)):
                if shared := [one for one in problems if self._fingerprint(one.text).problem in texts[owner]]:
                    reason = f"its text is {verb} on in {owner}"
                    reason += ", so it is not validated on" if split == "valid" else ""
                    self.left_out += [left_out_record(problem, reason) for problem in shared]
                    self._say(
                        f"{len(shared)} {_NOUNS[split]} problems of {name}, as their texts are {verb} on in {owner}"
                    )
                    problems = [one for one in problems if self._fingerprint(one.text).problem not in texts[owner]]
            if problems or split == "train":
                kept[name] = problems
        return kept

    def without_contradictions(self, training: BySource) -> BySource:
        kept: BySource = {}
        for name, problems in training.items():
            causes = [contradiction(problem) for problem in problems]
            kept[name] = [problem for problem, cause in zip(problems, causes, strict=True) if not cause]
            if wrong := [(problem, cause) for problem, cause in zip(problems, causes, strict=True) if cause]:
                self.left_out += [left_out_record(one, f"{CONTRADICTION}: {why}") for one, why in wrong]
                what = f"{len(wrong)} training problems of {name}, as their labels contradict their answers"
                self._say(f"{what} (first: {wrong[0][0].place}: {wrong[0][1]})")
        return kept

    def share(self, training: BySource, names: Sequence[str], share: float, test: BySource) -> BySource:
        """The problems that each of these sources gives to validation."""
        prints = {name: [self._fingerprint(one.text) for one in own] for name, own in training.items()}
        tested = {text for problems in test.values() for text in self._texts(problems)}
        chosen = validation_share(prints, [name for name in names if training[name]], share, tested)
        return {
            name: [one for one in training[name] if self._fingerprint(one.text).problem in texts]
            for name, texts in chosen.items()
        }

    def _texts(self, problems: Sequence[Problem]) -> set[str]:
        return {self._fingerprint(problem.text).problem for problem in problems if problem.text}

    def _say(self, what: str) -> None:
        self.summary.append(f"Left out {what}.")
        _log.warning("%s", self.summary[-1])
