"""A story with several questions, `a)` and `b)` or `(1)` and `(2)`. Each is a problem, and needs the story."""

import re
from typing import NamedTuple

from esib_fast.data.formats.layout import asks, is_question

_SERIES = (tuple("abcdefgh"), ("i", "ii", "iii", "iv", "v", "vi"), tuple("123456789"), tuple("①②③④⑤⑥⑦⑧⑨"))
_LABEL = re.compile(
    r"(?:(?<![^\s?？。：，；])[(（]?([a-h]|[iv]{1,3})[)）]|(?<![^\s?？。：])([a-h]|[iv]{1,3})\.(?= )"
    r"|(?<![^\s?？。．：，；])[(（]([1-9])[)）](?! ?[班年])|([①-⑨]))\s*"
)
_OTHER_LABEL = re.compile(r"(?:\(?([A-H])[.)]|(?P<id>\d{1,4})(?: ?\(?([a-h])[.):]+|\.([1-9])[.)]?)|[-*•])\s+")


class Part(NamedTuple):
    label: str
    start: int
    text: str


def _labels(text: str) -> list[re.Match[str]]:
    """Those that count up from the first of a series."""
    found: list[re.Match[str]] = []
    expected = {series[0]: series[1:] for series in _SERIES}
    for match in _LABEL.finditer(text):
        if (rest := expected.get(_name(match))) is not None:
            found.append(match)
            expected = {rest[0]: rest[1:]} if rest else {}
    return found


def _name(label: re.Match[str]) -> str:
    return label[label.lastindex or 0]


def as_next_part(text: str, id: str, line: str) -> str | None:
    """`line`, if it begins the first part of the story `text` or its next. `id` is the story's number.

    Labels that could be anything within a line are rewritten: `B)`, `4b)`, `4.2`, and a bullet before a question.
    """
    other = _OTHER_LABEL.match(line)
    if other and other["id"] in (None, id):
        rest, count = line[other.end() :], len(_labels(text))
        is_first = not is_question(text) and (asks(rest) if other.lastindex else is_question(rest) and not asks(text))
        is_later = count and (other.lastindex or is_question(rest))
        is_lettered = other.lastindex in (1, 3)  # A wrapped line may begin with `4.2 kg` or `- 3`.
        if not (is_first or is_later) or not (is_lettered or rest[:1].isupper()):
            return None
        line = f"({_name(other).lower() if other.lastindex else count + 1}) {rest}"
    is_next = _LABEL.match(line) and any(label.start() == len(text) + 1 for label in _labels(f"{text} {line}"))
    return line if is_next else None


def without_labels(text: str) -> str:
    for label in reversed(_labels(text)):
        text = text[: label.start()] + text[label.end() :]
    return text


def split_parts(text: str) -> tuple[str, list[Part]]:
    """The story and its questions. There are none if the parts are choices or facts, and so belong together."""
    labels = _labels(text)
    if len(labels) < 2:
        return text, []
    story, ends = text[: labels[0].start()].strip(), [label.start() for label in labels[1:]] + [len(text)]
    parts = [
        Part(_name(one), one.start(), text[one.end() : end].strip()) for one, end in zip(labels, ends, strict=True)
    ]
    is_one_task = story.endswith((":", "：")) and asks(story) and not re.search(r"(?i)\bwhich\b|哪", story)
    is_one_task = is_one_task and not any("?" in part.text for part in parts)
    if is_one_task or all(asks(part.text) and not re.fullmatch(r"[-\d.,/]+", part.text) for part in parts):
        return story, parts
    return text, []
