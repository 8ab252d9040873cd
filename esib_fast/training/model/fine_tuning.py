"""Starting from a saved model, to fine-tune it on other problems."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from esib_fast.data import Problem
from esib_fast.errors import InputError
from esib_fast.method import Model
from esib_fast.prediction.calibration import Calibration
from esib_fast.recipes import Recipe
from esib_fast.saved.hub import model_folder
from esib_fast.saved.model import load_model
from esib_fast.solving.calibration import load_calibration


@dataclass(frozen=True)
class Start:
    name: str
    model: Model
    calibration: Calibration


def load_start(name: str | os.PathLike[str], out: Path) -> Start:
    """`name` is a folder, or a repository of the Hugging Face Hub."""
    folder = model_folder(name)
    if folder.resolve() == out.resolve():
        raise InputError(f"{out} holds the model to start from; give the new run a folder of its own")
    model = load_model(folder)
    return Start(os.fspath(name), model, load_calibration(folder, list(model.networks)))


def inherited_recipe(recipe: Recipe, start: Recipe, settings: Collection[str], in_file: Collection[str] = ()) -> Recipe:
    """`recipe` with the saved model's shape and abilities. The user named `settings`, and wrote `in_file`."""
    if recipe.method != start.method:
        raise InputError(f"the model to start from has method = {start.method!r}, and the recipe {recipe.method!r}")
    shape = {key: getattr(start, key) for key in start.SHAPE}
    for key, value in shape.items():
        if key in settings and getattr(recipe, key) != value:
            raise InputError(f"{key} cannot be changed: the model to start from has {key} = {value!r}")
    defaults = recipe.fine_tuning_defaults(start)
    return replace(recipe, **shape, **{key: defaults[key] for key in defaults.keys() - {*settings, *in_file}})


@torch.no_grad()
def widened_model(start: Model, recipe: Recipe, problems: Sequence[Problem]) -> Model:
    """A copy that can also write what these problems need. The symbols that it gains have new, last rows."""
    model = start.restore(recipe, start.tokenizer, start.describe() | start.widen(recipe, problems))
    weights = model.state_dict()
    for name, old in start.state_dict().items():
        torch.atleast_1d(weights[name])[: len(torch.atleast_1d(old))] = old
    return model
