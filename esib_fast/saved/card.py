"""The model card: what a model is, what it learnt from, and how well it does."""

import json
import logging
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from itertools import islice
from pathlib import Path, PureWindowsPath
from typing import Any

import msgspec

from esib_fast import __version__
from esib_fast.data.public.catalogue import DATASETS
from esib_fast.data.public.datasets import licences
from esib_fast.english.mixtures import OWN_SOURCES
from esib_fast.errors import InputError
from esib_fast.evaluation.records import NetworkScores, Scores
from esib_fast.prediction.calibration import Calibration
from esib_fast.recipes import Recipe
from esib_fast.saved.description import Description
from esib_fast.saved.results import SourceResults
from esib_fast.saved.run import RESULTS, SCORED_SPLITS, read_object

_log = logging.getLogger(__name__)

# The rest of a run's results names local files.
_KEPT = ("training_problems", "own_splits", "fine_tuned", "epoch", "valid", "test", "pooled")


class _Results(msgspec.Struct):
    """What the card reads of a run's results. A published model keeps only a part of them."""

    training_problems: int | None = None
    valid: NetworkScores = {}
    test: NetworkScores = {}
    pooled: dict[str, Scores] = {}
    own_splits: list[str] = []
    fine_tuned: bool = False
    data_sets: list[str] | None = None
    sources: dict[str, SourceResults] = {}


def load_results(folder: Path) -> dict[str, Any]:
    """What a published model keeps of its run, as JSON. A model solves as well without it."""
    results = Description.read(folder).results
    try:
        if results is None:
            results = read_object(folder / RESULTS) or {}
        read = msgspec.convert(results, _Results)
    except (InputError, msgspec.ValidationError) as error:
        _log.warning("The scores in %s cannot be read, so a model card will lack them: %r", folder, error)
        return {}
    kept = {key: results[key] for key in _KEPT if key in results}
    if read.data_sets is not None:
        kept["data_sets"] = [_public(name) for name in read.data_sets]
    if sources := {name: results["sources"][name] for name in read.sources if name in OWN_SOURCES or name in DATASETS}:
        kept["sources"] = sources
    return kept


def _public(value: Any) -> Any:
    """Of a local path, only the last part."""
    if isinstance(value, str) and ((path := PureWindowsPath(value)).anchor or value.startswith(("~", "."))):
        return path.name
    return value


def _score_rows(results: _Results) -> Iterator[str]:
    for split, title in SCORED_SPLITS.items():
        found = {f"paper, {network}": scores for network, scores in getattr(results, split).items()}
        if split in results.pooled:
            found["pooled"] = results.pooled[split]
        if split in results.own_splits:
            title += ", the author's own"
        for way, scores in found.items():
            error = scores.calibration_error if split == "test" else None  # It was fitted on the others.
            shares = scores.answer_accuracy, scores.equation_accuracy, error
            cells = " | ".join("" if share is None else f"{share:.1%}" for share in shares)
            yield f"| {title} | {scores.problems} | {way} | {cells} |"


def _source_rows(results: _Results) -> Iterator[str]:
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


def _origin(recipe: Recipe, results: _Results) -> str:
    data_sets = results.data_sets
    if data_sets is None:
        data_sets = [_public(recipe.data)] if recipe.data else []
    sources = [f"`{name}`" for name in data_sets]
    if not sources or "train" in results.own_splits:
        sources.append("its author's own problems")
    data = " and ".join(sources)
    if results.training_problems is not None:
        data += f" ({results.training_problems} training problems)"
    origin = f"Trained on {data}, from the encoder `{_public(recipe.encoder)}`."
    if results.fine_tuned:
        origin = f"Fine-tuned on {data}, from an earlier model whose training problems are not recorded here."
    if rows := "\n".join(_source_rows(results)):
        origin += f"\n\n| Source | Use (problems) | Licence of the copy | Credit |\n|---|---|---|---|\n{rows}"
    return origin


def model_card(recipe: Recipe, calibration: Calibration, kept: Mapping[str, Any]) -> str:
    """Markdown, with the Hub's metadata. `kept` is what `load_results` gave."""
    results = msgspec.convert(kept, _Results)
    scores = "None were recorded."
    if rows := "\n".join(_score_rows(results)):
        scores = (
            "| Split | Problems | Strategy | Answer accuracy | Equation accuracy | Calibration error |\n"
            f"|---|---|---|---|---|---|\n{rows}"
        )
    confidence = "Its confidence is not calibrated."
    if calibration.curves:
        confidence = "Its confidence is calibrated on the validation problems, and holds for problems like those."
    settings = asdict(recipe).items()
    toml = "\n".join(f"{key} = {json.dumps(_public(value), ensure_ascii=False)}" for key, value in settings)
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

{_origin(recipe, results)}

## Scores

{scores}

`solve` uses the strategy `{calibration.strategy}` by default. {confidence}

## Recipe

```toml
{toml}
```
"""
