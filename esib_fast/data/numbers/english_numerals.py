"""The grammar of English numerals: whole numbers, decimals, fractions and ordinals."""

import re
from fractions import Fraction

from esib_fast.data.numbers import english_words as known
from esib_fast.data.numbers.english_context import Around
from esib_fast.data.numbers.english_words import ORDINALS, PARTS, SCALES, SMALL, TENS, UNITS, word_set
from esib_fast.data.problem import Quantity

# What may follow `a third` when it is a share, not `a third friend`.
_AFTER_SHARE = word_set(
    "of as the a an more less greater larger smaller longer shorter is are was were and or to in on off full"
)
_COINS = word_set("dime dimes nickel nickels penny pennies coin coins cents")
_TOKEN = re.compile(r"[^\W\d_]+|[^\s-]|(?<![^\W_])-|-(?![^\W_])")

Reading = tuple[Fraction, int]  # a value, and the index of the token after it


class Numerals:
    """A recursive-descent reader over the words of a text. Each method reads from a token index, or returns None."""

    def __init__(self, text: str, digits: list[Quantity]) -> None:
        self.text = text
        self.spans: list[tuple[int, int]] = []
        self.digits: dict[int, Fraction] = {}
        position = 0
        for quantity in digits:
            self.spans += [match.span() for match in _TOKEN.finditer(text, position, quantity.start)]
            self.digits[len(self.spans)] = quantity.value
            self.spans.append((quantity.start, quantity.end))
            position = quantity.end
        self.spans += [match.span() for match in _TOKEN.finditer(text, position)]
        self.words = [text[start:end].lower() for start, end in self.spans]
        for index, word in enumerate(self.words):
            if word in known.SPELLINGS and (index - 1 in self.digits or self.word(index - 1) in SMALL | SCALES):
                self.words[index] = known.SPELLINGS[word]  # `2 lakhs`, but not `lakhs of people`
        self.scales = tuple(scale for scale in SCALES if scale in self.words)
        self.about_coins = not _COINS.isdisjoint(self.words)

    def word(self, index: int) -> str:
        return self.words[index] if 0 <= index < len(self.words) else ""

    def around(self, index: int) -> Around:
        return lambda offset: self.word(index + offset)

    def hyphen_before(self, index: int) -> bool:
        return 0 < index < len(self.words) and self.text[self.spans[index][0] - 1] == "-"

    def whole(self, index: int, scales: tuple[str, ...] | None = None) -> Reading | None:
        """A whole number that uses no scale word but `scales`, which are in falling order."""
        scales = self.scales if scales is None else scales
        if not scales:
            return self.small(index)
        scale, lower = scales[0], scales[1:]
        head = self.whole(index, lower)
        count, end = head or (Fraction(1), index + (self.word(index) == "a"))
        if self.word(end) != scale:
            return head
        value, end = count * SCALES[scale], end + 1
        after = end + (self.word(end) == "and" or (self.word(end) == "," and self.word(end + 2) == "hundred"))
        goes_on = self.word(after) in SMALL or (after == end and after in self.digits and self.word(end + 1) in lower)
        rest = self.whole(after, lower) if goes_on else None
        # In `two hundred and three hundred` and `one hundred and two thirds`, the second number stands alone.
        if rest and rest[0] < SCALES[scale] and self.word(rest[1]) != scale and not self.fraction_after(rest):
            return value + rest[0], rest[1]
        return value, end

    def small(self, index: int) -> Reading | None:
        if index in self.digits:
            return self.digits[index], index + 1
        word = self.word(index)
        if word not in SMALL:
            return None
        # `twenty five-dollar bills` are twenty bills.
        joined = self.hyphen_before(index + 1) or not self.hyphen_before(index + 2)
        if word in TENS and joined and UNITS.get(self.word(index + 1)):
            return Fraction(TENS[word] + UNITS[self.words[index + 1]]), index + 2
        return Fraction(SMALL[word]), index + 1

    def fraction(self, index: int) -> Reading | None:
        word, following = self.word(index), self.word(index + 1)
        if word in ("half", "quarter"):
            is_period = self.word(index - 1) in ORDINALS or self.word(index - 1) in ("last", "each", "every", "per")
            is_share = word == "half" or following in ("of", "mile", "hour", "pound", "inch", "cup")
            return (Fraction(1, PARTS[word]), index + 1) if is_share and not is_period else None
        if word in ("a", "an") and following in PARTS:
            after = self.word(index + 2)
            is_share = following in ("half", "quarter") or self.word(index - 1) == "and" or not after.isalpha()
            return self.fraction_after((Fraction(1), index + 1)) if is_share or after in _AFTER_SHARE else None
        top = self.small(index)
        return self.fraction_after(top) if top and not self.compound_ordinal(index) else None

    def fraction_after(self, top: Reading) -> Reading | None:
        """The fraction whose numerator is `top`, if a denominator follows."""
        count, index = top
        tens = TENS.get(self.word(index), 0) if self.hyphen_before(index + 1) else 0
        end = index + bool(tens) + 1
        word = self.word(end - 1)
        bottom = PARTS.get(word) or known.PLURAL_PARTS.get(word)
        if not bottom or self.word(end).startswith("grade"):
            return None
        if not (self.hyphen_before(index) or self.word(end) == "of"):
            in_digits = index - 1 in self.digits
            if word.startswith("quarter") and (self.about_coins or in_digits):
                return None
            if word == "halves" or (word in PARTS and (count != 1 or in_digits)):
                return None
        return count / (tens + bottom), end

    def compound_ordinal(self, index: int) -> Reading | None:
        """`twenty-fifth`. Without its hyphen, `twenty first graders` are twenty."""
        unit = ORDINALS.get(self.word(index + 1), 10)
        if self.word(index) in TENS and unit < 10 and self.hyphen_before(index + 1):
            return Fraction(TENS[self.words[index]] + unit), index + 2
        return None

    def rank(self, index: int) -> Reading | None:
        """An ordinal from `third` on; `first` and `second` mostly name things."""
        word = self.words[index]
        return (Fraction(ORDINALS[word]), index + 1) if word in ORDINALS else self.compound_ordinal(index)

    def decimals(self, whole: Fraction, index: int) -> Reading | None:
        """`whole`, and the `point two five` or `point twenty-five` at `index`."""
        end, digits = index + 1, ""
        while self.word(end) in known.DECIMALS and len(digits) < 20:
            digits, end = digits + str(known.DECIMALS[self.words[end]]), end + 1
        if not digits and self.word(end) in SMALL and (pair := self.small(end)):
            digits, end = str(pair[0]), pair[1]
        if not digits and index - 1 in self.digits and self.word(end).isdecimal() and self.word(end + 1) != "times":
            digits, end = self.words[end], end + 1  # 2 point 5
        return (whole + Fraction(int(digits), 10 ** len(digits)), end) if digits else None
