"""Kinds of character that several patterns share. The ranges go between a pattern's square brackets."""

import re

HAN = "\u4e00-\u9fff"
KANA = "\u3040-\u30ff"
CHINESE = f"{HAN}\u3001-\u303f\uff00-\uffef"
"""With its punctuation and the full-width forms: what is written without spaces."""
HAN_DIGITS = "一二三四五六七八九十"
COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")
"""In text copied from a terminal. Its digits are no quantities, and it would hide a list's marker."""

HAN_CHARACTER, KANA_CHARACTER = re.compile(f"[{HAN}]"), re.compile(f"[{KANA}]")


def is_chinese(text: str) -> bool:
    return 3 * len(HAN_CHARACTER.findall(text)) > sum(map(str.isalpha, text)) and not KANA_CHARACTER.search(text)
