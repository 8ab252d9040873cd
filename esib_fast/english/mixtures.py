"""Data sets that are made of others: what `esib-english` trains, validates and tests on. See docs/english.md."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from esib_fast.algebra import Slot, bind_slots, gold_agrees, system_nodes
from esib_fast.data import Problem, load_dataset, read_problems
from esib_fast.english.literals import tied_to_text
from esib_fast.english.overlap import HeldOut

BySource = dict[str, list[Problem]]

OWN_SOURCES = {
    "generated": "problems generated from esib_fast's story templates",
    "written": "problems written and labelled by a language model for esib_fast",
    "worksheets": "worksheets written and labelled by a language model for esib_fast",
    "twists": "variations of short stories, written and labelled by a language model for esib_fast",
    "school": "problems with rounding, units and two parts, written and labelled by a language model for esib_fast",
    "unanswerable": "texts that lack a fact or a question, written and labelled by a language model for esib_fast",
}
"""They come with the package, under its licence. A model's card credits each that its run had."""

_WRITTEN = Path(__file__).with_name("written")
_GSM8K_VALIDATION = 400
_ASDIV_VALIDATION_SITES = re.compile("ck12|ciwong|khanacademy|mathocean|mathworksheets4kids")


@dataclass(frozen=True)
class Mixture:
    summary: str
    weights: Mapping[str, float]
    """How many times an epoch each source of training problems counts."""
    valid: tuple[str, ...]
    test: tuple[str, ...]

    @property
    def data_sets(self) -> list[str]:
        """The public ones among its sources."""
        return [name for name in dict.fromkeys([*self.weights, *self.valid, *self.test]) if name not in OWN_SOURCES]

    def load(self, words: bool) -> Mixed:
        return Mixed(self, lambda name, split: getattr(load_dataset(name, words=words), split), words)

    def without(self, summary: str, *names: str) -> Mixture:
        weights = {name: weight for name, weight in self.weights.items() if name not in names}
        valid, test = (tuple(name for name in split if name not in names) for split in (self.valid, self.test))
        return Mixture(summary, weights, valid, test)


_ENGLISH = Mixture(
    "English arithmetic up to grade 6, from six sources",
    {"mawps-fold0": 2, "asdiv": 2, "allarith": 0.5, "gsm8k": 1, "mathqa": 0.7, "written": 1},
    valid=("worksheets", "twists", "school", "unanswerable", "asdiv", "gsm8k"),
    test=("svamp", "mawps-fold0", "asdiv", "gsm8k"),
)
MIXTURES = {
    "english": _ENGLISH,
    "english-open": _ENGLISH.without("the same without ASDiv and MathQA", "asdiv", "mathqa"),
}


def _uses_all_numbers(problem: Problem) -> bool:
    values = problem.values
    label = system_nodes(bind_slots(problem.equations, values))
    return {values[node.index] for node in label if isinstance(node, Slot)} == set(values)


class Mixed:
    """A mixture's problems, by source. `load(name, split)` reads a public data set."""

    def __init__(self, mixture: Mixture, load: Callable[[str, str], list[Problem]], words: bool) -> None:
        self.mixture, self._load, self._words = mixture, cache(load), words

    @cached_property
    def valid(self) -> BySource:
        """From other writers or sites than the training problems. GSM8K has no two stories alike."""
        return {name: self._split(name)[1] for name in self.mixture.valid}

    @cached_property
    def test(self) -> BySource:
        """Without the problems whose answer is no number."""
        return {name: [one for one in self._load(name, "test") if one.answers] for name in self.mixture.test}

    def train(self, name: str) -> list[Problem]:
        problems = self.unscored(self._split(name)[0])
        if name == "mathqa":  # Many a formula misses its answer, or hits it by luck.
            agreeing = (one for one in problems if gold_agrees(one.equations, one.values, one.answers))
            return list(filter(_uses_all_numbers, map(tied_to_text, agreeing)))
        return list(map(tied_to_text, problems)) if name == "gsm8k" else problems

    def unscored(self, problems: list[Problem]) -> list[Problem]:
        """Without any rewording of a validation or test problem, be it from the same source or another."""
        return [problem for problem in problems if not problem.error and problem not in self._held_out]

    def all_sources(self, split: str) -> list[Problem]:
        parts = map(self.train, self.mixture.weights) if split == "train" else getattr(self, split).values()
        return [problem for part in parts for problem in part]

    @cached_property
    def _held_out(self) -> HeldOut:
        return HeldOut(one for split in (self.valid, self.test) for problems in split.values() for one in problems)

    def _split(self, name: str) -> tuple[list[Problem], list[Problem]]:
        """A source's training problems and its validation problems."""
        if name == "written":
            return [one for path in sorted(_WRITTEN.glob("train/*.tsv")) for one in self._read(path)], []
        if name in OWN_SOURCES:
            return [], self._read(_WRITTEN / f"{name}.tsv")
        problems = self._load(name, "train")
        if name == "gsm8k":
            return problems[:-_GSM8K_VALIDATION], problems[-_GSM8K_VALIDATION:]
        if name == "asdiv":
            held_out = {one.id for one in problems if _ASDIV_VALIDATION_SITES.search(one.columns["Source"])}
            valid = [one for one in problems if one.id in held_out and one.answers]
            return [one for one in problems if one.id not in held_out], valid
        return problems, []

    def _read(self, path: Path) -> list[Problem]:
        return read_problems(path, words=self._words, encoding="utf-8")
