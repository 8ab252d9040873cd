"""A saved model: `model.json`, `tokenizer.json` and `model.safetensors` in one folder. Loading needs no network."""

import json
import os
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

from esib_fast import __version__
from esib_fast.encoder import ProblemTokenizer
from esib_fast.ept.model import Ept
from esib_fast.errors import InputError
from esib_fast.esib.model import Esib
from esib_fast.method import Model
from esib_fast.recipes import make_recipe

FORMAT_VERSION = 1
METHODS: dict[str, type[Model]] = {"esib": Esib, "ept": Ept}
DESCRIPTION, TOKENIZER, WEIGHTS = "model.json", "tokenizer.json", "model.safetensors"


def write_atomically(path: Path, write: Callable[[Path], Any]) -> None:
    """`write` fills a file beside `path`, which takes its place only when whole."""
    partial = path.with_name(f"{path.name}.partial")
    try:
        partial.touch()
        mode = partial.stat().st_mode
        write(partial)
        partial.chmod(mode)  # safetensors would leave the file readable by its owner alone.
        with partial.open("rb") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    except (OSError, safetensors.SafetensorError) as error:
        raise InputError(f"{path} cannot be written: {error}") from error
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, content: Any) -> None:
    text = json.dumps(content, indent=2, ensure_ascii=False) + "\n"
    write_atomically(path, lambda partial: partial.write_text(text, encoding="utf-8"))


def save_model(model: Model, folder: Path) -> None:
    write_atomically(folder / WEIGHTS, lambda path: safetensors.torch.save_file(model.state_dict(), path))
    write_atomically(folder / TOKENIZER, lambda path: path.write_text(model.tokenizer.to_json(), encoding="utf-8"))
    header = {"format_version": FORMAT_VERSION, "esib_fast_version": __version__, "recipe": asdict(model.recipe)}
    write_json(folder / DESCRIPTION, header | model.describe())


def load_weights(model: Model, folder: Path) -> None:
    model.load_state_dict(safetensors.torch.load_file(folder / WEIGHTS))


def load_model(folder: Path) -> Model:
    """On the CPU, in evaluation mode."""
    for name in DESCRIPTION, TOKENIZER, WEIGHTS:
        if not (folder / name).is_file():
            cause = f"it has no {name}" if folder.is_dir() else "there is no such folder"
            raise InputError(f"{folder} is not a saved model: {cause}")
    path = folder / DESCRIPTION
    try:
        description = json.loads(path.read_text(encoding="utf-8"))
        if (version := description["format_version"]) != FORMAT_VERSION:
            raise ValueError(f"its format is {version!r} and this release reads {FORMAT_VERSION}; upgrade esib_fast")
        recipe = make_recipe(description["recipe"])
        path = folder / TOKENIZER
        tokenizer = ProblemTokenizer.from_json(path.read_text(encoding="utf-8"))
        path = folder / DESCRIPTION
        with torch.random.fork_rng(devices=[]):  # The weights drawn here are replaced; the caller's stream stays put.
            model = METHODS[recipe.method].restore(recipe, tokenizer, description)
        path = folder / WEIGHTS
        load_weights(model, folder)
    except Exception as error:  # The tokenizers library raises no narrower type.
        cause = f"it lacks {error}" if isinstance(error, KeyError) else " ".join(str(error).split())[:300]
        raise InputError(f"{path} cannot be loaded: {cause}") from error
    return model.eval()
