"""Math word problem solvers (ESIB and EPT) on native, batched decoders."""

import importlib
from typing import TYPE_CHECKING, Any

from esib_fast.errors import InputError
from esib_fast.registry import register_method

if TYPE_CHECKING:
    from esib_fast.decoders.pointer.decoder import PointerDecoder
    from esib_fast.decoders.tree.decoder import TreeDecoder
    from esib_fast.method import NetworkOutput
    from esib_fast.prediction.solution import Solution
    from esib_fast.solver import Solver
    from esib_fast.training.callbacks import Callback, Run
    from esib_fast.training.run import train

__version__ = "0.2.0"
__all__ = [
    "Callback",
    "InputError",
    "NetworkOutput",
    "PointerDecoder",
    "Run",
    "Solution",
    "Solver",
    "TreeDecoder",
    "register_method",
    "train",
]

# Imported on first use, so that `esib_fast.algebra`, `esib_fast.data` and `esib-fast --help` do not load torch.
_HOMES = {
    "Callback": "training.callbacks",
    "NetworkOutput": "method",
    "PointerDecoder": "decoders.pointer.decoder",
    "Run": "training.callbacks",
    "Solution": "prediction.solution",
    "Solver": "solver",
    "TreeDecoder": "decoders.tree.decoder",
    "train": "training.run",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"esib_fast.{_HOMES[name]}"), name)
