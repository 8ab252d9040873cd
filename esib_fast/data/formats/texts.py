"""What a field that is named as a text really holds: a problem, a masked copy, a story, or only a number."""

import re
from typing import Any

from esib_fast.data.characters import HAN

_PLACEHOLDER = re.compile(r"\bnumber\d{1,3}\b")
_N_PLACEHOLDER = re.compile(r"\bN_?(\d{1,3})\b")
_LIKELY_MASK = re.compile(r"\b(?:number|N_?)\d+\b")
# N500 is money in Nigeria, and number1 may be an unknown. Masks count from 0.
_MASK = re.compile(r"(?a:\b(?:temp_[a-z]|NUM(?:_\d+)?)\b)|\b(?:number0|N_?0+)\b|\[(?:num|NUM)\]|<num>")
_MAY_BE_MASKED = re.compile("temp_|num|N")  # far faster than either
_ITEM_NUMBER = re.compile(
    r"(?a:[\w()#]{1,12})|[\s#(\[]*(?:(?i:q|p|no|question|problem|ex)[-_. #]{0,2}|第)?\d[\d.-]*[a-z题]?[.):\]\s]*"
)
_ASKS = re.compile(r"[?？]|多少|\b(?:how m|what|find|calculate)", re.IGNORECASE)
_TELLS = re.compile(r"\d|[.。]\s*\Z")
_TOKEN = re.compile(rf"[{HAN}]|\d+|[^\W\d{HAN}]+")


def holds_problem(text: Any, numbers: Any) -> bool:
    """Not empty, not an item's number, and without masks, unless the record lists the `numbers` for them."""
    if not isinstance(text, str) or not text.strip() or (len(text) < 30 and _ITEM_NUMBER.fullmatch(text)):
        return False
    if not _MAY_BE_MASKED.search(text):
        return True
    text = _PLACEHOLDER.sub("", text) if isinstance(numbers, str) else text
    return not (_LIKELY_MASK.search(text) or _MASK.search(text))


def is_story_of(text: str, question: str) -> bool:
    """Whether `text` leads up to `question`, and is neither a title nor another copy of the problem."""
    if _ASKS.search(text) or not _TELLS.search(text):
        return False
    story, asked = (set(_TOKEN.findall(one.casefold())) for one in (text, question))
    return len(story) > 2 and 5 * len(story & asked) < 4 * len(story) and not asked <= story


def with_numbered_masks(values: dict[str, Any]) -> dict[str, Any]:
    """`N_00`, as in Hugging Face's copy of MAWPS, becomes SVAMP's `number0` where the numbers are listed."""
    text = values.get("text")
    if not (isinstance(values.get("numbers"), str) and isinstance(text, str) and re.search(r"\bN_?0+\b", text)):
        return values
    masked = {role: values[role] for role in ("text", "body", "equation") if isinstance(values.get(role), str)}
    return values | {role: _N_PLACEHOLDER.sub(lambda n: f"number{int(n[1])}", cell) for role, cell in masked.items()}


def mask_fault(values: dict[str, Any]) -> str | None:
    """Why a text cannot be used, if masks stand for its numbers and the record does not list them."""
    for text in values.get("body"), values.get("text"):
        mask = _MASK.search(text) if isinstance(text, str) and _MAY_BE_MASKED.search(text) else None
        if mask and not (mask[0] == "number0" and isinstance(values.get("numbers"), str)):
            return f"the text has masks such as {mask[0]} for its numbers, and no field has it unmasked"
    return None
