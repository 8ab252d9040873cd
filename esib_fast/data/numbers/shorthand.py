"""Large numbers written short or with spaces, `$45k` and `12 450`, told from `a 5k run` and `3 500-gram bags`."""

import re

from esib_fast.data.characters import HAN

CURRENCY = "$€£¥₹₩₽₱¢"

_SIZES = {"k": 10**3, "m": 10**6, "mn": 10**6, "mm": 10**6, "mln": 10**6, "mil": 10**6, "b": 10**9, "bn": 10**9}
_SIZES |= {"bln": 10**9, "t": 10**12, "tn": 10**12, "l": 10**5, "cr": 10**7}
_SUFFIX = re.compile(rf"(?:[kKmMbBTL]|MM| ?(?i:mn|mln|mil|bn|bln|tn|cr)| [kKM](?= [a-z]|[.,?]|\Z))(?![^\W{HAN}]|[&'’])")
_RUPEES = re.compile(r"(?:₹|\bRs ?\.?|\bINR) ?\Z")
_MONEY_BEFORE = re.compile(rf"(?:[{CURRENCY}]|\b(?:Rs ?\.?|USD|EUR|GBP|CHF|INR|AUD|CAD|CNY|RMB|JPY)) ?\Z")
_EARNED = re.compile(
    r"\b(?:earn(?:s|ed)?|costs?|pays?|paid|sav(?:es?|ed)|spen(?:ds?|t)|invest(?:s|ed)?|borrow(?:s|ed)?|owe[sd]?|worth"
    r"|(?:salary|income|budget|price|population|profit|revenue|loan)(?: of| is| was)?) \Z"
)
_MONEY_OR_PEOPLE = re.compile(rf" ?[{CURRENCY}](?!\d)| (?:people|dollars|euros|rupees|yuan|yen|USD|EUR|GBP)\b")
_PLURAL = re.compile(
    r" (?!(?:race|run|walk|time|plu|minu|les|equal|take|wa|ha|doe|acros|toward|resistor|tv)s\b)[a-z]{2,}s\b"
)

_SPACED = re.compile(r"(?<!\d )[1-9]\d{0,2}(?: \d{3}){1,6}+(?!\d|,\d{3}| \d)(?:[.,]\d+)?")
# After one of these a number is a label, and the next one is a number of its own: `in lane 10 200 cars wait`.
_LABEL = re.compile(
    r"\b(?:lane|room|page|grade|class|day|week|month|year|chapter|route|row|level|floor|gate|platform|stage|table"
    r"|in round|box|shelf|step|question|problem|exercise|game|group|team|section|lot|bus|no\.|january|february|march"
    r"|april|may|june|july|august|september|october|november|december) \Z|[#:/]\Z",
    re.IGNORECASE,
)
_PER_PERIOD = re.compile(r"\b(?:an?|each|every|per|one|last|this|next|that|the|first|second|third) \w+ \Z", re.I)
_SIZE_OF_EACH = re.compile(
    r"-[a-zA-Z]|['’ ]?s\b"  # 4 105s
    r"| ?(?:m?[lL]|[km]?g|[cm]?m|lb|oz|gram|dollar|euro|rupee|pound|page|metre|meter|litre|liter|piece|watt)"
    r" (?!(?:is|was|has|as|less|plus|minus|across|towards|this|upwards|downwards|costs|weighs|takes)\b)[a-z]+s\b"
)
_BEFORE_OPERANDS = re.compile(r"\b(?:add|multiply|the (?:sum|product|mean|average) of):? \Z", re.IGNORECASE)
_ABOUT_A_LIST = re.compile(r"\b(?:sum|mean|average|median|mode|range|order|sort|numbers|scores)\b", re.IGNORECASE)
_DIGIT = re.compile(r"\d")
_LIST_GOES_ON = re.compile(r",? (?:and|or) \d{1,3}\b(?! \d)")


def suffix_size(text: str, start: int, end: int) -> tuple[int, int] | None:
    """The factor that a suffix gives the number at `text[start:end]`, and where the suffix ends.

    Most suffixes are also units or unknowns, so they count only for money and for what is plainly counted.
    """
    match = _SUFFIX.match(text, end)
    if not match:
        return None
    suffix, before = match[0].strip(), text[max(start - 20, 0) : start]
    if suffix.lower() in ("l", "cr"):
        counts = bool(_RUPEES.search(before))
    elif suffix.lower() == "bn" or _MONEY_BEFORE.search(before):
        counts = True
    elif match[0] in ("k", "K", "M", "B"):
        following = _MONEY_OR_PEOPLE.match(text, match.end()) or (suffix != "B" and _PLURAL.match(text, match.end()))
        counts = bool(following or _EARNED.search(before))
    else:
        counts = match[0] in ("m", "mn", " mn") and bool(_MONEY_OR_PEOPLE.match(text, match.end()))
    return (_SIZES[suffix.lower()], match.end()) if counts else None


def spaced_number(text: str, start: int) -> re.Match[str] | None:
    """Groups of three digits after plain spaces, unless the words around them show that they are several numbers."""
    match = _SPACED.match(text, start)
    if not match or _SIZE_OF_EACH.match(text, match.end()):
        return None
    before = text[max(start - 20, 0) : start]
    if _LABEL.search(before) and not _PER_PERIOD.search(before):
        return None
    is_long = match[0].count(" ") > 1
    if is_long and _LIST_GOES_ON.match(text, match.end()):  # 95 120 135 and 150
        return None
    # As one number, `Add 8 240` would leave nothing to add it to.
    stands_alone = not (_DIGIT.search(text, 0, start) or _DIGIT.search(text, match.end()))
    needs_several = stands_alone and (_BEFORE_OPERANDS.search(before) or (is_long and _ABOUT_A_LIST.search(text)))
    return None if needs_several else match
