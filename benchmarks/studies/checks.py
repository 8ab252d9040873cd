"""A trained model's answer accuracy by each strategy, with and without the checks.

python benchmarks/run.py studies.checks MODEL DATA [--split valid]
"""

import argparse
import json
import statistics
from collections.abc import Sequence
from dataclasses import replace

from esib_fast import Solver
from esib_fast.data import Problem
from esib_fast.data.public.naming import choose_split, read_source
from esib_fast.evaluation.outcomes import judge
from esib_fast.evaluation.scores import require_gold
from esib_fast.method import Model
from esib_fast.prediction.decoding import STRATEGIES
from esib_fast.solving.decoding import choose_decoding, decode, read_questions


def accuracies(model: Model, problems: Sequence[Problem]) -> dict[str, float]:
    require_gold(problems)
    decodings = [replace(choose_decoding(model, one), checks=checks) for checks in (False, True) for one in STRATEGIES]
    rankings = decode(model, problems, read_questions(model, problems), decodings)
    return {
        decoding.strategy + ", checked" * decoding.checks: statistics.fmean(
            one.right for one in judge(problems, own, decoding)
        )
        for decoding, own in rankings.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model")
    parser.add_argument("data", help="a data set's name or folder, or a file of problems")
    parser.add_argument("--split", default="test")
    options = parser.parse_args()
    solver = Solver.from_pretrained(options.model)
    problems = choose_split(read_source(options.data, words=solver.reads_number_words), options.split, options.data)
    print(json.dumps(accuracies(solver.model, problems)))
