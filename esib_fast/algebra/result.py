"""What solving a system yields."""

from dataclasses import dataclass
from enum import StrEnum
from fractions import Fraction

Solution = tuple[Fraction, ...]


class Status(StrEnum):
    SOLVED = "solved"
    NO_SOLUTION = "no solution"
    INFINITE = "infinitely many solutions"
    TIMEOUT = "time-out"
    INVALID = "cannot be evaluated"


@dataclass(frozen=True, slots=True)
class Result:
    """The real solutions in ascending order, each with a value for each of `unknowns`; none unless `SOLVED`."""

    status: Status
    unknowns: tuple[str, ...] = ()
    solutions: tuple[Solution, ...] = ()
    reason: str = ""

    @classmethod
    def of(cls, unknowns: tuple[str, ...], solutions: list[Solution]) -> "Result":
        """The result for a complete, finite list of solutions."""
        return cls(Status.SOLVED if solutions else Status.NO_SOLUTION, unknowns, tuple(sorted(solutions)))

    @property
    def answers(self) -> tuple[Fraction, ...]:
        """Every value of every solution, in one flat list."""
        return tuple(value for solution in self.solutions for value in solution)

    @property
    def error(self) -> str | None:
        """Why there are no answers, in words; None if there are."""
        if self.status is Status.SOLVED:
            return None
        return f"{self.status}: {self.reason}" if self.reason else str(self.status)
