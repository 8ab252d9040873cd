"""Whether two models differ, from their verdicts on the same problems."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, pstdev

Verdicts = Mapping[Hashable, float]
"""For each problem, 1 if a run answers it rightly and 0 if not. If it is there several times, their mean."""


def mean_verdicts(verdicts: Iterable[tuple[Hashable, float]]) -> Verdicts:
    by_problem = defaultdict(list)
    for problem, right in verdicts:
        by_problem[problem].append(right)
    return {problem: fmean(own) for problem, own in by_problem.items()}


@dataclass(frozen=True)
class PairedTest:
    """Of the second model against the first. `difference`, with its 95% interval, is in the share answered rightly."""

    pairs: int
    """Of runs."""
    problems: int
    gained: int
    lost: int
    difference: float
    low: float
    high: float
    p: float


def paired_counts(problems: int, gained: int, lost: int) -> PairedTest:
    """Of one pair of runs, from how many of their verdicts differ."""
    before, after = [0] * gained + [1] * (problems - gained), [1] * (problems - lost) + [0] * lost
    test = paired_test([(dict(enumerate(before)), dict(enumerate(after)))])
    assert test is not None
    return test


def paired_test(pairs: Sequence[tuple[Verdicts, Verdicts]]) -> PairedTest | None:
    """Each pair is a run of the first model and one of the second. None if no pair shares a problem.

    Seeds that meet the same problem are no new evidence about other problems. So each problem gives one number, d: the
    second's verdict less the first's, averaged over the pairs that hold it. p is that of the exact two-sided sign test
    on the d that are not 0, which for a single pair is McNemar's exact test. The interval is the normal one of the mean
    of d after adding a 1 and a -1, which keeps it from shrinking to nothing where few problems differ.
    """
    from scipy import stats  # It takes a second, which a reader of stored tests need not wait.

    by_problem = defaultdict(list)
    for first, second in pairs:
        for problem in first.keys() & second.keys():
            by_problem[problem].append(second[problem] - first[problem])
    if not by_problem:
        return None
    d = [round(fmean(own), 9) for own in by_problem.values()]
    gained, lost = sum(one > 0 for one in d), sum(one < 0 for one in d)
    p = float(stats.binomtest(gained, gained + lost).pvalue) if gained + lost else 1.0

    widened = [*d, 1, -1]
    centre, half = fmean(widened), float(stats.norm.ppf(0.975)) * pstdev(widened) / len(widened) ** 0.5
    return PairedTest(len(pairs), len(d), gained, lost, fmean(d), max(centre - half, -1), min(centre + half, 1), p)
