"""The English words that numbers are made of, with their values."""

from fractions import Fraction


def _numbered(words: str, start: int, step: int = 1) -> dict[str, int]:
    return {word: start + step * index for index, word in enumerate(words.split())}


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


UNITS = _numbered("zero one two three four five six seven eight nine", 0)
TENS = _numbered("twenty thirty forty fifty sixty seventy eighty ninety", 20, 10) | {"fourty": 40}
SMALL = UNITS | TENS | _numbered("ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen", 10)
SCALES = {"trillion": 10**12, "billion": 10**9, "crore": 10**7, "million": 10**6, "lakh": 10**5}
SCALES |= {"thousand": 1000, "hundred": 100}
SPELLINGS = {word + "s": word for word in ("crore", "lakh", "dozen", "billion")} | {"lac": "lakh", "lacs": "lakh"}
DECIMALS = UNITS | {"oh": 0, "nought": 0, "naught": 0}
FACTORS = {**SCALES, "dozen": 12}
ORDINALS = (
    _numbered("first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth", 1)
    | {word + "th": value for word, value in (SMALL | SCALES).items() if value > 12 and word not in TENS}
    | {word[:-1] + "ieth": value for word, value in TENS.items()}
)
PARTS = {word: value for word, value in ORDINALS.items() if value > 2} | {"half": 2, "quarter": 4}
PLURAL_PARTS = {("halves" if word == "half" else word + "s"): value for word, value in PARTS.items()}
MULTIPLES = {"twice": Fraction(2), "thrice": Fraction(3), "halve": Fraction(1, 2), "halved": Fraction(1, 2)} | {
    stem + ending: Fraction(value)
    for stem, value in _numbered("doubl tripl quadrupl", 2).items()
    for ending in ("e", "es", "ed", "ing")
}
OPENERS = frozenset([*SMALL, *FACTORS, *PARTS, *MULTIPLES, "a", "an", "once", "negative", "minus", "point", "nought"])
TRIGGERS = OPENERS - {"a", "an"} | {*PLURAL_PARTS, *SPELLINGS, "percent", "cent", "below", "above", "grand"}
MEASURES = word_set(
    "second minute hour day week month year decade century inch foot feet yard mile meter metre kilometer kilometre km"
    " centimeter centimetre cm ounce pound lb gram kilo kilogram kg ton tonne cup pint quart gallon liter litre"
    " teaspoon tablespoon acre dollar euro lap"
)
