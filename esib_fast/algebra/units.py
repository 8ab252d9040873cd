"""Units after numbers (`80千米/小时`, `5 kg`, `7(米)`), told apart from unknowns (`2m + 3 = 7`) and dropped."""

import re

from esib_fast.algebra.characters import CURRENCY
from esib_fast.algebra.errors import ParseError
from esib_fast.algebra.expression import Number, Unknown
from esib_fast.algebra.tokens import Token, plain

# For each dimension its units; for each unit its spellings.
_DIMENSIONS = {
    "length": "mm|毫米 cm|厘米 dm|分米 m|meter|metre|米 km|kilometer|kilometre|千米|公里 inch|inches ft|foot|feet"
    " yd|yard mi|mile|mph",
    "area": "公顷|hectare 亩 acre",
    "volume": "ml|毫升 l|liter|litre|升 gal|gallon",
    "mass": "mg|毫克 g|gram|克 kg|kilogram|千克|公斤 ton|吨 斤 oz|ounce lb|pound",
    "time": "s|sec|秒|秒钟 min|minute|分钟|分 h|hr|hour|小时|时 day|天|日 week|周 month|月|个月 year|年|岁",
    "money": "元|yuan|¥ 角 cent|¢ dollar|$ euro|€ rupee|₹ pence|penny|pennies dime nickel £",
}
_SCALING = frozenset(["*", "/", "÷", "floor", "mod"])
_POWERS = {"平方": "area", "立方": "volume"}
_COUNTED = "个 只 本 人 名 棵 件 张 页 次 辆 台 箱 袋 块 条 支 枝 朵 头 瓶 盒 根 份 套 度 degree"
_UNITS = {
    spelling: (dimension, unit)
    for dimension, units in _DIMENSIONS.items()
    for unit in units.split()
    for spelling in unit.split("|")
} | {spelling: (spelling, spelling) for spelling in _COUNTED.split()}
SCALE_WORDS = {
    3: r"тыс\w*|[Tt]ausend|mille|mila|duizend|ribu|nghìn|ngàn|हज़?ार|ألف|آلاف",
    5: "लाख",
    6: "[Mm]ill?(?:ions|ionen|ones|ón|hão|hões|ion[ei]|yon|joen)|Mio|млн|миллион\\w*|мільйон\\w*"
    "|juta|triệu|مليون|ملايين",
    7: "करोड़?",
    9: "[Mm]ill?[iy]ar[a-z]*|Mrd|млрд|миллиард\\w*|مليار",
}
"""For a power of ten, a pattern of its names in languages other than English and Chinese."""
DOZENS = "[Dd]utzend|douzaines?|docenas?|dúzias?|dozzin[ae]|dozijn|дюжин[аы]?|ダース|다스"
_CHANGES_VALUE = re.compile(
    r"(?:hundred|thousand|\w*ill?i[oó]n\w*|milliard\w*|lakh|lac|crore|dozen|gross|grand|score|ten|mi[lo]|[mb]l?n|pair"
    r"|half|halve|third|quarter|(?:four|fif|six|seven|eigh|nin|\w*teen|twelf|\w*tie|hundred|thousand|ten)th"
    r"|per ?cent|pct|pi|tau|square|squared|cubed|factorial|root|negative|below)s?|bin"
    r"|phi|пи|radical|sqrt|exp|log|ln|sin|cos|tan|plus|minus|" + "|".join([*SCALE_WORDS.values(), DOZENS]),
    re.IGNORECASE,
)


def changes_value(word: str) -> bool:
    """Whether a word after a number is a part of it, as `million`, `thirds`, `squared` and `pi` are."""
    return bool(_CHANGES_VALUE.fullmatch(word))


def drop_units(text: str, tokens: list[Token]) -> list[Token]:
    """The tokens without their units, or unchanged if those words may be unknowns.

    They may if one also stands alone, or if the equations have too few other unknowns. A single letter such as m is
    a unit only in the form `x = e`.
    """
    dropped: set[int] = set()
    for index in range(1, len(tokens)):
        before = tokens[index - 1][0]
        if index not in dropped and (isinstance(before, Number) or before == ")"):
            dropped.update(range(index, _end_of_unit(tokens, index)))
    if not dropped:
        return tokens
    kept = [token for index, token in enumerate(tokens) if index not in dropped]
    units = {word.name: at for word, at in (tokens[index] for index in sorted(dropped)) if isinstance(word, Unknown)}
    others = [word.name for word, _ in kept if isinstance(word, Unknown)]
    equations = sum(symbol == "=" for symbol, _ in kept)
    if len(set(others)) < equations or not units.keys().isdisjoint(others):
        return tokens
    if any(len(name) == 1 and name.isascii() for name in units) and not _is_explicit(kept, len(others), equations):
        return tokens
    signs = {match[0]: match.start() for match in re.finditer(f"[{CURRENCY}]", plain(text)) if known_unit(match[0])}
    _refuse_mixed_units(text, signs | units)
    return kept


def drop_counted(text: str, tokens: list[Token]) -> list[Token]:
    """`x = 12 figs + 5 figs` without its figs, which every term must count. Any other word there is refused."""
    symbols = ["", *(symbol for symbol, _ in tokens), "", ""]
    words = {
        index: word.name
        for index, (word, _) in enumerate(tokens)
        if isinstance(word, Unknown)
        and len(word.name) > 1
        and word.name.isalpha()
        and isinstance(symbols[index], Number)
    }
    kept = [token for index, token in enumerate(tokens) if index not in words]
    others = [word.name for word, _ in kept if isinstance(word, Unknown)]
    is_calculation = len(kept) > 2 and _is_explicit(kept, len(others), symbols.count("="))
    if not words or not is_calculation or set(others) & set(words.values()):
        return tokens
    has_bare_term = any(
        isinstance(symbol, Number) and index not in words and _SCALING.isdisjoint(symbols[index - 1 : index + 2])
        for index, symbol in enumerate(symbols)
    )
    for index, word in words.items():
        is_noun = word.endswith("s") or len(words) > 1
        if (
            has_bare_term
            or not is_noun
            or changes_value(word)
            or len({w.removesuffix("s") for w in words.values()}) > 1
        ):
            raise ParseError.at(
                text, tokens[index][1], f"{word!r} is not a known unit; remove it, or write '*' before it"
            )
    return kept


def known_unit(name: str) -> tuple[str, str] | None:
    """The dimension and the unit that `name` spells, if it is a unit."""
    name = name[2:] if name[:2] in _POWERS else name.lower()
    return _UNITS.get(name) or (_UNITS.get(name.removesuffix("s")) if len(name) > 2 else None)


def _end_of_unit(tokens: list[Token], start: int) -> int:
    """Where `unit[^2|^3][/unit...]`, perhaps in brackets, ends; `start` if none begins there."""

    def at(index: int) -> Number | Unknown | str:
        return tokens[index][0] if index < len(tokens) else ""

    bracketed = at(start) == "("
    end, index = start, start + bracketed
    while isinstance(word := at(index), Unknown) and known_unit(word.name):
        end = index + 1
        if at(end) == "^" and isinstance(exponent := at(end + 1), Number) and exponent.value in (2, 3):
            end += 2
        if at(end) != "/":
            break
        index = end + 1
    if bracketed:
        return end + 1 if at(end) == ")" else start
    return end


def _is_explicit(tokens: list[Token], names: int, equations: int) -> bool:
    if names != 1 or equations != 1:
        return names == equations == 0
    ends = [(tokens[0][0], tokens[1][0]), (tokens[-1][0], tokens[-2][0])]
    return any(isinstance(outer, Unknown) and inner == "=" for outer, inner in ends)


def _refuse_mixed_units(text: str, units: dict[str, int]) -> None:
    """Dropping the units of `1km + 500m` would give 501."""
    first: dict[str, str] = {}
    for name, position in units.items():
        unit = known_unit(name)
        assert unit is not None
        for dimension in unit[0], _POWERS.get(name[:2], unit[0]):
            other = first.setdefault(dimension, name)
            if known_unit(other) != unit:
                raise ParseError.at(text, position, f"{other!r} and {name!r} are different units; convert one of them")
