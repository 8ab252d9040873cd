"""Spellings that have two readings. The grammar knows one, and finds the other once the words are rewritten."""

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from esib_fast.algebra.characters import CURRENCY, SUPERSCRIPTS
from esib_fast.algebra.units import DOZENS, SCALE_WORDS
from esib_fast.data.characters import HAN
from esib_fast.data.numbers.english_words import MEASURES, SMALL
from esib_fast.data.numbers.markup import Edit

# Whether the rewritten words are taken, and whether that is in doubt. The record can overrule all four.
_SURE, _LIKELY, _UNLIKELY, _POSSIBLE = (True, False), (True, True), (False, True), (False, False)

_POWERS = {"百": 2, "千": 3, "k": 3, "万": 4, "l": 5, "m": 6, "c": 7, "亿": 8, "b": 9, "t": 12}
_MONEY = f"(?:[{CURRENCY}]|USD|EUR|GBP|CHF|INR|AUD|CAD|CNY|RMB|JPY)"
_EARNS = r"earn(?:s|ed)?|costs?|pays?|paid|sav(?:es?|ed)|spen(?:ds?|t)|(?:invest|borrow)(?:s|ed)?|owe[sd]?|worth"
_AMOUNT_IS = "(?:salary|income|budget|price|population|profit|revenue|loan)(?: of| is| was)?"
_VERB = r"(?:is|was|has|as|does|less|plus|minus|times|across|\w+wards|this|(?:cost|weigh|take|equal|give|make)s)\b"
_PLURAL = rf"(?!{_VERB})[a-z]{{2,}}s\b"
_MEASURE = "|".join(sorted(MEASURES))
_EACH = rf"[- ]?(?:{_MEASURE}|m?[lL]|m?[gm]|oz|rupee|page|piece|watt|cent) {_PLURAL}"
_LABEL = (
    r"lane|room|page|grade|class|chapter|route|row|level|floor|gate|platform|stage|table|in round|box|shelf|step|game"
    r"|question|problem|exercise|group|team|section|lot|bus|no\.|(?:jan|febr)uary|march|april|may|june|july|august"
    r"|(?:septem|octo|novem|decem)ber|(?:(?:on|in|by|for) |(?-i:(?=[A-Z])))(?:day|week|month|year)"
)
_TAKES = r"\b(?i:add|multiply|(?:sum|product|mean|average|median|mode|range) of|(?:numbers|scores)(?: are)?):? "
_NEXT = r",? (?:and|or) \d{1,3}\b(?![ ,]\d)"
_EXPONENT = rf" ?(?:\^|\*\*) ?(?:-? ?\d{{1,3}}|[({{] ?-? ?\d{{1,3}} ?[)}}])|⁻?[{SUPERSCRIPTS}]{{1,3}}"
_FIRST = r"\d(?<![\d.,]\d)"
_BUNDLES = {2: r"hundreds\b", 3: r"(?:thousands|grand)\b", "z": f"{DOZENS}|打(?! ?(?:[\\w.]{{0,3}} ?折|[字印扫]))"}
_BUNDLE_CONTEXTS = {rf"grand⟧[ -](?:{_PLURAL}|child|total)|每 ?打|⟧ (?:place|digit)": _POSSIBLE, "": _UNLIKELY}
# In Latin, Greek or Cyrillic letters but not English, so a comma may well mark decimals.
_FOREIGN = r"(?is)\A(?!.*\b(?:the|of|and|is|are|how|what|find|if|to|for)\b)(?=.*[a-zà-ӿ]{3} [a-zà-ӿ]{2})"


def _scale(words: str) -> str:
    suffix = words[1:].strip().lower()
    return f"{words[0]}⏨{sum(map(_POWERS.__getitem__, suffix[0] if suffix[0].isascii() else suffix))}"


def _power(words: str) -> str:
    exponent = words[words.index("10", 1 - words.startswith("10")) + 2 :]
    return f"{words[0]}⏨{re.sub('[^-0-9]', '', _swap('⁻' + SUPERSCRIPTS, '-0123456789')(exponent))}"


def _swap(old: str, new: str) -> Callable[[str], str]:
    return lambda words: words.translate(str.maketrans(old, new))


# The words, their rewriting, and a verdict for each context, of which the first that is found counts.
# A context is searched for with the words between ⟦ and ⟧. `⏨` is a power of ten, `⏨z` a dozen, `;` parts numbers.
_KINDS: dict[tuple[str, Callable[[str], str]], Mapping[str, tuple[bool, bool] | None]] = {
    (rf"\d(?:[kKmMbBTL]|MM| ?(?i:ml?n|mil|bl?n|tn|cr)| [kKM](?= [a-z]|[.,?]|\Z))(?![^\W{HAN}]|[&'’])", _scale): {
        r"(?:₹|\bRs ?\.?|\bINR) ?[\d.,]*⟦|bn⟧": _SURE,
        _FOREIGN + ".* mil⟧": _UNLIKELY,  # in Spanish a thousand
        r"[Lr]⟧|\b[Aa] [\d.,]*⟦": _POSSIBLE,
        rf"{_MONEY} ?[\d.,]*⟦|[kKmMBn]⟧(?: ?{_MONEY}(?!\d)| (?:people|dollars|euros|rupees|yuan|yen)\b)": _SURE,
        rf"\b(?:{_EARNS}|{_AMOUNT_IS}) [\d.,]*⟦\d[kKMB]|\d[kKM]⟧ (?!(?:race|run|walk|resistor|tv)s){_PLURAL}": _SURE,
        r"(?s)\A(?!.*(?:\b[kK]\b|[-+*/=^] ?\d*⟦|⟧ ?[+*=^])).*(?:\d[kKM]|[ln])⟧": _UNLIKELY,
    },
    **{(rf"\d (?:{names})(?!\w)", f"{{0[0]}}⏨{power}".format): {"": _SURE} for power, names in SCALE_WORDS.items()},
    # 3 hundreds, 3打: the full amount, or a count of bundles
    **{(rf"\d ?(?:{names})", f"{{0[0]}}⏨{power}".format): _BUNDLE_CONTEXTS for power, names in _BUNDLES.items()},
    (rf"{_FIRST}\d* ?분의 ?\d+", lambda words: "({1}/{0})".format(*re.findall(r"\d+", words))): {
        "⟧ ?배": _UNLIKELY,  # twice 30 minutes
        "": _SURE,
    },
    # 3万元 is 3 where the answer is wanted in 万 or as a share, unless another amount is in 元.
    (r"\d ?(?:[百千]?万?亿|[百千]?万|百(?! ?[分米])|千(?! ?[米克瓦卡焦帕赫伏字]))(?!\d|分之)", _scale): {
        r"[万亿]\d*⟦\d[千百]": None,
        r"(?s)⟧ ?([^\W\d]).*\d ?\1|\d ?([^\W\d]).*⟧ ?\2": _LIKELY,
        r"[一二两三四五六七八九十][十百千]?[万亿]|[万亿]\d+[千百]": _SURE,
        r"(?:多少|几|何|[)=_]) ?[百千万亿]|分之 ?(?:几|多少)|(?:多少|几) ?[倍%成]|(?:增长|百分)率": _POSSIBLE,
        "": _UNLIKELY,
    },
    (rf"\d(?: ?(?:[×x*·]|\\times|\\cdot) ?10|(?<![\w.,]1)(?<=1)0)(?:{_EXPONENT})(?!\.?\d)", _power): {
        r"(?<![\d.^/÷])(?<![\^/÷] )[\d.]*⟦": _SURE
    },
    (rf"{_FIRST}\d?\d?(?:(?: [1-9]\d\d)++|(?:,[1-9]\d\d?)++(?<=\d{{3}}))(?![\d,]?\d)", _swap(" ,", ";;")): {
        rf"(?:\b(?i:{_LABEL}) |[#:/])⟦\d+ | \d+⟧(?:-[a-zA-Z]|['’ ]?s\b|{_EACH})|⟦\d+ \d+ [\d ]+⟧{_NEXT}": _LIKELY,
        rf"\A\D*{_TAKES}⟦\d+(?: |,\d+,)[\d ,]+⟧(?:\D*\Z|{_NEXT})": _LIKELY,
        rf"[{CURRENCY}] ?⟦|⟦\d\d?,\d+⟧|⟧[kKM万亿]": None,
        rf"⟧{_NEXT}|⟧, \d{{1,3}}\b(?![ ,]\d)|(?<![\d.,])(?<!\d )\d{{1,3}}(?:,| and| or) ⟦\d+ ": _UNLIKELY,
        r"\A\D*⟦\d+(?: |,\d+,)[^⟧]*⟧\D*\Z": _UNLIKELY,  # as one number it would be the only one
        r"(?is)\A(?=.* \d+⟧).*\b(?:mean|average|median|mode|range|order|sort|numbers|scores|list)\b": _UNLIKELY,
        "": _POSSIBLE,
    },
    (rf"{_FIRST}\d?\d?[.,]\d{{3}}(?![.,]?\d)", _swap(".,", ",.")): {
        _FOREIGN + r".*⟦[1-9]\d*\.000": _LIKELY,
        _FOREIGN + r".*⟦[1-9](?!\d*,000)|⟦[1-9]\d*\.(?:\d00|\d+⟧ ?€)|€ ?⟦[1-9]\d*\.": _UNLIKELY,
    },
    (rf"{_FIRST}\d*,\d\d?(?![.,]?\d)", _swap(",", ".")): {_FOREIGN + r".*(?<![(\[{])⟦": _UNLIKELY},
    (r"\d(?: , \d{3})++(?!\d)", lambda words: words.replace(" ", "")): {
        rf"[{CURRENCY}] ?\d{{0,2}}⟦": _LIKELY,
        r"(?<![\d.,])(?<!, )\d{0,2}⟦\d , \d+⟧(?:,\d{3})* (?!and\b|or\b)[a-z]": _UNLIKELY,
    },
    # 12 3/4-inch pieces, two hundred-dollar bills, two quarters, 40(3/5)
    (rf" (?=[\d¼-¾⅐-⅞fht])(?=(?:\d+/\d+|[¼-¾⅐-⅞]|hundred|thousand|five){_EACH})", _swap(" ", ";")): {
        r"(?<!\ba )(?<!\bthe )(?<!\d )\b\w+⟦": _UNLIKELY
    },
    (rf" quarters\b(?! (?:of|an?|the|as|full|empty|{_MEASURE})\b)", _swap(" ", ";")): {
        r"(?s)⟧.* many (?:more )?quarters": _SURE,
        rf"(?<!and )\b(?i:{'|'.join(SMALL)})⟦": _UNLIKELY,
    },
    (r"\((?<=\d\()\d+/\d+\)", _swap("()", ";;")): {rf"\A[^{HAN}]*(?<!\D1)⟦[^{HAN}]*\Z": _UNLIKELY},
    (r" and (?=\d+ ?/ ?\d|[¼-¾⅐-⅞])", _swap(" ", ";")): {
        rf"⟧[\d/¼-⅞]++ (?:(?:to|by|with|and \d+|{_MEASURE})\b|{_PLURAL})": _POSSIBLE,
        rf"(?:{_TAKES}|\b(?i:adding|multiplying|compare|between|(?:difference|quotient|ratio) of) )\w+⟦": _LIKELY,
    },
    # 12 apples -5 were lost, it is - 5 outside, 15O
    (r" -(?=\d)", _swap("-", " ")): {
        rf"\b(?:and|or|to|by|from|of|at|than|are|were|into|over|with|then|if|when|{_VERB})⟦": None,
        r"\d [a-z]{2,}⟦|[a-z]{2}⟦ -⟧\d+ (?:were|was|of them|got|went|fell|flew|[a-z]+ed)\b": _UNLIKELY,
    },
    (r"- (?=\d)", str.strip): {r"\b(?:is|was|are|were|of|at|to|from|than|by|and) ⟦": _UNLIKELY},
    (r"% (?=\d)", str.strip): {_FOREIGN: _SURE},
    (r"l(?=\d)", _swap("l", "1")): {r"(?<![a-zA-Z\d])⟦": _UNLIKELY},
    (r"\d(?:[OoО]|[Il](?=\d))[\dOoО]*+(?![\w'’])(?! ?[CF]\b)", _swap("OoОIl", "00011")): {r"(?<!\w)\d*⟦": _UNLIKELY},
}  # fmt: skip
_RULES = [
    (re.compile(words), rewrite, [(re.compile(context), verdict) for context, verdict in contexts.items()])
    for (words, rewrite), contexts in _KINDS.items()
]
# Few texts have any, so one quick search comes first.
_TAILS = "|".join(words.removeprefix(r"\d") for words, _ in _KINDS if words.startswith(r"\d"))
_SIGN = re.compile(rf"\d(?:{_TAILS}|\(|(?<=[ ]-\d)|(?<=[-%][ ]\d)|(?<=l\d)|(?<=and \d)\d* ?/|\d*/\d+[- a-z])")
_GLYPH = re.compile("[¼-¾⅐-⅞]")


def _has_word(text: str) -> bool:
    """A pattern would stop at every t, h and f."""
    is_spelled = "quarters" in text or "hundred" in text or "thousand" in text or "five " in text or "five-" in text
    return is_spelled or (not text.isascii() and bool(_GLYPH.search(text)))


class Spelling(NamedTuple):
    edit: Edit
    taken: bool
    doubtful: bool


def find_spellings(text: str) -> list[Spelling]:
    """Those of `text`, in order."""
    found: list[Spelling] = []
    for words, rewrite, contexts in _RULES if _SIGN.search(text) or _has_word(text) else ():
        for match in words.finditer(text):
            start, end = match.span()
            marked = f"{text[max(start - 300, 0) : start]}⟦{match[0]}⟧{text[end : end + 300]}"
            if verdict := next((verdict for context, verdict in contexts if context.search(marked)), None):
                found.append(Spelling((start, end, rewrite(match[0])), *verdict))
    return sorted(found) if len(found) > 1 else found
