"""Times esib_fast against a baseline, and plain batched torch beside it: python benchmarks/compare.py NAME... [--json]

The first run installs the peer and trains the weights, both into ESIB_FAST_BENCH_CACHE (by default
~/.cache/esib_fast/benchmarks). Data sets come from ESIB_FAST_DATA, or are fetched. The exit status is 1 if the
results differ, and 3 if the peer cannot be installed.
"""

import argparse
import json
import logging
import sys
from contextlib import nullcontext
from functools import partial
from typing import Any

from options import Options
from peers import pointer_peer, tree_peer
from peers.answer_check import answer_check
from peers.compiled import train_step
from peers.encoders import compare_encoders
from peers.host import solve_host, start_up
from peers.mwptoolkit import PeerMissingError

from esib_fast import InputError
from esib_fast.bench import catalogue
from esib_fast.bench.comparison import Comparison, DisagreementError, Figures, measure

BENCHMARKS = (*catalogue.BENCHMARKS, "answer-check")
HOST_BENCHMARKS = {
    "encoder": partial(compare_encoders, int8=False),
    "encoder-int8": partial(compare_encoders, int8=True),
    "solve-host": solve_host,
    "start-up": start_up,
}
"""They time the CPU, whatever the device."""
_STATUS = {DisagreementError: 1, InputError: 2, PeerMissingError: 3}


def comparison(name: str, options: Options) -> Comparison:
    if name == "answer-check":
        return answer_check(options)
    benchmark = catalogue.BENCHMARKS[name]
    peer = pointer_peer.Peer if benchmark.weights == "pointer" else tree_peer.Peer.like
    baselines = {"baseline": peer, "plain": benchmark.plain}
    if name == "ept-step":  # The peer's pointer decoder is driven for its search only.
        baselines = {"baseline": benchmark.plain}
    return benchmark.comparison(options.workload(benchmark.weights), baselines)


def result(name: str, options: Options) -> Figures:
    if own := {**HOST_BENCHMARKS, "train-step": train_step}.get(name):
        return own(options)
    benchmark = catalogue.BENCHMARKS.get(name)
    with benchmark.allocator(options.device) if benchmark else nullcontext():
        return measure(comparison(name, options), options.device)


def describe_figures(figures: Figures) -> str:
    def cell(value: Any) -> str:
        if isinstance(value, list):
            return " to ".join(map(cell, value))
        return f"{value:.4g}" if isinstance(value, float) else str(value)

    return "\n".join(f"{key:<26}{cell(value)}" for key, value in figures.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    names = ("train-step", *BENCHMARKS, *HOST_BENCHMARKS)
    parser.add_argument("names", nargs="+", metavar="NAME", choices=names, help=", ".join(names))
    parser.add_argument("--json", action="store_true", help="print a JSON object for each")
    Options.add_to(parser)
    arguments = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("esib_fast").setLevel(logging.INFO)
    try:
        options = Options.of(arguments)
        for name in arguments.names:
            figures = {"name": name, **result(name, options)}
            print(json.dumps(figures) if arguments.json else describe_figures(figures), flush=True)
    except tuple(_STATUS) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(next(status for kind, status in _STATUS.items() if isinstance(error, kind)))


if __name__ == "__main__":
    main()
