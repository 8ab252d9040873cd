"""What a model says of a problem, as plain values without torch."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from esib_fast.algebra import Equation, Expression, Result, label_length
from esib_fast.algebra.limits import MAX_LABEL_LENGTH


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
    doubt: str | None = None
    """Why it cannot be trusted, as when it mixes units. Such an answer is unsure, whatever its confidence."""
    is_gap: bool = False
    """Whether its `fault` is the model's own word that the text cannot be answered."""


@dataclass(frozen=True)
class Candidate:
    """One of a problem's distinct answers, with the prediction that shows it."""

    prediction: Prediction
    result: Result
    probability: float
    """Before calibration."""
    signs: Mapping[str, float] = field(default_factory=dict)
    """How strongly it shows each of `solving.checks.DOUBTS` that it shows at all."""

    @property
    def label_length(self) -> int:
        return min(label_length(self.prediction.equations), MAX_LABEL_LENGTH)


@dataclass(frozen=True, slots=True)
class Refusal:
    """Why a problem is no example. Many problems share a `cause`; `detail` is this one's."""

    cause: str
    detail: str = ""
    remedy: str = ""
    """The change of a setting that would let training take it, if there is one."""

    def __str__(self) -> str:
        return f"{self.cause}: {self.detail}" if self.detail else self.cause


Ranking = list[Candidate] | Refusal
"""What a decoding makes of a problem: its candidates, best first. Only the first may lack a solution."""
