"""Between the steps that a user writes and those of the arena.

A user numbers a slot by its column in the padded batch, and step j as −1 − j, so that a target suits any batch. The
arena counts only a problem's real slots, and the steps after them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import index
from typing import Any

import numpy as np
import torch
from torch import Tensor

from esib_fast.decoders.pointer.arena import EQUALS, VARIABLE, Step, Target

Triple = tuple[int, int, int]
Targets = Sequence[Sequence[Sequence[int]]] | Tensor


@dataclass(frozen=True)
class Numbering:
    operators: int
    """With BEGIN, END, VARIABLE and EQUALS."""
    constants: int
    number_mask: np.ndarray
    """[B, N]"""

    def read(self, targets: Targets) -> list[Target]:
        """Refuses whatever the search could not write."""
        systems = _unpadded(targets) if isinstance(targets, Tensor) else targets
        if not isinstance(systems, Sequence | np.ndarray):
            raise TypeError(f"targets must be a list or a tensor, not {type(targets).__name__}")
        if len(systems) != len(self.number_mask):
            raise ValueError(f"there are {len(systems)} targets for {len(self.number_mask)} problems")
        return [self._read_system(b, system) for b, system in enumerate(systems)]

    def _read_system(self, b: int, system: Any) -> Target:
        leaves = self._leaves(b)
        operands, steps = {leaf: own for own, leaf in enumerate(leaves)}, list[Step]()
        for j, (operator, *pair) in enumerate(_triples(b, system)):
            where = f"targets[{b}][{j}]"
            if not VARIABLE <= operator < self.operators:
                raise ValueError(
                    f"{where} has the operator {operator}, but they go from {VARIABLE} to {self.operators - 1}: "
                    "VARIABLE, EQUALS, then your own"
                )
            if operator == VARIABLE:
                if any(pair):
                    raise ValueError(f"{where} is a VARIABLE, whose operands must be 0, not {pair[0]} and {pair[1]}")
                steps.append(Step(VARIABLE))
            else:
                for operand in pair:
                    if operand not in operands:
                        raise ValueError(f"{where} has the operand {operand}, but {self._fault(operand, j)}")
                steps.append(Step(operator, *(operands[operand] for operand in pair)))
            if operator != EQUALS:
                operands[-1 - j] = len(leaves) + j
        if not steps or steps[-1].operator != EQUALS:
            raise ValueError(f"targets[{b}] must end with an equation, a step whose operator is EQUALS ({EQUALS})")
        return tuple(steps)

    def _fault(self, operand: int, place: int) -> str:
        if operand >= 0:
            return f"the problem has no slot {operand - self.constants}"
        return f"step {-1 - operand} " + ("is an equation" if -1 - operand < place else "does not come before it")

    def write(self, b: int, steps: Target) -> list[Triple]:
        """The inverse of `read`, for problem b."""
        operands = [*self._leaves(b), *range(-1, -1 - len(steps), -1)]
        return [(f, operands[first], operands[second]) if f >= EQUALS else (f, 0, 0) for f, first, second in steps]

    def columns(self, steps: int, absent: int) -> np.ndarray:
        """[B, C + N + steps]: the arena's number of each operand, or `absent`. Step j is column −1 − j."""
        real = np.pad(self.number_mask, ((0, 0), (self.constants, 0)), constant_values=True)
        earlier = real.sum(1, keepdims=True) + np.arange(steps)[::-1]
        return np.concatenate([np.where(real, real.cumsum(1) - 1, absent), earlier.clip(max=absent)], 1)

    def _leaves(self, b: int) -> list[int]:
        return [*range(self.constants), *(self.constants + np.flatnonzero(self.number_mask[b])).tolist()]


def _triples(b: int, system: Any) -> list[Triple]:
    try:
        return [(index(operator), index(first), index(second)) for operator, first, second in system]
    except (TypeError, ValueError):
        raise TypeError(f"targets[{b}] must be a list of steps of three integers each, not {system!r}") from None


def _unpadded(targets: Tensor) -> list[list[list[int]]]:
    """Each row of [B, T, 3] up to its last step. Padding has an operator below VARIABLE, such as 0 or −100."""
    if targets.is_floating_point() or targets.is_complex() or targets.dtype == torch.bool:
        raise TypeError(f"targets must hold integers, not {targets.dtype}")
    if targets.dim() != 3 or targets.shape[2] != 3:
        raise ValueError(f"targets must have shape [B, T, 3], not {list(targets.shape)}")
    systems = targets.tolist()
    for steps in systems:
        while steps and steps[-1][0] < VARIABLE:
            steps.pop()
    return systems
