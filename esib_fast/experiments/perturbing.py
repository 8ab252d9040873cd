"""Scores a finished run's saved model on perturbed problems, and stores that with the run."""

import logging
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from esib_fast.data import Problem
from esib_fast.data.augment.perturbations import choose_perturbations
from esib_fast.errors import InputError
from esib_fast.evaluation.outcomes import judge
from esib_fast.evaluation.records import Perturbed
from esib_fast.evaluation.robustness import PerturbedOutcomes, perturbed_entries, score_perturbed
from esib_fast.experiments.verdicts import paper_verdicts
from esib_fast.runtime.devices import resolve_device
from esib_fast.runtime.dtype import float32_default
from esib_fast.saved.files import write_json, write_json_lines
from esib_fast.saved.model import load_model
from esib_fast.saved.results import Results
from esib_fast.saved.run import PREDICTIONS, RESULTS, SCORED_SPLITS, read_lines, read_object
from esib_fast.solving.decoding import choose_decoding, decode, read_questions
from esib_fast.solving.robustness import judge_perturbed

_log = logging.getLogger(__name__)


@float32_default()
def perturbed_scores(
    folder: Path, results: Results, split: str, problems: Sequence[Problem], names: Sequence[str], device: str
) -> dict[str, Perturbed]:
    """By the first network and the paper's strategy. Only those that the run has not stored are computed.

    The perturbed problems do not depend on the run, so those of one fold are the same for every row and seed.
    """
    scores, verdicts = results.perturbed(split), paper_verdicts(folder, split) if names else {}
    if missing := [name for name in names if name not in scores or verdicts.get(name) == {}]:
        _log.info("Scoring %s on perturbed %s problems: %s", folder, SCORED_SPLITS[split], ", ".join(missing))
        model = load_model(folder).to(resolve_device(device))
        # Its predictions are by the strategy that it has chosen.
        paper, chosen = (choose_decoding(model, strategy) for strategy in ("paper", results.strategy or "paper"))
        rankings = decode(model, problems, read_questions(model, problems), [paper, chosen])
        before = {decoding: judge(problems, own, decoding) for decoding, own in rankings.items()}
        after = judge_perturbed(model, before, choose_perturbations(missing), seed=0)
        scores = scores | score_perturbed(before[paper], after[paper], model.recipe.augment)
        try:
            _add_to_predictions(folder, split, problems, partial(_entries, after[chosen], after[paper]))
            _add_to_results(folder, split, scores)  # Last, since it marks them as done.
        except InputError as error:
            _log.warning("The perturbed scores are not stored, so they will be computed again: %s", error)
    return {name: scores[name] for name in names}


def _entries(chosen: PerturbedOutcomes, paper: PerturbedOutcomes, place: int) -> dict[str, Any]:
    """With the verdicts behind the scores too, so that two runs can be paired."""
    return {
        name: entry | {"right_by_strategy": {"paper": paper[name][place].right}}
        for name, entry in perturbed_entries(chosen, place).items()
    }


def _add_to_predictions(
    folder: Path, split: str, problems: Sequence[Problem], entries: Callable[[int], Mapping[str, Any]]
) -> None:
    """Those of an earlier release stay as they are if it read other problems."""
    lines = [line for line, _ in read_lines(folder / PREDICTIONS)]
    own = [line for line in lines if line.get("split") == split]
    if [line.get("text") for line in own] == [problem.text for problem in problems]:
        for place, line in enumerate(own):
            line["perturbed"] = {**line.get("perturbed", {}), **entries(place)}
        write_json_lines(folder / PREDICTIONS, lines)


def _add_to_results(folder: Path, split: str, scores: Mapping[str, Perturbed]) -> None:
    """All else stays as its release wrote it."""
    content = read_object(folder / RESULTS)
    assert content is not None
    next(iter(content[split].values()))["perturbed"] = msgspec.to_builtins(scores)
    write_json(folder / RESULTS, content)
