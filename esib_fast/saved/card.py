"""The model card: what a model is, what it learnt from, and how well it does."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from itertools import islice
from typing import Any

import msgspec

from esib_fast import __version__
from esib_fast.data.public.catalogue import DATASETS
from esib_fast.data.public.datasets import licences
from esib_fast.english.mixtures import OWN_SOURCES
from esib_fast.evaluation.records import NetworkScores, Scores
from esib_fast.prediction.calibration import Calibration
from esib_fast.recipes import Recipe
from esib_fast.saved.results import SourceResults
from esib_fast.saved.run import SCORED_SPLITS

LOCAL = "(local)"
"""In place of a path in a published recipe. No repository can have this name."""

_UNSAFE = re.compile(r"[^\w .,+/()-]")


class CardResults(msgspec.Struct):
    """What the card reads of a run's results. A published model keeps only a part of them."""

    training_problems: int | None = None
    valid: NetworkScores = {}
    test: NetworkScores = {}
    pooled: dict[str, Scores] = {}
    own_splits: list[str] = []
    fine_tuned: bool = False
    data_sets: list[str] | None = None
    sources: dict[str, SourceResults] = {}


def _plain(name: str) -> str:
    """With `?` for whatever could end a code span, a cell, a line or a quotation, or start HTML or a link."""
    return _UNSAFE.sub("?", name)


def _toml(value: Any) -> str:
    """On one line, and with nothing that could end its fence."""
    return re.sub(
        "[`<\x7f-\x9f\u2028\u2029]", lambda sign: f"\\u{ord(sign[0]):04x}", json.dumps(value, ensure_ascii=False)
    )


def _score_rows(results: CardResults) -> Iterator[str]:
    for split, title in SCORED_SPLITS.items():
        found = {f"paper, {_plain(network)}": scores for network, scores in getattr(results, split).items()}
        if split in results.pooled:
            found["pooled"] = results.pooled[split]
        if split in results.own_splits:
            title += ", the author's own"
        for way, scores in found.items():
            error = scores.calibration_error if split == "test" else None  # It was fitted on the others.
            shares = scores.answer_accuracy, scores.equation_accuracy, error
            cells = " | ".join("" if share is None else f"{share:.1%}" for share in shares)
            yield f"| {title} | {scores.problems} | {way} | {cells} |"


def _source_rows(results: CardResults) -> Iterator[str]:
    for name, source in results.sources.items():
        uses = [] if source.training_problems is None else [f"training ({source.training_problems})"]
        for split, title in SCORED_SPLITS.items():
            for scores in islice(getattr(source, split).values(), 1):
                uses.append(f"{title} ({scores.problems}: {scores.answer_accuracy:.1%} right)")
        credit = OWN_SOURCES.get(name) or DATASETS[name].credit
        yield f"| `{name}` | {', '.join(uses)} | {_licence(name)} | {credit} |"


def _licence(source: str) -> str:
    """Of the copy that it is read from."""
    if source in OWN_SOURCES:
        return "MIT"
    found = dict.fromkeys(licences(DATASETS[source]).values())
    return "; ".join(f"{one} for some files" if len(found) > 1 else one for one in found)


def _origin(recipe: Recipe, results: CardResults) -> str:
    data_sets = results.data_sets
    if data_sets is None:
        data_sets = [recipe.data] if recipe.data else []
    sources = [f"`{_plain(name)}`" for name in data_sets]
    if not sources or "train" in results.own_splits:
        sources.append("its author's own problems")
    data = " and ".join(sources)
    if results.training_problems is not None:
        data += f" ({results.training_problems} training problems)"
    encoder = "an encoder of its author's" if recipe.encoder == LOCAL else f"the encoder `{_plain(recipe.encoder)}`"
    origin = f"Trained on {data}, from {encoder}."
    if results.fine_tuned:
        origin = f"Fine-tuned on {data}, from an earlier model whose training problems are not recorded here."
    if rows := "\n".join(_source_rows(results)):
        origin += f"\n\n| Source | Use (problems) | Licence of the copy | Credit |\n|---|---|---|---|\n{rows}"
    return origin


def model_card(recipe: Recipe, calibration: Calibration, kept: Mapping[str, Any], dropped_words: int = 0) -> str:
    """Markdown, with the Hub's metadata. `recipe` and `kept`, of the run's results, are as they are published."""
    results = msgspec.convert(kept, CardResults)
    scores = "None were recorded."
    if rows := "\n".join(_score_rows(results)):
        scores = (
            "| Split | Problems | Strategy | Answer accuracy | Equation accuracy | Calibration error |\n"
            f"|---|---|---|---|---|---|\n{rows}"
        )
    confidence = "Its confidence is not calibrated."
    if calibration.curves:
        confidence = "Its confidence is calibrated on the validation problems, and holds for problems like those."
    if dropped_words:
        confidence += (
            f"\n\nAfter all that was measured, {dropped_words:,} words of the training texts were dropped from the "
            "tokenizer. On texts that have them, it may answer differently."
        )
    method = _plain(recipe.method)
    tag = method if method.isidentifier() else f'"{method}"'
    toml = "\n".join(f"{key} = {_toml(value)}" for key, value in asdict(recipe).items())
    return f"""\
---
library_name: esib_fast
tags:
- math-word-problems
- {tag}
---

# {method.upper()} solver for math word problems

Saved by esib_fast {__version__}. It writes equations for a problem's text and solves them exactly.

```python
from esib_fast import Solver

solver = Solver.from_pretrained(".")  # This folder, or its name on the Hugging Face Hub.
print(solver.solve("Ada has 12 pears and gives 5 to Ben. How many pears are left?"))
```

## Data

{_origin(recipe, results)}

## Scores

{scores}

`solve` uses the strategy `{_plain(calibration.strategy)}` by default. {confidence}

## Recipe

```toml
{toml}
```
"""
