"""The run that a folder holds, and taking it up again."""

import logging
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import torch

from esib_fast.encoder import ProblemTokenizer
from esib_fast.errors import InputError
from esib_fast.method import Model
from esib_fast.ops import matmul
from esib_fast.recipes import SCRATCH
from esib_fast.saved.checkpoint import Checkpoint, load_checkpoint
from esib_fast.saved.manifest import Manifest, read_manifest
from esib_fast.saved.model import load_model, require_intact
from esib_fast.saved.results import Results, read_results
from esib_fast.saved.run import CHECKPOINT, MANIFEST
from esib_fast.training.command import CHOSEN_BY_RUN
from esib_fast.training.data.inputs import RunData
from esib_fast.training.outputs.folder import Folder, Stage
from esib_fast.training.outputs.manifest import is_of_other_release, processor
from esib_fast.training.outputs.ownership import REPLACEMENT
from esib_fast.training.processes import World
from esib_fast.training.resuming.problems import changed_splits, require_same_inputs, signs_of_other_data
from esib_fast.training.resuming.settings import require_same_settings

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Stored:
    folder: Folder
    stage: Stage
    manifest: Manifest
    checkpoint: Checkpoint | None = None

    @staticmethod
    def read(folder: Folder, stage: Stage, world: World) -> "Stored":
        if stage is Stage.STOPPED:
            checkpoint = load_checkpoint(folder.path / CHECKPOINT)
            return Stored(folder, stage, checkpoint.manifest, checkpoint)
        manifest = world.on_rank_zero(lambda: read_manifest(folder.path))
        assert manifest is not None
        if stage is Stage.FINISHED:
            world.on_rank_zero(lambda: _require_model(folder))
        return Stored(folder, stage, manifest)

    @property
    def title(self) -> str:
        """For an error that says that it is another run."""
        path = self.folder.name / (CHECKPOINT if self.checkpoint else MANIFEST)
        if self.folder.given.name != REPLACEMENT:
            return str(path)
        return f"{path}, of an unfinished --overwrite (delete {self.folder.name} to give that up),"

    def require_inputs(self, asked: Manifest, data: RunData) -> None:
        """Only another release may have other problems, and only if nothing shows that it was given others."""
        changes = [*changed_splits(self.manifest, asked).values()]
        may_differ = bool(changes) and is_of_other_release(self.manifest)
        if may_differ and (sign := next(signs_of_other_data(self.manifest, asked, data, self._vocabulary()), None)):
            raise InputError(f"{self.title} is of another run: {'; '.join([*changes, sign])}")
        require_same_inputs(self.manifest, asked, self.title, may_differ)

    def had_other_problems(self, asked: Manifest) -> bool:
        """Whether its weights have been trained on problems that are not known."""
        has_changed = self.manifest.problems_changed_at is not None or changed_splits(self.manifest, asked)
        return self.stage is not Stage.STARTED and bool(has_changed)

    def has_other_measure(self, asked: Manifest) -> bool:
        """Whether its best score so far is of other problems, or may be another judge's and decides what is kept."""
        decides = self.manifest.recipe["keep"] == "best" and is_of_other_release(self.manifest)
        return decides or "valid" in changed_splits(self.manifest, asked)

    def _vocabulary(self) -> ProblemTokenizer | None:
        """The tokenizer, if it was made of the run's training texts."""
        if self.manifest.recipe["encoder"] != SCRATCH or self.manifest.start_sha256 or self.stage is Stage.STARTED:
            return None
        return (self.checkpoint.model if self.checkpoint else load_model(self.folder.path)).tokenizer

    def results(self, asked: Manifest) -> Results:
        """Of a finished run."""
        results = read_results(self.folder.path)
        assert results is not None
        _log.info("The run in %s is already finished", self.folder.name)
        if changed_splits(self.manifest, asked):
            _log.warning("Its scores are those of an earlier release, which read or split these problems differently")
        return results


def _require_model(folder: Folder) -> None:
    try:
        require_intact(folder.path)
    except InputError as error:
        raise InputError(
            f"the run in {folder.name} is finished, but its model is lost; pass --overwrite to train it again. {error}"
        ) from error


def taken_up(checkpoint: Checkpoint, asked: Manifest) -> tuple[Model, Manifest]:
    """With the asked values of the settings that may change on resuming, and the problems as they are now."""
    model, manifest, step = checkpoint.model, checkpoint.manifest, checkpoint.state.journal.steps
    free = {key: asked.recipe[key] for key in (*model.recipe.FREE_ON_RESUME, *CHOSEN_BY_RUN)}
    model.recipe = replace(model.recipe, **free)
    changed: dict[str, Any] = {"recipe": manifest.recipe | free, "files": asked.files}
    if changes := changed_splits(manifest, asked):
        _log.warning(
            "The run is of an earlier release, which read or split its problems differently: %s. It goes on from its "
            "weights and optimiser, but no longer bit for bit. It may have trained on problems that it now validates "
            "or tests on, so those scores may be too high, and none is reported as unseen.",
            "; ".join(changes.values()),
        )
        # The split stays the one that the run began with, so `texts` does.
        valid = msgspec.structs.replace(asked.data.valid, texts=manifest.data.valid.texts)
        data = msgspec.structs.replace(asked.data, valid=valid)
        changed |= {"data": data, "weights": asked.weights, "problems_changed_at": step}
    return model, msgspec.structs.replace(manifest, **changed)


def require_same_run(recorded: Manifest, asked: Manifest, whose: str) -> None:
    """Of two processes of one release."""
    require_same_settings(recorded.recipe, asked.recipe, whose)
    require_same_inputs(recorded, asked, whose)


def matmul_as_before(manifest: Manifest, device: torch.device) -> AbstractContextManager[None]:
    """As at the run's last start, if that was on this kind of processor. Release 0.1.0 chose by the vendor."""
    if not manifest.machines or manifest.machines[-1].device != processor(device):
        return matmul.as_before(None)
    return matmul.as_before(manifest.machines[-1].products or matmul.by_vendor())
