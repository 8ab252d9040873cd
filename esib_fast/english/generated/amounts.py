"""The kinds of quantity in a story: how each is drawn, which values suit it, and how it is written.

The kinds are `n` (a whole number), `times` (a multiple), `measure` (up to two decimals), `money`, `percent` and
`fraction`.
"""

import math
import random
from fractions import Fraction

from esib_fast.algebra import format_number

_FRACTIONS = [Fraction(top, bottom) for bottom in (2, 2, 2, 3, 3, 4, 4, 5, 6, 8, 10) for top in range(1, bottom)]
_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen""".split()  # noqa: SIM905
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_PARTS = {3: "third", 4: "quarter", 5: "fifth", 6: "sixth", 8: "eighth", 10: "tenth"}


def draw(kind: str, definition: str, decimals: bool, rng: random.Random) -> Fraction:
    """From `low..high` or `low..high/step`. Each order of magnitude is as likely as any other."""
    if kind == "fraction":
        return rng.choice(_FRACTIONS)
    span, _, step_text = definition.partition("/")
    low, high = map(int, span.split(".."))
    if kind == "percent":
        value = rng.randint(low, high)
        return Fraction(value if value < 10 or rng.random() < 0.2 else value - value % 5, 100)
    step = Fraction(step_text or 1)
    if decimals and not step_text and kind in ("money", "measure"):
        step = Fraction(1, rng.choice([4, 20, 100] if kind == "money" else [2, 10, 10]))
    return step * round(math.exp(rng.uniform(math.log(low), math.log(high))) / step)


def suits(kind: str, value: Fraction) -> bool:
    if kind in ("n", "times"):
        return value > 1 and value.denominator == 1
    return value > 0 and value != 1 and (kind == "fraction" or (100 * value).denominator == 1)


class Style:
    """How one problem writes its numbers."""

    def __init__(self, rng: random.Random) -> None:
        self._rng, self._in_words = rng, rng.choice([0, 0, 0, 0, 0, 0, 12, 12, 99])
        self._money = rng.choice(["${}"] * 7 + ["{} dollars", "{} dollars", "£{}", "€{}"])
        self._percent = rng.choice(["{}%", "{}%", "{}%", "{} percent"])

    def write(self, kind: str, value: Fraction) -> str:
        if kind == "percent":
            return self._percent.format(format_number(100 * value))
        if kind == "money":
            cents = value.denominator > 1 or self._rng.random() < 0.08
            return self._money.format(f"{float(value):.2f}" if cents else self._whole(int(value), in_words=0))
        if kind == "fraction":
            return self._fraction(value)
        if kind == "times":
            return "twice" if value == 2 else f"{self._whole(int(value), self._rng.choice([0, 12]))} times"
        return self._whole(int(value), self._in_words) if value.denominator == 1 else format_number(value)

    def _whole(self, number: int, in_words: int) -> str:
        if number > in_words:
            return f"{number:,}" if self._rng.random() < 0.6 else str(number)
        tens, ones = divmod(number, 10)
        return _SMALL[number] if number < 20 else _TENS[tens - 2] + (f"-{_SMALL[ones]}" if ones else "")

    def _fraction(self, value: Fraction) -> str:
        top, bottom = value.as_integer_ratio()
        if self._rng.random() < 0.6 and (bottom > 2 or self._rng.random() < 0.4):
            return f"{top}/{bottom}"
        if bottom == 2:
            return "half"
        if top == 1 and bottom != 8 and self._rng.random() < 0.5:
            return f"a {_PARTS[bottom]}"
        return _SMALL[top] + self._rng.choice(" -") + _PARTS[bottom] + ("s" if top > 1 else "")
