"""An experiment goes on with the defaults and the folds that it began with, so that its runs can be compared."""

import logging
from contextlib import suppress
from glob import escape
from pathlib import Path

from esib_fast.data import Problem
from esib_fast.errors import InputError
from esib_fast.recipes import Recipe
from esib_fast.saved.manifest import Manifest, read_manifest, text_key
from esib_fast.saved.migrations import first_folds
from esib_fast.training.command import Command

_log = logging.getLogger(__name__)


def manifest_in(folder: Path) -> Manifest | None:
    """A damaged one is for its own run to report."""
    try:
        return read_manifest(folder)
    except InputError:
        return None


def with_earlier_defaults(command: Command, out: Path, start: Recipe | None = None) -> Command:
    """`start` is the recipe of the model that the runs start from."""
    for manifest in filter(None, map(manifest_in, sorted(out.glob("*/*-seed*")))):
        with suppress(InputError):
            if (earlier := command.when(manifest)) is not command:
                then, now = vars(earlier.recipe_after(start)), vars(command.recipe_after(start))
                if kept := ", ".join(f"{key} = {own!r}" for key, own in then.items() if own != now[key]):
                    _log.info("The experiment keeps its own settings where the defaults have changed since: %s", kept)
                return earlier
    return command


def earlier_folds(out: Path, count: int, name: str, problems: list[Problem], folds: list[int]) -> list[int]:
    """`folds`, but with the test problems that the runs in `out` have been given."""
    tested: dict[int, str] = {}
    for fold in range(count):
        for manifest in filter(None, map(manifest_in, out.glob(f"*/{escape(name)}-fold{fold}of{count}-seed*"))):
            if manifest.origin is None:
                return first_folds([problem.text for problem in problems], count)
            tested[fold] = manifest.data.test.texts
    fold_of = {key: fold for fold, keys in tested.items() for key in keys.split()}
    open_folds = [fold for fold in range(count) if fold not in tested]
    others = [open_folds[fold % len(open_folds)] if fold in tested and open_folds else fold for fold in folds]
    return [fold_of.get(text_key(problem.text), other) for problem, other in zip(problems, others, strict=True)]
