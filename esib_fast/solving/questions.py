"""Whether a text asks for nothing. A model writes an equation for any text with numbers, so it cannot tell."""

import re
import unicodedata
from collections.abc import Sequence

from esib_fast.data import Problem
from esib_fast.data.characters import HAN_CHARACTER, KANA_CHARACTER
from esib_fast.english.questions import asks_for_a_number, is_english

_BLANK = re.compile(r"[_□○]|---|[(\[]\W*[)\]]|(?:=|\.\.\.)\W*$|[=+*/×÷]\?|\?[=+*/×÷]|<u>")
_OPERATOR = re.compile(r"[-+*/^=%:×÷−·√?]")
_CHINESE_REQUEST = re.compile(
    r"[?=xy几幾何哪啥怎问問请請填]|多[少长長大远遠高重宽寬深久厚快]|什[么麼]"  # A question, or an unknown.
    r"|(?<!要)求|(?<![样樣此][计計])算|解[方答比]|化[简簡为為成]|[写寫列]出"  # An order.
    r"|[是为為于於得:,]\W*$"  # It breaks off.
    r"|^[\W把将將从從]*\d[\W\d的加减減乘除以上去与與和差积積商倍比平方]+$"  # A bare calculation.
)
_CHINESE_FOR_NO_NUMBER = re.compile(r"(?:什[么麼](?:名字|[颜顏]色)|是[谁誰]|在哪[里裡儿]|怎[么麼][样樣]|好[吗嗎])\?")
_CHINESE_COUNT = re.compile(
    r"(?:多少|(?<![十好这這前])[几幾])(?![个個](?:小[时時]|[钟鐘][头頭]|月|百分)|人民[币幣]|本[金息钱錢])"
    r"[人个個本只隻辆輛棵名页頁台件张張箱支盒袋朵头頭条條套根次盆瓶枝副双雙包筐颗顆道下份排行把间間位]"
    r"[^,，;；。]*(?:[?？]|[。]?$)"  # Elsewhere than in a question, 几 is "a few".
)


def asks_for_a_chinese_count(text: str) -> bool:
    """Whether its question has the measure word of things that come whole. 块 is left out: it also means yuan."""
    return bool(_CHINESE_COUNT.search("".join(text.split())))


def asks_nothing(problem: Problem) -> bool:
    """True only where that can be told: in English, in Chinese, and without words.

    In another language, an order such as "Berechne die Summe." looks like a statement.
    """
    if "ow many" in problem.text or "多少" in problem.text:  # Most problems end here.
        return False
    text = unicodedata.normalize("NFKC", problem.text)
    joined = "".join(text.split())
    if _BLANK.search(joined):
        return False
    if not any(map(str.isalpha, text)):
        return not _OPERATOR.search(text)
    if HAN_CHARACTER.search(text):
        if KANA_CHARACTER.search(text) or _CHINESE_REQUEST.search(_CHINESE_FOR_NO_NUMBER.sub("", joined)):
            return False
        # It may be English, with a Chinese name.
        return not asks_for_a_number(HAN_CHARACTER.sub("", text).replace("?", ""))
    return not (asks_for_a_number(text) or asks_for_a_number(_in_digits(problem))) and is_english(text)


def mostly_ask_nothing(problems: Sequence[Problem]) -> bool:
    """Then what is asked goes without saying, as in "3 boxes, 12 eggs each"."""
    return 2 * sum(map(asks_nothing, problems)) > len(problems)


def _in_digits(problem: Problem) -> str:
    """With a digit for each number that is written in words."""
    text = problem.text
    for one in reversed(problem.quantities):
        if text[one.start].isalpha():
            text = f"{text[: one.start]}1{text[one.end :]}"
    return text
