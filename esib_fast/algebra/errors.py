"""What can be wrong with an equation."""

from esib_fast.errors import InputError


class ParseError(InputError):
    """A text that is no equation or number, is ambiguous, or lies past a limit."""

    @classmethod
    def at(cls, text: str, position: int, reason: str) -> "ParseError":
        start, end = max(0, position - 30), position + 30
        excerpt = ("..." if start else "") + text[start:end] + ("..." if end < len(text) else "")
        where = f"character {position + 1}" if position < len(text) else "the end"
        return cls(f"{reason} (at {where} of {excerpt!r})")


class EvaluationError(InputError):
    """An expression without a value: a division by zero, a non-real or oversized result, or an unfilled leaf."""


class NonLinear(Exception):
    """An unknown is multiplied by an unknown, or stands in a divisor or a power. No fault of the input."""


class Irrational(Exception):
    """A power has no value among the fractions, so that arithmetic on them is not exact. No fault of the input."""
