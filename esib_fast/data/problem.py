"""A word problem, as every reader yields it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

from esib_fast.algebra.expression import Equation
from esib_fast.algebra.gaps import gap_of


@dataclass(frozen=True, slots=True)
class Quantity:
    """A number in a text: `text[start:end]` spells `value`."""

    value: Fraction
    start: int
    end: int


@dataclass(frozen=True, slots=True)
class Problem:
    """One record. A faulty one is kept, with the cause in `error`, so that it can be counted and reported.

    `text_error` is set too when the fault is in the text. While it is None the problem can be solved, whatever is
    wrong with its equations or answers.
    """

    id: str
    text: str
    quantities: tuple[Quantity, ...] = ()
    equations: tuple[Equation, ...] = ()
    answers: tuple[Fraction, ...] = ()
    source: str = ""
    line: int = 0
    error: str | None = None
    text_error: str | None = None
    columns: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)
    """The record's fields other than its text, under their own names and as they were written."""
    doubts: tuple[str, ...] = field(default=(), kw_only=True)
    """Each names words that can be read in two ways, where the rest of the record does not decide."""

    @property
    def values(self) -> tuple[Fraction, ...]:
        """What each slot stands for."""
        return tuple([quantity.value for quantity in self.quantities])

    @property
    def is_unanswerable(self) -> bool:
        """Whether its label says so."""
        return not self.answers and gap_of(self.equations) is not None

    @property
    def place(self) -> str:
        """Where a message sends its reader to find the record."""
        return f"{self.source}, line {self.line}" if self.source else f"id {self.id!r}"
