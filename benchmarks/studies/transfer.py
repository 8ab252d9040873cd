"""Scores the models of an experiment on a test set that none of them was trained for.

    python benchmarks/run.py studies.transfer DATA_SET ROW [ROW ...] [--perturb NAME,NAME]

Each ROW is the folder of one row. For each it prints a JSON object with the accuracy on the problems as they are
written and under each perturbation, and with its difference from the first row's, between runs of one fold and seed.
The 95% intervals are over the runs, so they allow for the training problems and the seed, but not for the test set.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from esib_fast import Solver
from esib_fast.experiments.intervals import Values, difference, estimate
from esib_fast.saved.run import RESULTS


def accuracies(row: Path, data: str, perturbations: Sequence[str]) -> dict[str, Values]:
    found: dict[str, dict[tuple[str, int], float]] = defaultdict(dict)
    for results in sorted(row.glob(f"*/{RESULTS}")):
        fold, _, seed = results.parent.name.rpartition("-seed")
        scores = Solver.from_pretrained(results.parent).evaluate(data, perturb=perturbations)
        for name, own in ({"as written": scores} | scores.get("perturbed", {})).items():
            if own["problems"]:
                found[name][fold, int(seed)] = own["answer_accuracy"]
    return dict(found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", metavar="DATA_SET")
    parser.add_argument("rows", type=Path, nargs="+", metavar="ROW")
    parser.add_argument("--perturb", type=lambda names: names.split(","), default=[], metavar="NAME,NAME")
    options = parser.parse_args()
    for row in options.rows:
        if not any(row.glob(f"*/{RESULTS}")):
            parser.error(f"{row} holds no finished run of an experiment")
    first: dict[str, Values] = {}
    for row in options.rows:
        found = accuracies(row, options.data, options.perturb)
        scores = {name: asdict(estimate(own)) for name, own in found.items()}
        paired = {name: asdict(gap) for name, own in first.items() if (gap := difference(found[name], own))}
        print(json.dumps({"row": row.name, "scores": scores, "differences": paired}), flush=True)
        first = first or found
