"""From a story's templates to English.

`(a|b)` is a choice. `<thing>` is an entry of that word list, the same throughout a problem; `<thing2>` is another, and
`<thing.1>` the entry's second form. `<A>`, `<B>` and `<C>` are people, who become pronouns where that is clear:
`<A.him>` is the object's form, `<A's>` the possessive, and `<A.name>` always the name.
"""

import random
import re
import tomllib
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from esib_fast.data.augment.names import PEOPLE

_CHOICE = re.compile(r"\(([^()]*)\)")
_WORD = re.compile(r"<([a-z]+)(\d?)(?:\.(\d))?>")
_PERSON = re.compile(r"<([ABC])(\.him|\.name|'s)?>")
_PRONOUNS = {None: ("she", "he"), ".him": ("her", "him"), "'s": ("her", "his")}
_LINK = re.compile(r"^(?:then|later|soon|after that,|after a while|since then) ")
_SENTENCE_START = re.compile(r"(?:^|(?<=[.?] ))[a-z]")
_ARTICLE = re.compile(r"\b([Aa]) (?=[aei]|o(?!ne)|u[^s]|hour)")
_RATIO = re.compile(r"(\w+) : (\w+)")
_ORDER = re.compile(r"(?:^|\. )(?:Find|Calculate|Work out|Convert|Change)[^.]*(?:\.\d[^.]*)*$")


@cache
def _common_words() -> dict[str, str]:
    return tomllib.loads(Path(__file__).with_name("words.toml").read_text(encoding="utf-8"))


@cache
def _entries(listed: str) -> list[list[str]]:
    return [entry.strip().split("/") for entry in listed.split(",")]


def chosen(template: str, rng: random.Random) -> str:
    while "(" in template:
        template = _CHOICE.sub(lambda choice: rng.choice(choice[1].split("|")), template)
    return template


class Cast:
    """The words and the people of one problem."""

    def __init__(self, own_words: Mapping[str, str], rng: random.Random) -> None:
        self._lists, self._rng = _common_words() | dict(own_words), rng
        self._words: dict[tuple[str, str], list[str]] = {}

    def with_words(self, text: str) -> str:
        while _WORD.search(text):
            text = _WORD.sub(lambda word: self._entry(word[1], word[2])[int(word[3] or 0)], text)
        return text

    def _entry(self, listed: str, which: str) -> list[str]:
        while (listed, which) not in self._words:
            entry = self._rng.choice(_entries(self._lists[listed]))
            if all(entry[0] != other[0] for other in self._words.values()):
                self._words[listed, which] = entry
        return self._words[listed, which]

    def with_people(self, text: str) -> str:
        rng, genders = self._rng, {person: self._rng.randrange(2) for person in "ABC"}
        drawn = [rng.sample(names, 3) for names in PEOPLE]
        names = {person: drawn[gender].pop() for person, gender in genders.items()}
        named: set[str] = set()

        def refer(match: re.Match[str]) -> str:
            person, form = match.groups()
            is_clear = [other for other in named if genders[other] == genders[person]] == [person]
            named.add(person)
            if is_clear and form in _PRONOUNS and rng.random() < (0.75 if len(named) == 1 else 0.15):
                return _PRONOUNS[form][genders[person]]
            return names[person] + form if form == "'s" else names[person]

        return _PERSON.sub(refer, text)


def joined(statements: Sequence[str], question: str, rng: random.Random) -> str:
    """Statements may share a sentence, and the last may become the condition of the question."""
    clauses, chance = list(statements), rng.random()
    question = question[0].lower() + question[1:] if question[0] != "I" and not _ORDER.search(question) else question
    end = "." if _ORDER.search(question) else "?"
    if clauses and end == "?" and ". " not in question + clauses[-1] and " if " not in question and chance < 0.35:
        condition = _LINK.sub("", clauses.pop())
        question = f"if {condition}, {question}" if chance < 0.25 else f"{question} if {condition}"
    text, was_joined = "", True
    for before, clause in zip(["", *clauses], clauses, strict=False):
        was_joined = not was_joined and rng.random() < 0.35
        if was_joined:
            text = text[:-2] + rng.choice([" and ", " and ", ", and "]) + _without_repeat(before, clause, rng) + ". "
        else:
            text += clause + ". "
    return text + question + end


def _without_repeat(before: str, clause: str, rng: random.Random) -> str:
    """`Ann has 3 pens and 4 cups`, in place of `Ann has 3 pens and Ann has 4 cups`."""
    first, second = before.split(), clause.split()
    is_comparison = "than" in first or "as" in first
    differs_at_a_number = first[:2] == second[:2] and second[2:] and second[2][0] in "0123456789$£€"
    if differs_at_a_number and not is_comparison and rng.random() < 0.8:
        return " ".join(second[2:])
    return " ".join(second[1:]) if first[0] == second[0] and _PERSON.fullmatch(first[0]) else clause


def polished(text: str) -> str:
    return _SENTENCE_START.sub(lambda letter: letter[0].upper(), _ARTICLE.sub(r"\1n ", _RATIO.sub(_ratio, text)))


def _ratio(match: re.Match[str]) -> str:
    return f"{match[1]}:{match[2]}" if match[1].isdigit() else f"{match[1]} to {match[2]}"
