"""What a run records of its origin, in `run.json`."""

import hashlib
import json
import logging
import os
import platform
import re
from collections.abc import Sequence
from dataclasses import asdict
from functools import cache
from pathlib import Path

import msgspec
import tokenizers
import torch
import transformers

from esib_fast import __version__
from esib_fast.data import Problem, canonical_record
from esib_fast.method import Model
from esib_fast.ops import matmul
from esib_fast.recipes import Recipe
from esib_fast.runtime.devices import build_info, device_name, is_native
from esib_fast.saved.description import file_checksum
from esib_fast.saved.manifest import Machine, Manifest, Origin, SourceWeight, Splits, SplitSummary, text_key
from esib_fast.training.command import Command
from esib_fast.training.data.inputs import RunData
from esib_fast.training.data.sources import Inputs

_log = logging.getLogger(__name__)

_PACKAGE = Path(__file__).parents[2]
_HASHED = ("text", "numbers", "equations", "answers")  # Any other key would make every stored run's problems differ.
_SHEET = re.compile(r" \[.*\]$")


def describe_run(command: Command, recipe: Recipe, inputs: Inputs, data: RunData, start: Model | None) -> Manifest:
    """All that decides the result, but for the machine."""
    valid, test = _summary(data.valid, bool(recipe.valid_share)), _summary(data.test, "test" in data.own_splits)
    replaced = {key: command.defaults[key] for key in command.stated if key in command.defaults}
    return Manifest(
        recipe=asdict(recipe),
        seed=recipe.seed,
        data=Splits(_summary(data.train), valid, test),
        weights=_source_weights(data),
        start_sha256=None if start is None else _checksum(start),
        machines=[],
        origin=Origin(_code_checksum(), command.base, replaced, dict(inputs.fields or {})),
        files={name: file_checksum(Path(name)) for name in source_files(data)},
        start_from=None if inputs.start_from is None else os.fspath(inputs.start_from),
    )


def is_of_other_release(manifest: Manifest) -> bool:
    return manifest.origin is None or manifest.origin.code != _code_checksum()


def source_files(data: RunData) -> list[str]:
    """The files that its problems were read from, but for the package's own."""
    sources = dict.fromkeys(one.source for part in (data.train, data.valid, data.test, data.left_out) for one in part)
    names = dict.fromkeys(name if os.path.isfile(name) else _SHEET.sub("", name) for name in sources)
    return [name for name in names if os.path.isfile(name) and not Path(name).is_relative_to(_PACKAGE)]


def add_machine(manifest: Manifest, device: torch.device, processes: int, step: int) -> None:
    """Warns if it is not the one of the run's last start."""
    machine = Machine(
        from_step=step,
        esib_fast=__version__,
        python=platform.python_version(),
        torch=str(torch.__version__),
        transformers=transformers.__version__,
        tokenizers=tokenizers.__version__,
        device=processor(device),
        native=is_native(device),
        products=matmul.chosen(),
        threads=torch.get_num_threads(),
        processes=processes,
    )
    if manifest.machines:
        recorded = msgspec.to_builtins(manifest.machines[-1])
        if changed := [key for key, value in recorded.items() if key != "from_step" and value != getattr(machine, key)]:
            _log.warning("The run will not repeat bit for bit, since these have changed: %s", ", ".join(changed))
    manifest.machines.append(machine)


def processor(device: torch.device) -> str:
    """An accelerator's name, or the instruction set of the CPU's kernels."""
    return build_info()["cpu_kernels"] if device.type == "cpu" else device_name(device)


@cache
def _code_checksum() -> str:
    files = sorted(path for path in _PACKAGE.rglob("*") if path.suffix in (".py", ".toml", ".tsv", ".txt"))
    return hashlib.sha256("".join(map(file_checksum, files)).encode()).hexdigest()


def _summary(problems: Sequence[Problem], with_texts: bool = False) -> SplitSummary:
    digest = hashlib.sha256()
    for problem in problems:
        record = canonical_record(problem)
        hashed = {"id": "", **{key: record[key] for key in _HASHED}, "error": bool(problem.error)}
        digest.update(json.dumps(hashed).encode())
    sources = list(dict.fromkeys(problem.source for problem in problems if problem.source))
    texts = " ".join(text_key(problem.text) for problem in problems) if with_texts else ""
    return SplitSummary(sources, len(problems), digest.hexdigest(), texts)


def _source_weights(data: RunData) -> list[SourceWeight]:
    if all(weight == 1 for weight in data.weights.values()):
        return []
    return [SourceWeight(name, len(span), data.weights[name]) for name, span in data.sources["train"].items()]


def _checksum(model: Model) -> str:
    digest = hashlib.sha256()
    for _, tensor in sorted(model.state_dict().items()):
        digest.update(tensor.contiguous().numpy().data)
    return digest.hexdigest()
