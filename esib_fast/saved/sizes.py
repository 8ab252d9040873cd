"""Refusing absurd sizes before they cost time or memory.

A model is measured by its skeleton: the same modules, built on the meta device, where a tensor has only a shape.
"""

import math
import re
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import torch

_Built = TypeVar("_Built")

_LAYERS = re.compile(r"layers?$|groups$|group_num$|^depth$")
_NESTED_LAYERS = re.compile(r"^num_.*(layers|groups|networks)$|group_num$|^block_sizes$|^depths$")
_MAX_LAYERS, _MAX_NESTED_LAYERS = 1000, 4000
_MAX_COUNT = 100_000  # Of labels, heads and the like, which a configuration loops over.


class TooLargeError(Exception):
    """No `ValueError`, which the builders of a model would take for a fault of their own."""


def require_sane_counts(settings: Mapping[str, Any]) -> None:
    """Of a recipe or an encoder's configuration. Layers may share their weights, so no file bounds their number."""
    nested = {}
    for key, value in settings.items():
        if isinstance(value, Mapping) and key.endswith("_config"):
            require_sane_counts(value)
        count = sum(map(abs, value)) if isinstance(value, list) and _NESTED_LAYERS.search(key) else value
        if isinstance(count, int | float):
            most = _MAX_LAYERS if _LAYERS.search(key) else _MAX_COUNT if key.startswith(("num_", "n_")) else math.inf
            if count > most:
                raise ValueError(f"{key} is {value}, and can be at most {most}")
            if _NESTED_LAYERS.search(key):
                nested[key] = max(count, 1)
    if (layers := math.prod(nested.values())) > _MAX_NESTED_LAYERS:
        raise ValueError(f"{' times '.join(nested)} is {layers}, and can be at most {_MAX_NESTED_LAYERS}")


def skeleton(build: Callable[[], _Built]) -> _Built:
    """What `build` makes on the meta device."""
    try:
        with torch.device("meta"):
            return build()
    except (RuntimeError, TypeError) as error:
        if "overflow" in str(error).lower():  # Of a tensor's size in 64 bits.
            raise TooLargeError from error
        raise


def try_skeleton(build: Callable[[], _Built]) -> _Built | None:
    """None if `build` fails there, as it may with an unusual encoder. A true fault shows again in the real build."""
    try:
        return skeleton(build)
    except TooLargeError:
        raise
    except Exception:
        return None
