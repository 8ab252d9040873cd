"""The one expression type: binary trees over exact numbers, slots and unknowns."""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction

OPERATORS = ("+", "-", "*", "/", "^")


@dataclass(frozen=True, slots=True)
class Number:
    """A literal."""

    value: Fraction


@dataclass(frozen=True, slots=True)
class Slot:
    """The `index`-th quantity of a problem's text, in reading order."""

    index: int


@dataclass(frozen=True, slots=True)
class Unknown:
    name: str


@dataclass(frozen=True, slots=True)
class Operation:
    operator: str
    left: Expression
    right: Expression


Expression = Number | Slot | Unknown | Operation


@dataclass(frozen=True, slots=True)
class Equation:
    left: Expression
    right: Expression
