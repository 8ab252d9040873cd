"""Gathers a run's files, or a file of predictions, into a page."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from esib_fast.errors import InputError
from esib_fast.evaluation.paired import Verdicts
from esib_fast.evaluation.records import Perturbed
from esib_fast.evaluation.robustness import sum_up_perturbed
from esib_fast.report import charts, series
from esib_fast.report.document import fill
from esib_fast.report.groups import BEFORE_AND_AFTER, by_columns, own_columns, perturbation_names
from esib_fast.report.mistakes import by_cause, sort_mistakes
from esib_fast.report.scatter import FEWEST_POINTS, scatter
from esib_fast.saved.manifest import read_manifest
from esib_fast.saved.predictions import choose_split, read_predictions, read_predictions_file
from esib_fast.saved.results import Results, Validation, read_results
from esib_fast.saved.run import METRICS, SCORED_SPLITS, convert, read_metrics, read_recipe, require_split

_SHARES = ("absolute_accuracy", "lenient_accuracy", "equation_accuracy", "diversity")


def _details(predictions: series.Predictions, own: series.Predictions, by: Sequence[str]) -> dict[str, Any]:
    """`own` are those of the `predictions` that the page is about."""
    bars = series.by_size(own)
    lines = {
        SCORED_SPLITS.get(split, split): points
        for split in dict.fromkeys([own[0].split, *(one.split for one in predictions)])
        if (points := series.by_coverage([one for one in predictions if one.split == split]))
    }
    sides: dict[str, Verdicts] = {"": {place: one.right for place, one in enumerate(own)}}
    if all(one.strategy in one.start_right_by_strategy for one in own):
        start: Verdicts = {place: one.start_right_by_strategy[one.strategy] for place, one in enumerate(own)}
        sides = dict(zip(BEFORE_AND_AFTER, (start, sides[""]), strict=True))
    return {
        "predictions": own,
        "sides": list(sides),
        "tables": by_columns(list(enumerate(own)), list(sides.values()), by),
        "shown": own_columns(own),
        "mistakes": sort_mistakes([one] for one in own),
        "sizes": bars and charts.sizes(bars),
        "coverage": lines and charts.coverage(lines),
        "groups": scatter(own, len(charts.COLOURS)),
        "fewest_points": FEWEST_POINTS,
    }


def _perturbed(predictions: series.Predictions) -> dict[str, Perturbed]:
    """As `evaluate` has printed them."""
    found = {}
    for name in perturbation_names(predictions):
        pairs = [(one.right, one.perturbed[name].right) for one in predictions if name in one.perturbed]
        found[name] = sum_up_perturbed(pairs, any(name in one.trained_with for one in predictions))
    return found


def render_file(path: Path, split: str | None, by: Sequence[str] = ()) -> str:
    """The page of what `evaluate --predictions` has written."""
    require_split(split)
    predictions = read_predictions_file(path)
    own = choose_split(predictions, split)
    if split not in (None, own[0].split):
        raise InputError(f"{path} has no predictions for {SCORED_SPLITS[split]} problems")
    strategies = dict.fromkeys(strategy for one in own for strategy in one.verdicts)
    return fill(
        "file.html",
        name=path.name,
        models=list(dict.fromkeys(one.model for one in own if one.model)),
        verdicts={name: [one.verdicts[name] for one in own if name in one.verdicts] for name in strategies},
        perturbed=_perturbed(own),
        **_details(predictions, own, by),
    )


def _scores(results: Results, splits: Sequence[str]) -> list[tuple[str, str, Any]]:
    rows = []
    for split in splits:
        own = list(results.scores(split).items())
        if split in results.pooled:
            own.append(("pooled", results.pooled[split]))
        if results.start:
            own += [("starting model", scores) for scores in results.start.scores(split).values()][:1]
        rows += [(SCORED_SPLITS[split], network, scores) for network, scores in own]
    return rows


def render(folder: Path, split: str | None, by: Sequence[str] = ()) -> str:
    """A run's page. Single problems are those of `split`: by default the test, else the validation problems."""
    require_split(split)
    metrics, results, predictions = read_metrics(folder), read_results(folder), read_predictions(folder)
    if not (metrics or results):
        raise InputError(f"{folder} has neither metrics nor results yet")
    own = choose_split(predictions, split)
    if split is not None and not (own and own[0].split == split):
        raise InputError(f"{folder} has no predictions for {SCORED_SPLITS[split]} problems")
    if by and not own:
        raise InputError(f"--by needs predictions, and {folder} has none")
    split = own[0].split if own else "test"

    if results:
        scored_epoch, scores = results.epoch, _scores(results, sorted(SCORED_SPLITS, key=lambda name: name != split))
    else:
        latest = convert(next((one for one in reversed(metrics) if "valid" in one), {}), Validation, folder / METRICS)
        scored_epoch = latest.epoch
        scores = [(SCORED_SPLITS["valid"], network, own) for network, own in latest.valid.items()]
    answers, equations = (series.accuracies(metrics, f"{kind}_accuracy") for kind in ("answer", "equation"))
    first = next(iter(results.scores(split).values()), None) if results else None
    return fill(
        "page.html",
        name=folder.resolve().name,
        recipe=read_recipe(folder),
        manifest=read_manifest(folder),
        results=results,
        last=metrics[-1] if metrics else {},
        split=SCORED_SPLITS.get(split, split),
        scores=scores,
        scored_epoch=scored_epoch,
        shares=[key for key in _SHARES if any(getattr(own, key) is not None for _, _, own in scores)],
        gain=results and results.start and results.start.paired.get(split),
        perturbed=first and first.perturbed,
        left_out=by_cause(results.left_out) if results else {},
        accuracy=answers and charts.accuracy(answers, equations, results.epoch if results else None),
        **charts.training(*series.curves(metrics)),
        **(_details(predictions, own, by) if own else {}),
    )
