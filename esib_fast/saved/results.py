"""`results.json`: what a finished run has found. A field at its default is absent from the file. Needs no torch."""

from pathlib import Path
from typing import Any

from msgspec import Struct

from esib_fast.evaluation.paired import PairedTest
from esib_fast.evaluation.records import NetworkScores, Perturbed, Scores
from esib_fast.saved.run import RESULTS, convert, read_object


class SourceResults(Struct, omit_defaults=True):
    training_problems: int | None = None
    """None if the source is only scored, as is its `weight`."""
    weight: float | None = None
    valid: NetworkScores = {}
    test: NetworkScores = {}


class Validation(Struct, omit_defaults=True):
    """Epoch 0 stands for none yet. A run without validation problems has no scores."""

    epoch: int = 0
    valid: NetworkScores = {}


class EarlyStop(Struct):
    by: str
    epoch: int
    step: int


class ReplaySummary(Struct):
    classes: int
    replayed_share: float
    padding: float


class LeftOut(Struct):
    """A training problem that was not trained on."""

    source: str
    id: Any  # Nothing checks the id of a problem that is made in Python.
    line: int
    reason: str


class StartResults(Struct, omit_defaults=True):
    """Of the model that a run started from, as it was saved, on that run's problems."""

    name: str
    """As it was given. It may be a path, so a published model has none of this."""
    valid: NetworkScores = {}
    test: NetworkScores = {}
    pooled: dict[str, Scores] = {}
    paired: dict[str, PairedTest] = {}
    """By split: the run's own model against it, by the first network and the paper's strategy."""

    def scores(self, split: str) -> NetworkScores:
        return self.test if split == "test" else self.valid


class Results(Struct, kw_only=True, omit_defaults=True):
    """`epoch` and the scores are the saved model's. Whatever the run had no problems for is empty."""

    training_problems: int
    own_splits: list[str]
    fine_tuned: bool
    data_sets: list[str] | None = None
    sources: dict[str, SourceResults] = {}
    """Only a run of several has these and `data_sets`."""
    seconds: float
    epoch: int
    valid: NetworkScores = {}
    best: Validation | None = None
    """If that is not the saved epoch."""
    stopped: EarlyStop | None = None
    replay: ReplaySummary | None = None
    test: NetworkScores = {}
    strategy: str | None = None
    """The one that `solve` uses by default."""
    pooled: dict[str, Scores] = {}
    """By split."""
    unseen_valid: NetworkScores = {}
    unseen: NetworkScores = {}
    """Of the test problems whose wording no training problem has; `unseen_valid` likewise."""
    seen_unknown: bool = False
    """Whether the model has also trained on problems that are not known. It then has no unseen scores."""
    start: StartResults | None = None
    """None if it was not `fine_tuned`, or by a release that did not score the starting model."""
    left_out: list[LeftOut]

    def scores(self, split: str) -> NetworkScores:
        return self.test if split == "test" else self.valid

    def perturbed(self, split: str) -> dict[str, Perturbed]:
        """Of the first network, by name. An experiment adds them once the run has finished."""
        return next((own.perturbed or {} for own in self.scores(split).values()), {})

    def unseen_scores(self, split: str) -> NetworkScores:
        return self.unseen if split == "test" else self.unseen_valid


def read_results(folder: Path) -> Results | None:
    """None until the run has ended."""
    content = read_object(folder / RESULTS)
    return None if content is None else convert(content, Results, folder / RESULTS)
