"""A saved model: `model.json`, `tokenizer.json` and `model.safetensors` in one folder. Loading needs no network."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import safetensors.torch

from esib_fast import __version__
from esib_fast.encoder import Encoder, ProblemTokenizer
from esib_fast.errors import InputError
from esib_fast.method import EncoderFactory, Model
from esib_fast.recipes import make_recipe
from esib_fast.runtime.threads import fork_safe
from esib_fast.saved.description import (
    CHECKSUMS,
    FORMAT_VERSION,
    file_checksum,
    model_file,
    read_description,
    require_unchanged,
    settle_model,
    with_checksums,
)
from esib_fast.saved.files import json_writer, loading, partial, text_writer, write_together
from esib_fast.saved.restoring import require_fitting_tokenizer, restore_model, shapes_of
from esib_fast.saved.run import DESCRIPTION, MODEL_FILES, TOKENIZER, WEIGHTS
from esib_fast.saved.settings import float32_default


def _describe(model: Model) -> dict[str, Any]:
    header = {"format_version": FORMAT_VERSION, "esib_fast_version": __version__, "recipe": asdict(model.recipe)}
    return header | model.describe()


def save_model(
    model: Model, folder: Path, *, entries: Mapping[str, Any] | None = None, files: Mapping[str, str] | None = None
) -> None:
    """Replaces the whole model in `folder` or, whatever goes wrong, leaves the one that was there.

    Args:
        entries: more for `model.json`, such as "calibration" and "results".
        files: the names and texts of more files, such as the card.
    """
    description = _describe(model) | dict(entries or {})

    def write_description(path: Path) -> None:
        checksums = {name: file_checksum(partial(folder / name)) for name in (WEIGHTS, TOKENIZER)}
        json_writer(with_checksums(description, checksums))(path)

    writers = {
        WEIGHTS: lambda path: safetensors.torch.save_file(model.state_dict(), path),
        TOKENIZER: text_writer(model.tokenizer.to_json()),
        **{name: text_writer(text) for name, text in (files or {}).items()},
    }
    settle_model(folder)
    write_together(folder / DESCRIPTION, write_description, writers)


def load_weights(model: Model, folder: Path) -> None:
    require_unchanged(folder, read_description(folder), WEIGHTS)
    _read_weights(model, folder)


def _read_weights(model: Model, folder: Path) -> None:
    with loading(folder / WEIGHTS):
        model.load_state_dict(safetensors.torch.load_file(model_file(folder, WEIGHTS)))


def load_model(folder: Path, make_encoder: EncoderFactory = Encoder.from_config) -> Model:
    """On the CPU, in evaluation mode. The process stays safe to fork."""
    description = read_description(folder)
    with fork_safe(), float32_default():
        try:
            return _load(folder, description, make_encoder)
        except InputError:
            if (newer := read_description(folder)) == description:
                raise
            return _load(folder, newer, make_encoder)  # A run that is still training has saved another epoch meanwhile.


def load_for_solving(folder: Path) -> Model:
    return load_model(folder, Encoder.for_solving)


def _load(folder: Path, description: Mapping[str, Any], make_encoder: EncoderFactory) -> Model:
    for name in TOKENIZER, WEIGHTS:
        require_unchanged(folder, description, name)
    with loading(folder / TOKENIZER):
        tokenizer = ProblemTokenizer.from_json(model_file(folder, TOKENIZER).read_text(encoding="utf-8"))
    with loading(folder / WEIGHTS), safetensors.safe_open(model_file(folder, WEIGHTS), "pt") as file:
        names = file.keys()
        shapes = {name: tuple(file.get_slice(name).get_shape()) for name in names}
    with loading(folder / DESCRIPTION):
        model = restore_model(make_recipe(description["recipe"]), tokenizer, description, shapes, make_encoder)
    require_unchanged(folder, description, DESCRIPTION)  # Only now, since the causes above say more.
    if CHECKSUMS not in description:
        with loading(folder / TOKENIZER):
            require_fitting_tokenizer(model)
    _read_weights(model, folder)
    return model.eval()


def require_intact(folder: Path) -> None:
    """Refuses a model that is missing or damaged. Only one without checksums has to be loaded for that."""
    description = read_description(folder)
    if CHECKSUMS not in description:
        load_model(folder)
    for name in MODEL_FILES:
        require_unchanged(folder, description, name)


def require_loadable(model: Model) -> None:
    """Takes the model through the steps of saving and loading, in memory. Random streams stay as they were."""
    try:
        description = json.loads(json.dumps(_describe(model)))
        tokenizer = ProblemTokenizer.from_json(model.tokenizer.to_json())
        safetensors.torch.save(model.state_dict())  # It refuses tensors that share memory or have gaps.
        restore_model(make_recipe(description["recipe"]), tokenizer, description, shapes_of(model.state_dict()))
    except Exception as error:  # As in `loading`.
        cause = " ".join(str(error).split())[:300]
        raise InputError(
            f"a model with the encoder {model.recipe.encoder!r} and these settings could not be saved and loaded "
            f"again, so it is not trained: {cause}"
        ) from error
