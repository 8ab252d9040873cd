"""Runs of `esib-english` with a small encoder and one thing changed, scored on its validation problems alone.

    python benchmarks/run.py studies.english_ablations --out DIR [VARIANT ...]

Every run takes the same number of steps. A finished one is not repeated, so processes may share a folder.
"""

import argparse
import json
import re
import statistics
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import esib_fast
from esib_fast.data import Problem, load_dataset
from esib_fast.english.generated import generated_problems
from esib_fast.english.mixtures import MIXTURES

SHORT = {"encoder": "sentence-transformers/all-MiniLM-L6-v2", "encoder_learning_rate": 3e-4, "beam_size": 5}
SHORT |= {"augment": "numbers,names,aside:0.15,unanswerable:0.12", "right_branching": False}
SETTINGS: dict[str, dict[str, Any]] = {
    "base": {},
    "right-branching": {"right_branching": True},
    "no-numbers-names": {"augment": "aside:0.15,unanswerable:0.12"},
    "roberta": {"encoder": "roberta-base", "encoder_learning_rate": 5e-5, "batch_size": 16},
    "modernbert": {"encoder": "answerdotai/ModernBERT-base", "encoder_learning_rate": 8e-5, "batch_size": 16},
}
SETTINGS["modernbert"]["batch_by_length"] = True  # It computes its padding.
# Math23K answers "what percent" with a ratio, and English worksheets with the number of percent.
_ASKS_A_PERCENTAGE = re.compile(r"(?:what|how (?:many|much))[^.?]*(?:percent|%)|\brate\b", re.IGNORECASE)


def _translated() -> list[Problem]:
    """The translation has lost many a question."""
    problems = load_dataset("math23k-en").train
    return [one for one in problems if "?" in one.text and not _ASKS_A_PERCENTAGE.search(one.text)]


ADDED: dict[str, tuple[Callable[[], list[Problem]], float]] = {
    "with-generated": (lambda: generated_problems(18_000), 1 / 3),
    "with-math23k-en": (_translated, 1 / 3),
}
"""Each source that the mixture does without, and a weight at which every problem comes at least once."""
MIXED = MIXTURES["english"].load(words=True)
VARIANTS = [*SETTINGS, *ADDED, *(f"no-{source}" for source in MIXED.mixture.weights)]
_problems = cache(MIXED.train)


def run(variant: str, out: Path, steps: int) -> dict[str, Any]:
    sources = [(_problems(name), weight) for name, weight in MIXED.mixture.weights.items() if variant != f"no-{name}"]
    if variant in ADDED:
        sources.append((MIXED.unscored(ADDED[variant][0]()), ADDED[variant][1]))
    results = esib_fast.train(
        "esib-english",
        out / variant,
        train=[problems for problems, _ in sources],
        weights={f"train[{place}]": weight for place, (_, weight) in enumerate(sources)},
        valid=list(MIXED.valid.values()),
        settings=SHORT | {"max_steps": steps} | SETTINGS.get(variant, {}),
        resume=True,
    )
    scores = {name: results["sources"][f"valid[{place}]"]["valid"] for place, name in enumerate(MIXED.valid)}
    accuracies = {name: own["cn"]["answer_accuracy"] for name, own in (scores | {"all": results["valid"]}).items()}
    records = map(json.loads, (out / variant / "metrics.jsonl").read_text().splitlines())
    speed = statistics.median(record["problems_per_s"] for record in records if "problems_per_s" in record)
    return {"variant": variant, "problems_per_s": speed, **accuracies}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("variants", nargs="*", metavar="VARIANT", help=f"of {', '.join(VARIANTS)}; all by default")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--steps", type=int, default=1500)
    options = parser.parse_args()
    if unknown := set(options.variants) - set(VARIANTS):
        parser.error(f"unknown variants: {', '.join(sorted(unknown))}")
    for variant in options.variants or VARIANTS:
        print(json.dumps(run(variant, options.out, options.steps)), flush=True)
