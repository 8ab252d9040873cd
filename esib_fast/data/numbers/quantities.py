"""The one path from a text to its numbers, for training and solving alike."""

import re
from dataclasses import replace

from esib_fast.data.characters import HAN
from esib_fast.data.limits import MAX_QUANTITIES, MAX_TEXT_LENGTH
from esib_fast.data.numbers.chinese import add_chinese
from esib_fast.data.numbers.digits import read_digits
from esib_fast.data.numbers.english import add_english
from esib_fast.data.numbers.markup import without_markup
from esib_fast.data.problem import Quantity
from esib_fast.errors import InputError

# One character for one, so that positions in the folded text are positions in the original.
_FOLD = str.maketrans(
    "０１２３４５６７８９％﹪／⁄∕（）－﹣−–‐‑＄￥￡＝＋＊\u3000兩萬億點負個隻張條塊輛歲時噸",
    "0123456789%%///()------$¥£=+* 两万亿点负个只张条块辆岁时吨",
)
_FOLDABLE = re.compile(f"[{''.join(map(chr, _FOLD))}]")
_WIDE_POINT = re.compile(r"．(?<=\d．)(?=\d)")
_WIDE_COMMA = re.compile("(?<=[０-９])，(?=[０-９]{3}(?![０-９]))")
_CHINESE = re.compile(f"[{HAN}．。，？]")


def find_quantities(text: str, words: bool = True, *, idioms: bool = False) -> tuple[Quantity, ...]:
    """The numbers of `text` in reading order, each with the span that spells it.

    A span covers the whole spelling (`25%`, `(2/5)`, `1(1/2)`, `twenty-five`) but no unit. A percentage is its ratio.
    With `words` false only digits are read. With `idioms`, the `one` of `One day` or `the small one` is a number too,
    as it is in the published set-ups. Raises `InputError` past the limits on length, count and digits.
    """
    if not isinstance(text, str):
        raise TypeError(f"text must be a str, not {type(text).__name__}")
    if len(text) > MAX_TEXT_LENGTH:
        raise InputError(f"the text has {len(text):,} characters; the limit is {MAX_TEXT_LENGTH:,}")
    shown, places = without_markup(text)
    folded, chinese = (shown, False) if shown.isascii() else (_fold(shown), bool(_CHINESE.search(shown)))
    found = read_digits(folded, chinese, words)
    if words:
        found = add_english(folded, found, idioms)
        found = add_chinese(folded, found) if chinese else found
    if len(found) > MAX_QUANTITIES:
        raise InputError(f"the text has {len(found):,} numbers; the limit is {MAX_QUANTITIES}")
    if places:
        found = [replace(one, start=places[one.start], end=places[one.end]) for one in found]
    return tuple(found)


def _fold(text: str) -> str:
    if _FOLDABLE.search(text):
        text = _WIDE_COMMA.sub(",", text).translate(_FOLD)
    return _WIDE_POINT.sub(".", text)
