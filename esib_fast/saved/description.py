"""`model.json`, which describes a saved model and holds the checksums of its files. Needs no torch."""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

import msgspec

from esib_fast import __version__
from esib_fast.errors import InputError
from esib_fast.recipes import Recipe
from esib_fast.saved.files import current, json_writer, loading, partial, settle, writing
from esib_fast.saved.migrations import migrate_entries, migrate_recipe
from esib_fast.saved.run import CARD, DESCRIPTION, MODEL_FILES, TOKENIZER, WEIGHTS

FORMAT_VERSION = 1
CHECKSUMS = "sha256"

_UNCHECKED = (CHECKSUMS, "calibration", "results")  # The last two are measured later, and decide no equation.
_SHARED = ("format_version", "esib_fast_version", "recipe", *_UNCHECKED)


class _Stored(msgspec.Struct):
    recipe: dict[str, Any]
    sha256: dict[str, str] | None = None


class Description(msgspec.Struct, frozen=True):
    recipe: Recipe
    entries: Mapping[str, Any]
    """The method's own: what `Model.describe` gives and `Model.restore` takes."""
    calibration: Any = None
    results: Any = None
    """Both as JSON, since their readers differ in what damage costs: the model, or only the scores on its card."""
    checksums: Mapping[str, str] | None = None
    """By file. A model of the first release has none."""
    own_checksum: str = ""
    """Of the file as it was read, before any migration."""

    @classmethod
    def read(cls, folder: Path) -> Self:
        content = read_json(folder)
        with loading(folder / DESCRIPTION):
            return cls.from_json(content)

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> Self:
        stored = msgspec.convert(content, _Stored)
        recipe = migrate_recipe(stored.recipe)
        entries = migrate_entries(recipe, {key: value for key, value in content.items() if key not in _SHARED})
        return cls(recipe, entries, content.get("calibration"), content.get("results"), stored.sha256, _digest(content))

    def to_json(self) -> dict[str, Any]:
        """Of the recipe and the entries."""
        header = {"format_version": FORMAT_VERSION, "esib_fast_version": __version__, "recipe": asdict(self.recipe)}
        return {**header, **self.entries}

    def write(self, path: Path) -> None:
        """For `write_together`, when the model's other files lie beside `path`, whole but not yet renamed."""
        content = self.to_json()
        checksums = {name: file_checksum(partial(path.with_name(name))) for name in (WEIGHTS, TOKENIZER)}
        json_writer(content | {CHECKSUMS: checksums | {DESCRIPTION: _digest(content)}})(path)

    def require_unchanged(self, folder: Path, name: str) -> None:
        """A model without checksums passes."""
        if self.checksums is None:
            return
        with loading(folder / DESCRIPTION):
            recorded = self.checksums[name]
        with loading(folder / name):
            found = self.own_checksum if name == DESCRIPTION else file_checksum(model_file(folder, name))
            if found != recorded:
                cause = "was edited" if name == DESCRIPTION else "belongs to another model"
                raise ValueError(
                    f"it is damaged or {cause}, as its checksum is not the one that was saved. "
                    f'If you changed it on purpose, delete the entry "{CHECKSUMS}" from {DESCRIPTION}.'
                )


def model_file(folder: Path, name: str) -> Path:
    """After a save that was killed, the old model's file may lie under another name."""
    return current(folder / DESCRIPTION, name)


def settle_model(folder: Path) -> None:
    """Clears up after a save that was killed."""
    with writing(folder / DESCRIPTION):
        settle(folder / DESCRIPTION, (WEIGHTS, TOKENIZER, CARD))


def read_json(folder: Path) -> dict[str, Any]:
    """As it is stored, before any migration."""
    for name in MODEL_FILES:
        if not os.path.isfile(model_file(folder, name)):
            cause = f"it has no {name}" if os.path.isdir(folder) else "there is no such folder"
            raise InputError(f"{folder} is not a saved model: {cause}")
    with loading(folder / DESCRIPTION) as path:
        content = json.loads(path.read_text(encoding="utf-8"))
        if not isinstance(content, dict):
            raise ValueError("it is no JSON object")
        if (version := content["format_version"]) != FORMAT_VERSION:
            raise ValueError(f"its format is {version!r} and this release reads {FORMAT_VERSION}; upgrade esib_fast")
    return content


def file_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _digest(content: Mapping[str, Any]) -> str:
    """Of the content as it is read back, so that spacing, line ends and the order of keys do not count."""
    checked = json.loads(json.dumps({key: value for key, value in content.items() if key not in _UNCHECKED}))
    return hashlib.sha256(json.dumps(checked, sort_keys=True).encode()).hexdigest()
