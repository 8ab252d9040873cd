"""Recipes: the built-in ones, which are the TOML files of this package, and a user's own."""

import os
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, get_args, get_type_hints

from esib_fast.errors import InputError
from esib_fast.recipes.base import SCRATCH, Recipe
from esib_fast.registry import RECIPES

__all__ = [
    "RECIPE_NAMES",
    "SCRATCH",
    "Recipe",
    "load_recipe",
    "make_recipe",
    "own_settings",
    "parse_settings",
    "recipe_class",
]

_BUILT_IN = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}
RECIPE_NAMES = tuple(_BUILT_IN)


def recipe_class(settings: Mapping[str, Any]) -> type[Recipe]:
    method = settings.get("method", Recipe.method)
    if not isinstance(method, str) or method not in RECIPES:
        raise InputError(f"method must be one of {', '.join(RECIPES)}, not {method!r}")
    return RECIPES[method]


def make_recipe(settings: Mapping[str, Any]) -> Recipe:
    return recipe_class(settings).from_settings(settings)


def load_recipe(name: str | os.PathLike[str], changes: Mapping[str, Any] | None = None) -> Recipe:
    """A built-in recipe or a TOML file, with `changes` on top. A file may start from a built-in `base`."""
    settings = _read(os.fspath(name))
    try:
        make_recipe(settings)
    except InputError as error:
        raise InputError(f"{os.fspath(name)}: {error}") from None
    return make_recipe({**settings, **(changes or {})})


def own_settings(name: str | os.PathLike[str]) -> dict[str, Any]:
    """What a user's file states itself, with its `base`. A built-in recipe is its own base, and states nothing."""
    name = os.fspath(name)
    return {"base": name} if name in _BUILT_IN else _file(name)


def parse_settings(options: Sequence[str]) -> dict[str, Any]:
    """`KEY=VALUE` options. A value is TOML, but a text needs no quotes."""
    texts = {
        name
        for schema in RECIPES.values()
        for name, kind in get_type_hints(schema).items()
        if kind is str or get_args(kind)
    }
    settings: dict[str, Any] = {}
    for option in options:
        key, equals, value = (part.strip() for part in option.partition("="))
        if not equals:
            raise InputError(f"--set {option}: write KEY=VALUE, such as epochs=10")
        try:
            spelling = f"0{value}" if value.startswith(".") else value.lower()
            settings[key] = value.strip("\"'") if key in texts else tomllib.loads(f"value = {spelling}")["value"]
        except tomllib.TOMLDecodeError:
            settings[key] = value  # The recipe refuses it, and says what the key takes.
    return settings


def _file(name: str) -> dict[str, Any]:
    path = _BUILT_IN.get(name, Path(name))
    if not path.is_file():
        raise InputError(f"{name!r} is neither a file nor a built-in recipe; those are {', '.join(RECIPE_NAMES)}")
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"{name} cannot be read as TOML: {error}") from None


def _read(name: str) -> dict[str, Any]:
    settings = _file(name)
    base = settings.pop("base", None)
    if base is not None and base not in RECIPE_NAMES:
        raise InputError(f"{name}: base must be one of {', '.join(RECIPE_NAMES)}, not {base!r}")
    return settings if base is None else _read(base) | settings
