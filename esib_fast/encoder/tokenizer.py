"""From a problem's text to token ids, with each number as one token of the model's own, or as it is written."""

from __future__ import annotations

import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from tokenizers import Encoding, Tokenizer, models, normalizers, pre_tokenizers, processors

from esib_fast.data import Problem
from esib_fast.data.characters import CHINESE
from esib_fast.encoder.words import Pieces, Words, is_plain, pieces_of, splits_at_spaces

_IMPORTED_BY = os.getpid()
_WORD_MARKS = "▁Ġ "
_SPACE_BESIDE_CHINESE = re.compile(rf"(?<=[{CHINESE}])\s+|(?<!\s)\s+(?=[{CHINESE}])")


@dataclass(frozen=True, slots=True)
class Tokens:
    ids: list[int]
    """With the start and the end token."""
    numbers: list[list[int]]
    """The places of each quantity in `ids`."""
    unreadable: int
    """Tokens that are unknown, or are loose bytes of a character."""


def _between_numbers(problem: Problem) -> list[str]:
    text, stretches, start = problem.text, [], 0
    for quantity in problem.quantities:
        stretches.append(text[start : quantity.start].rstrip())
        start = quantity.end
    return [*stretches, text[start:].rstrip()]


def _spellings(problem: Problem) -> list[str]:
    """Each as a word of its own."""
    return [" " + problem.text[quantity.start : quantity.end] for quantity in problem.quantities]


class ProblemTokenizer:
    """Tokenizes the stretches between numbers apart, so nothing that a user writes can pass for a quantity token."""

    def __init__(self, tokenizer: Tokenizer, as_json: str | None = None) -> None:
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.encode_special_tokens = True
        self._tokenizer = tokenizer
        frame = tokenizer.encode("").ids
        if len(frame) != 2:
            raise ValueError("its tokenizer does not put a text between a start and an end token")
        self._start, self._end = frame
        description = json.loads(as_json or tokenizer.to_str())
        model = description["model"]
        unknown = tokenizer.token_to_id(model["unk_token"]) if model.get("unk_token") else model.get("unk_id")
        self._unknown = -1 if unknown is None else unknown
        self._words = Words(tokenizer, self._unknown) if splits_at_spaces(description) else None

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A pickled tokenizer forgets that it is to read "[SEP]" as text."""
        vars(self).update(state)
        self._tokenizer.encode_special_tokens = True

    @staticmethod
    def from_json(text: str) -> ProblemTokenizer:
        return ProblemTokenizer(Tokenizer.from_str(text), text)

    @staticmethod
    def from_problems(problems: Iterable[Problem], with_numbers: bool = False) -> ProblemTokenizer:
        """Words, or Chinese characters. Those that occur once are left out, so that the unknown token is trained."""
        normalizer, splitter = normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer()
        texts = (" ".join(_between_numbers(one) + (_spellings(one) if with_numbers else [])) for one in problems)
        counts = Counter(
            word for text in texts for word, _ in splitter.pre_tokenize_str(normalizer.normalize_str(text))
        )
        words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *sorted(word for word, count in counts.items() if count > 1)]
        tokenizer = Tokenizer(models.WordLevel({word: i for i, word in enumerate(words)}, unk_token="[UNK]"))
        tokenizer.normalizer, tokenizer.pre_tokenizer = normalizer, splitter
        tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
        return ProblemTokenizer(tokenizer)

    def to_json(self) -> str:
        return self._tokenizer.to_str()

    def __len__(self) -> int:
        return self._tokenizer.get_vocab_size()

    @property
    def ordinary_tokens(self) -> int:
        """Without those that were added to the vocabulary, for which an encoder may have no embeddings."""
        return self._tokenizer.get_vocab_size(with_added_tokens=False)

    @property
    def largest_id(self) -> int:
        """That a text can have. Other special tokens than its start and its end are read as text."""
        added = self._tokenizer.get_added_tokens_decoder()
        ids = (id for id in self._tokenizer.get_vocab().values() if id not in added or not added[id].special)
        return max(self._start, self._end, self._unknown, *ids)

    def encode(
        self,
        problems: Sequence[Problem],
        number_ids: Sequence[Sequence[int]] | None = None,
        written_too: bool = False,
        join_chinese: bool = False,
    ) -> list[Tokens]:
        """`number_ids` holds, for each problem, the id that stands for each of its quantities.

        Without it, numbers are read as written. A piece that only marks the start of a word is no part of one. With
        `written_too`, the number as it is written follows its id, as ordinary text. `join_chinese` leaves out the
        spaces beside Chinese characters.
        """
        texts = [stretch for problem in problems for stretch in _between_numbers(problem)]
        stretches = self._read([_SPACE_BESIDE_CHINESE.sub("", text) for text in texts] if join_chinese else texts)
        spellings = (spelling for problem in problems for spelling in _spellings(problem))
        if number_ids is None:
            numbers = (self._pieces(spelling) for spelling in self._encoded(list(spellings)))
        elif written_too:
            written = self._read(list(spellings))
            numbers = (([id, *next(written)[0]], [0]) for own in number_ids for id in own)
        else:
            numbers = (([id], [0]) for own in number_ids for id in own)
        results = []
        for problem in problems:
            first, unreadable = next(stretches)
            ids, places = [self._start, *first], []
            for _ in problem.quantities:
                (pieces, counted), (following, count), at = next(numbers), next(stretches), len(ids)
                places.append([at + counted[0]] if len(counted) == 1 else [at + place for place in counted])
                ids += pieces
                ids += following
                unreadable += count
            ids.append(self._end)
            results.append(Tokens(ids, places, unreadable))
        return results

    def _read(self, texts: list[str]) -> Iterator[Pieces]:
        words = self._words
        plain = [False] * len(texts) if words is None else list(map(is_plain, texts))
        others = self._encoded([text for text, is_known in zip(texts, plain, strict=True) if not is_known])
        for text, is_known in zip(texts, plain, strict=True):
            yield words.of(text) if words is not None and is_known else pieces_of(next(others), self._unknown)

    def _encoded(self, texts: list[str]) -> Iterator[Encoding]:
        if os.getpid() != _IMPORTED_BY:  # With TOKENIZERS_PARALLELISM set, a batch would wait for the parent's threads.
            return (self._tokenizer.encode(text, add_special_tokens=False) for text in texts)
        return iter(self._tokenizer.encode_batch(texts, add_special_tokens=False) if texts else ())

    def _pieces(self, number: Encoding) -> tuple[list[int], list[int]]:
        """The ids of a written number, and which of them count as its own. There is always one."""
        counted = [place for place, piece in enumerate(number.tokens) if piece.strip(_WORD_MARKS)]
        return (number.ids, counted) if counted else ([max(self._unknown, 0)], [0])
