"""Remembers the tokens of each word, since a tokenizer spends most of its time on finding the words again."""

import re
from collections.abc import Mapping
from typing import Any

from tokenizers import Encoding, Tokenizer

Pieces = tuple[list[int], int]
"""Some ids, and how many of them are unknown or are loose bytes of a character."""

_WORDS = re.compile(" ?[^ ]+").findall
_MOST_WORDS, _LONGEST_WORD = 30_000, 40  # A word takes about 440 bytes, and GSM8K has 22,000.
_LOCAL = ("BertNormalizer", "Lowercase", "NFC", "NFD", "NFKC", "NFKD", "Precompiled", "StripAccents")


def pieces_of(encoding: Encoding, unknown: int) -> Pieces:
    ids, spans = encoding.ids, encoding.offsets
    if len(set(spans)) < len(spans):  # SentencePiece gives a lone mark of a word's start the next character's span.
        spans = [span for span, token in zip(spans, encoding.tokens, strict=True) if token != "▁"]
    return ids, ids.count(unknown) + len(spans) - len(set(spans))


def _steps(stage: Mapping[str, Any] | None, key: str) -> list[Mapping[str, Any]]:
    return [] if stage is None else stage[key] if stage["type"] == "Sequence" else [stage]


def splits_at_spaces(description: Mapping[str, Any]) -> bool:
    """Whether this tokenizer gives plain words that lie between single spaces the same tokens as it gives each."""

    def is_local(step: Mapping[str, Any]) -> bool:
        return step["type"] in _LOCAL or (step["type"] == "Replace" and " " not in step["pattern"].get("String", " "))

    splitters = _steps(description["pre_tokenizer"], "pretokenizers") or [{"type": None}]
    kinds, first = [step["type"] for step in splitters], splitters[0]
    splits = (
        kinds == ["BertPreTokenizer"]
        or (kinds == ["ByteLevel"] and first.get("use_regex", True))
        or (kinds == ["WhitespaceSplit", "Metaspace"] and splitters[1].get("prepend_scheme") != "first")
    )
    added = [one for one in description["added_tokens"] if not one["special"]]
    return (
        splits
        and all(map(is_local, _steps(description["normalizer"], "normalizers")))
        and not any(one["lstrip"] or one["rstrip"] or " " in one["content"].strip(" ") for one in added)
        and not description["model"].get("dropout")
    )


def is_plain(text: str) -> bool:
    return text.isascii() and text.isprintable() and "  " not in text


class Words(dict[str, Pieces]):
    """By the word, with the space before it if it has one."""

    def __init__(self, tokenizer: Tokenizer, unknown: int) -> None:
        self._tokenizer, self._unknown = tokenizer, unknown

    def __missing__(self, word: str) -> Pieces:
        pieces = pieces_of(self._tokenizer.encode(word, add_special_tokens=False), self._unknown)
        if len(word) <= _LONGEST_WORD:
            if len(self) >= _MOST_WORDS:
                self.clear()  # Or a service's first rare words would keep all later ones out.
            self[word] = pieces
        return pieces

    def of(self, text: str) -> Pieces:
        """Of a plain text that does not end in a space."""
        ids: list[int] = []
        unreadable = 0
        for word in _WORDS(text):
            own, count = self[word]
            ids += own
            unreadable += count
        return ids, unreadable
