"""Short looks at a model's speed beside plain batched torch."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from esib_fast.bench.catalogue import BENCHMARKS
from esib_fast.bench.comparison import Figures, check_and_time
from esib_fast.bench.meters import machine
from esib_fast.bench.workload import Workload
from esib_fast.data import Problem
from esib_fast.solver import Solver


def _look(name: str, workload: Workload) -> Figures:
    """A benchmark without its variants, and without the count of its arithmetic."""
    comparison = replace(BENCHMARKS[name].beside_plain(workload), variants={})
    with BENCHMARKS[name].allocator(workload.device):
        return {"name": name, **check_and_time(comparison, workload.device)}


def tour(names: Iterable[str], workload: Workload) -> Figures:
    results = [_look(name, workload) for name in names]
    return {"name": "tour", "benchmarks": results, **workload.describe(), **machine(workload.device)}


def decoding_rates(solver: Solver, problems: Sequence[Problem]) -> tuple[float, float]:
    """Problems a second of the tree decoder's beam search: ours, and that of plain batched torch."""
    workload = Workload(solver, solver.name or "the model", "the problems", (), problems)
    comparison = replace(BENCHMARKS["tree-decode"].beside_plain(workload), variants={}, figures=dict)
    figures = check_and_time(comparison, workload.device)
    return figures["problems_per_s"], figures["problems"] / figures["baseline_s"]
