"""What a run records of its origin, in `run.json`."""

import hashlib
import json
import logging
import platform
from collections.abc import Sequence
from dataclasses import asdict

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
from esib_fast.saved.manifest import Machine, Manifest, SourceWeight, Splits, SplitSummary
from esib_fast.training.data.inputs import RunData

_log = logging.getLogger(__name__)


def describe_run(recipe: Recipe, data: RunData, start: Model | None) -> Manifest:
    """All that decides the result, but for the machine."""
    return Manifest(
        recipe=asdict(recipe),
        seed=recipe.seed,
        data=Splits(_summary(data.train), _summary(data.valid), _summary(data.test)),
        weights=_source_weights(data),
        start_sha256=None if start is None else _checksum(start),
        machines=[],
    )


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


def _summary(problems: Sequence[Problem]) -> SplitSummary:
    digest = hashlib.sha256()
    for problem in problems:
        digest.update(json.dumps(canonical_record(problem) | {"id": "", "error": bool(problem.error)}).encode())
    sources = list(dict.fromkeys(problem.source for problem in problems if problem.source))
    return SplitSummary(sources, len(problems), digest.hexdigest())


def _source_weights(data: RunData) -> list[SourceWeight]:
    if all(weight == 1 for weight in data.weights.values()):
        return []
    return [SourceWeight(name, len(span), data.weights[name]) for name, span in data.sources["train"].items()]


def _checksum(model: Model) -> str:
    digest = hashlib.sha256()
    for _, tensor in sorted(model.state_dict().items()):
        digest.update(tensor.contiguous().numpy().data)
    return digest.hexdigest()
