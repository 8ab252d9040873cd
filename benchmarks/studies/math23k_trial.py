"""A run of four minutes on a part of Math23K's training problems, to compare settings by. It scores no test problem.

    python benchmarks/run.py studies.math23k_trial [--set KEY=VALUE ...]

It is scored on the 1,000 validation problems and 4,000 other training problems, by each strategy, with and without the
checks.
"""

import argparse
import json
import random
import tempfile
from typing import Any

import esib_fast
from esib_fast.data import load_dataset
from esib_fast.recipes import parse_settings
from studies.checks import accuracies

_TRAINED, _HELD_OUT = 6000, 4000
_SMALL = {
    **{"encoder_layers": 4, "hidden_size": 256, "batch_size": 32, "epochs": 8, "beam_size": 10, "precision": "int8"},
    **{"learning_rate": 1e-3, "encoder_learning_rate": 3e-4, "warmup_steps": 150},
}


def trial(settings: dict[str, Any]) -> dict[str, float]:
    splits = load_dataset("math23k")
    shuffled = list(splits.train)
    random.Random(0).shuffle(shuffled)
    with tempfile.TemporaryDirectory() as folder:
        esib_fast.train("esib-math23k-quick", folder, train=shuffled[:_TRAINED], settings=_SMALL | settings)
        model = esib_fast.Solver.from_pretrained(folder).model
    return accuracies(model, [*splits.valid, *shuffled[-_HELD_OUT:]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    print(json.dumps(trial(parse_settings(parser.parse_args().set))))
