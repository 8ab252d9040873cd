"""Times the kernels against the path of a device without them.

The benchmarks are those of compare.py, with its weights, and each prints a JSON object. The baseline is esib_fast as
under ESIB_FAST_NATIVE=0, and "plain" the batched decoder in plain torch.
"""

import argparse
import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any
from unittest.mock import patch

from options import Options

from esib_fast.bench.catalogue import BENCHMARKS
from esib_fast.bench.comparison import Implementation, measure
from esib_fast.ops import matmul
from esib_fast.runtime import devices


def _without_kernels(work: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        with patch.object(devices, "NATIVE", False), patch.object(matmul, "NATIVE", False):
            return work(*arguments)

    return call


def on_torchs_path(ours: Implementation) -> Implementation:
    name, prepare = "esib_fast without kernels", lambda cases: _without_kernels(ours.prepare(cases))
    return replace(ours, name=name, prepare=prepare, exact=ours.exact and _without_kernels(ours.exact))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="+", metavar="NAME", choices=BENCHMARKS, help=", ".join(BENCHMARKS))
    Options.add_to(parser)
    arguments = parser.parse_args()
    options = Options.of(arguments)
    for name in arguments.names:
        benchmark = BENCHMARKS[name]
        workload = replace(options.workload(benchmark.weights), replay="off")  # A recording would keep its kernels.
        comparison = benchmark.beside_plain(workload)
        baselines = {"baseline": on_torchs_path(comparison.ours), "plain": comparison.baselines["baseline"]}
        figures = measure(replace(comparison, baselines=baselines, variants={}, figures=dict), options.device)
        print(json.dumps({"name": name, **figures}), flush=True)
