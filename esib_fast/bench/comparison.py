"""One job done in several ways, which are checked against each other and then timed."""

import logging
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from esib_fast.bench.meters import Calls, Job, Usage, machine, peak_flops, timed

_log = logging.getLogger(__name__)

Figures = dict[str, Any]

_SAMPLE = 8
_LONG_WAIT = 2  # In seconds. Shorter runs need no sign of progress.
_LEAST_AGREEMENT = 0.5  # A search may differ at a near-tie or at the length limit, but not on most problems.


class DisagreementError(RuntimeError):
    """Two implementations give different results, so their times cannot be compared."""


@dataclass(frozen=True)
class Implementation:
    """One way to do the job.

    Attributes:
        prepare: takes some cases, and returns the part of their work that is timed.
        read: turns what that returned into a result for each case.
        exact: gives results to compare where the job's own are random or rounded: in float32, without dropout.
    """

    name: str
    prepare: Callable[[Sequence[Any]], Job]
    repeats: int
    read: Callable[[Any], list[Any]] = list
    exact: Callable[[Sequence[Any]], list[Any]] | None = None


def _sample(cases: Sequence[Any]) -> Sequence[Any]:
    return cases[:: max(1, len(cases) // _SAMPLE)]


def in_calls(
    name: str,
    call: Callable[[Sequence[Any], str], Job],
    size: int,
    precision: str,
    repeats: int,
    read: Callable[[Any], list[Any]] = list,
) -> Implementation:
    """One that takes `size` cases at a time. `call` prepares the work on so many, in a precision."""

    def prepare(cases: Sequence[Any], precision: str = precision) -> Job:
        return Calls([call(cases[start : start + size], precision) for start in range(0, len(cases), size)])

    def exact(cases: Sequence[Any]) -> list[Any]:
        return read(prepare(_sample(cases), "float32")())

    return Implementation(name, prepare, repeats, read, None if precision == "float32" else exact)


@dataclass(frozen=True)
class Comparison:
    """Our way to do a job, and the ways that it is timed against.

    Attributes:
        baselines: other code for the same job. Ratios are to the one under the key "baseline".
        agreement: takes our results and a baseline's, and gives the share in "agreement" and a count of "different".
        figures: gives further figures for the result.
        variants: ours with other options. Their results may differ. "eager" is ours without replay.
        answer: takes the result of a case, and gives the part of it by which a variant's changes are counted.
    """

    cases: Sequence[Any]
    problems: int
    ours: Implementation
    baselines: Mapping[str, Implementation]
    agreement: Callable[[list[Any], list[Any]], Figures]
    figures: Callable[[], Figures] = dict
    variants: Mapping[str, Implementation] = field(default_factory=dict)
    dtype: torch.dtype = torch.float32
    answer: Callable[[Any], Any] | None = None

    @property
    def implementations(self) -> dict[str, Implementation]:
        return {"ours": self.ours, **self.baselines, **self.variants}

    def compare(self, results: Mapping[str, list[Any]]) -> Figures:
        figures: Figures = {}
        for key, baseline in self.baselines.items():
            found = self.agreement(results["ours"], results[key])
            if found["different"] or found["agreement"] < _LEAST_AGREEMENT:
                raise DisagreementError(f"the results differ from those of {baseline.name}: {found}")
            if key == "baseline":
                figures |= found
            else:
                figures[f"{key}_agreement"] = found["agreement"]
        return figures

    def check(self) -> Figures:
        """Compares the implementations on a sample, or by their exact results, and warms them up."""
        every = self.implementations
        if self.ours.exact is None:
            sample = _sample(self.cases)
            return self.compare({key: one.read(one.prepare(sample)()) for key, one in every.items()})
        results = {key: one.exact(self.cases) for key, one in every.items() if one.exact}
        for one in every.values():
            warm_up = one.prepare(self.cases[:1])
            warm_up()
        return self.compare(results)


def _spread(runs: int, turns: int) -> set[int]:
    """The turns in which one with fewer runs takes part: the middle of each of `runs` equal stretches."""
    return {int((run + 0.5) * turns / runs) for run in range(runs)}


def _latency_figures(job: Job) -> Figures:
    if not isinstance(job, Calls):
        return {}
    median, slow = 1e3 * np.percentile(job.seconds, [50, 99])
    return {"calls": len(job.seconds), "latency_median_ms": float(median), "latency_p99_ms": float(slow)}


def _outcome_figures(comparison: Comparison, outcomes: Mapping[str, Any]) -> Figures:
    """The timed results cover every case, where the check took a sample."""
    is_exact, answer = comparison.ours.exact is None, comparison.answer
    if not (is_exact or answer):
        return {}
    results = {key: one.read(outcomes[key]) for key, one in comparison.implementations.items()}
    figures = comparison.compare(results) if is_exact else {}
    if answer:
        for key in comparison.variants:
            pairs = zip(results["ours"], results[key], strict=True)
            figures[f"{key}_changed"] = sum(answer(own) != answer(other) for own, other in pairs)
    return figures


def _time_figures(implementations: Mapping[str, Implementation], times: Mapping[str, list[float]]) -> Figures:
    """Each one's name, median and range, and how many times as fast as the baseline it is."""
    figures: Figures = {}
    for key, one in implementations.items():
        if key != "ours":
            figures[key] = one.name
        figures[f"{key}_s"] = median = statistics.median(times[key])
        if len(times[key]) > 1:
            figures[f"{key}_range_s"] = [min(times[key]), max(times[key])]
        if "baseline" in implementations and key != "baseline":
            name = "ratio" if key == "ours" else f"{key}_ratio"
            figures[name] = statistics.median(times["baseline"]) / median
    return figures


def time_in_turns(comparison: Comparison, device: torch.device) -> Figures:
    """Of implementations that have been checked. Taking turns lets a drifting machine slow all alike."""
    implementations, turns = comparison.implementations, comparison.ours.repeats
    jobs = {key: one.prepare(comparison.cases) for key, one in implementations.items()}
    times: dict[str, list[float]] = {key: [] for key in implementations}
    outcomes = {}
    for turn in range(turns):
        for key, one in implementations.items():
            if turn in _spread(one.repeats, turns):
                seconds, outcomes[key] = timed(jobs[key], device)
                times[key].append(seconds)
                _log.log(logging.INFO if seconds > _LONG_WAIT else logging.DEBUG, "%s: %.1f s", one.name, seconds)
    return {
        "problems_per_s": comparison.problems / statistics.median(times["ours"]),
        **_time_figures(implementations, times),
        **_latency_figures(jobs["ours"]),
        "problems": comparison.problems,
        **_outcome_figures(comparison, outcomes),
        **comparison.figures(),
    }


def check_and_time(comparison: Comparison, device: torch.device) -> Figures:
    agreement = comparison.check()
    return agreement | time_in_turns(comparison, device)


def measure(comparison: Comparison, device: torch.device) -> Figures:
    """`check_and_time`, with our arithmetic and memory, and the machine."""
    figures = check_and_time(comparison, device)
    job = comparison.variants.get("eager", comparison.ours).prepare(comparison.cases)  # A replay shows no operators.
    with Usage() as usage:
        job()
    gflop, peak = usage.flops / 1e9, peak_flops(device, comparison.dtype) / 1e9
    return figures | {
        "gflop": gflop,
        "peak_gflop_per_s": peak,
        "ours_peak_mb": usage.peak_bytes / 1e6,
        "share_of_peak": gflop / figures["ours_s"] / peak,
        **machine(device),
    }
