"""Going on with the run that a folder holds: whether it is the one that is asked for, and what it has left."""

import logging
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, replace
from pathlib import Path

import torch

from esib_fast.errors import InputError
from esib_fast.method import Model
from esib_fast.ops import matmul
from esib_fast.recipes import Recipe
from esib_fast.saved.checkpoint import LoopState, load_checkpoint
from esib_fast.saved.manifest import Manifest, SourceWeight, SplitSummary, read_manifest
from esib_fast.saved.migrations import migrate_recipe
from esib_fast.saved.model import require_intact
from esib_fast.saved.results import Results, read_results
from esib_fast.saved.run import CHECKPOINT, MANIFEST
from esib_fast.training.outputs.folder import remove
from esib_fast.training.outputs.manifest import processor

_log = logging.getLogger(__name__)


def stopped_run(folder: Path, asked: Manifest) -> tuple[Model, Manifest, LoopState]:
    """What its checkpoint holds, with the asked values of the settings that may change on resuming."""
    checkpoint = load_checkpoint(folder / CHECKPOINT)
    model, manifest = checkpoint.model, checkpoint.manifest
    require_same_run(manifest, asked, folder / CHECKPOINT)
    free = {key: asked.recipe[key] for key in model.recipe.FREE_ON_RESUME}
    model.recipe = replace(model.recipe, **free)
    manifest.recipe |= free
    return model, manifest, checkpoint.state


def matmul_as_before(manifest: Manifest, device: torch.device) -> AbstractContextManager[None]:
    """As at the run's last start, if that was on this kind of processor. Release 0.1.0 chose by the vendor."""
    if not manifest.machines or manifest.machines[-1].device != processor(device):
        return matmul.as_before(None)
    return matmul.as_before(manifest.machines[-1].products or matmul.by_vendor())


def finished_results(folder: Path, asked: Manifest) -> Results:
    manifest, results = read_manifest(folder), read_results(folder)
    assert manifest is not None
    assert results is not None
    require_same_run(manifest, asked, folder / MANIFEST)
    try:
        require_intact(folder)
    except InputError as error:
        raise InputError(
            f"the run in {folder} is finished, but its model is lost; pass --overwrite to train it again. {error}"
        ) from error
    if (folder / CHECKPOINT).exists():
        remove(folder, CHECKPOINT)
    _log.info("The run in %s is already finished", folder)
    return results


def require_same_run(recorded: Manifest, asked: Manifest, whose: Path | str) -> None:
    try:
        recipe = migrate_recipe(recorded.recipe)
    except InputError as error:
        raise InputError(f"{whose} is damaged or from a newer release: {error}") from error
    if recipe.method != asked.recipe["method"]:
        raise InputError(f"{whose} is of another run: it has method = {recipe.method!r}")

    free = ("data", *Recipe.FREE_ON_RESUME)  # The checksums speak for `data`.
    changes = [
        f"it has {key} = {value!r}, not {asked.recipe[key]!r}"
        for key, value in asdict(recipe).items()
        if key not in free and value != asked.recipe[key]
    ]
    for split, title in ("train", "training"), ("valid", "validation"), ("test", "test"):
        old, new = getattr(recorded.data, split), getattr(asked.data, split)
        if old.sha256 != new.sha256:
            changes.append(f"its {title} problems ({_named(old)}) differ from these ({_named(new)})")
    old, new = ([(source.problems, source.weight) for source in one.weights] for one in (recorded, asked))
    if old != new:
        changes.append(f"its sources' weights are {_listed(recorded.weights)}, not {_listed(asked.weights)}")
    if recorded.start_sha256 != asked.start_sha256:
        changes.append(f"it started from {'another' if recorded.start_sha256 else 'no'} saved model (--start-from)")
    if changes:
        raise InputError(f"{whose} is of another run: {'; '.join(changes)}")


def _named(split: SplitSummary) -> str:
    return f"{split.problems} in {', '.join(split.sources)}" if split.sources else str(split.problems)


def _listed(weights: Sequence[SourceWeight]) -> str:
    return ", ".join(f"{one.source}={one.weight:g}" for one in weights) or "all 1"
