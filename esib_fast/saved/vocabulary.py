"""The words that a `scratch` tokenizer took from its training texts, and which of them may be private. Needs no torch.

Hashing them would hide nothing: a tokenizer that still knows a name confirms it to whoever tries a list of names.
"""

import json
import re
from functools import cache
from pathlib import Path

from esib_fast.data.synthetic import synthetic_problems
from esib_fast.english import generated

_DEMO_PROBLEMS = 5000
_DROPPED = re.compile(r"\[DROPPED \d+\]")  # No word has a space, so no text is read as one of these.
_HARMLESS = re.compile(rf"\[(PAD|UNK|CLS|SEP)\]|{_DROPPED.pattern}|\d{{1,3}}|[a-z]{{1,2}}|[\W_]+")


def _words(tokenizer: str) -> dict[str, int]:
    """With their ids. A pretrained tokenizer has pieces of words instead, and learns nothing in training."""
    model = json.loads(tokenizer)["model"]
    return model["vocab"] if model["type"] == "WordLevel" else {}


@cache
def _package_words() -> frozenset[str]:
    """All of the demo's problems. Of the English ones those in lower case, which leaves out their many names."""
    files = (path for path in Path(generated.__file__).parent.rglob("*") if path.suffix in (".tsv", ".toml"))
    english = " ".join(path.read_text(encoding="utf-8") for path in files)
    demo = " ".join(problem.text for problem in synthetic_problems(_DEMO_PROBLEMS)).lower()
    return frozenset(re.findall(r"\b[a-z]+\b", english) + re.findall(r"[a-z]+|\w", demo))


def private_words(tokenizer: str) -> list[str]:
    """Of a tokenizer's JSON: all but signs, short numbers, the likes of `x` and `kg`, and this package's own words."""
    return [word for word in _words(tokenizer) if not _HARMLESS.fullmatch(word) and word not in _package_words()]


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
