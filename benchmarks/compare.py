"""Times esib_fast against a baseline: python benchmarks/compare.py NAME [--json]

The first run installs the peer and trains the weights, both into ESIB_FAST_BENCH_CACHE (by default
~/.cache/esib_fast/benchmarks). Data sets come from ESIB_FAST_DATA, or are fetched. The exit status is 3 if the peer
cannot be installed.
"""

import argparse
import json
import logging
import sys
from collections.abc import Callable

from answer_check import answer_check
from contest import Contest, measure
from esib_step import esib_step
from peer import PeerMissingError
from pointer import ept_decode
from tree import tree_decode, tree_latency, tree_train
from workload import Workload

from esib_fast import InputError

BENCHMARKS: dict[str, Callable[[Workload], Contest]] = {
    "tree-decode": tree_decode,
    "tree-train": tree_train,
    "esib-step": esib_step,
    "tree-latency": tree_latency,
    "ept-decode": ept_decode,
    "answer-check": answer_check,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("name", choices=BENCHMARKS)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    Workload.add_options(parser)
    options = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("esib_fast").setLevel(logging.INFO)
    try:
        workload = Workload.from_options(options)
        result = {"name": options.name, **measure(BENCHMARKS[options.name](workload), workload.device)}
    except (InputError, PeerMissingError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(3 if isinstance(error, PeerMissingError) else 2)
    print(json.dumps(result) if options.json else "\n".join(f"{key:<22}{value}" for key, value in result.items()))


if __name__ == "__main__":
    main()
