"""`pytest benchmarks`: our code in each benchmark under pytest-benchmark, once it agrees with the baseline.

The baselines' times and all other figures are in each result's `extra_info`; `--benchmark-json FILE` saves them.
"""

import pytest
from compare import BENCHMARKS, HOST_BENCHMARKS, comparison, result
from options import Options
from studies import scaling

from esib_fast.bench.comparison import measure
from esib_fast.bench.meters import timed
from esib_fast.runtime.devices import resolve_device


@pytest.fixture(scope="module")
def options(request):
    rehearse = request.config.getoption("--rehearse")
    return Options(resolve_device("auto"), synthetic=rehearse, tiny=rehearse)


@pytest.mark.parametrize("name", BENCHMARKS)
def test_speed(benchmark, options, name):
    own = comparison(name, options)
    figures = measure(own, options.device)
    assert figures["different"] == 0
    assert figures["agreement"] >= 0.99
    benchmark.extra_info.update(figures)
    benchmark.pedantic(timed, (own.ours.prepare(own.cases), options.device), rounds=own.ours.repeats)


@pytest.mark.parametrize("name", ["train-step", *HOST_BENCHMARKS])
def test_as_a_whole(benchmark, options, name):
    figures = benchmark.pedantic(result, (name, options))
    assert figures["ratio"] == figures["baseline_s"] / figures["ours_s"]
    benchmark.extra_info.update(figures)


@pytest.mark.parametrize("axis", scaling.AXES)
def test_scaling(benchmark, options, axis):
    points = benchmark.pedantic(scaling.curve, (axis, options))
    first, last = points[0], points[-1]
    assert last["peak_mb"] / first["peak_mb"] <= max(last[key] / first[key] for key in ("size", "gflop"))
    benchmark.extra_info["points"] = points
