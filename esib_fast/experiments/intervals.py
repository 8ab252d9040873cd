"""Means and their 95% intervals."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean, stdev

from scipy import stats

from esib_fast.evaluation.paired import PairedTest

Values = Mapping[tuple[str, int], float]
"""A score of each run, by its fold and seed."""


@dataclass(frozen=True)
class Estimate:
    mean: float
    low: float | None = None
    high: float | None = None
    over: str | None = None
    """What the interval allows for: other "folds", other "seeds", or other "problems"."""
    count: int = 1
    """Of those."""

    @staticmethod
    def of(test: PairedTest) -> "Estimate":
        return Estimate(test.difference, test.low, test.high, "problems", test.problems)


def estimate(values: Values, problems: int | None = None) -> Estimate:
    """Student's t over folds, or over the seeds of one fold. One share of so many `problems` gets Wilson's interval.

    A fold's seeds share its test problems, so they are averaged first and do not count as more folds.
    """
    by_fold = defaultdict(list)
    for (fold, _), value in values.items():
        by_fold[fold].append(value)
    over, samples = ("folds", [*map(fmean, by_fold.values())]) if len(by_fold) > 1 else ("seeds", [*values.values()])
    mean, count = fmean(samples), len(samples)
    if count > 1:
        half = float(stats.t.ppf(0.975, count - 1)) * stdev(samples) / count**0.5
        return Estimate(mean, mean - half, mean + half, over, count)
    if problems and 0 <= mean <= 1:
        low, high = stats.binomtest(round(mean * problems), problems).proportion_ci(0.95, "wilson")
        return Estimate(mean, float(low), float(high), "problems", problems)
    return Estimate(mean)


def difference(values: Values, first: Values) -> Estimate | None:
    """Run by run, over the folds and seeds that both have."""
    paired = {key: value - first[key] for key, value in values.items() if key in first}
    return estimate(paired) if paired else None
