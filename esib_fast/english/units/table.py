"""The units of school problems: their spellings, and how many of one make another."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cache, lru_cache
from itertools import permutations
from typing import Any

Monomial = tuple[tuple[str, int], ...]
"""A product of units, by name and exponent, in the order of the names. Empty for a plain number."""


@dataclass(frozen=True, slots=True)
class Unit:
    name: str
    """Pint's, unless it is money. Its `decade` is a factor of ten, so ours is a `decayear`."""
    dimension: str
    power: int
    """Of its dimension: a litre is a length cubed."""
    systems: frozenset[str]
    """Schools agree on the ratio of two units only if they share a system. A month has 4 weeks, or 30 days."""
    singular: str
    plural: str


# By dimension, power and systems. A unit is `name:singular|plural|other spellings`, or `name|plural|...`.
_TABLE = {
    ("length", 1, "metric"): "millimeter|millimeters|millimetre|millimetres|mm"
    " centimeter|centimeters|centimetre|centimetres|cm|cms decimeter|decimeters|decimetre|decimetres|dm"
    " meter|meters|metre|metres|m kilometer|kilometers|kilometre|kilometres|km|kms",
    ("length", 1, "yard"): "inch|inches|in foot|feet|ft yard|yards|yd|yds mile|miles|mi",
    ("length", 2, "metric"): "hectare|hectares|ha",
    ("length", 2, "acre"): "acre|acres",
    ("length", 3, "metric"): "milliliter|milliliters|millilitre|millilitres|ml|cc"
    " centiliter|centiliters|centilitre|centilitres|cl liter|liters|litre|litres|l"
    " kiloliter|kiloliters|kilolitre|kilolitres|kl",
    ("length", 3, "gallon"): "teaspoon|teaspoons|tsp tablespoon|tablespoons|tbsp fluid_ounce:ounce|ounces|oz cup|cups"
    " pint|pints|pt quart|quarts|qt gallon|gallons|gal",
    ("mass", 1, "metric"): "milligram|milligrams|mg gram|grams|gramme|grammes|g|gm"
    " kilogram|kilograms|kilo|kilos|kg|kgs metric_ton:tonne|tonnes|ton|tons",
    ("mass", 1, "pound"): "ounce|ounces|oz pound|pounds|lb|lbs ton|tons",
    ("time", 1, "clock"): "second|seconds|sec|secs|s minute|minutes|min|mins hour|hours|h|hr|hrs day|days"
    " week|weeks fortnight|fortnights",
    ("time", 1, "calendar"): "month|months year|years|yr|yrs decayear:decade|decades century|centuries",
    ("money", 1, "dollar"): "dollar|dollars|$|usd|bucks nickel|nickels dime|dimes quarter|quarters",
    ("money", 1, "dollar euro rand"): "cent|cents|¢|c",
    ("money", 1, "dollar sterling"): "penny|pennies",
    ("money", 1, "sterling"): "sterling:pound|pounds|£|gbp pence|pence|p",
    ("money", 1, "euro"): "euro|euros|€|eur",
    ("money", 1, "rupee"): "rupee|rupees|₹|rs|inr paisa|paise|p",
    ("money", 1, "rand"): "rand|rand|rands",
    ("money", 1, "peso"): "peso|pesos centavo|centavos",
    ("money", 1, "naira"): "naira|naira kobo|kobo",
    ("money", 1, "ringgit"): "ringgit|ringgit sen|sen",
}
_CENTS = dict.fromkeys(["cent", "penny", "pence", "paisa", "centavo", "kobo", "sen"], 1)
_CENTS |= {"nickel": 5, "dime": 10, "quarter": 25}
"""Pint has no money. Whatever is not here is a currency's main unit, of a hundred."""

COINS = frozenset(["penny", "nickel", "dime", "quarter"])
COUNTABLE = COINS | {"cup"}
"""Things as well as units: 3 dimes and 2 nickels are 5 coins."""

HOURS = frozenset(["second", "minute", "hour"])
"""The times that are shorter than a day."""

_TOLERANCE = 0.1

UNITS: dict[str, Unit] = {}
SPELLINGS: dict[str, tuple[Unit, ...]] = {}
"""What each may mean, the likeliest first."""
for (_dimension, _power, _systems), _entries in _TABLE.items():
    for _entry in _entries.split():
        _name, _, _words = _entry.rpartition(":")
        _spellings = _words.split("|")
        _unit = Unit(_name or _spellings[0], _dimension, _power, frozenset(_systems.split()), *_spellings[:2])
        UNITS[_unit.name] = _unit
        for _spelling in dict.fromkeys(_spellings):
            _meanings = (*SPELLINGS.get(_spelling, ()), _unit)
            SPELLINGS[_spelling] = tuple(sorted(_meanings, key=lambda unit: unit.name != _spelling.removesuffix("s")))
SPELLINGS["oz"] = SPELLINGS["ounce"]


@cache
def _registry() -> Any:
    """It takes a quarter of a second to import and build, so only a text that mixes units pays for it."""
    import pint

    return pint.UnitRegistry(non_int_type=Fraction)


@cache
def size(name: str) -> Fraction:
    """In its dimension's base unit. Pint sees only the names of the table, never a user's words."""
    if UNITS[name].dimension == "money":
        return Fraction(_CENTS.get(name, 100))
    return Fraction(_registry().get_root_units(name)[0])


def is_exact(first: str, second: str) -> bool:
    return not UNITS[first].systems.isdisjoint(UNITS[second].systems)


@lru_cache(1 << 14)
def product(left: Monomial, right: Monomial, exponent: int = 1) -> Monomial:
    """`left` times `right` to that power."""
    exponents = dict(left)
    for name, own in right:
        exponents[name] = exponents.get(name, 0) + own * exponent
    return tuple(sorted(pair for pair in exponents.items() if pair[1]))


def degree(unit: Monomial) -> int:
    """The power of its one dimension."""
    return sum(UNITS[name].power * exponent for name, exponent in unit)


@lru_cache(1 << 12)
def ratio(unit: Monomial) -> Fraction:
    """The number that a monomial of degree 0 is: an hour per minute is 60."""
    value = Fraction(1)
    for name, exponent in unit:
        value *= size(name) ** exponent
    return value


@cache
def _factors(dimension: str) -> list[tuple[float, Monomial]]:
    names = [name for name, unit in UNITS.items() if unit.dimension == dimension]
    units = [
        product(((to, power // UNITS[to].power),), ((source, power // UNITS[source].power),), -1)
        for source, to in permutations(names, 2)
        for power in ((1, 2, 3) if dimension == "length" else (1,))
        if power % UNITS[source].power == power % UNITS[to].power == 0
    ]
    return [(float(1 / ratio(unit)), unit) for unit in units]


def _related(named: frozenset[str]) -> set[str]:
    """The main and the small unit of each currency."""
    money = (name for name, unit in UNITS.items() if unit.dimension == "money" and name not in COINS)
    return {name for name in money if any(is_exact(name, other) for other in named)}


@lru_cache(1 << 12)
def as_factor(value: Fraction, dimension: str, named: frozenset[str]) -> tuple[Monomial, ...]:
    """The conversions that a number can stand for, in a text that has `named` units: 60 is minutes per hour.

    Between systems it need only be near, as 1.6 km to the mile and 52 weeks to the year are. Between two
    currencies, any number may be the rate of exchange.
    """
    if not Fraction(1, 10**12) < value < 10**12 or value == 1:
        return ()
    found, near = [], float(value)
    for factor, unit in _factors(dimension):
        if abs(near - factor) <= factor * _TOLERANCE:
            (first, _), (second, _) = unit
            if is_exact(first, second):
                is_foreign = dimension == "money" and not {first, second} <= named | _related(named)
                fits = value * ratio(unit) == 1 and not is_foreign
            else:
                fits = dimension == "time" or {first, second} <= named
            if fits:
                found.append(unit)
    if dimension == "money":
        foreign = (pair for pair in permutations(sorted(named), 2) if not is_exact(*pair))
        found += [product(((to, 1),), ((source, 1),), -1) for source, to in foreign]
    return tuple(found)
