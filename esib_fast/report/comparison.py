"""The page that sets several runs, or files of predictions, side by side."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any

from esib_fast.errors import InputError
from esib_fast.evaluation.paired import mean_verdicts
from esib_fast.report import charts, series
from esib_fast.report.document import fill
from esib_fast.report.groups import (
    BEFORE_AND_AFTER,
    Group,
    by_columns,
    own_columns,
    perturbation_names,
    score_group,
)
from esib_fast.report.mistakes import only_wrong, sort_mistakes
from esib_fast.saved.predictions import PredictionLine
from esib_fast.saved.run import read_metrics

_Sides = Sequence[series.Predictions]


def _curves(groups: Mapping[str, Sequence[Path]]) -> dict[str, Any]:
    """Each chart has a line for each run: that of its first network or decoder, in its group's colour."""
    terms: dict[str, charts.GroupLines] = defaultdict(list)
    measures: dict[str, charts.GroupLines] = defaultdict(list)
    accuracies: charts.GroupLines = []
    for group, folders in enumerate(groups.values()):
        for metrics in map(read_metrics, folders):
            for gathered, own in zip((terms, measures), series.curves(metrics), strict=True):
                for name, by_owner in own.items():
                    gathered[name].append((group, next(iter(by_owner.values()))))
            if by_network := series.accuracies(metrics, "answer_accuracy"):
                accuracies.append((group, next(iter(by_network.values()))))
    return {**charts.training(terms, measures), "accuracy": accuracies and charts.accuracies_of_runs(accuracies)}


def _perturbations(sides: _Sides) -> list[Group]:
    """A problem counts if every side has met the same perturbed text."""
    groups = []
    for name in perturbation_names(sides[0]):
        entries = ([(one.problem, one.perturbed[name]) for one in own if name in one.perturbed] for own in sides)
        verdicts = [mean_verdicts(((problem, one.text), one.right) for problem, one in own) for own in entries]
        groups.append(score_group(name, verdicts[0], verdicts))
    return [group for group in groups if group]


def _answers(sides: _Sides) -> list[list[PredictionLine]]:
    """Of each side, to each problem that all have. The first of its copies stands for them."""
    by_problem: list[dict[Hashable, PredictionLine]] = [{one.problem: one for one in own[::-1]} for own in sides]
    problems = dict.fromkeys(one.problem for one in sides[0])
    return [[own[problem] for own in by_problem] for problem in problems if all(problem in own for own in by_problem)]


def _details(predictions: Mapping[str, series.Predictions], by: Sequence[str], has_seeds: bool) -> dict[str, Any]:
    sides = list(predictions.values())
    lines = [one for own in sides for one in own]
    strategy = min(set.intersection(*(set(one.verdicts) for one in lines)), default=None)
    verdicts = [mean_verdicts((one.problem, one.verdicts[strategy or one.strategy]) for one in own) for own in sides]
    titles = list(predictions)
    if len(sides) == 1 and all(strategy in one.start_right_by_strategy for one in lines):  # A fine-tune's folds.
        verdicts.insert(0, mean_verdicts((one.problem, one.start_right_by_strategy[str(strategy)]) for one in lines))
        titles = list(BEFORE_AND_AFTER)
    answers = [] if has_seeds else _answers(sides)
    return {
        "sides": list(predictions),
        "titles": titles,
        "strategy": strategy,
        "own_strategies": sorted({one.strategy for one in lines}),
        "calibrated": all(any(one.calibrated for one in own) for own in sides),
        "perturbations": _perturbations(sides),
        "trained_with": {name: {own for one in side for own in one.trained_with} for name, side in predictions.items()},
        "tables": by_columns([(one.problem, one) for one in lines], verdicts, by),
        "shown": own_columns(lines),
        "mistakes": answers and sort_mistakes(answers),
        "changes": {
            name: (only_wrong(answers, side, 0), only_wrong(answers, 0, side))
            for side, name in enumerate(predictions)
            if side
        },
    }


def render(comparison: Mapping[str, Any], by: Sequence[str] = ()) -> str:
    """`comparison` is what `experiments.comparison.compare` returns."""
    predictions = comparison["predictions"]
    if by and not predictions:
        raise InputError("--by needs predictions for the same problems, which these do not have")
    details = _details(predictions, by, comparison["has_seeds"]) if predictions else {}
    return fill("comparison.html", **comparison, **details, **_curves(comparison["groups"]))
