"""English number words: `twenty-five`, `three quarters`, `a dozen`, `twice`, `1.5 million`."""

import re
from fractions import Fraction

from esib_fast.data.numbers import english_context as context
from esib_fast.data.numbers.english_numerals import Numerals, Reading
from esib_fast.data.numbers.english_words import FACTORS, MEASURES, MULTIPLES, OPENERS, TRIGGERS, word_set
from esib_fast.data.problem import Quantity

_BEFORE_SIGN = word_set("is was are were be to at of from by reached")
_TEMPERATURE = word_set("degree degrees deg ° º ℃ ℉ c f celsius centigrade fahrenheit")
_AFTER_AMOUNT = word_set(
    "a an per each every at in on for to and or but before after later ago long more less while then"
)
_AFTER_OWN_FRACTION = word_set("of as that are were respectively")  # 30 and 2/5 of them
_AND_FRACTION = re.compile(r"(?:and|&) (?:\d+ ?/|[¼-¾⅐-⅞])")
_FRACTION = re.compile(r"\d+ ?/ ?\d+|[¼-¾⅐-⅞]")
_WORD = re.compile("[a-z]+")
_ONLY_LETTERS = "".join(letter if letter.islower() else " " for letter in map(chr, range(128)))


def words_of(text: str) -> list[str]:
    return text.lower().translate(_ONLY_LETTERS).split() if text.isascii() else _WORD.findall(text.lower())


def add_english(text: str, digits: list[Quantity], idioms: bool) -> list[Quantity]:
    """`digits` together with the number words of `text`; a word that scales a number joins it."""
    if TRIGGERS.isdisjoint(words_of(text)) and not (("/" in text or not text.isascii()) and _AND_FRACTION.search(text)):
        return digits
    phrase = _Phrase(text, digits)
    found = []
    end = 0
    for index, word in enumerate(phrase.words):
        if (word in OPENERS or index in phrase.digits) and index >= end and (reading := phrase.number(index, idioms)):
            value, end = reading
            found.append(Quantity(value, phrase.spans[index][0], phrase.spans[end - 1][1]))
    return found


class _Phrase(Numerals):
    """A numeral together with the words that belong to it: a sign, a factor, a fraction after its unit."""

    def number(self, index: int, idioms: bool) -> Reading | None:
        word = self.words[index]
        if word in MULTIPLES:
            return MULTIPLES[word], index + 1
        if word == "once":
            counted = self.word(index + 1) in ("a", "an", "per", "every", "each", "more")
            return (Fraction(1), index + 1) if counted and self.word(index - 1) != "at" else None
        negative = word == "negative" or (word == "minus" and self.word(index - 1) in _BEFORE_SIGN)
        reading = self.amount(index + negative)
        if not reading:
            return self.part_after_unit((Fraction(1), index + 1)) if word in ("a", "an") else self.rank(index)
        value, end = self.from_zero(reading) or self.part_after_unit(reading) or reading
        if self.word(end) == "percent":
            value, end = value / 100, end + 1
        elif (self.word(end), self.word(end + 1)) == ("per", "cent"):
            value, end = value / 100, end + 2
        is_lone_one = word == "one" and end == index + 1
        if is_lone_one and context.is_pronoun(self.around(index), self.hyphen_before(end), idioms):
            return None
        return -value if negative else value, end

    def from_zero(self, reading: Reading) -> Reading | None:
        """`6 degrees below zero`, `4 above zero`."""
        value, end = reading
        while self.word(end) in _TEMPERATURE:
            end += 1
        if self.word(end) not in ("below", "above") or self.word(end + 1) not in ("zero", "0"):
            return None
        return -abs(value) if self.word(end) == "below" else value, end + 2

    def part_after_unit(self, reading: Reading, is_measure: bool = False) -> Reading | None:
        """`two days and a half`; not `3 dimes and a quarter`, nor `2 pears and a half of the melon`."""
        count, index = reading
        unit = self.word(index)
        if self.word(index + 1) != "and" or not unit.isalpha() or count < 1 or count.denominator > 1:
            return None
        part = self.fraction(index + 2)
        if not part or part[0] >= 1 or self.word(index + 2) in ("half", "quarter"):
            return None
        after = self.word(part[1])
        is_measure = is_measure or context.is_measure(unit)
        if part[0] != Fraction(1, 2) and (not is_measure or unit.startswith("dollar")):
            return None
        if self.hyphen_before(part[1]) or after in MEASURES or after in FACTORS:  # and a half mile
            return None
        if after in ("of", "the", "as", "his", "her", "their", "that"):  # perhaps a share of something else
            stands = is_measure and after == "of" and self.word(part[1] + 1) not in ("a", "an", "the", "it", "that")
        else:
            stands = is_measure or not after.isalpha() or after in _AFTER_AMOUNT - {"a", "an"}
        return (count + part[0], part[1]) if stands else None

    def part_in_digits(self, index: int) -> Reading | None:
        """The `1/2` of `5 and 1/2 feet`."""
        value, spelling = self.digits.get(index, Fraction(0)), self.word(index)
        if not 0 < value < 1 or not _FRACTION.fullmatch(spelling):
            return None
        is_of_unit = self.word(index + 1) == "of" and self.word(index + 2) in ("a", "an")  # 1 and 1/4 of a cup
        return None if self.word(index + 1) in _AFTER_OWN_FRACTION and not is_of_unit else (value, index + 1)

    def amount(self, index: int) -> Reading | None:
        """A fraction, or a whole number with its decimals or fraction; then any factor such as `million`."""
        if reading := self.fraction(index):
            value, end = reading
            if self.word(end) == "a" and self.word(end + 1) in FACTORS:
                end += 1
        elif (reading := self.whole(index)) and not self.compound_ordinal(reading[1] - 1):
            value, end = reading
            if self.word(end) == "and" and value > 0 and (part := self.fraction(end + 1)) and part[0] < 1:
                if self.word(part[1]) != "of" or self.word(end + 1) == "a":
                    last = FACTORS.get(self.words[end - 1], 1)  # `a million and a half`
                    value, end = value + part[0] * (last if last >= 10**5 else 1), part[1]
            elif self.word(end) in ("and", "&") and (part := self.part_in_digits(end + 1)):
                if value.denominator == 1 and value > 0:
                    value, end = value + part[0], part[1]
            elif self.word(end) == "point" and (not self.hyphen_before(end) or self.hyphen_before(end + 1)):
                value, end = self.decimals(value, end) or reading
        elif reading := self.bare_decimals(index):
            value, end = reading
        elif self.word(index) == "dozen" or (self.word(index), self.word(index + 1)) == ("a", "dozen"):
            value, end = Fraction(1), index + (self.word(index) == "a")
        else:
            return None
        return self.scaled(value, end)

    def scaled(self, value: Fraction, index: int) -> Reading:
        """`value` times the factor at `index`, if there is one: `dozen`, `dozen and a half`, `grand`."""
        word, after = self.word(index), self.word(index + 1)
        if word == "grand" and (not after.isalpha() or after in _AFTER_AMOUNT):
            return value * 1000, index + 1
        if word not in FACTORS:
            return value, index
        if word == "dozen" and (more := self.part_after_unit((value, index), is_measure=True)):
            return more[0] * 12, more[1]
        return value * FACTORS[word], index + 1

    def bare_decimals(self, index: int) -> Reading | None:
        """`point five`, `nought point five`."""
        if (self.word(index), self.word(index + 1)) == ("nought", "point"):
            return self.decimals(Fraction(0), index + 1)
        is_point = self.word(index) == "point" and not self.hyphen_before(index)
        return self.decimals(Fraction(0), index) if is_point and context.begins_decimal(self.around(index)) else None
