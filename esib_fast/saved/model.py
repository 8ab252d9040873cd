"""A saved model: `model.json`, `tokenizer.json` and `model.safetensors` in one folder. Loading needs no network."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor

from esib_fast.encoder import Encoder, ProblemTokenizer
from esib_fast.errors import InputError
from esib_fast.method import EncoderFactory, Model
from esib_fast.runtime.dtype import float32_default
from esib_fast.runtime.threads import fork_safe
from esib_fast.saved.description import Description, model_file, settle_model
from esib_fast.saved.files import loading, text_writer, write_together
from esib_fast.saved.restoring import require_fitting_tokenizer, restore_model, shapes_of
from esib_fast.saved.run import DESCRIPTION, MODEL_FILES, TOKENIZER, WEIGHTS


def save_model(
    model: Model, folder: Path, *, entries: Mapping[str, Any] | None = None, files: Mapping[str, str] | None = None
) -> None:
    """As it is, for its author. `entries` are more for `model.json`."""
    description = Description(model.recipe, model.describe() | dict(entries or {}))
    write_model(folder, description, model.state_dict(), model.tokenizer.to_json(), files or {})


def write_model(
    folder: Path, description: Description, weights: dict[str, Tensor], tokenizer: str, files: Mapping[str, str]
) -> None:
    """Replaces the whole model in `folder` or, whatever goes wrong, leaves the one that was there.

    `files` has the names and texts of more files, such as the card.
    """
    writers = {
        WEIGHTS: lambda path: safetensors.torch.save_file(weights, path),
        **{name: text_writer(text) for name, text in {TOKENIZER: tokenizer, **files}.items()},
    }
    settle_model(folder)
    write_together(folder / DESCRIPTION, description.write, writers)


def load_weights(model: Model, folder: Path) -> None:
    Description.read(folder).require_unchanged(folder, WEIGHTS)
    _read_weights(model, folder)


def _read_weights(model: Model, folder: Path) -> None:
    with loading(folder / WEIGHTS):
        model.load_state_dict(safetensors.torch.load_file(model_file(folder, WEIGHTS)))


def load_model(folder: Path, make_encoder: EncoderFactory = Encoder.from_config) -> Model:
    """On the CPU, in evaluation mode. The process stays safe to fork."""
    description = Description.read(folder)
    with fork_safe(), float32_default():
        try:
            return _load(folder, description, make_encoder)
        except InputError:
            if (newer := Description.read(folder)) == description:
                raise
            return _load(folder, newer, make_encoder)  # A run that is still training has saved another epoch meanwhile.


def _load(folder: Path, description: Description, make_encoder: EncoderFactory) -> Model:
    for name in TOKENIZER, WEIGHTS:
        description.require_unchanged(folder, name)
    with loading(folder / TOKENIZER):
        tokenizer = ProblemTokenizer.from_json(model_file(folder, TOKENIZER).read_text(encoding="utf-8"))
    with loading(folder / WEIGHTS), safetensors.safe_open(model_file(folder, WEIGHTS), "pt") as file:
        names = file.keys()
        shapes = {name: tuple(file.get_slice(name).get_shape()) for name in names}
    with loading(folder / DESCRIPTION):
        model = restore_model(description.recipe, tokenizer, description.entries, shapes, make_encoder)
    description.require_unchanged(folder, DESCRIPTION)  # Only now, since the causes above say more.
    if description.checksums is None:
        with loading(folder / TOKENIZER):
            require_fitting_tokenizer(model)
    _read_weights(model, folder)
    return model.eval()


def require_intact(folder: Path) -> None:
    """Refuses a model that is missing or damaged. Only one without checksums has to be loaded for that."""
    description = Description.read(folder)
    if description.checksums is None:
        load_model(folder)
    for name in MODEL_FILES:
        description.require_unchanged(folder, name)


def require_loadable(model: Model) -> None:
    """Takes the model through the steps of saving and loading, in memory. Random streams stay as they were."""
    try:
        written = json.dumps(Description(model.recipe, model.describe()).to_json())
        description = Description.from_json(json.loads(written))
        tokenizer = ProblemTokenizer.from_json(model.tokenizer.to_json())
        safetensors.torch.save(model.state_dict())  # It refuses tensors that share memory or have gaps.
        restore_model(description.recipe, tokenizer, description.entries, shapes_of(model.state_dict()))
    except Exception as error:  # As in `loading`.
        cause = " ".join(str(error).split())[:300]
        raise InputError(
            f"a model with the encoder {model.recipe.encoder!r} and these settings could not be saved and loaded "
            f"again, so it is not trained: {cause}"
        ) from error
