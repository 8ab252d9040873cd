"""All that a run needs to go on, as one safetensors file: tensors, and JSON in its header."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import safetensors.torch
import torch
from msgspec import Struct
from torch import Tensor

from esib_fast.encoder import ProblemTokenizer
from esib_fast.method import Model
from esib_fast.runtime.dtype import float32_default
from esib_fast.saved.files import loading, write_atomically
from esib_fast.saved.manifest import Manifest
from esib_fast.saved.migrations import migrate_entries, migrate_manifest, migrate_recipe, migrate_state
from esib_fast.saved.restoring import restore_model, shapes_of
from esib_fast.saved.results import Validation

FORMAT_VERSION = 1


class JournalState(Struct):
    steps: int
    seconds: float
    records: list[dict[str, Any]]
    """The lines of `metrics.jsonl`."""
    losses: list[dict[str, float]]
    """Of each step since the last line."""


class LoopState(Struct):
    """Of the training loop, just after an update. Only `learner` and `callbacks` hold tensors."""

    saved: Validation
    best: Validation
    without_gain: int
    """The validations since the last gain in accuracy."""
    steps_per_epoch: int
    journal: JournalState
    learner: dict[str, Any]
    """The optimiser's state, by network."""
    replay: dict[str, int | list[int]]
    """The fields of `ReplayStats`."""
    callbacks: dict[str, Any]
    own_augmentation: bool
    should_stop: bool
    examples: int | None = None
    """How many problems the model could train on. Release 0.1.0 did not say."""


@dataclass(frozen=True)
class Checkpoint:
    model: Model
    manifest: Manifest
    state: LoopState


def _checksum(header: Mapping[str, str], tensors: Mapping[str, Tensor]) -> str:
    """Of all that the file holds but for the checksum itself."""
    digest = hashlib.sha256(json.dumps(sorted(item for item in header.items() if item[0] != "sha256")).encode())
    for name in sorted(tensors):
        tensor = tensors[name]
        digest.update(json.dumps([name, str(tensor.dtype), list(tensor.shape)]).encode())
        digest.update(tensor.flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()


def _without_tensors(value: Any, name: str, tensors: dict[str, Tensor]) -> Any:
    """Moves them to `tensors`. As a closure it would refer to itself, and keep them until a full garbage collection."""
    if isinstance(value, dict):
        return {key: _without_tensors(item, f"{name}/{key}", tensors) for key, item in value.items()}
    if not isinstance(value, Tensor):
        return value
    if not value.isfinite().all():
        raise FloatingPointError(name)
    tensors[name] = value.detach()
    return {"tensor": name}


@dataclass(frozen=True)
class Contents:
    """What a checkpoint's file holds, but for its checksum. The tensors are the run's own, not copies."""

    header: dict[str, str]
    tensors: dict[str, Tensor]

    @staticmethod
    def of(checkpoint: Checkpoint) -> "Contents":
        """Raises `FloatingPointError` if a tensor is not finite."""
        tensors: dict[str, Tensor] = {}
        model = checkpoint.model
        run = {
            "manifest": checkpoint.manifest,
            "description": model.describe(),
            "weights": _without_tensors(model.state_dict(), "weights", tensors),
            "state": _without_tensors(msgspec.structs.asdict(checkpoint.state), "state", tensors),
        }
        text = json.dumps(run, default=msgspec.to_builtins)
        header = {"format_version": str(FORMAT_VERSION), "run": text, "tokenizer": model.tokenizer.to_json()}
        return Contents(header, tensors)

    def write(self, path: Path) -> None:
        tensors = {name: tensor.cpu() for name, tensor in self.tensors.items()}
        header = self.header | {"sha256": _checksum(self.header, tensors)}
        write_atomically(path, lambda partial: safetensors.torch.save_file(tensors, partial, header))


def load_checkpoint(path: Path) -> Checkpoint:
    """On the CPU. It needs nothing of the encoder that the run started from."""
    with loading(path), safetensors.safe_open(path, "pt") as file, float32_default():
        header = file.metadata() or {}
        if (version := header["format_version"]) != str(FORMAT_VERSION):
            raise ValueError(f"its format is {version} and this release reads {FORMAT_VERSION}; upgrade esib_fast")
        # A view of the mapped file would keep its space on the disk after the next checkpoint has replaced it.
        names = file.keys()
        tensors = {name: file.get_tensor(name).clone() for name in names}
        if "sha256" in header and header["sha256"] != _checksum(header, tensors):  # The first release saved none.
            raise ValueError("it is damaged, as its checksum is not the one that was saved")
        content = json.loads(header["run"], object_hook=lambda one: tensors[one["tensor"]] if "tensor" in one else one)
        manifest = msgspec.convert(migrate_manifest(content["manifest"]), Manifest)
        recipe = migrate_recipe(manifest.recipe)
        entries = migrate_entries(recipe, content["description"])
        tokenizer = ProblemTokenizer.from_json(header["tokenizer"])
        model = restore_model(recipe, tokenizer, entries, shapes_of(content["weights"]))
        model.load_state_dict(content["weights"])
        return Checkpoint(model, manifest, msgspec.convert(migrate_state(content["state"]), LoopState))
