"""The page that sets several runs side by side."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from esib_fast.report import charts, series
from esib_fast.report.document import fill
from esib_fast.saved.run import read_metrics


def render(comparison: Mapping[str, Any]) -> str:
    """`comparison` is what `experiments.comparison.compare` returns.

    Each chart has a line for each run: that of its first network or decoder, in its group's colour.
    """
    terms: dict[str, charts.GroupLines] = defaultdict(list)
    measures: dict[str, charts.GroupLines] = defaultdict(list)
    accuracies: charts.GroupLines = []
    for group, folders in enumerate(comparison["groups"].values()):
        for metrics in map(read_metrics, folders):
            for gathered, own in zip((terms, measures), series.curves(metrics), strict=True):
                for name, by_owner in own.items():
                    gathered[name].append((group, next(iter(by_owner.values()))))
            if by_network := series.accuracies(metrics, "answer_accuracy"):
                accuracies.append((group, next(iter(by_network.values()))))
    accuracy = accuracies and charts.accuracies_of_runs(accuracies)
    return fill("comparison.html", **comparison, **charts.training(terms, measures), accuracy=accuracy)
