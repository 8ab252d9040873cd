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
    doubts: list[str] = field(default_factory=list)
    """What speaks against the answer, such as "a count is not whole: 3.25"."""
    text_in_doubt: bool = False
    """Whether a doubt is about the text, as when it has two readings or mixes units. The confidence ignores those."""
    summary: str | None = None
    """With `steps`, the equations and answers as they write them, such as `x = 3 × £6.50 = £19.50`."""

    @property
    def unsure(self) -> bool:
        """Whether there is an answer, and its confidence is below 0.8 or its text is in doubt."""
        return not self.error and self.confidence is not None and (self.confidence < SURE or self.text_in_doubt)

    @property
    def answers(self) -> list[int | float]:
        return [json_number(answer) for answer in self.exact_answers]

    def at_least(self, min_confidence: float) -> Solution:
        """Without whatever is less sure. An answer to a text that is in doubt is not sure at all."""
        others = self.alternatives
        if others:
            others = [one for one in others if (one.confidence or 0) >= min_confidence and not one.text_in_doubt]
        if self.confidence is not None and self.confidence < min_confidence:
            error = f"abstained: the confidence is {self.confidence:.3g}, below {min_confidence:g}"
        elif self.confidence is not None and self.text_in_doubt:
            error = f"abstained: {'; '.join(self.doubts)}"
        else:
            return replace(self, alternatives=others)
        steps: list[str] | None = None if self.steps is None else []
        withheld = replace(self, equations=[], exact_answers=[], unknowns=[], summary=None)
        return replace(withheld, error=error, steps=steps, alternatives=others)

    def to_dict(self) -> dict[str, Any]:
        """As `esib-fast solve --json` prints it."""
        return {"text": self.text} | self._findings()

    def _findings(self) -> dict[str, Any]:
        record = {name: getattr(self, name) for name in _KEYS}
        record["exact_answers"] = [exact_form(answer) for answer in self.exact_answers]
        record |= {"unsure": self.unsure, "doubts": self.doubts}
        if self.steps is not None:
            record["steps"] = self.steps
        if self.alternatives is not None:
            record["alternatives"] = [one._findings() for one in self.alternatives]
        return record
