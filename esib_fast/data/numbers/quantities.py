"""The one path from a text to its numbers, for training and solving alike."""

import re
from collections.abc import Iterator, Sequence

from esib_fast.data.characters import HAN
from esib_fast.data.limits import MAX_QUANTITIES, MAX_TEXT_LENGTH
from esib_fast.data.numbers.chinese import add_chinese
from esib_fast.data.numbers.digits import read_digits
from esib_fast.data.numbers.doubts import Ambiguity
from esib_fast.data.numbers.english import add_english, words_of
from esib_fast.data.numbers.english_words import FACTORS, SMALL, SPELLINGS
from esib_fast.data.numbers.markup import as_shown, edited
from esib_fast.data.numbers.spellings import find_spellings
from esib_fast.data.problem import Quantity
from esib_fast.errors import InputError

_CHINESE = re.compile(f"[{HAN}．。，？]")
# What a reading of digits cannot do without. Models learn `one`, `two`, `half` and 三个 as constants.
_AMOUNTS = frozenset([*(word for word in SMALL if SMALL[word] > 2), *FACTORS, *SPELLINGS, "grand"])
_CHINESE_AMOUNT = re.compile(r"[十百千万亿](?:(?<=[一二两三四五六七八九].)(?! ?[米克瓦])|[一二三四五六七八九\d])")


def find_quantities(text: str, words: bool = True, *, idioms: bool = False) -> tuple[Quantity, ...]:
    """The numbers of `text` in reading order, each with the span that spells it.

    A span covers the whole spelling (`25%`, `(2/5)`, `1(1/2)`, `twenty-five`) but no unit. A percentage is its ratio.
    With `words` false only digits are read. With `idioms`, the `one` of `One day` or `the small one` is a number too,
    as it is in the published set-ups. Raises `InputError` past the limits on length, count and digits.
    """
    return read_text(text, words, idioms)[0]


def read_text(text: str, words: bool, idioms: bool = False) -> tuple[tuple[Quantity, ...], list[Ambiguity]]:
    """The likelier reading of `text`, and where another differs from it."""
    if not isinstance(text, str):
        raise TypeError(f"text must be a str, not {type(text).__name__}")
    if len(text) > MAX_TEXT_LENGTH:
        raise InputError(f"the text has {len(text):,} characters; the limit is {MAX_TEXT_LENGTH:,}")
    shown, places = as_shown(text)
    chinese = not text.isascii() and bool(_CHINESE.search(text))
    spellings = find_spellings(shown)

    def read(likelier: bool, words: bool) -> tuple[Quantity, ...]:
        edits = [one.edit for one in spellings if one.taken == likelier] if spellings else ()
        plain, moved = edited(shown, places, edits)
        found = read_digits(plain, chinese, words)
        if words:
            found = add_english(plain, found, idioms)
            found = add_chinese(plain, found) if chinese else found
        return tuple([Quantity(one.value, moved[one.start], moved[one.end]) for one in found] if moved else found)

    taken = read(True, words)
    if len(taken) > MAX_QUANTITIES:
        raise InputError(f"the text has {len(taken):,} numbers; the limit is {MAX_QUANTITIES}")
    ambiguities = []
    for start, end, first, second in _differences(taken, read(False, words)) if spellings else ():
        at = places or range(len(text) + 1)
        doubtful = any(one.doubtful and start < at[one.edit[1]] and at[one.edit[0]] <= end for one in spellings)
        ambiguities.append(Ambiguity(text[start:end], first, second, doubtful))
    for start, end, first, second in (
        _differences(taken, read(True, True)) if not words and _spells_amount(shown) else ()
    ):
        if _spells_amount(text[start:end]):
            ambiguities.append(Ambiguity(text[start:end], first, second, doubtful=True, needs_words=True))
    return taken, ambiguities


def _spells_amount(text: str) -> bool:
    return not _AMOUNTS.isdisjoint(words_of(text)) or (not text.isascii() and bool(_CHINESE_AMOUNT.search(text)))


def _differences(
    taken: Sequence[Quantity], other: Sequence[Quantity]
) -> Iterator[tuple[int, int, list[Quantity], list[Quantity]]]:
    """Each span that two readings see differently, with what each finds in it."""
    groups: list[list[Quantity]] = []
    for one in sorted(set(taken) ^ set(other), key=lambda one: one.start):
        if not groups or one.start >= max(member.end for member in groups[-1]):
            groups.append([])
        groups[-1].append(one)
    for group in groups:
        end = max(one.end for one in group)
        yield group[0].start, end, [one for one in group if one in taken], [one for one in group if one in other]
