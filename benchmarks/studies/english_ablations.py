"""Short runs of `esib-english` with one thing changed, scored on its validation problems alone.

    python benchmarks/run.py studies.english_ablations --out DIR [VARIANT ...]

Every run takes the same number of steps. A finished one is not repeated, so processes may share a folder.
"""

import argparse
import json
import statistics
from functools import cache
from pathlib import Path
from typing import Any

import esib_fast
from esib_fast.english.mixtures import MIXTURES

SHORT = {"encoder": "sentence-transformers/all-MiniLM-L6-v2", "encoder_learning_rate": 2e-4}
SHORT |= {"epochs": 1, "batch_size": 16, "warmup_steps": 50}
SETTINGS: dict[str, dict[str, Any]] = {
    "base": {},
    "no-words": {"quantity_words": False},
    "plain-decoder": {"state_norm": False, "decoder_gain": 1, "standard_order": False},
    "no-augment": {"augment": ""},
    "two-networks": {"bottleneck": True, "mutual_learning": True},
    "minilm-12": {"encoder": "sentence-transformers/all-MiniLM-L12-v2"},
    "distilroberta": {"encoder": "distilroberta-base", "encoder_learning_rate": 1e-4},
    "roberta": {"encoder": "roberta-base", "encoder_learning_rate": 5e-5},
    "albert": {"encoder": "albert-base-v2", "encoder_learning_rate": 4e-5},
    "modernbert": {"encoder": "answerdotai/ModernBERT-base", "encoder_learning_rate": 8e-5},
}
MIXED = MIXTURES["english"].load(words=True)
VARIANTS = [*SETTINGS, *(f"no-{source}" for source in MIXED.mixture.weights)]
_problems = cache(MIXED.train)


def run(variant: str, out: Path, steps: int) -> dict[str, Any]:
    weights = {name: weight for name, weight in MIXED.mixture.weights.items() if variant != f"no-{name}"}
    results = esib_fast.train(
        "esib-english",
        out / variant,
        train=[_problems(name) for name in weights],
        weights={f"train[{place}]": weight for place, weight in enumerate(weights.values())},
        valid=list(MIXED.valid.values()),
        settings=SHORT | {"max_steps": steps, "checks": False} | SETTINGS.get(variant, {}),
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
    parser.add_argument("--steps", type=int, default=500)
    options = parser.parse_args()
    if unknown := set(options.variants) - set(VARIANTS):
        parser.error(f"unknown variants: {', '.join(sorted(unknown))}")
    for variant in options.variants or VARIANTS:
        print(json.dumps(run(variant, options.out, options.steps)), flush=True)
