"""The benchmarks by name."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import torch

from esib_fast.bench.baselines import Baselines
from esib_fast.bench.comparison import Comparison
from esib_fast.bench.decoders import ept_decode, tree_decode, tree_latency, tree_train
from esib_fast.bench.plain_pointer import PlainPointer
from esib_fast.bench.plain_tree import PlainTree
from esib_fast.bench.solving import solve
from esib_fast.bench.steps import ept_step, esib_step
from esib_fast.bench.workload import RecipeName, Workload
from esib_fast.runtime.allocator import reusing_memory


class Benchmark(NamedTuple):
    comparison: Callable[[Workload, Baselines], Comparison]
    weights: RecipeName
    plain: Callable[[Any], Any]
    allocator: Callable[[torch.device], AbstractContextManager[Any]] = nullcontext
    """What it is measured in. A step of `train` has that command's allocator, and so its baselines have it too."""

    def beside_plain(self, workload: Workload) -> Comparison:
        return self.comparison(workload, {"baseline": self.plain})


BENCHMARKS = {
    "tree-decode": Benchmark(tree_decode, "tree", PlainTree),
    "tree-latency": Benchmark(tree_latency, "tree", PlainTree),
    "tree-train": Benchmark(tree_train, "tree", PlainTree),
    "esib-step": Benchmark(esib_step, "tree", PlainTree, reusing_memory),
    "solve": Benchmark(solve, "solve", PlainTree),
    "ept-decode": Benchmark(ept_decode, "pointer", PlainPointer),
    "ept-step": Benchmark(ept_step, "pointer", PlainPointer, reusing_memory),
}
