"""Whether a command asks for the settings that a run has stored."""

import logging
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

from esib_fast.errors import InputError
from esib_fast.recipes import Recipe
from esib_fast.saved.manifest import Manifest
from esib_fast.saved.migrations import migrate_recipe
from esib_fast.training.command import CHOSEN_BY_RUN, Command

_log = logging.getLogger(__name__)


def resumed_recipe(recorded: Manifest, command: Command, today: Recipe, whose: str) -> Recipe:
    """The stored settings, if each is what the command gives `today` or gave when the run started."""
    try:
        stored = migrate_recipe(recorded.recipe)
    except InputError as error:
        raise InputError(f"{whose} is damaged or from a newer release: {error}") from error
    earlier, now = command.when(recorded), asdict(today)
    now |= {key: getattr(stored, key) for key in CHOSEN_BY_RUN if key not in command.stated}
    then = {**earlier.defaults, **earlier.stated}
    kept = {key: own for key, own in _differing(asdict(stored), now).items() if own == then.get(key)}
    require_same_settings(asdict(stored), now | kept, whose)
    if kept:
        listed = ", ".join(f"{key} = {own!r}" for key, own in kept.items())
        _log.info("The run keeps its own settings where the defaults have changed since: %s", listed)
    return replace(stored, data=then["data"], **{key: now[key] for key in today.FREE_ON_RESUME})


def require_same_settings(stored: Mapping[str, Any], asked: Mapping[str, Any], whose: str) -> None:
    if stored["method"] != asked["method"]:
        raise InputError(f"{whose} is of another run: it has method = {stored['method']!r}")
    if changes := [f"it has {key} = {own!r}, not {asked[key]!r}" for key, own in _differing(stored, asked).items()]:
        raise InputError(f"{whose} is of another run: {'; '.join(changes)}")


def _differing(stored: Mapping[str, Any], asked: Mapping[str, Any]) -> dict[str, Any]:
    free = ("data", *Recipe.FREE_ON_RESUME)  # The problems' checksums speak for `data`.
    return {key: own for key, own in stored.items() if key not in free and own != asked.get(key)}
