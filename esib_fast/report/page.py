"""Gathers a run's files into its page."""

from pathlib import Path
from typing import Any

from esib_fast.errors import InputError
from esib_fast.report import charts, series
from esib_fast.report.document import fill
from esib_fast.report.scatter import FEWEST_POINTS, scatter
from esib_fast.saved.results import Validation, read_results
from esib_fast.saved.run import (
    METRICS,
    SCORED_SPLITS,
    convert,
    read_metrics,
    read_predictions,
    read_recipe,
    require_split,
)

_SHARES = ("answer_accuracy", "absolute_accuracy", "lenient_accuracy", "equation_accuracy", "diversity")


def _details(by_split: dict[str, series.Predictions], split: str) -> dict[str, Any]:
    own = by_split[split]
    bars = series.by_size(own)
    lines = {
        SCORED_SPLITS[name]: points for name, records in by_split.items() if (points := series.by_coverage(records))
    }
    return {
        "split": SCORED_SPLITS[split],
        "predictions": own,
        "sizes": bars and charts.sizes(bars),
        "coverage": lines and charts.coverage(lines),
        "groups": scatter(own, len(charts.COLOURS)),
        "wrong": sorted((one for one in own if not one.right), key=lambda one: -(one.confidence or 0)),
    }


def render(folder: Path, split: str | None) -> str:
    """The page. Single problems are those of `split`: by default the test problems, else the validation problems."""
    require_split(split)
    metrics, results, predictions = read_metrics(folder), read_results(folder), read_predictions(folder)
    if not (metrics or results):
        raise InputError(f"{folder} has neither metrics nor results yet")
    by_split: dict[str, series.Predictions] = {
        name: own for name in SCORED_SPLITS if (own := [one for one in predictions if one.split == name])
    }
    if split is not None and split not in by_split:
        raise InputError(f"{folder} has no predictions for {SCORED_SPLITS[split]} problems")

    scores = []
    if results:
        scored_epoch = results.epoch
        for name, title in SCORED_SPLITS.items():
            scores += [(title, network, own) for network, own in results.scores(name).items()]
            if name in results.pooled:
                scores.append((title, "pooled", results.pooled[name]))
    else:
        latest = convert(next((one for one in reversed(metrics) if "valid" in one), {}), Validation, folder / METRICS)
        scored_epoch = latest.epoch
        scores = [(SCORED_SPLITS["valid"], network, own) for network, own in latest.valid.items()]
    answers, equations = (series.accuracies(metrics, f"{kind}_accuracy") for kind in ("answer", "equation"))
    return fill(
        "page.html",
        name=folder.resolve().name,
        recipe=read_recipe(folder),
        results=results,
        last=metrics[-1] if metrics else {},
        scores=scores,
        scored_epoch=scored_epoch,
        shares=[key for key in _SHARES if any(getattr(own, key) is not None for _, _, own in scores)],
        fewest_points=FEWEST_POINTS,
        accuracy=answers and charts.accuracy(answers, equations, results.epoch if results else None),
        **charts.training(*series.curves(metrics)),
        **(_details(by_split, split or next(iter(by_split))) if by_split else {}),
    )
