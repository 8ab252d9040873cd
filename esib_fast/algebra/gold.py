"""The judge: whether a value is the gold one, which depends on how that was written."""

from fractions import Fraction
from typing import Any, Self

from esib_fast.algebra.printing import format_number

_FEWEST_DECIMALS = 2  # With fewer, 5.0 would take 5.09.


class Written(Fraction):
    """A gold value whose spelling says more than the number does: `33.30`, `25%`, or `1/4`, which is no rounding.

    A plain `Fraction` stands for its shortest decimal, if it has one. Arithmetic gives plain ones.
    """

    __slots__ = ("decimals", "percent")
    decimals: int
    """Those of the value, to which it may have been rounded or cut; 0 if it is exact."""
    percent: bool

    def __new__(cls, numerator: Any = 0, denominator: Any = None, decimals: int = 0, percent: bool = False) -> Self:
        self = super().__new__(cls, numerator, denominator)
        self.decimals, self.percent = decimals, percent
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.numerator, self.denominator, self.decimals, self.percent)

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def __repr__(self) -> str:
        return f"<Fraction {written_form(self)}>"


def gold_value(value: Fraction, decimals: int = 0, percent: bool = False) -> Fraction:
    """`value` as a gold one that was written with so many decimals. By default it is exact.

    A whole percentage is exact like any whole number, while `33.3%` is 0.333.
    """
    if percent and decimals > 0:
        decimals += 2
    decimals = decimals if decimals >= _FEWEST_DECIMALS else 0
    if not percent and not isinstance(value, Written) and decimals == _decimals(value):
        return value
    return Written(value, None, decimals, percent)


def written_form(gold: Fraction) -> str:
    """A spelling that is judged as `gold` is."""
    percent, decimals = is_percentage(gold), _decimals(gold)
    shown = gold * 100 if percent else gold
    if decimals:
        whole, _, rest = format_number(shown).partition(".")
        return f"{whole}.{rest.ljust(decimals - 2 * percent, '0')}{'%' * percent}"
    return str(shown) if not percent else f"{shown}%" if shown.denominator == 1 else f"({shown})%"


def is_percentage(gold: Fraction) -> bool:
    return isinstance(gold, Written) and gold.percent


def is_right(value: Fraction, gold: Fraction) -> bool:
    """Whether `value` is `gold` to a relative 1e-6, or is rounded or cut to it if that has two decimals or more.

    A percentage is taken both as a ratio and as the number before its sign.
    """
    return value == gold or _is_close(value, gold) or (is_percentage(gold) and _is_close(Fraction(value, 100), gold))


def _is_close(value: Fraction, gold: Fraction) -> bool:
    (a, b), (c, d) = gold.as_integer_ratio(), value.as_integer_ratio()
    # Over the common denominator b·d. The excess is positive away from zero, where cutting takes a whole unit off.
    excess = c * b - a * d if a > 0 else a * d - c * b if a else abs(c) * b
    if 10**6 * abs(excess) <= abs(a) * d:
        return True
    decimals = _decimals(gold)
    return decimals > 0 and -b * d <= 2 * excess * 10**decimals < 2 * b * d


def _decimals(gold: Fraction) -> int:
    if isinstance(gold, Written):
        return gold.decimals
    decimals = len(format_number(gold).partition(".")[2])
    return decimals if decimals >= _FEWEST_DECIMALS else 0
