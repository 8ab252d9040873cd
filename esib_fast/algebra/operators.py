"""The one table of operators. Each is binary, so a decoder takes it as one more symbol.

`floor(e)` is the floor division of e by 1, and a root is a power. `functions.py` has the other spellings.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from operator import add, mod, mul, sub, truediv

from esib_fast.algebra.errors import EvaluationError
from esib_fast.algebra.precision import power

SUM, PRODUCT, POWER, ATOM = 1, 2, 4, 5
"""How tightly an operator binds. A minus sign has the place between a product and a power."""


@dataclass(frozen=True, slots=True)
class Operator:
    name: str
    """What an `Operation` holds, and a saved model records."""
    compute: Callable[[Fraction, Fraction], Fraction]
    """Exact, for any fractions but a divisor of zero. `arithmetic.apply` adds the checks."""
    precedence: int
    """`ATOM` for one that is written as a call."""
    spoken: str
    """A step as a pupil reads it, with a `{}` for each operand."""
    units_like: str
    """The one of + * / ^ that does the same to its operands' units."""
    commutes: bool = False
    """Whether a chain of it may be in any order."""
    divides: bool = False
    """Whether its right operand is a divisor."""
    rounds: bool = False
    """Whether it is a rounded quotient, which is written `floor(a / b)`."""


def _gcd(a: Fraction, b: Fraction) -> Fraction:
    """The longest measure that fits both a whole number of times: 0.5 for 1.5 and 2."""
    return Fraction(math.gcd(a.numerator, b.numerator), math.lcm(a.denominator, b.denominator))


def _lcm(a: Fraction, b: Fraction) -> Fraction:
    return Fraction(math.lcm(a.numerator, b.numerator), math.gcd(a.denominator, b.denominator))


OPERATOR_TABLE = {
    one.name: one
    for one in (
        Operator("+", add, SUM, "{} + {}", "+", commutes=True),
        Operator("-", sub, SUM, "{} - {}", "+"),
        Operator("*", mul, PRODUCT, "{} × {}", "*", commutes=True),
        Operator("/", truediv, PRODUCT, "{} ÷ {}", "/", divides=True),
        Operator("^", power, POWER, "{} ^ {}", "^"),
        Operator("floor", lambda a, b: Fraction(a // b), ATOM, "{} ÷ {} rounded down", "/", divides=True, rounds=True),
        Operator("ceil", lambda a, b: Fraction(-(-a // b)), ATOM, "{} ÷ {} rounded up", "/", divides=True, rounds=True),
        Operator("mod", mod, PRODUCT, "the remainder of {} ÷ {}", "+", divides=True),
        Operator("gcd", _gcd, ATOM, "the greatest common divisor of {} and {}", "+", commutes=True),
        Operator("lcm", _lcm, ATOM, "the least common multiple of {} and {}", "+", commutes=True),
        Operator("min", min, ATOM, "the smaller of {} and {}", "+", commutes=True),
        Operator("max", max, ATOM, "the larger of {} and {}", "+", commutes=True),
    )
}

ROUNDING = tuple(name for name, one in OPERATOR_TABLE.items() if one.rounds)

OPERATORS = ("+", "-", "*", "/", "^")
"""The papers' five. Only through these can an equation be solved for an unknown."""


def operator_named(name: str) -> Operator:
    try:
        return OPERATOR_TABLE[name]
    except KeyError:
        raise EvaluationError(f"{name!r} is not an operator") from None
