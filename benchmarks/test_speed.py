"""`pytest benchmarks`: our side of each benchmark under pytest-benchmark, once it agrees with the baseline."""

import pytest
from compare import BENCHMARKS
from contest import timed
from workload import Workload

from esib_fast.ops.devices import resolve_device


@pytest.fixture(scope="module")
def workload():
    return Workload(resolve_device("auto"))


@pytest.mark.parametrize("name", BENCHMARKS)
def test_speed(benchmark, workload, name):
    contest = BENCHMARKS[name](workload)
    baseline_s, theirs = timed(contest.baseline, workload.device)
    figures = contest.judge(contest.ours(), theirs)
    assert figures["agreement"] >= 0.99
    benchmark.extra_info.update(figures, baseline=contest.baseline_name, baseline_s=baseline_s)
    benchmark.pedantic(timed, (contest.ours, workload.device), rounds=contest.repeats)
