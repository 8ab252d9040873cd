"""What a run records of its origin, in `run.json`, and whether another start is the same run."""

import hashlib
import json
import platform
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import tokenizers
import torch
import transformers

from esib_fast import __version__
from esib_fast.data import Problem, canonical_record
from esib_fast.errors import InputError
from esib_fast.method import Model
from esib_fast.ops import matmul
from esib_fast.recipes import Recipe, make_recipe
from esib_fast.runtime.devices import build_info, device_name, is_native
from esib_fast.saved.run import SCORED_SPLITS
from esib_fast.training.data.inputs import RunData

_SPLITS = {"train": "training", **dict(reversed(SCORED_SPLITS.items()))}


def describe_run(recipe: Recipe, data: RunData, start: Model | None) -> dict[str, Any]:
    """All that decides the result, but for the machine."""
    return {
        "recipe": asdict(recipe),
        "seed": recipe.seed,
        "data": {split: _describe_problems(getattr(data, split)) for split in _SPLITS},
        "weights": _describe_weights(data),
        "start_sha256": None if start is None else _weights_checksum(start),
    }


def describe_machine(device: torch.device, processes: int) -> dict[str, Any]:
    return {
        "esib_fast": __version__,
        "python": platform.python_version(),
        **{module.__name__: str(module.__version__) for module in (torch, transformers, tokenizers)},
        "device": build_info()["cpu_kernels"] if device.type == "cpu" else device_name(device),
        "native": is_native(device),
        "products": matmul.chosen(),
        "threads": torch.get_num_threads(),
        "processes": processes,
    }


def products_of(machines: Sequence[Mapping[str, Any]], device: torch.device) -> str | None:
    """Those of a run's last start, if that was on this kind of processor. Release 0.1.0 chose them by the vendor."""
    if not machines or machines[-1].get("device") != describe_machine(device, 1)["device"]:
        return None
    return machines[-1].get("products", matmul.by_vendor())


def _describe_problems(problems: Sequence[Problem]) -> dict[str, Any]:
    """The checksum is of the problems as read, in their order. A file may move or change its format."""
    digest = hashlib.sha256()
    for problem in problems:
        digest.update(json.dumps(canonical_record(problem) | {"id": "", "error": bool(problem.error)}).encode())
    sources = list(dict.fromkeys(problem.source for problem in problems if problem.source))
    return {"sources": sources, "problems": len(problems), "sha256": digest.hexdigest()}


def _describe_weights(data: RunData) -> list[dict[str, Any]]:
    """Empty if every source counts once, as in the first release."""
    if all(weight == 1 for weight in data.weights.values()):
        return []
    spans = data.sources["train"]
    return [{"source": name, "problems": len(spans[name]), "weight": data.weights[name]} for name in spans]


def _weights_checksum(model: Model) -> str:
    digest = hashlib.sha256()
    for _, tensor in sorted(model.state_dict().items()):
        digest.update(tensor.contiguous().numpy().data)
    return digest.hexdigest()


def require_same_run(recorded: Mapping[str, Any], asked: Mapping[str, Any], whose: str) -> None:
    try:
        changes = _changes(recorded, asked)
    except (KeyError, TypeError, AttributeError, InputError) as error:
        raise InputError(f"{whose} is damaged or from a newer release: {error}") from error
    if changes:
        raise InputError(f"{whose} is of another run: {'; '.join(changes)}")


def _changes(recorded: Mapping[str, Any], asked: Mapping[str, Any]) -> list[str]:
    """The checksums speak for the recipe's `data`."""
    before = asdict(make_recipe(recorded["recipe"]))
    if before["method"] != asked["recipe"]["method"]:
        return [f"it has method = {before['method']!r}"]
    free = ("data", *Recipe.FREE_ON_RESUME)
    changes = [
        f"it has {key} = {before[key]!r}, not {value!r}"
        for key, value in asked["recipe"].items()
        if key not in free and before[key] != value
    ]
    for split, title in _SPLITS.items():
        old, new = recorded["data"][split], asked["data"][split]
        if old["sha256"] != new["sha256"]:
            changes.append(f"its {title} problems ({_named(old)}) differ from these ({_named(new)})")
    weights = recorded.get("weights", []), asked["weights"]
    old, new = ([(source["problems"], source["weight"]) for source in one] for one in weights)
    if old != new:
        changes.append(f"its sources' weights are {_listed(weights[0])}, not {_listed(weights[1])}")
    if recorded["start_sha256"] != asked["start_sha256"]:
        changes.append(f"it started from {'another' if recorded['start_sha256'] else 'no'} saved model (--start-from)")
    return changes


def _named(problems: Mapping[str, Any]) -> str:
    return f"{problems['problems']} in {', '.join(problems['sources'])}".removesuffix(" in ")


def _listed(weights: Sequence[Mapping[str, Any]]) -> str:
    return ", ".join(f"{one['source']}={one['weight']:g}" for one in weights) or "all 1"
