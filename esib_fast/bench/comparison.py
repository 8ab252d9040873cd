"""One job done in several ways, which are checked against each other and then timed."""

import logging
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from esib_fast.bench.meters import Job, Usage, hardware, peak_flops, timed

_log = logging.getLogger(__name__)

Figures = dict[str, Any]

_SAMPLE = 8
_LEAST_AGREEMENT = 0.5  # A search may differ at a near-tie or at the length limit, but not on most problems.


class DisagreementError(RuntimeError):
    """Two implementations give different results, so their times cannot be compared."""


@dataclass(frozen=True)
class Implementation:
    """One way to do the job.

    Attributes:
        prepare: takes some cases, and returns the part of their work that is timed.
        read: turns what that returned into a result for each case.
        without_dropout: gives results to compare where the job's own are random: a step's loss and gradients.
    """

    name: str
    prepare: Callable[[Sequence[Any]], Job]
    repeats: int
    read: Callable[[Any], list[Any]] = list
    without_dropout: Callable[[Sequence[Any]], list[Any]] | None = None


@dataclass(frozen=True)
class Comparison:
    """Our way to do a job, and the ways that it is timed against.

    Attributes:
        baselines: other code for the same job. Ratios are to the one under the key "baseline".
        agreement: takes our results and a baseline's, and gives the share in "agreement" and a count of "different".
        figures: gives further figures for the result.
        variants: ours with other options. Their results may differ.
    """

    cases: Sequence[Any]
    problems: int
    ours: Implementation
    baselines: Mapping[str, Implementation]
    agreement: Callable[[list[Any], list[Any]], Figures]
    figures: Callable[[], Figures] = dict
    variants: Mapping[str, Implementation] = field(default_factory=dict)
    dtype: torch.dtype = torch.float32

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
        """Compares the implementations on a sample, or without dropout, and warms them up."""
        every = self.implementations
        if self.ours.without_dropout is None:
            sample = self.cases[:: max(1, len(self.cases) // _SAMPLE)]
            return self.compare({key: one.read(one.prepare(sample)()) for key, one in every.items()})
        results = {key: one.without_dropout(self.cases) for key, one in every.items() if one.without_dropout}
        for one in every.values():
            warm_up = one.prepare(self.cases[:1])
            warm_up()
        return self.compare(results)


def _spread(runs: int, turns: int) -> set[int]:
    """The turns in which one with fewer runs takes part: the middle of each of `runs` equal stretches."""
    return {int((run + 0.5) * turns / runs) for run in range(runs)}


def _time_in_turns(comparison: Comparison, device: torch.device) -> tuple[dict[str, list[float]], dict[str, Any]]:
    """The times of each, and what its last run returned. Taking turns lets a drifting machine slow all alike."""
    implementations, turns = comparison.implementations, comparison.ours.repeats
    jobs = {key: one.prepare(comparison.cases) for key, one in implementations.items()}
    times: dict[str, list[float]] = {key: [] for key in implementations}
    outcomes = {}
    for turn in range(turns):
        for key, one in implementations.items():
            if turn in _spread(one.repeats, turns):
                seconds, outcomes[key] = timed(jobs[key], device)
                times[key].append(seconds)
                _log.info("%s: %.3f s", one.name, seconds)
    return times, outcomes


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


def measure(comparison: Comparison, device: torch.device) -> Figures:
    """Checks the implementations against each other, then times them."""
    figures, implementations = comparison.figures() | comparison.check(), comparison.implementations
    times, outcomes = _time_in_turns(comparison, device)
    if comparison.ours.without_dropout is None:  # The timed results cover every case, where the check took a sample.
        results = {key: implementations[key].read(outcomes[key]) for key in ("ours", *comparison.baselines)}
        figures |= comparison.compare(results)

    job = comparison.ours.prepare(comparison.cases)
    with Usage() as usage:
        job()
    seconds, gflop = statistics.median(times["ours"]), usage.flops / 1e9
    peak = peak_flops(device, comparison.dtype) / 1e9
    return {
        "device": str(device),
        "problems_per_s": comparison.problems / seconds,
        **_time_figures(implementations, times),
        "problems": comparison.problems,
        **figures,
        "gflop": gflop,
        "peak_gflop_per_s": peak,
        "ours_peak_mb": usage.peak_bytes / 1e6,
        "share_of_peak": gflop / seconds / peak,
        "hardware": hardware(device),
        "torch": torch.__version__,
    }
