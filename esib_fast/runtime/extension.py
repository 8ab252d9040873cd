"""Loads the compiled extension, or says how to get it."""

import importlib
import os
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

import torch  # noqa: F401  First, so that the extension shares torch's OpenMP runtime and its thread count.

from esib_fast.errors import InputError, MissingExtensionError


def _load() -> ModuleType:
    package = Path(__file__).parents[1]
    try:
        # An editable install would lend its extension to any other checkout, whose sources it need not match.
        if PathFinder.find_spec("esib_fast._native", [str(package)]) is None:
            raise ImportError("it has not been built there")
        module = importlib.import_module("esib_fast._native")
    except ImportError as error:
        raise MissingExtensionError(
            f"the compiled extension of esib_fast cannot be loaded from {package} ({error}). "
            "If that is a source checkout, run `pip install .` in it and start Python from another folder, "
            "or build it in place with `pip install -e .`"
        ) from error
    if choice := os.environ.get("ESIB_FAST_CPU_KERNELS"):
        try:
            module.use_cpu_kernels(choice)
        except ValueError as error:
            raise InputError(f"ESIB_FAST_CPU_KERNELS: {error}") from None
    return module


if TYPE_CHECKING:
    import esib_fast._native as native
else:
    native = _load()

__all__ = ["native"]
