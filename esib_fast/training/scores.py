"""What a run measures of its model."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

from esib_fast.data import Problem
from esib_fast.evaluation.calibration import FEWEST_PROBLEMS, calibrate
from esib_fast.evaluation.outcomes import Outcome, judge
from esib_fast.evaluation.predictions import prediction_line
from esib_fast.evaluation.records import FinalScores, NetworkScores, Scores, ValidationScores
from esib_fast.evaluation.scores import score, with_changes
from esib_fast.method import Example, Model
from esib_fast.prediction import Refusal
from esib_fast.prediction.calibration import UNCALIBRATED, Calibration
from esib_fast.prediction.decoding import STRATEGIES, Decoding
from esib_fast.saved.files import write_json_lines
from esib_fast.saved.model import load_weights
from esib_fast.saved.run import PREDICTIONS
from esib_fast.solving.calibration import save_calibration
from esib_fast.solving.decoding import choose_decoding, decode, read_questions, vectors
from esib_fast.solving.solution import make_solutions

_log = logging.getLogger(__name__)

Subsets = Mapping[str, Sequence[int]]
"""The places of some problems of a split, by a name for them."""


@dataclass(frozen=True)
class _Split:
    """What a model has made of some problems."""

    problems: Sequence[Problem]
    examples: Sequence[Example | Refusal]
    outcomes: Mapping[Decoding, Sequence[Outcome]]
    calibration: Calibration = UNCALIBRATED

    def by_network(self, places: Sequence[int] = ()) -> NetworkScores:
        """Of the problems at these places, or else of all."""
        return {
            decoding.networks[0]: score([own[place] for place in places] or own, decoding, self.calibration)
            for decoding, own in self.outcomes.items()
            if decoding.strategy == "paper"
        }

    def by_subset(self, subsets: Subsets) -> dict[str, NetworkScores]:
        return {name: self.by_network(places) for name, places in subsets.items() if places}


def validation_scores(model: Model, problems: Sequence[Problem], sources: Subsets) -> ValidationScores:
    model.eval()
    split = _decode(model, problems, _each_network(model, "paper"))
    return ValidationScores(score_networks(model, split, "validation"), split.by_subset(sources))


def final_scores(
    model: Model,
    folder: Path,
    valid: Sequence[Problem],
    test: Sequence[Problem],
    training: Sequence[Problem],
    sources: Mapping[str, Subsets],
) -> FinalScores:
    """Of the weights saved in `folder`. Stores their calibration with them, and writes the predictions.

    The problems whose text is not among the `training` problems are also scored apart, as are each split's `sources`.
    """
    if not valid and not test:
        (folder / PREDICTIONS).unlink(missing_ok=True)
        return FinalScores()
    load_weights(model, folder)
    model.eval()
    paper, pooled = (choose_decoding(model, strategy) for strategy in STRATEGIES)
    reported = [*_each_network(model, "paper"), pooled]
    splits, calibration = {}, UNCALIBRATED
    if valid:
        split = _decode(model, valid, [*reported, *_each_network(model, "pooled")])
        calibration = calibrate(split.outcomes, paper, pooled)
        save_calibration(calibration, folder)
        if not calibration.curves:
            _log.warning("Confidence is uncalibrated: that takes %d answered validation problems.", FEWEST_PROBLEMS)
        splits["valid"] = replace(split, calibration=calibration)
    if test:
        splits["test"] = replace(_decode(model, test, reported), calibration=calibration)

    seen = {problem.identity for problem in training}
    pooled_scores: dict[str, Scores] = {}
    unseen: dict[str, NetworkScores] = {}
    by_source: dict[str, dict[str, NetworkScores]] = {}
    for name, split in splits.items():
        before, after = split.outcomes[paper], split.outcomes[pooled]
        pooled_scores[name] = with_changes(score(after, pooled, calibration), before, after)
        unseen |= split.by_subset({name: [at for at, one in enumerate(split.problems) if one.identity not in seen]})
        for source, own in split.by_subset(sources.get(name, {})).items():
            by_source.setdefault(source, {})[name] = own
    lines = (_lines(model, split, name, seen) for name, split in splits.items())
    write_json_lines(folder / PREDICTIONS, chain.from_iterable(lines))
    return FinalScores(
        valid=splits["valid"].by_network() if valid else {},
        test=score_networks(model, splits["test"], "test") if test else {},
        strategy=calibration.strategy,
        pooled=pooled_scores,
        unseen_valid=unseen.get("valid", {}),
        unseen=unseen.get("test", {}),
        sources=by_source,
    )


def score_networks(model: Model, split: _Split, title: str) -> NetworkScores:
    """Also logs the accuracies."""
    scores = split.by_network()
    accuracies = ", ".join(f"{network} {scores[network].answer_accuracy:.1%}" for network in model.networks)
    _log.info("Answer accuracy on %d %s problems: %s", len(split.problems), title, accuracies)
    return scores


def _each_network(model: Model, strategy: str) -> list[Decoding]:
    return [choose_decoding(model, strategy, network) for network in model.networks]


def _decode(model: Model, problems: Sequence[Problem], decodings: Sequence[Decoding]) -> _Split:
    examples = read_questions(model, problems)
    rankings = decode(model, problems, examples, decodings)
    return _Split(problems, examples, {decoding: judge(problems, own, decoding) for decoding, own in rankings.items()})


def _lines(model: Model, split: _Split, name: str, seen: set[str]) -> Iterator[dict[str, Any]]:
    """With the verdict of both strategies, so that runs that chose differently can be compared."""
    by_strategy = {strategy: split.outcomes[choose_decoding(model, strategy)] for strategy in STRATEGIES}
    decoding = choose_decoding(model, split.calibration.strategy)
    outcomes = split.outcomes[decoding]
    solutions = make_solutions(split.problems, [one.ranking for one in outcomes], decoding, split.calibration)
    for place, vector in enumerate(vectors(model, split.examples, decoding)):
        yield prediction_line(outcomes[place], solutions[place], decoding.strategy, name) | {
            "seen_in_training": split.problems[place].identity in seen,
            "vector": vector,
            "right_by_strategy": {strategy: own[place].right for strategy, own in by_strategy.items()},
        }
