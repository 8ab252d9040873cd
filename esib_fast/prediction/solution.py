"""What a solver says of one problem."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any

from esib_fast.algebra import exact_form, json_number
from esib_fast.prediction.calibration import SURE

_KEYS = ("equations", "answers", "confidence", "error", "calibrated")


@dataclass(frozen=True)
class Solution:
    text: str
    equations: list[str] = field(default_factory=list)
    """In infix form, with the text's numbers."""
    exact_answers: list[Fraction] = field(default_factory=list)
    confidence: float | None = None
    """How likely the answers are to be right; None if the model found none."""
    error: str | None = None
    """Why there is no answer."""
    unknowns: list[str] = field(default_factory=list)
    """Their names. The answers are a value for each, in this order, for one solution after the other."""
    calibrated: bool = False
    """Whether `confidence` was fitted on validation problems. If not, it is only the model's own opinion."""
    steps: list[str] | None = None
    """The working, one operation a line, if it was asked for."""
    alternatives: list[Solution] | None = None
    """The next best solutions, each with other answers, if they were asked for."""
    doubts: list[str] | None = None
    """What speaks against the answer, such as "a count is not whole". None unless the model has checks."""

    @property
    def unsure(self) -> bool:
        """Whether there is an answer, and its confidence is below 0.8."""
        return not self.error and self.confidence is not None and self.confidence < SURE

    @property
    def answers(self) -> list[int | float]:
        return [json_number(answer) for answer in self.exact_answers]

    def at_least(self, min_confidence: float) -> Solution:
        """Without whatever is less sure."""
        others = self.alternatives
        if others:
            others = [one for one in others if (one.confidence or 0) >= min_confidence]
        if self.confidence is None or self.confidence >= min_confidence:
            return replace(self, alternatives=others)
        error = f"abstained: the confidence is {self.confidence:.3g}, below {min_confidence:g}"
        steps: list[str] | None = None if self.steps is None else []
        return replace(self, equations=[], exact_answers=[], unknowns=[], error=error, steps=steps, alternatives=others)

    def to_dict(self) -> dict[str, Any]:
        """As `esib-fast solve --json` prints it."""
        return {"text": self.text} | self._findings()

    def _findings(self) -> dict[str, Any]:
        record = {name: getattr(self, name) for name in _KEYS}
        record["exact_answers"] = [exact_form(answer) for answer in self.exact_answers]
        if self.doubts is not None:
            record |= {"unsure": self.unsure, "doubts": self.doubts}
        if self.steps is not None:
            record["steps"] = self.steps
        if self.alternatives is not None:
            record["alternatives"] = [one._findings() for one in self.alternatives]
        return record
