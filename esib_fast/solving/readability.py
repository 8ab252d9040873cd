"""Whether a model's tokenizer can read a text. An encoder for another language fails without any other sign."""

import re
import unicodedata
from itertools import groupby

from esib_fast.data import Problem
from esib_fast.encoder import ProblemTokenizer, Tokens

UNREADABLE = "the model cannot read the text"

_SYLLABLES = "\u3040-\u30ff\u3400-\u9fff"  # Kana and Chinese characters, of which a token often holds only one.
_SYLLABLE = re.compile(f"[{_SYLLABLES}]")
_SPACE_BETWEEN_SYLLABLES = re.compile(rf"(?<=[{_SYLLABLES}])\s+(?=[{_SYLLABLES}])")
_OTHER_LETTER = re.compile(rf"[^\W\d\0-\x7f{_SYLLABLES}]")
_COMMONEST = [Problem("", character) for character in "多个何個"]  # In Chinese and Japanese questions.
_LARGE_VOCABULARY = 20_000


def cannot_read(tokenizer: ProblemTokenizer, text: str, tokens: Tokens) -> bool:
    """Whether half of its distinct words are strange to it. Names, emoji and symbols do not count."""
    if text.isascii() and 3 * tokens.unreadable <= len(tokens.ids):  # A small vocabulary lacks many a noun.
        return False
    is_foreign = bool(_SYLLABLE.search(text)) and _has_stray_syllables(tokenizer)
    if not (tokens.unreadable or is_foreign or _OTHER_LETTER.search(text)):
        return False
    words = _words(text)
    encoded = tokenizer.encode([Problem("", f" {word}") for word in words])
    strange = [
        word
        for word, own in zip(words, encoded, strict=True)
        if _is_strange(word, own) or (is_foreign and _SYLLABLE.search(word))
    ]
    names = sum(word.istitle() for word in strange) if len(strange) < len(words) else 0
    return len(strange) > names and 2 * (len(strange) - names) >= len(words) - names


def _has_stray_syllables(tokenizer: ProblemTokenizer) -> bool:
    """An English encoder's vocabulary holds the kana and some hundred Chinese characters, from names in its texts."""
    return len(tokenizer) > _LARGE_VOCABULARY and all(one.unreadable for one in tokenizer.encode(_COMMONEST))


def _words(text: str) -> list[str]:
    """A lone letter is a symbol, such as π. Chinese has a word for each clause, whether or not it was segmented."""
    runs = groupby(_SPACE_BETWEEN_SYLLABLES.sub("", text), lambda one: unicodedata.category(one)[0] in "LM")
    words = dict.fromkeys("".join(run) for is_word, run in runs if is_word)
    return [word for word in words if len(word) > 1 or _SYLLABLE.match(word)]


def _is_strange(word: str, tokens: Tokens) -> bool:
    """Part of it is unknown, or it is spelled letter by letter, as BERT's English vocabulary spells Russian."""
    pieces, letters = len(tokens.ids) - 2, sum(map(str.isalpha, unicodedata.normalize("NFD", word)))
    if 4 * tokens.unreadable > min(pieces, letters):
        return True
    return not word.isascii() and not _SYLLABLE.search(word) and 4 * pieces > 3 * letters
