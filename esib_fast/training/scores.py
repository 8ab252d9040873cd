"""What a run measures of its model."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from esib_fast.data import Problem
from esib_fast.evaluation.predictions import calibrate, changes, records, scores, verdicts
from esib_fast.method import Model
from esib_fast.saved.files import write_json_lines
from esib_fast.saved.model import load_weights
from esib_fast.saved.run import PREDICTIONS
from esib_fast.solving.calibration import FEWEST_PROBLEMS, Calibration
from esib_fast.solving.searches import Decoding, Searches, Subset

_log = logging.getLogger(__name__)

NetworkScores = dict[str, dict[str, Any]]
"""The scores of each network, by the paper's strategy."""

_UNSEEN = {"test": "unseen", "valid": "unseen_valid"}


def assess(
    model: Model,
    folder: Path,
    valid: Sequence[Problem],
    test: Sequence[Problem],
    training: Sequence[Problem] | None = None,
    sources: Mapping[str, Mapping[str, Sequence[int]]] | None = None,
) -> dict[str, Any]:
    """Of the weights saved in `folder`, once training has ended. Returns entries for the run's results.

    Stores their calibration with them, and writes the predictions. The test problems whose text is not among the
    `training` problems are also scored apart, as "unseen", and such validation problems as "unseen_valid". So are
    `sources`, the places of each source's problems by split and name.
    """
    if not valid and not test:
        (folder / PREDICTIONS).unlink(missing_ok=True)
        return {}
    load_weights(model, folder)
    model.eval()
    results: dict[str, Any] = {}
    by_split, calibration = {}, Calibration()
    if valid:
        by_split["valid"] = searches = Searches(model, valid, calibration, whole_beams=True)
        searches.calibration = calibration = calibrate(searches)
        calibration.save(folder)
        results["valid"] = _by_network(searches)
        if not calibration.curves:
            _log.warning("Confidence is uncalibrated: that takes %d answered validation problems.", FEWEST_PROBLEMS)
    if test:
        by_split["test"] = Searches(model, test, calibration, whole_beams=True)
        results["test"] = score_networks(model, by_split["test"], "test")

    paper, pooled, chosen = (Decoding.of(model, strategy) for strategy in ("paper", "pooled", calibration.strategy))
    results["strategy"] = chosen.strategy
    results["pooled"] = {split: scores(one, pooled) | changes(one, paper, pooled) for split, one in by_split.items()}
    texts = None if training is None else {problem.identity for problem in training}
    if texts is not None:
        for split, searches in by_split.items():
            unseen = [place for place, problem in enumerate(searches.problems) if problem.identity not in texts]
            results |= score_subsets(searches, {_UNSEEN[split]: unseen})
    for split, searches in by_split.items():
        for name, own in score_subsets(searches, (sources or {}).get(split, {})).items():
            results.setdefault("sources", {}).setdefault(name, {})[split] = own

    def lines(split: str) -> Iterator[dict[str, Any]]:
        """With the verdict of both strategies, so that runs that chose differently can be compared."""
        searches = by_split[split]
        both = zip(verdicts(searches, paper), verdicts(searches, pooled), strict=True)
        for record, rights in zip(records(searches, chosen, split, texts), both, strict=True):
            yield record | {"right_by_strategy": dict(zip(("paper", "pooled"), rights, strict=True))}

    write_json_lines(folder / PREDICTIONS, chain.from_iterable(map(lines, by_split)))
    return results


def validate(model: Model, problems: Sequence[Problem], sources: Mapping[str, Sequence[int]]) -> dict[str, Any]:
    searches = Searches(model, problems, Calibration(), whole_beams=False)
    found = {"valid": score_networks(model, searches, "validation")}
    by_source = score_subsets(searches, sources)
    return found | ({"sources": by_source} if by_source else {})


def score_networks(model: Model, problems: Sequence[Problem] | Searches, title: str) -> NetworkScores:
    """Also logs the accuracies. If `problems` are `Searches`, what they have found is not searched for again."""
    model.eval()
    if isinstance(problems, Searches):
        searches = problems
    else:
        searches = Searches(model, problems, Calibration(), whole_beams=False)
    found = _by_network(searches)
    accuracies = ", ".join(f"{network} {own['answer_accuracy']:.1%}" for network, own in found.items())
    _log.info("Answer accuracy on %d %s problems: %s", len(searches.problems), title, accuracies)
    return found


def score_subsets(searches: Searches, subsets: Mapping[str, Sequence[int]]) -> dict[str, NetworkScores]:
    """The scores of each named subset, given as places in `searches.problems`. An empty subset is left out.

    All share one search with each other, and with `score_networks` if that gets the same `searches`.
    """
    searches.model.eval()
    return {name: _by_network(Subset(searches, places)) for name, places in subsets.items() if places}


def _by_network(searches: Searches) -> NetworkScores:
    model = searches.model
    return {network: scores(searches, Decoding.of(model, "paper", network)) for network in model.networks}
