"""What pooling costs and what calibration gains, for a trained model on a data set's test problems.

python benchmarks/run.py studies.strategies MODEL DATA_SET
"""

import argparse
import statistics
import time

import torch

from esib_fast import Solver
from esib_fast.data import Problem, load_dataset
from esib_fast.prediction.decoding import STRATEGIES


def milliseconds_a_problem(solver: Solver, problems: list[Problem], repeats: int) -> dict[str, float]:
    """Medians of this process's CPU time. The strategies take turns, so that a busy machine slows both alike."""
    times: dict[str, list[float]] = {strategy: [] for strategy in STRATEGIES}
    for strategy in STRATEGIES * repeats:
        start = time.process_time()
        solver.solve(problems, strategy=strategy)
        times[strategy].append(1000 * (time.process_time() - start) / len(problems))
    return {strategy: statistics.median(own) for strategy, own in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", help="a model's folder")
    parser.add_argument("data", help="a data set's name or folder")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()

    torch.set_num_threads(1)
    solver = Solver.from_pretrained(arguments.model, "cpu")
    problems = load_dataset(arguments.data, words=solver.reads_number_words).test
    uncalibrated = Solver(solver.model)
    errors = {one: uncalibrated.evaluate(problems, strategy=one)["calibration_error"] for one in STRATEGIES}
    for strategy, milliseconds in milliseconds_a_problem(solver, problems, arguments.repeats).items():
        print(f"{strategy}: {milliseconds:.1f} ms a problem, calibration error {errors[strategy]} if uncalibrated")
