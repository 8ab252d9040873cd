"""Numbers and expressions as a pupil writes them: in the forms of the problem's text, and with × and ÷."""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from esib_fast.algebra.expression import Equation, Expression, Number, Operation, Unknown
from esib_fast.algebra.operators import OPERATOR_TABLE, OPERATORS
from esib_fast.algebra.printing import exact_form, format_number, short_number, to_infix

_PLAIN = re.compile(r"-?(?:\d+|\d{1,3}(?:,\d{3})+)?(?:\.\d+)?%?|-?(?:\d+ )?\d+/\d+", re.ASCII)
_PERCENT = re.compile(r"[%％]|per ?cent|百分之", re.IGNORECASE)
_FRACTION = re.compile(r"[/⁄]|hal[fv]|third|quarter|ths?\b|分之", re.IGNORECASE)
_NEEDS_EXPLAINING = re.compile(r"dozen|grand|below|\d ?(?!and|st|nd|rd|th)[^\W\d_又]", re.IGNORECASE)
_POWERS = {Fraction(2): "{}²", Fraction(3): "{}³", Fraction(1, 2): "√{}"}


class UnitName(NamedTuple):
    """Each form has a `{}` for the number: `£{}`, `{} litres`."""

    one: str
    many: str
    has_cents: bool = False
    """Whether it takes two decimals."""

    @property
    def is_sign(self) -> bool:
        """Whether it is written as a part of the number, as £ and p are."""
        return not self.many.startswith("{} ")


@dataclass(frozen=True, slots=True)
class Written(Number):
    digits: str
    unit: UnitName | None = None


def explanation(spelling: str, number: Written) -> str | None:
    """`a dozen = 12`, but not `three = 3`."""
    is_needed = _NEEDS_EXPLAINING.search(spelling) and not _PERCENT.search(spelling)
    return f"{' '.join(spelling.split())} = {number.digits}" if is_needed else None


def as_in_text(value: Fraction, spelling: str) -> str:
    """Digits stay as they are. Words become digits, and a fraction or percentage stays one."""
    if spelling and _PLAIN.fullmatch(spelling):
        return spelling
    if _PERCENT.search(spelling):
        return f"{_fraction(value * 100, True) if '/' in format_number(value * 100) else short_number(value * 100)}%"
    if _FRACTION.search(unicodedata.normalize("NFKC", spelling)):
        return _fraction(value, is_mixed=not re.fullmatch(r"\(?[\d ]+/[\d ]+\)?", spelling))
    return short_number(value)


def _fraction(value: Fraction, is_mixed: bool) -> str:
    whole, rest = divmod(abs(value), 1)
    return f"{'-' * (value < 0)}{whole} {rest}" if is_mixed and whole and rest else str(value)


class Hand:
    """Writes results in the manner of the numbers that are `given`. Algebra has no mixed numbers."""

    def __init__(self, given: Sequence[Written], is_algebra: bool) -> None:
        digits = "|".join(one.digits for one in given)
        # Algebra moves terms about, and so loses their forms.
        self._forms = {one.value: one.digits for one in given if is_algebra and re.fullmatch(r"[\d,.]+", one.digits)}
        self.has_decimals, self._has_commas, self._is_algebra = "." in digits, "," in digits, is_algebra
        self._has_fractions = "/" in digits and not self.has_decimals

    def digits(self, value: Fraction, unit: UnitName | None = None) -> str:
        text, is_money = short_number(value), bool(unit and unit.has_cents)
        if not exact_form(value):
            return text
        if value in self._forms and not is_money:
            return self._forms[value]
        if "/" in text and (is_money or (self.has_decimals and not self._is_algebra)) and abs(value) > 0.001:
            text = f"{format_number(Fraction(int(value * 10_000), 10_000))}..."
        elif "/" in text or (self._has_fractions and value.denominator > 1 and not is_money):
            return _fraction(value, not self._is_algebra)
        elif is_money and re.search(r"\.\d\Z", text):
            text += "0"
        return re.sub(r"\A(-?)(\d+)", lambda head: f"{head[1]}{int(head[2]):,}", text) if self._has_commas else text

    def amount(self, number: Number, unit: UnitName | None) -> str:
        digits = number.digits if isinstance(number, Written) else self.digits(number.value, unit)
        if unit is None:
            return digits
        form = unit.one if abs(number.value) == 1 or (abs(number.value) < 1 and "/" in digits) else unit.many
        return f"{'-' * digits.startswith('-')}{form.replace('{}', digits.removeprefix('-'))}"

    def answer(self, number: Number, unit: UnitName | None) -> str:
        if not (unit and unit.has_cents):
            return self.amount(number, unit)
        text = self.amount(Number(number.value), unit)
        if (number.value * 100).denominator > 1:
            cents = Fraction(math.floor(number.value * 100 + Fraction(1, 2)), 100)
            return f"{text} (about {self.amount(Number(cents), unit)})"
        return text

    def write(self, item: Expression | Equation, signs: bool = False) -> str:
        """With `signs`, money has its sign."""
        if isinstance(item, Equation):
            return f"{self.write(item.left, signs)} = {self.write(item.right, signs)}"
        if isinstance(item, Operation) and item.operator not in OPERATORS:
            return self._spoken(item, signs)
        return to_infix(self._as_names(item, signs)).replace(" * ", " × ").replace(" / ", " ÷ ")

    def _spoken(self, node: Operation, signs: bool) -> str:
        operator = OPERATOR_TABLE[node.operator]
        if operator.rounds and node.right == Number(Fraction(1)):
            return operator.spoken.replace(" ÷ {}", "").format(self.write(node.left, signs))
        return operator.spoken.format(self._atom(node.left, signs), self._atom(node.right, signs, operator.divides))

    def _atom(self, node: Expression, signs: bool, is_tight: bool = False) -> str:
        text = self.write(node, signs)
        is_compound = isinstance(node, Operation) or (is_tight and ("/" in text or text.startswith("-")))
        return f"({text})" if is_compound else text

    def _as_names(self, node: Expression, signs: bool) -> Expression:
        """Whatever has a form of its own becomes an unknown of that name, so that `to_infix` sets the brackets."""
        if isinstance(node, Number):
            unit = node.unit if signs and isinstance(node, Written) and node.unit and node.unit.is_sign else None
            return Unknown(self.amount(node, unit))
        if not isinstance(node, Operation):
            return node
        left, right = self._as_names(node.left, signs), self._as_names(node.right, signs)
        match node:
            case Operation("^", base, Number(power)) if power in _POWERS:
                return Unknown(_POWERS[power].format(self._atom(base, False, is_tight=True)))
            case Operation("^", base, Operation("/", Number(1), Number(2))):
                return Unknown(f"√{self._atom(base, False, is_tight=True)}")
            case Operation("^"):
                return Operation("^", *(Unknown(self._atom(one, False, True)) for one in (node.left, node.right)))
            case Operation("/", _, Number()):
                right = Unknown(self._atom(node.right, signs, is_tight=True))
            case Operation("*", Number(), Unknown(name)) | Operation("*", Unknown(name), Number()):
                factor = self.write(node.left if isinstance(node.left, Number) else node.right)
                if re.fullmatch(r"-?[\d.,]*\d", factor):
                    return Operation("*", left, right) if factor in ("1", "0") else Unknown(_term(factor, name))
        if node.operator not in OPERATORS:
            return Unknown(self._atom(node, signs))
        if node.operator == "/" and isinstance(node.right, Operation) and isinstance(right, Unknown):
            right = right if right.name.startswith("(") else Unknown(f"({right.name})")  # 6 ÷ (2x)
        return Operation(node.operator, left, right)


def _term(factor: str, name: str) -> str:
    return f"-{name}" if factor == "-1" else f"{factor}{name}"
