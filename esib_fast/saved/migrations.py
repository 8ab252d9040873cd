"""What earlier releases left unsaid in their files, so that no later default can alter a stored model or run.

A release stores every key that it knows. Whoever adds a key adds here the value that keeps the behaviour from before
it, and never changes that value. Whoever renames or removes a key translates it here. Needs no torch.
"""

import random
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from esib_fast.recipes import Recipe, make_recipe, recipe_class
from esib_fast.registry import RECIPES

_ADDED_SETTINGS = {
    "join_chinese": False,
    "freeze_encoder": False,
    "gradient_checkpointing": False,
    "augment": "",
    "max_steps": 0,
    "layer_decay": 1.0,
    "replay": "auto",
    "patience": 0,
    "checks": False,
    "min_usable_share": 0.0,
    "require_question": True,  # An answer to a text that asks nothing was a fault, not a behaviour to keep.
}
_ADDED_ESIB_SETTINGS: dict[str, Any] = {
    "quantity_words": False,
    "state_norm": False,
    "decoder_gain": 1.0,
    "prefer_slots": False,
    "standard_order": False,
    "free_nats": 0.0,
    "right_branching": False,
    "smoothing": 0.0,
    "rule": 0,
    "decoders": 2,
    "rule_4_single": "solve",
}
_ADDED_EPT_SETTINGS: dict[str, Any] = {"mutual_learning": False, "mutual_weight": 0.005, "share_forward": True}


def migrate_recipe(settings: Mapping[str, Any]) -> Recipe:
    """Of a model, a run or a checkpoint. A key of a user's own method that is absent takes that method's default."""
    kind, added = recipe_class(settings), {"esib": _ADDED_ESIB_SETTINGS, "ept": _ADDED_EPT_SETTINGS}
    own = next((own for method, own in added.items() if issubclass(kind, RECIPES[method])), {})
    return make_recipe({**_ADDED_SETTINGS, **own, **settings})


def migrate_entries(recipe: Recipe, described: Mapping[str, Any]) -> dict[str, Any]:
    """From what `Model.describe` gave then to what `Model.restore` takes now."""
    entries = dict(described)
    if isinstance(recipe, RECIPES["esib"]):
        entries.setdefault("operators", ["+", "-", "*", "/", "^"])
        entries.setdefault("unknown_places", [])
        entries.setdefault("gap_places", {})
    config = entries.get("encoder")
    if isinstance(config, dict) and isinstance(layers := config.get("num_hidden_layers"), int):
        # The first release cut an encoder's layers, but not its list of their types.
        lists = (key for key, value in config.items() if key.endswith("layer_types") and isinstance(value, list))
        entries["encoder"] = config | {key: config[key][:layers] for key in lists}
    return entries


def migrate_manifest(manifest: Mapping[str, Any]) -> dict[str, Any]:
    """Of `run.json` or a checkpoint. In the first release every source counted once."""
    return {**manifest, "weights": manifest.get("weights", [])}


def first_defaults(base: str) -> dict[str, Any] | None:
    """The settings of a built-in recipe, or a method's defaults, in release 0.1.0. None if it had no such name."""
    tables = tomllib.loads(Path(__file__).with_name("first_defaults.toml").read_text(encoding="utf-8"))
    changes = tables["recipes"].get(base, {"method": base})
    return tables["methods"][changes["method"]] | changes if changes["method"] in tables["methods"] else None


def first_validation_share(texts: Sequence[str], share: float) -> list[bool]:
    """Which of a source's texts release 0.1.0 held out. Its runs do not record that."""
    distinct = list(dict.fromkeys(map(without_spaces, texts)))
    count = min(max(1, int(share * len(distinct))), len(distinct) - 1) if distinct else 0
    held_out = set(random.Random(0).sample(distinct, count))
    return [without_spaces(text) in held_out for text in texts]


def first_folds(texts: Sequence[str], count: int) -> list[int]:
    """The fold in which release 0.1.0 tested on each text."""
    distinct = sorted(set(map(without_spaces, texts)))
    random.Random(0).shuffle(distinct)
    fold_of = {text: place % count for place, text in enumerate(distinct)}
    return [fold_of[without_spaces(text)] for text in texts]


def without_spaces(text: str) -> str:
    return "".join(text.split())


def migrate_state(state: Mapping[str, Any]) -> dict[str, Any]:
    """Of the training loop, in a checkpoint."""
    return {"without_gain": 0, "replay": {}, "callbacks": {}, "own_augmentation": False, "should_stop": False, **state}
