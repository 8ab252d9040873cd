"""What a model says of a problem, as plain values without torch."""

from __future__ import annotations

from dataclasses import dataclass

from esib_fast.algebra import Equation, Expression


@dataclass(frozen=True)
class Prediction:
    equations: tuple[Equation, ...]
    """Their slots index the problem's quantities."""
    score: float
    """Their log-probability."""
    unused_results: tuple[Expression, ...] = ()
    """What a decoder wrote and used in no equation. Only the lenient score reads these, each as `result = 0`."""
    fault: str | None = None
    """Why the decoder's output gives no equations."""
    decoder_bests: tuple[Prediction, ...] = ()
    """With several decoders, the best prediction of each."""
    decoder: int = 0
    """Whose this is."""


@dataclass(frozen=True, slots=True)
class Refusal:
    """Why a problem is no example. Many problems share a `cause`; `detail` is this one's."""

    cause: str
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.cause}: {self.detail}" if self.detail else self.cause
