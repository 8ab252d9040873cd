"""What earlier releases left unsaid in their files, so that no later default can alter a stored model or run.

A release stores every key that it knows. Whoever adds a key adds here the value that keeps the behaviour from before
it, and never changes that value. Whoever renames or removes a key translates it here. Needs no torch.
"""

from collections.abc import Mapping
from typing import Any

from esib_fast.recipes import Recipe, make_recipe, recipe_class
from esib_fast.registry import RECIPES

_ADDED_SETTINGS = {
    "join_chinese": False,
    "freeze_encoder": False,
    "gradient_checkpointing": False,
    "augment": "",
    "max_steps": 0,
    "replay": "auto",
    "patience": 0,
    "checks": False,
}
_ADDED_ESIB_SETTINGS = {
    "quantity_words": False,
    "state_norm": False,
    "decoder_gain": 1.0,
    "prefer_slots": False,
    "standard_order": False,
    "free_nats": 0.0,
}


def migrate_recipe(settings: Mapping[str, Any]) -> Recipe:
    """Of a model, a run or a checkpoint. A key of a user's own method that is absent takes that method's default."""
    own = _ADDED_ESIB_SETTINGS if issubclass(recipe_class(settings), RECIPES["esib"]) else {}
    return make_recipe({**_ADDED_SETTINGS, **own, **settings})


def migrate_entries(recipe: Recipe, described: Mapping[str, Any]) -> dict[str, Any]:
    """From what `Model.describe` gave then to what `Model.restore` takes now."""
    entries = dict(described)
    if isinstance(recipe, RECIPES["esib"]):
        entries.setdefault("operators", ["+", "-", "*", "/", "^"])
    config = entries.get("encoder")
    if isinstance(config, dict) and isinstance(layers := config.get("num_hidden_layers"), int):
        # The first release cut an encoder's layers, but not its list of their types.
        lists = (key for key, value in config.items() if key.endswith("layer_types") and isinstance(value, list))
        entries["encoder"] = config | {key: config[key][:layers] for key in lists}
    return entries


def migrate_manifest(manifest: Mapping[str, Any]) -> dict[str, Any]:
    """Of `run.json` or a checkpoint. In the first release every source counted once."""
    return {**manifest, "weights": manifest.get("weights", [])}


def migrate_state(state: Mapping[str, Any]) -> dict[str, Any]:
    """Of the training loop, in a checkpoint."""
    return {"without_gain": 0, "replay": {}, "callbacks": {}, "own_augmentation": False, "should_stop": False, **state}
