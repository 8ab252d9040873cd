r"""What web pages, spreadsheets and LaTeX leave in a text: `&#39;`, `_x000D_`, `\frac{3}{4}`, a zero-width space."""

import html
import re
from collections.abc import Sequence

from esib_fast.algebra.characters import INVISIBLE, Folding

Edit = tuple[int, int, str]  # a span, and what takes its place

# Chinese punctuation separates sentences, and is folded only inside a number.
_VARIANTS = "兩萬億點負個隻張條塊輛歲時噸만억천\u3000，．：；？", "两万亿点负个只张条块辆岁时吨万亿千 ，．：；？"
_FOLD = Folding(dict(zip(*_VARIANTS, strict=True)))
_WIDE_COMMA = re.compile("，(?<=[０-９]，)(?=[０-９]{3}(?![０-９]))")
_WIDE_POINT = re.compile(r"．(?<=\d．)(?=\d)")
_MARKUP = re.compile(
    r"""(?=[&_\\{\u200b]) (?:
      &(?:amp;){0,3}\ ?(?P<entity> \#\ ?(?:\d{1,7}|[xX][\da-fA-F]{1,6})\ ?; | \#\d{2,5}\b | [a-zA-Z]{2,8}\d{0,2}; )
    | _x(?P<code>00[01][\dA-F])_
    | \\[dt]?frac\ ?(?:\{(?P<top>\d++)\}\ ?\{(?P<bottom>\d++)\}|(?P<short>\d\d))
    | (?P<unseen> \\(?=[%$]) | \\!\ ? | \u200b )
    | (?<=\d)(?:\{,\}|\\[,;\ ])(?=\d{3}) )""",
    re.VERBOSE,
)


def as_shown(text: str) -> tuple[str, Sequence[int] | None]:
    """The text in plain characters, and where each of them, and its end, lies in `text`; None if in place."""
    if not text.isascii():
        text = _WIDE_POINT.sub(".", _WIDE_COMMA.sub(",", text).translate(_FOLD))
    if not ("&" in text or "_" in text or "\\" in text or "{" in text or INVISIBLE in text):
        return text, None
    return edited(text, None, [(*match.span(), _shown(match)) for match in _MARKUP.finditer(text)])


def edited(text: str, places: Sequence[int] | None, edits: Sequence[Edit]) -> tuple[str, Sequence[int] | None]:
    """The text after `edits`, and the `places` of its characters. Where two overlap, the first counts."""
    if not edits:
        return text, places
    result, moved, position, places = "", list[int](), 0, places or range(len(text) + 1)
    for start, end, new in edits:
        start, end, new = max(start, position), max(end, position), new[max(position - start, 0) :]
        result += text[position:start] + new
        moved += (
            places[position:end] if len(new) == end - start else [*places[position:start], *[places[start]] * len(new)]
        )
        position = end
    return result + text[position:], [*moved, *places[position:]]


def _shown(match: re.Match[str]) -> str:
    if match["entity"]:
        return html.unescape("&" + match["entity"].replace(" ", "")).translate(_FOLD).strip(INVISIBLE)
    if match["top"] or match["short"]:
        return f"({'/'.join(match['short'] or match.group('top', 'bottom'))})"
    return " " if match["code"] else "" if match["unseen"] else ","
