"""The model card: what a model is, what it learnt from, and how well it does."""

import json
import logging
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from itertools import islice
from pathlib import Path, PureWindowsPath
from typing import Any, Protocol

from esib_fast import __version__
from esib_fast.data.public.catalogue import DATASETS
from esib_fast.data.public.datasets import source_licence
from esib_fast.english.mixtures import OWN_SOURCES
from esib_fast.recipes import Recipe
from esib_fast.saved.description import read_description
from esib_fast.saved.run import CARD, SCORED_SPLITS, read_results

__all__ = ["CARD", "load_results", "model_card"]

_log = logging.getLogger(__name__)

# The rest of a run's results names local files.
_KEPT = ("training_problems", "own_splits", "fine_tuned", "epoch", "valid", "test", "pooled")


class Calibrated(Protocol):
    """What the card tells of a model's calibration."""

    @property
    def strategy(self) -> str: ...

    @property
    def curves(self) -> Mapping[str, Any]: ...


def load_results(folder: Path) -> dict[str, Any]:
    """What the card reports of a model's run. A model solves as well without it."""
    results = read_description(folder).get("results")
    try:
        if results is None:
            results = read_results(folder)
        kept = {key: results[key] for key in _KEPT if key in results}
        if "data_sets" in results:
            kept["data_sets"] = [_public(name) for name in results["data_sets"]]
        if sources := {name: own for name, own in results.get("sources", {}).items() if source_licence(name)}:
            kept["sources"] = sources
        _ = *_score_rows(kept), *_source_rows(kept)
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        _log.warning("The scores in %s cannot be read, so a model card will lack them: %r", folder, error)
        return {}
    return kept


def _public(value: Any) -> Any:
    """Of a local path, only the last part."""
    if isinstance(value, str) and ((path := PureWindowsPath(value)).anchor or value.startswith(("~", "."))):
        return path.name
    return value


def _score_rows(results: Mapping[str, Any]) -> Iterator[str]:
    for split, title in SCORED_SPLITS.items():
        found = {f"paper, {network}": scores for network, scores in results.get(split, {}).items()}
        if split in results.get("pooled", {}):
            found["pooled"] = results["pooled"][split]
        if split in results.get("own_splits", ()):
            title += ", the author's own"
        for way, scores in found.items():
            error = scores.get("calibration_error") if split == "test" else None  # It was fitted on the others.
            shares = scores.get("answer_accuracy"), scores.get("equation_accuracy"), error
            cells = " | ".join("" if share is None else f"{share:.1%}" for share in shares)
            yield f"| {title} | {scores['problems']} | {way} | {cells} |"


def _source_rows(results: Mapping[str, Any]) -> Iterator[str]:
    for name, own in results.get("sources", {}).items():
        uses = [f"training ({own['training_problems']})"] if "training_problems" in own else []
        for split, title in SCORED_SPLITS.items():
            for scores in islice(own.get(split, {}).values(), 1):
                uses.append(f"{title.lower()} ({scores['problems']}: {scores['answer_accuracy']:.1%} right)")
        credit = OWN_SOURCES.get(name) or DATASETS[name].credit
        yield f"| `{name}` | {', '.join(uses)} | {source_licence(name)} | {credit} |"


def model_card(recipe: Recipe, calibration: Calibrated, results: Mapping[str, Any]) -> str:
    """Markdown, with the Hub's metadata."""
    settings = {key: _public(value) for key, value in asdict(recipe).items()}
    data_sets = results.get("data_sets", [settings["data"]] if recipe.data else [])
    sources = [f"`{name}`" for name in data_sets]
    if not sources or "train" in results.get("own_splits", ()):
        sources.append("its author's own problems")
    data = " and ".join(sources)
    if "training_problems" in results:
        data += f" ({results['training_problems']} training problems)"
    origin = f"Trained on {data}, from the encoder `{settings['encoder']}`."
    if results.get("fine_tuned"):
        origin = f"Fine-tuned on {data}, from an earlier model whose training problems are not recorded here."
    if rows := "\n".join(_source_rows(results)):
        origin += f"\n\n| Source | Use (problems) | Licence of the copy | Credit |\n|---|---|---|---|\n{rows}"
    scores = "None were recorded."
    if rows := "\n".join(_score_rows(results)):
        scores = (
            "| Split | Problems | Strategy | Answer accuracy | Equation accuracy | Calibration error |\n"
            f"|---|---|---|---|---|---|\n{rows}"
        )
    confidence = "Its confidence is not calibrated."
    if calibration.curves:
        confidence = "Its confidence is calibrated on the validation problems, and holds for problems like those."
    toml = "\n".join(f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in settings.items())
    return f"""\
---
library_name: esib_fast
tags:
- math-word-problems
- {recipe.method}
---

# {recipe.method.upper()} solver for math word problems

Saved by esib_fast {__version__}. It writes equations for a problem's text and solves them exactly.

```python
from esib_fast import Solver

solver = Solver.from_pretrained(".")  # This folder, or its name on the Hugging Face Hub.
print(solver.solve("Ada has 12 pears and gives 5 to Ben. How many pears are left?"))
```

## Data

{origin}

## Scores

{scores}

`solve` uses the strategy `{calibration.strategy}` by default. {confidence}

## Recipe

```toml
{toml}
```
"""
