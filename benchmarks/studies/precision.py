"""The time of a recipe's training steps on the CPU in each precision."""

import argparse
import copy
import dataclasses
import statistics
import time

from esib_fast.data import load_dataset
from esib_fast.recipes import load_recipe
from esib_fast.registry import MODELS
from esib_fast.training.data.batches import epoch_batches
from esib_fast.training.data.epochs import usable_examples
from esib_fast.training.optimization.learner import Optimizers

_SIDES = {
    "float32": ("float32", True),
    "fast": ("fast", True),
    "int8": ("int8", True),
    "bfloat16": ("bfloat16", True),
    "float32, updating every word embedding": ("float32", False),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipe")
    parser.add_argument("--steps", type=int, default=15)
    options = parser.parse_args()
    recipe = load_recipe(options.recipe)
    problems = load_dataset(recipe.data, words=recipe.number_words).train
    start = MODELS[recipe.method].build(recipe, problems).train()
    examples = list(usable_examples(start, problems)[0].values())
    tokens, batches = {token for one in examples for token in one.tokens.ids}, epoch_batches(start, examples, 1)

    sides = {}
    for name, (precision, used_only) in _SIDES.items():
        model = copy.deepcopy(start)
        model.recipe = dataclasses.replace(recipe, precision=precision)
        sides[name] = model, Optimizers(model, len(batches), tokens=tokens if used_only else ())
    times: dict[str, list[float]] = {name: [] for name in sides}
    for batch in batches[: options.steps + 1]:  # In turns, on the same batches. The first only warms up.
        for name, (model, learner) in sides.items():
            collated, began = model.collate(batch), time.perf_counter()
            model.step(collated, learner)
            times[name].append(time.perf_counter() - began)
    for name, own in times.items():
        ratio = statistics.median(plain / one for plain, one in zip(times["float32"][1:], own[1:], strict=True))
        print(f"{name:<40}{statistics.mean(own[1:]):7.3f} s a step{ratio:7.2f} times as fast as float32")
