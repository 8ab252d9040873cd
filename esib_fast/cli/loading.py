"""Loading a model for a command, with as little wait as can be."""

from __future__ import annotations

import atexit
import gc
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from esib_fast.solver import Solver


def load_solver(model: str, device: str, int8: bool, precision: str) -> Solver:
    """Importing torch makes many objects and no garbage, yet the collector would walk them again and again."""
    was_collecting = gc.isenabled()
    gc.disable()
    atexit.register(gc.freeze)
    try:
        from esib_fast.solver import Solver

        return Solver.from_pretrained(model, device, int8=int8, precision=precision)
    finally:
        gc.freeze()  # With `unfreeze`, it moves them to the oldest generation unseen.
        gc.unfreeze()
        if was_collecting:
            gc.enable()
