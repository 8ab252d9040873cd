"""The copy of a model that is meant for others. It names nothing of its author's machine, files or texts."""

import logging
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Literal, get_args

import msgspec

from esib_fast.data.public.catalogue import DATASET_NAMES, DATASETS
from esib_fast.encoder.loading import HUB_NAME
from esib_fast.english.mixtures import OWN_SOURCES
from esib_fast.errors import InputError
from esib_fast.method import Model
from esib_fast.prediction.calibration import Calibration
from esib_fast.recipes import RECIPE_NAMES, SCRATCH, Recipe, load_recipe
from esib_fast.runtime.downloads import cached_folder
from esib_fast.saved import vocabulary
from esib_fast.saved.card import LOCAL, CardResults, model_card
from esib_fast.saved.description import Description
from esib_fast.saved.model import write_model
from esib_fast.saved.run import CARD, MODEL_FILES, RESULTS, SCORED_SPLITS, read_object

_log = logging.getLogger(__name__)

PrivateWords = Literal["refuse", "keep", "drop"]

# The rest of a run's results names local files and problems, and the model that it started from.
_KEPT = ("training_problems", "own_splits", "fine_tuned", "epoch", "valid", "test", "pooled")
_PATH = re.compile(r"[/\\]|^~|\w\.[A-Za-z]\w*$")
# Whoever made an encoder may have left these in its configuration. No forward pass reads them.
_NOTES = re.compile(r"^_|(^|_)(path|file|dir|folder|name|task)s?$|^id2label$|^label2id$")


def publish(
    model: Model,
    calibration: Calibration,
    results: Mapping[str, Any],
    folder: Path,
    overwrite: bool,
    private_words: PrivateWords,
) -> None:
    """See `Solver.save_pretrained`."""
    if private_words not in get_args(PrivateWords):
        raise InputError(f"private_words must be one of {', '.join(get_args(PrivateWords))}, not {private_words!r}")
    present = [name for name in (*MODEL_FILES, CARD) if os.path.exists(folder / name)]
    if present and not overwrite:
        raise InputError(f"{folder} already holds {present[0]}; choose another folder, or pass overwrite=True")
    results, entries = _public_results(results, model.recipe), model.describe()
    recipe, tokenizer = _public_recipe(model.recipe, entries), model.tokenizer.to_json()
    if not _learnt_only_public_data(recipe, results):
        tokenizer = _public_tokenizer(tokenizer, private_words)
    card = model_card(recipe, calibration, results, vocabulary.count_dropped(tokenizer))
    entries = _without_notes(entries) | {"calibration": msgspec.to_builtins(calibration), "results": results}
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder} cannot be used for the model: {error.strerror}") from error
    write_model(folder, Description(recipe, entries), model.state_dict(), tokenizer, {CARD: card})


def load_results(folder: Path) -> dict[str, Any]:
    """What a published model keeps of its run, as JSON. A model solves as well without it."""
    description = Description.read(folder)
    try:
        results = description.results
        return _public_results(
            (read_object(folder / RESULTS) or {}) if results is None else results, description.recipe
        )
    except (InputError, msgspec.ValidationError) as error:
        _log.warning("The scores in %s cannot be read, so a model card will lack them: %r", folder, error)
        return {}


def _public_results(results: Mapping[str, Any], recipe: Recipe) -> dict[str, Any]:
    """A data set that is a folder counts among the author's own problems."""
    read = msgspec.convert(results, CardResults)
    kept = {key: results[key] for key in _KEPT if key in results}
    names = list(filter(None, [recipe.data])) if read.data_sets is None else read.data_sets
    public = [name for name in names if name in DATASET_NAMES]
    if read.data_sets is not None:
        kept["data_sets"] = public
    if public != names:
        own = ["train"] if public else ["train", *SCORED_SPLITS]
        kept["own_splits"] = list(dict.fromkeys([*read.own_splits, *own]))
    if sources := {name: results["sources"][name] for name in read.sources if name in OWN_SOURCES or name in DATASETS}:
        kept["sources"] = sources
    return kept


def _learnt_only_public_data(recipe: Recipe, results: Mapping[str, Any]) -> bool:
    """False if that is not on record. A fine-tuned model has the tokenizer of the one that it started from."""
    is_own = "train" in results.get("own_splits", ["train"])
    return recipe.data in DATASET_NAMES and not is_own and results.get("fine_tuned") is False


def _public_tokenizer(tokenizer: str, private_words: PrivateWords) -> str:
    if private_words == "drop":
        return vocabulary.without_private_words(tokenizer)
    if private_words == "refuse" and (words := vocabulary.private_words(tokenizer)):
        examples = ", ".join(map(repr, sorted(words, key=len, reverse=True)[:5]))
        raise InputError(
            f"the model is not saved, since its tokenizer would publish names or rare words of the training texts "
            f'({len(words):,}, such as {examples}). Pass private_words="keep" to publish them, or private_words="drop" '
            "for a model that reads them as unknown words, and so may answer differently."
        )
    return tokenizer


def _public_recipe(recipe: Recipe, entries: Mapping[str, Any]) -> Recipe:
    """A method of the user's own may have more settings that are paths."""
    changes: dict[str, Any] = {key: LOCAL for key, value in asdict(recipe).items() if _is_path(value)}
    changes["data"] = recipe.data if recipe.data in DATASET_NAMES else ""
    changes["encoder"] = recipe.encoder if _is_public_encoder(recipe.encoder, entries) else LOCAL
    return replace(recipe, **changes)


def _is_public_encoder(name: str, entries: Mapping[str, Any]) -> bool:
    """`models/small` may be a folder or a repository. Earlier releases did not record which it was."""
    return (
        name == SCRATCH
        or any(config.get(HUB_NAME) == name for config in _encoder_configs(entries))
        or any(load_recipe(built_in).encoder == name for built_in in RECIPE_NAMES)
        or cached_folder(name) is not None
    )


def _encoder_configs(entries: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    return (value for value in entries.values() if isinstance(value, Mapping) and "model_type" in value)


def _without_notes(entries: Mapping[str, Any], in_config: bool = False) -> dict[str, Any]:
    in_config = in_config or "model_type" in entries
    return {
        key: _without_notes(value, in_config) if isinstance(value, Mapping) else value
        for key, value in entries.items()
        if not in_config or key == HUB_NAME or not (_NOTES.search(str(key)) or _holds_path(value))
    }


def _is_path(value: Any) -> bool:
    return isinstance(value, str) and any(map(str.isalpha, value)) and bool(_PATH.search(value))


def _holds_path(value: Any) -> bool:
    return any(map(_holds_path, value)) if isinstance(value, list | tuple) else _is_path(value)
