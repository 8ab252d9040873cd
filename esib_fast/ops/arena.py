"""The integer state of a tree beam search. `csrc/tree/arena.h` and `select.h` explain it."""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np
import torch
from torch import Tensor

from esib_fast.ops import extension, kernels


@dataclass(frozen=True)
class Hypothesis:
    symbols: list[int]
    """The expression in prefix order."""
    score: float
    """The sum of its symbols' log-probabilities."""


@dataclass(frozen=True)
class Round:
    """The rows that a round adds: left children, then right children by falling number of merges."""

    rows: slice
    lefts: int
    parents: Tensor
    child_gates: Tensor
    leaves: Tensor
    """For each right child, the leaf that ended its left sibling."""
    merges: list[tuple[Tensor, Tensor]]
    """For each step of merging, which involves the first right children: the left operands' rows, and the operators."""


def grown(buffer: Tensor, used: int, needed: int) -> Tensor:
    """A buffer of at least `needed` rows that starts with the `used` ones of this."""
    if needed <= len(buffer):
        return buffer
    larger = buffer.new_empty(2 * needed, *buffer.shape[1:])
    larger[:used] = buffer[:used]
    return larger


class Arena:
    """All problems' hypotheses. `leaf_offsets` [B + 1] and `leaf_mask` give each problem's leaves, at most `leaves`."""

    def __init__(
        self,
        leaf_offsets: Tensor,
        leaf_mask: Tensor,
        *,
        operators: int,
        leaves: int,
        beam_size: int,
        n_best: int,
        max_length: int,
        capacity: int,
    ) -> None:
        self._leaf_offsets, self._leaf_mask = leaf_offsets, leaf_mask
        self._operators, self._max_length = operators, max_length
        self.rows = self.open_problems = problems = len(leaf_offsets) - 1

        ints = leaf_offsets
        offers = min(beam_size, operators + leaves)
        self._tensors = [
            ints.new_zeros(capacity, extension.native.NODE_FIELDS),
            torch.arange(capacity, dtype=torch.int32, device=ints.device),
            ints.new_empty(capacity, offers),
            ints.new_empty(capacity, offers, dtype=torch.float32),
            ints.new_empty(capacity, offers),
        ]
        self._status = ints.new_zeros(problems)
        self._scratch = ints.new_empty(problems, 3 * beam_size)
        self._counts = ints.new_empty(4 + max_length // 2)
        self._symbols = ints.new_full((problems * n_best, max_length), -1)
        self._scores = ints.new_zeros(problems, n_best, dtype=torch.float32)

    @property
    def problems(self) -> Tensor:
        """Whose each row is."""
        return self._tensors[1]

    def offer(self, rows: slice, operator_logits: Tensor, leaf_logits: Tensor) -> None:
        """Records what may follow each of the newest rows."""
        leaves = self._leaf_offsets, self._leaf_mask
        kernels.tree_offers(self._tensors, operator_logits, leaf_logits, *leaves, rows.start, self._max_length)

    def next_round(self, width: int) -> Round | None:
        """Adds rows for up to `width` hypotheses of each problem. None once all problems are solved."""
        chosen, tickets = (self._status.new_empty(len(self._status), width) for _ in range(2))
        state = self._status, self._scratch, chosen, tickets, self._counts.zero_(), self._symbols, self._scores
        kernels.tree_select(*state, self._tensors, self._operators, self._max_length)
        self.open_problems, faulty, lefts, *by_merges = self._counts.tolist()  # The round's one read from the device.
        if faulty:
            problem = self._status.tolist().index(extension.native.STATUS_FAULTY)
            raise FloatingPointError(
                f"the logits of problem {problem} are not finite: "
                "root, tokens, numbers or the decoder's weights hold NaN or infinity"
            )
        if not self.open_problems:
            return None

        rights, *merging = reversed(list(accumulate(reversed(by_merges))))
        merging = [count for count in merging if count]
        rows = slice(self.rows, self.rows + lefts + rights)
        self._tensors = [grown(tensor, rows.start, rows.stop) for tensor in self._tensors]
        self.rows = rows.stop
        plan = chosen.new_empty(3 + 2 * len(merging), lefts + rights)
        selection = chosen, tickets, self._counts, self._leaf_offsets
        kernels.tree_append(self._tensors, plan, *selection, rows.start, self._operators, self._max_length)
        merges = [
            (plan[3 + 2 * step, lefts : lefts + count], plan[4 + 2 * step, lefts : lefts + count])
            for step, count in enumerate(merging)
        ]
        return Round(rows, lefts, plan[0], plan[1], plan[2, lefts:], merges)

    def results(self) -> list[list[Hypothesis]]:
        """Each problem's finished hypotheses, best first."""
        symbols, scores = self._symbols.cpu().numpy(), self._scores.cpu().numpy()
        lengths = (symbols >= 0).sum(1)
        flat, ends = symbols[symbols >= 0].tolist(), np.cumsum(lengths).reshape(scores.shape)
        return [
            [Hypothesis(flat[end - length : end], score) for length, end, score in zip(*ranks, strict=True) if length]
            for ranks in zip(lengths.reshape(scores.shape).tolist(), ends.tolist(), scores.tolist(), strict=True)
        ]
