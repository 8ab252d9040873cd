"""What a run measures of its model."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import torch

from esib_fast.data import Problem
from esib_fast.data.sameness import Wordings, fingerprint
from esib_fast.evaluation.calibration import FEWEST_PROBLEMS, calibrate
from esib_fast.evaluation.outcomes import Outcome, judge
from esib_fast.evaluation.paired import paired_counts
from esib_fast.evaluation.predictions import prediction_line
from esib_fast.evaluation.records import NetworkScores
from esib_fast.evaluation.scores import score, with_changes
from esib_fast.method import Example, Model
from esib_fast.prediction import Refusal
from esib_fast.prediction.calibration import UNCALIBRATED, Calibration
from esib_fast.prediction.decoding import STRATEGIES, Decoding
from esib_fast.saved.files import write_json_lines
from esib_fast.saved.model import load_weights
from esib_fast.saved.results import Results, StartResults
from esib_fast.saved.run import PREDICTIONS, SCORED_SPLITS
from esib_fast.solving.calibration import save_calibration
from esib_fast.solving.decoding import choose_decoding, decode, read_questions, vectors
from esib_fast.solving.export import with_own_columns
from esib_fast.solving.solution import make_solutions
from esib_fast.training.data.inputs import RunData
from esib_fast.training.model.fine_tuning import Start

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


@dataclass(frozen=True)
class Baseline:
    """What the model that a run starts from has made of the run's problems."""

    results: StartResults
    verdicts: Mapping[str, Sequence[Mapping[str, bool]]]
    """[split][a problem's place][strategy]"""


def score_start(start: Start, data: RunData, device: torch.device) -> Baseline:
    """By its own settings, as `evaluate` would score it. Random streams stay as they were."""
    model, results, verdicts = start.model.to(device), StartResults(start.name), {}
    for name in "valid", "test":
        if problems := getattr(data, name):
            pooled = choose_decoding(model, "pooled")
            with torch.random.fork_rng(devices=[]):
                split = _decode(model, problems, [*_each_network(model, "paper"), pooled])
            setattr(results, name, replace(split, calibration=start.calibration).by_network())
            results.pooled[name] = score(split.outcomes[pooled], pooled, start.calibration)
            verdicts[name] = _verdicts(model, split)
    if results.valid:  # The test problems wait for the end.
        accuracies = _accuracies(results.valid)
        _log.info("The starting model's answer accuracy on %d validation problems: %s", len(data.valid), accuracies)
    return Baseline(results, verdicts)


def validation_scores(
    model: Model, problems: Sequence[Problem], sources: Subsets
) -> tuple[NetworkScores, dict[str, NetworkScores]]:
    """Of all the problems, and of each source's."""
    model.eval()
    split = _decode(model, problems, _each_network(model, "paper"))
    return score_networks(model, split, "validation"), split.by_subset(sources)


def add_final_scores(
    results: Results, model: Model, data: RunData, folder: Path, start: Baseline | None = None
) -> None:
    """Of the weights saved in `folder`. Stores their calibration with them, and writes the predictions."""
    results.start = start.results if start else None
    if not data.valid and not data.test:
        (folder / PREDICTIONS).unlink(missing_ok=True)
        return
    load_weights(model, folder)
    model.eval()
    paper, pooled = (choose_decoding(model, strategy) for strategy in STRATEGIES)
    reported = [*_each_network(model, "paper"), pooled]
    splits, calibration = {}, UNCALIBRATED
    if data.valid:
        split = _decode(model, data.valid, [*reported, *_each_network(model, "pooled")])
        calibration = calibrate(split.outcomes, paper, pooled)
        save_calibration(calibration, folder)
        if not calibration.curves:
            _log.warning("Confidence is uncalibrated: that takes %d answered validation problems.", FEWEST_PROBLEMS)
        splits["valid"] = replace(split, calibration=calibration)
    if data.test:
        splits["test"] = replace(_decode(model, data.test, reported), calibration=calibration)

    trained = Wordings(fingerprint(problem.text) for problem in data.train)
    otherwise = None if data.seen_unknown else False
    seen = {name: [fingerprint(one.text) in trained or otherwise for one in getattr(data, name)] for name in splits}
    unseen: dict[str, NetworkScores] = {}
    for name, split in splits.items():
        before, after = split.outcomes[paper], split.outcomes[pooled]
        results.pooled[name] = with_changes(score(after, pooled, calibration), before, after)
        unseen |= split.by_subset({name: [place for place, own in enumerate(seen[name]) if own is False]})
        for source, own in split.by_subset(data.by_source(name)).items():
            setattr(results.sources[source], name, own)
    lines = (_lines(model, split, name, seen[name], start) for name, split in splits.items())
    write_json_lines(folder / PREDICTIONS, chain.from_iterable(lines))
    results.valid = splits["valid"].by_network() if data.valid else {}
    results.test = score_networks(model, splits["test"], "test") if data.test else {}
    results.unseen_valid, results.unseen = unseen.get("valid", {}), unseen.get("test", {})
    results.seen_unknown = data.seen_unknown
    results.strategy = calibration.strategy
    if start:
        for name, split in splits.items():
            _compare_with_start(start, name, split.outcomes[paper])


def _compare_with_start(start: Baseline, split: str, outcomes: Sequence[Outcome]) -> None:
    """Every record counts, so that the difference is that of the two accuracies."""
    pairs = Counter((old["paper"], new.right) for old, new in zip(start.verdicts[split], outcomes, strict=True))
    start.results.paired[split] = paired_counts(len(outcomes), pairs[False, True], pairs[True, False])
    _log.info("On the %s problems, %s", SCORED_SPLITS[split], describe_gain(start.results, split))


def describe_gain(start: StartResults, split: str) -> str:
    test, before = start.paired[split], next(iter(start.scores(split).values())).answer_accuracy
    return (
        f"answer accuracy went from the starting model's {before:.1%} to {before + test.difference:z.1%}: "
        f"{100 * test.difference:+z.1f} points (95% interval {100 * test.low:+z.1f} to {100 * test.high:+z.1f}), "
        f"with {test.gained} of {test.problems} problems gained and {test.lost} lost"
    )


def score_networks(model: Model, split: _Split, title: str) -> NetworkScores:
    """Also logs the accuracies."""
    scores = split.by_network()
    _log.info("Answer accuracy on %d %s problems: %s", len(split.problems), title, _accuracies(scores))
    return scores


def _accuracies(scores: NetworkScores) -> str:
    return ", ".join(f"{network} {own.answer_accuracy:.1%}" for network, own in scores.items())


def _each_network(model: Model, strategy: str) -> list[Decoding]:
    return [choose_decoding(model, strategy, network) for network in model.networks]


def _decode(model: Model, problems: Sequence[Problem], decodings: Sequence[Decoding]) -> _Split:
    examples = read_questions(model, problems)
    rankings = decode(model, problems, examples, decodings)
    return _Split(problems, examples, {decoding: judge(problems, own, decoding) for decoding, own in rankings.items()})


def _verdicts(model: Model, split: _Split) -> list[dict[str, bool]]:
    """For each problem, whether each strategy answers it rightly."""
    outcomes = zip(*(split.outcomes[choose_decoding(model, strategy)] for strategy in STRATEGIES), strict=True)
    return [{strategy: one.right for strategy, one in zip(STRATEGIES, own, strict=True)} for own in outcomes]


def _lines(
    model: Model, split: _Split, name: str, seen: Sequence[bool | None], start: Baseline | None
) -> Iterator[dict[str, Any]]:
    """With the verdict of both strategies, so that runs that chose differently can be compared."""
    verdicts = _verdicts(model, split)
    decoding = choose_decoding(model, split.calibration.strategy)
    outcomes = split.outcomes[decoding]
    solutions = make_solutions(split.problems, [one.ranking for one in outcomes], decoding, split.calibration)
    for place, vector in enumerate(vectors(model, split.examples, decoding)):
        line = prediction_line(outcomes[place], solutions[place], decoding.strategy, name) | {
            "seen_in_training": seen[place],
            "vector": vector,
            "right_by_strategy": verdicts[place],
            **({"start_right_by_strategy": start.verdicts[name][place]} if start else {}),
        }
        # An experiment may add these later, so no column of the user's may have their name.
        line = with_own_columns(line | {"perturbed": {}}, split.problems[place])
        del line["perturbed"]
        yield line
