"""From a problem's text to token ids, with one token in place of each number."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

from esib_fast.data import Problem


@dataclass(frozen=True, slots=True)
class Tokens:
    ids: list[int]
    """With the start and the end token."""
    numbers: list[int]
    """The place of each quantity in `ids`."""
    unreadable: int
    """Tokens that are unknown, or are loose bytes of a character."""


def _between_numbers(problem: Problem) -> list[str]:
    starts = [0, *(quantity.end for quantity in problem.quantities)]
    ends = [*(quantity.start for quantity in problem.quantities), len(problem.text)]
    return [problem.text[start:end].rstrip() for start, end in zip(starts, ends, strict=True)]


class ProblemTokenizer:
    """Tokenizes the stretches between numbers apart, so nothing that a user writes can pass for a quantity token."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.encode_special_tokens = True
        self._tokenizer = tokenizer
        frame = tokenizer.encode("").ids
        if len(frame) != 2:
            raise ValueError("its tokenizer does not put a text between a start and an end token")
        self._start, self._end = frame
        model = json.loads(tokenizer.to_str())["model"]
        unknown = tokenizer.token_to_id(model["unk_token"]) if model.get("unk_token") else model.get("unk_id")
        self._unknown = -1 if unknown is None else unknown

    @staticmethod
    def from_json(text: str) -> ProblemTokenizer:
        return ProblemTokenizer(Tokenizer.from_str(text))

    @staticmethod
    def from_problems(problems: Iterable[Problem]) -> ProblemTokenizer:
        """Words, or Chinese characters. Those that occur once are left out, so that the unknown token is trained."""
        normalizer, splitter = normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer()
        counts = Counter(
            word
            for problem in problems
            for word, _ in splitter.pre_tokenize_str(normalizer.normalize_str(" ".join(_between_numbers(problem))))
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

    def encode(self, problems: Sequence[Problem], number_ids: Sequence[Sequence[int]]) -> list[Tokens]:
        """`number_ids` holds, for each problem, the id that stands for each of its quantities."""
        stretches = [stretch for problem in problems for stretch in _between_numbers(problem)]
        encodings = iter(self._tokenizer.encode_batch(stretches, add_special_tokens=False))
        results = []
        for own_numbers in number_ids:
            ids, places, unreadable = [self._start], [], 0
            for encoding, after in zip(islice(encodings, len(own_numbers) + 1), [*own_numbers, self._end], strict=True):
                spans = encoding.offsets
                unreadable += encoding.ids.count(self._unknown) + len(spans) - len(set(spans))
                ids += encoding.ids
                places.append(len(ids))
                ids.append(after)
            results.append(Tokens(ids, places[:-1], unreadable))
        return results
