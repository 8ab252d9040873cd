"""The integer state of a search over 3-tuples. `csrc/pointer/arena.h` explains it."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from esib_fast.decoders.arena import Arena, Beam
from esib_fast.ops import kernels
from esib_fast.runtime.transfer import offsets_of, upload

BEGIN, END, VARIABLE, EQUALS = range(4)
"""The first operators. EQUALS and all after it take two operands."""

NO_OPERAND = -1


class Step(NamedTuple):
    """A 3-tuple. Operands are numbered: the constants, the problem's own slots, then the earlier steps."""

    operator: int
    first: int = NO_OPERAND
    second: int = NO_OPERAND


Target = tuple[Step, ...]
"""Without BEGIN and END."""


def leaf_rows(slots: np.ndarray, constants: int, operands: int) -> np.ndarray:
    """[B, operands]: each operand's row in [constants; all problems' slots], or -1 where it is an earlier step."""
    columns = np.arange(operands)
    rows = np.where(columns < constants, columns, offsets_of(slots)[:-1, None] + columns)
    return np.where(columns < constants + slots[:, None], rows, -1)


class PointerArena(Arena):
    """`slots` [B] counts each problem's. The batch's leaves are the constants, then all problems' slots."""

    def __init__(self, slots: np.ndarray, device: torch.device, beam: Beam, *, constants: int) -> None:
        problems, length = len(slots), beam.max_length
        super().__init__(problems, device, beam, node_fields=3, offers=beam.beam_size, kinds=1)
        self._leaves, self._operands = constants + int(slots.sum()), constants + int(slots.max()) + length

        candidates = leaf_rows(slots, constants, self._operands)
        paths = np.full((problems, length), -1)
        paths[:, 0] = np.arange(problems)
        plan = np.repeat([BEGIN * length, self._leaves + length, self._leaves + length], problems)
        vectors = [constants + slots, plan, paths.ravel(), candidates.ravel()]
        own_leaves, first_plan, *roots = upload(vectors, self._home)
        self._tables["nodes"][:problems, 2] = own_leaves
        for name, root in zip(("paths", "candidates"), roots, strict=True):
            self._tables[name] = root.new_empty(self.capacity, len(root) // problems)
            self._tables[name][:problems] = root.view(problems, -1)

        self.plan = self._on_device(first_plan.view(3, problems))
        """What each newest row reads: operator * max_length + position, and two rows of [leaves; steps; none]."""

    @property
    def paths(self) -> Tensor:
        """For each newest row, the rows of its prefix and itself, then -1."""
        return self._on_device(self._tables["paths"][self.rows, : self.rounds])

    @property
    def candidates(self) -> Tensor:
        """For each newest row, each operand's row in [leaves; arena rows], or -1 where it is masked."""
        return self._on_device(self._tables["candidates"][self.rows])

    def offer(self, operator_logits: Tensor, operand_logits: Tensor) -> None:
        """Records what may follow each of the newest rows."""
        scratch = self._status.new_empty(len(operator_logits), 2 * self._beam.beam_size)
        logits = self._at_home(operator_logits, operand_logits)
        kernels.pointer_offers([*self._tables.values()], scratch, *logits, self.rows.start, self._beam.max_length)

    def next_round(self, free_rows: int = 0) -> bool:
        """Adds rows for the best hypotheses of each open problem. False once all problems are solved."""
        if (selected := self._select(kernels.pointer_select, free_rows)) is None:
            return False
        chosen, tickets, (count,) = selected
        plan = chosen.new_empty(3, count)
        place = self._leaves, self.rows.start, self._beam.max_length
        kernels.pointer_append([*self._tables.values()], plan, chosen, tickets, *place)
        self.plan = self._on_device(plan)
        return True

    def steps(self, symbols: list[int]) -> Target:
        """Those of a finished hypothesis, without its END."""
        operands = self._operands
        parts = ((symbol // operands**2, symbol // operands % operands, symbol % operands) for symbol in symbols[:-1])
        return tuple(Step(*part) if part[0] >= EQUALS else Step(part[0]) for part in parts)
