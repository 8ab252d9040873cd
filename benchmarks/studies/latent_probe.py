"""What ESIB's bottleneck carries, in each row of an experiment on named data sets.

    python benchmarks/run.py studies.latent_probe DIR [--split valid|test]

It prints a JSON object for each row that has a bottleneck, with means and 95% intervals over the row's runs:

    nats        the KL term on those problems, which bounds what z tells about a problem
    answer      CN's answer accuracy
    swapped     the same when each problem gets the z of another, drawn at random from the same split
    difference  swapped less answer
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import torch
from torch import Tensor, nn

from esib_fast import Solver
from esib_fast.data import Problem
from esib_fast.experiments.intervals import estimate
from esib_fast.saved.run import RESULTS
from esib_fast.training.data.inputs import load_data
from esib_fast.training.data.sources import Inputs


@torch.no_grad()
def probe(solver: Solver, problems: Sequence[Problem]) -> dict[str, float]:
    """z is a function of the bottleneck's input, so the inputs are recorded in one pass and swapped in another."""
    bottleneck, seen = solver.model.get_submodule("networks.cn.bottleneck"), []
    with bottleneck.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0])):
        answer = solver.evaluate(problems)["answer_accuracy"]
    vectors = torch.cat(seen)
    cycle = torch.randperm(len(vectors), generator=torch.Generator().manual_seed(0))
    others = vectors[cycle.roll(1)[cycle.argsort()]]  # One cycle, so that no problem keeps its own.
    batches = iter(others.split(list(map(len, seen))))

    def swap(_: nn.Module, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        return next(batches), *inputs[1:]

    with bottleneck.register_forward_pre_hook(swap):
        swapped = solver.evaluate(problems)["answer_accuracy"]
    nats = bottleneck(vectors, False)[1].item()
    return {"nats": nats, "answer": answer, "swapped": swapped, "difference": swapped - answer}


def row_figures(row: Path, split: str) -> dict[str, dict[str, object]]:
    values: dict[str, dict[tuple[str, int], float]] = defaultdict(dict)
    for results in sorted(row.glob(f"*/{RESULTS}")):
        solver = Solver.from_pretrained(results.parent)
        recipe, fold = solver.model.recipe, results.parent.name.rpartition("-seed")[0]
        if getattr(recipe, "bottleneck", False):
            problems = getattr(load_data(recipe, Inputs(data=fold.split("+"))), split)
            for name, value in probe(solver, problems).items():
                values[name][fold, recipe.seed] = value
    return {name: asdict(estimate(own)) for name, own in values.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument("--split", choices=("valid", "test"), default="test")
    options = parser.parse_args()
    if not any(options.folder.glob(f"*/*/{RESULTS}")):
        parser.error(f"{options.folder} holds no finished run of an experiment")
    for row in sorted(options.folder.iterdir()):
        if figures := row_figures(row, options.split):
            print(json.dumps({"row": row.name, **figures}), flush=True)
