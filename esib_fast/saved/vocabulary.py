"""The words that a `scratch` tokenizer took from its training texts, and which of them may be private. Needs no torch.

Hashing them would hide nothing: a tokenizer that still knows a name confirms it to whoever tries a list of names.
"""

import json
import re
from functools import cache
from pathlib import Path

from esib_fast.data.sameness import PERSONS
from esib_fast.data.synthetic import synthetic_problems
from esib_fast.english import generated
from esib_fast.english.vocabulary import PLAIN_FILES

_SYNTHETIC_PROBLEMS = 5000
_DROPPED = re.compile(r"\[DROPPED \d+\]")  # No word has a space, so no text is read as one of these.
_HARMLESS = re.compile(rf"\[(PAD|UNK|CLS|SEP)\]|{_DROPPED.pattern}|\d{{1,3}}|[a-z]{{1,2}}|[\W_]+")


def _words(tokenizer: str) -> dict[str, int]:
    """With their ids. A pretrained tokenizer has pieces of words instead, and learns nothing in training."""
    model = json.loads(tokenizer)["model"]
    return model["vocab"] if model["type"] == "WordLevel" else {}


@cache
def _package_words(with_generated: bool) -> frozenset[str]:
    """All of the synthetic problems. Of the English ones those in lower case, which leaves out their many names,
    and `with_generated` all that the generated ones can have.
    """
    files = [*PLAIN_FILES, *Path(generated.__file__).parent.rglob("*.toml")]
    texts = [(path.read_text(encoding="utf-8"), with_generated and path.suffix == ".toml") for path in files]
    english = " ".join(text.lower() if any_case else text for text, any_case in texts)
    synthetic = " ".join(problem.text for problem in synthetic_problems(_SYNTHETIC_PROBLEMS)).lower()
    words = frozenset(re.findall(r"\b[a-z]+\b", english) + re.findall(r"[a-z]+|\w", synthetic))
    return words | PERSONS if with_generated else words


def private_words(tokenizer: str) -> list[str]:
    """Of a tokenizer's JSON: all but signs, short numbers, the likes of `x` and `kg`, and this package's own words.

    Some of the generated problems' first names would tell whom the texts are about. The whole list tells nothing.
    """
    words = _words(tokenizer)
    own = _package_words(with_generated=words.keys() >= PERSONS)
    return [word for word in words if not _HARMLESS.fullmatch(word) and word not in own]


def without_private_words(tokenizer: str) -> str:
    """It reads them as unknown. The other words keep their ids, so the weights still fit."""
    private, content = set(private_words(tokenizer)), json.loads(tokenizer)
    if not private:
        return tokenizer
    words = _words(tokenizer).items()
    content["model"]["vocab"] = {f"[DROPPED {id}]" if word in private else word: id for word, id in words}
    return json.dumps(content, ensure_ascii=False)


def count_dropped(tokenizer: str) -> int:
    return sum(bool(_DROPPED.fullmatch(word)) for word in _words(tokenizer))
