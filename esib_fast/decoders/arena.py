"""The integer state of a beam search, as far as both decoders share it. `csrc/search/` explains it."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain, count
from typing import Any, Generic, TypeVar

import numpy as np
import torch
from torch import Tensor

from esib_fast.runtime import extension, turns
from esib_fast.runtime.deadline import seconds_left
from esib_fast.runtime.devices import is_native
from esib_fast.runtime.memory import empty
from esib_fast.runtime.transfer import HOST, to_device

_Found = TypeVar("_Found")

# A round with fewer rows than this costs little less: a CPU waits for the weights to arrive, a GPU for launches.
# Spare rows go to hypotheses that may prove unnecessary, which saves rounds. The result is the same for any value.
FREE_ROWS = {"cpu": 32, "cuda": 8192}

_GPU_CLOCK = 1.5e9
_FLOAT32_LANES = {(7, 0): 64, (7, 5): 64, (8, 0): 64}  # Of a multiprocessor; all later ones have 128.
_TENSOR_LANES = {(8, 0): 1024, (9, 0): 2048, (10, 0): 4096}  # Multiply-adds a cycle in 16 bits; 512 on the others.

GROWTH = 3  # While a buffer is `grown`, it and its successor hold up to so many times the rows in use.

_USUAL_ROWS = 12  # For a problem; the arena grows when that is too few.
_ROUNDS_CLEARED_AT_ONCE = 32
_LIMIT = 100_000  # Of beam size and length: far above any use, and far below what overflows an index.


def free_rows(weight: Tensor, weights_a_row: int, round_seconds: float) -> int:
    """For the device and float type of this weight. A GPU's are those it computes in a round's time, if fewer.

    `round_seconds` is what the host needs for a round's launches and its read.
    """
    device = weight.device
    if device.type != "cuda":
        return FREE_ROWS.get(device.type, FREE_ROWS["cpu"])
    card = torch.cuda.get_device_properties(device)
    uses_tf32 = torch.backends.cuda.matmul.fp32_precision == "tf32"
    return min(FREE_ROWS["cuda"], int(round_seconds * _multiply_adds(card, weight.dtype, uses_tf32) / weights_a_row))


def _multiply_adds(card: Any, dtype: torch.dtype, uses_tf32: bool) -> float:
    """A second's, at the card's peak."""
    generation = card.major, card.minor
    lanes = _TENSOR_LANES.get(generation, 512)
    if dtype == torch.float32:
        lanes = lanes // 2 if uses_tf32 and card.major >= 8 else _FLOAT32_LANES.get(generation, 128)
    return card.multi_processor_count * lanes * _GPU_CLOCK


@dataclass(frozen=True)
class Beam:
    """What a search is asked for."""

    beam_size: int
    n_best: int
    max_length: int

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            limit = self.beam_size if name == "n_best" else _LIMIT
            if not isinstance(value, int) or not 1 <= value <= limit:
                raise ValueError(f"{name} must be an integer from 1 to {limit}, not {value!r}")


@dataclass(frozen=True)
class Hypothesis:
    symbols: list[int]
    """Of a tree, in prefix order."""
    score: float
    """The sum of its symbols' log-probabilities."""


@dataclass(frozen=True)
class SearchResult(Generic[_Found]):
    hypotheses: list[list[_Found]]
    """Each problem's, best first."""
    rows: int
    """How many hypotheses were expanded."""
    rounds: int


def grown(buffer: Tensor, used: int, needed: int) -> Tensor:
    """A buffer of at least `needed` rows that starts with the `used` ones of this."""
    if needed <= len(buffer):
        return buffer
    larger = empty(buffer, 2 * needed, *buffer.shape[1:])
    larger[:used] = buffer[:used]
    return larger


class Arena:
    """All problems' hypotheses. A row has up to `offers` continuations, and a round's new rows are of `kinds` kinds.

    It takes logits on `device` and gives its plans there. Its tables are on the host if that device has no kernels.
    """

    def __init__(
        self, problems: int, device: torch.device, beam: Beam, *, node_fields: int, offers: int, kinds: int
    ) -> None:
        self.rows = slice(0, problems)
        """The newest rows; at first, each problem's empty prefix."""
        self.rounds, self.capacity = 1, _USUAL_ROWS * problems
        self._beam, self._open_problems = beam, problems
        self._device, self._home = device, device if is_native(device) else HOST
        self._status = ints = torch.zeros(problems, dtype=torch.int32, device=self._home)
        self._tables = {  # A row for each hypothesis. The kernels take them in this order.
            "nodes": ints.new_zeros(self.capacity, node_fields),
            "problems": torch.arange(self.capacity, dtype=torch.int32, device=self._home),
            "offer_symbols": ints.new_empty(self.capacity, offers),
            "offer_scores": ints.new_empty(self.capacity, offers, dtype=torch.float32),
            "offer_children": ints.new_empty(self.capacity, offers),
        }
        self._scratch = ints.new_empty(problems, 3 * beam.beam_size)
        self._choice = [ints.new_empty(problems, beam.beam_size) for _ in range(2)]
        self._zeros = chain.from_iterable(ints.new_zeros(_ROUNDS_CLEARED_AT_ONCE, 2 + kinds) for _ in count())
        self._results = ints.new_full((problems * beam.n_best * (beam.max_length + 1),), -1)
        self._symbols, self._scores = self._split(self._results)

    @property
    def problems(self) -> Tensor:
        """Whose each of the newest rows is."""
        return self._on_device(self._tables["problems"][self.rows])

    def _on_device(self, tensor: Tensor) -> Tensor:
        return tensor if self._home is self._device else to_device(tensor, self._device)

    def _at_home(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        return tensors if self._home is self._device else tuple(tensor.to(self._home) for tensor in tensors)

    def _problem_of(self, beam: int) -> int:
        """As the caller numbers them."""
        return beam

    def _split(self, results: Tensor) -> tuple[Tensor, Tensor]:
        """The symbols and the scores, which lie in one tensor so that one read fetches both."""
        ranks = len(self._status) * self._beam.n_best
        return results[ranks:].view(ranks, -1), results[:ranks].view(torch.float32).view(-1, self._beam.n_best)

    def result(self) -> SearchResult[Hypothesis]:
        symbols, scores = (x.numpy() for x in self._split(self._results.cpu()))
        lengths = (symbols >= 0).sum(1).reshape(scores.shape)
        flat, ends = symbols[symbols >= 0].tolist(), np.cumsum(lengths).reshape(scores.shape)
        hypotheses = [
            [Hypothesis(flat[end - length : end], score) for length, end, score in zip(*ranks, strict=True) if length]
            for ranks in zip(lengths.tolist(), ends.tolist(), scores.tolist(), strict=True)
        ]
        return SearchResult(hypotheses, self.rows.stop, self.rounds)

    def _select(
        self, kernel: Callable[..., None], free_rows: int, *arguments: int
    ) -> tuple[Tensor, Tensor, list[int]] | None:
        """Chooses the offers to expand, and makes room for their rows. None once all problems are solved.

        Returns the offers, each one's number among those of its kind, and how many there are of each kind.
        """
        beam, status = self._beam, self._status
        least = max(beam.n_best, free_rows // self._open_problems)
        chosen, tickets = self._choice
        self._counts = next(self._zeros)
        state = status, self._scratch, chosen, tickets, self._counts, self._symbols, self._scores
        kernel(*state, [*self._tables.values()], least, *arguments, beam.max_length)
        if self.rounds == 1:  # The encoder is still at work.
            turns.wait_for(status.device)
        seconds_left()
        self._open_problems, faulty, *counts = self._counts.tolist()  # The round's one read from the device.
        if faulty:
            problem = self._problem_of(status.tolist().index(extension.native.STATUS_FAULTY))
            raise FloatingPointError(
                f"the logits of problem {problem} are not finite: "
                "root, tokens, numbers or the decoder's weights hold NaN or infinity"
            )
        if not self._open_problems:
            return None
        self.rows, self.rounds = slice(self.rows.stop, self.rows.stop + sum(counts)), self.rounds + 1
        if self.rows.stop > len(self._tables["nodes"]):
            self._tables = {name: grown(table, self.rows.start, self.rows.stop) for name, table in self._tables.items()}
        return chosen, tickets, counts
