"""The settings that a run is asked for: those that the user stated, and the defaults, which a release may change."""

import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

from esib_fast.recipes import RECIPE_NAMES, Recipe, load_recipe, make_recipe, own_settings
from esib_fast.saved.manifest import Manifest
from esib_fast.saved.migrations import first_defaults, migrate_recipe
from esib_fast.training.model.fine_tuning import inherited_recipe

CHOSEN_BY_RUN = ("require_question",)
"""Unless the user states these, a run's own problems decide them. So what it stored was no default."""


@dataclass(frozen=True)
class Command:
    base: str
    """The built-in recipe, or else the method, that gives the `defaults`."""
    defaults: Mapping[str, Any]
    in_file: Mapping[str, Any]
    """What the user's own recipe states."""
    settings: Mapping[str, Any]
    """What was set by name, on top of both."""

    @classmethod
    def of(cls, recipe: str | os.PathLike[str], settings: Mapping[str, Any]) -> Self:
        given, own = asdict(load_recipe(recipe, settings)), own_settings(recipe)
        base = own.pop("base", None)
        defaults = load_recipe(base, {"method": given["method"]}) if base else make_recipe({"method": given["method"]})
        in_file = {key: given[key] for key in own}
        return cls(base or defaults.method, asdict(defaults), in_file, {key: given[key] for key in settings})

    @property
    def stated(self) -> dict[str, Any]:
        return {**self.in_file, **self.settings}

    @property
    def recipe(self) -> Recipe:
        return make_recipe({**self.defaults, **self.stated})

    def recipe_after(self, start: Recipe | None) -> Recipe:
        """That of a run which starts from a model that was trained with `start`, if from any."""
        return self.recipe if start is None else inherited_recipe(self.recipe, start, self.settings, self.in_file)

    def setting(self, settings: Mapping[str, Any]) -> Self:
        return replace(self, settings={**self.settings, **settings})

    def when(self, run: Manifest) -> Self:
        """With the defaults that it had when that run started. It stays as it is if the run had another base."""
        recipe = asdict(migrate_recipe(run.recipe))
        if recipe["method"] != self.defaults["method"]:
            return self
        if run.origin is not None:
            defaults = run.origin.defaults if run.origin.base == self.base else None
        else:
            # Nothing tells what the defaults of a user's own method were.
            defaults = first_defaults(self.base) or (None if self.base in RECIPE_NAMES else {})
        if defaults is None:
            return self
        then = {key: defaults.get(key, value) for key, value in recipe.items()}
        return replace(self, defaults=then | {key: self.defaults[key] for key in CHOSEN_BY_RUN})
