"""The benchmarks by name."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from esib_fast.bench.baselines import Baselines
from esib_fast.bench.comparison import Comparison
from esib_fast.bench.decoders import ept_decode, tree_decode, tree_train
from esib_fast.bench.plain_pointer import PlainPointer
from esib_fast.bench.plain_tree import PlainTree
from esib_fast.bench.solving import solve
from esib_fast.bench.steps import ept_step, esib_step
from esib_fast.bench.workload import RecipeName, Workload


class Benchmark(NamedTuple):
    comparison: Callable[[Workload, Baselines], Comparison]
    weights: RecipeName
    plain: Callable[[Any], Any]


BENCHMARKS = {
    "tree-decode": Benchmark(tree_decode, "tree", PlainTree),
    "tree-latency": Benchmark(partial(tree_decode, batched=False), "tree", PlainTree),
    "tree-train": Benchmark(tree_train, "tree", PlainTree),
    "esib-step": Benchmark(esib_step, "tree", PlainTree),
    "solve": Benchmark(solve, "solve", PlainTree),
    "ept-decode": Benchmark(ept_decode, "pointer", PlainPointer),
    "ept-step": Benchmark(ept_step, "pointer", PlainPointer),
}
