"""Texts a second from raw text to answer, in each precision.

It solves the data set's validation and test texts, repeated up to --problems, in chunks: one after the other, and then
as `solve_chunks` overlaps them on a GPU. "changed" counts the texts whose answers differ from those in float32.
"""

import argparse
import json
import statistics
from itertools import chain, cycle, islice
from typing import Any

import torch

from esib_fast import Solver
from esib_fast.bench.meters import hardware, timed
from esib_fast.data import load_dataset
from esib_fast.runtime.devices import resolve_device

_CHUNK = 1024


def _measure(solver: Solver, texts: list[str], device: torch.device) -> tuple[dict[str, float], list[Any]]:
    chunks = [texts[start : start + _CHUNK] for start in range(0, len(texts), _CHUNK)]
    jobs = {
        "in_turn": lambda: [solver.solve(chunk, strategy="paper", guess=True) for chunk in chunks],
        "overlapped": lambda: list(solver.solve_chunks(chunks, strategy="paper", guess=True)),
    }
    answers = {name: [one.exact_answers for one in chain(*job())] for name, job in jobs.items()}  # It also warms up.
    runs = [{name: timed(job, device)[0] for name, job in jobs.items()} for _ in range(3)]
    rates = {f"problems_per_s_{name}": len(texts) / statistics.median(run[name] for run in runs) for name in jobs}
    return rates, answers["overlapped"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("data")
    parser.add_argument("--problems", type=int, default=4 * _CHUNK)
    parser.add_argument("--device", default="auto")
    options = parser.parse_args()
    device, data = resolve_device(options.device), load_dataset(options.data)
    distinct = [problem.text for problem in (*data.valid, *data.test)][: options.problems]
    texts, exact = list(islice(cycle(distinct), options.problems)), None
    for precision in ("float32", "tf32", "bfloat16", "float16") if device.type == "cuda" else ("float32", "bfloat16"):
        rates, answers = _measure(Solver.from_pretrained(options.model, device, precision=precision), texts, device)
        exact = exact or answers[: len(distinct)]
        changed = sum(own != other for own, other in zip(answers, exact, strict=False))
        figures = {"precision": precision, **rates, "changed": changed, "of": len(distinct)}
        print(json.dumps(figures | {"hardware": hardware(device)}), flush=True)
