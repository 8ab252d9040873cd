"""Moving and adding whole sentences: the question first, and a sentence that does not matter."""

import random
import re
from collections.abc import Sequence
from fractions import Fraction
from functools import cache
from pathlib import Path

from esib_fast.algebra import Number, system_nodes
from esib_fast.data.augment.editing import is_english, is_labelled, rearranged, shifted
from esib_fast.data.augment.names import PEOPLE
from esib_fast.data.limits import MAX_QUANTITIES, MAX_TEXT_LENGTH
from esib_fast.data.problem import Problem, Quantity

_BETWEEN_SENTENCES = re.compile(r"(?:(?:\b(\w++) ?)?\.|[!?])\s+(?=[^\W_])")
_ABBREVIATIONS = frozenset(["mr", "mrs", "ms", "dr", "st", "mt", "rs", "no", "sq", "vs"])
_QUESTION = re.compile(r"(?:how|what|which|find|calculate|determine)\b.*[.?]\s*", re.IGNORECASE | re.DOTALL)
_WORD = re.compile("[a-z]+")
_NAME, _KNOWN_PEOPLE = re.compile("[A-Z][a-z]+"), frozenset(PEOPLE[0] + PEOPLE[1])
_EMPTY_WORDS = frozenset(
    word
    for line in ("the and for has had have was were are with from that this there each than more", "into can will per")
    for word in line.split()
)

# Each sentence, and the words that would tie it to a story.
_DISTRACTORS = (
    ("A lighthouse on the coast has {} steps", "lighthouse step steps stairs"),
    ("The town museum owns {} paintings", "museum painting paintings pictures"),
    ("A hotel across the river has {} balconies", "hotel balcony balconies"),
    ("The old castle has {} chimneys", "castle chimney chimneys"),
    ("A choir in another town knows {} songs", "choir song songs"),
    ("The harbour has room for {} boats", "harbour harbor boat boats"),
    ("A neighbour is {} years old", "neighbour neighbor year years old age ages"),
    ("A bridge nearby is {} meters long", "bridge meter meters metre metres m long length"),
    ("Someone counted {} clouds that morning", "cloud clouds"),
    ("A crossword in the newspaper has {} clues", "crossword newspaper newspapers clue clues"),
    ("A farmer far away keeps {} goats", "farm farmer goat goats animals legs"),
    ("The train station has {} benches", "train station bench benches seats"),
)


def question_first(problem: Problem, rng: random.Random) -> Problem:
    """Move the last sentence to the front, if it is the only question."""
    return moved_question(problem, rng) if is_labelled(problem) and is_english(problem.text) else problem


def moved_question(problem: Problem, rng: random.Random) -> Problem:
    """`question_first` for an English text, with or without a label."""
    text, cut = problem.text, sentence_starts(problem)[-1]
    if not cut or "?" in text[:cut] or not _QUESTION.fullmatch(text, cut):
        return problem
    question = text[cut:].rstrip() + " "
    moved = [shifted(old, -cut if old.start >= cut else len(question)) for old in problem.quantities]
    return rearranged(problem, question + text[:cut].rstrip(), moved)


def add_distractor(problem: Problem, rng: random.Random) -> Problem:
    """Put a sentence about something else before one of the text's, with a number that the problem does not have."""
    if not (is_labelled(problem) and is_english(problem.text)):
        return problem
    return distractor_at(problem, rng, sentence_starts(problem), _new_numbers(problem, 13))


def add_aside(problem: Problem, rng: random.Random) -> Problem:
    """As `add_distractor`, with one of hundreds of other sentences, many of them about someone in the story."""
    if not (is_labelled(problem) and is_english(problem.text)):
        return problem
    text, numbers = problem.text, _new_numbers(problem, 3)
    people = [name for name in _NAME.findall(text) if name in _KNOWN_PEOPLE] or rng.choice(PEOPLE)
    template = rng.choice(_asides())
    if not numbers or _stems(template.replace("{name}", "")) & _stems(text):
        return problem
    template = template.replace("{name}", rng.choice(people)).replace("{n}", "{}")
    return _with_sentence(problem, template, rng.choice(numbers), rng.choice(sentence_starts(problem)))


@cache
def _asides() -> list[str]:
    """A language model wrote them. None is among the distractors, which so stay unseen for a score of robustness."""
    return Path(__file__).with_name("asides.txt").read_text(encoding="utf-8").splitlines()


def _stems(text: str) -> set[str]:
    """Of the words that could tie a sentence to a story."""
    return {word[:4] for word in _WORD.findall(text.lower()) if len(word) > 2 and word not in _EMPTY_WORDS}


def _new_numbers(problem: Problem, least: int) -> list[int]:
    """A literal of the label, or a product of two, would be tied to a new quantity of its value."""
    literals = {node.value for node in system_nodes(problem.equations) if isinstance(node, Number)}
    taken = {*problem.values, *literals, *(a * b for a in literals for b in literals)}
    return [number for number in range(least, 100) if number not in taken]


def distractor_at(problem: Problem, rng: random.Random, places: Sequence[int], numbers: Sequence[int]) -> Problem:
    """`add_distractor` for an English text, which needs no label: at one of these places, with one of these numbers."""
    words = set(_WORD.findall(problem.text.lower()))
    templates = [template for template, ties in _DISTRACTORS if words.isdisjoint(ties.split())]
    if not templates or not numbers:
        return problem
    return _with_sentence(problem, rng.choice(templates), rng.choice(numbers), rng.choice(places))


def _with_sentence(problem: Problem, template: str, number: int, at: int) -> Problem:
    """It is written as the text is, so that its style does not give it away."""
    text = problem.text
    sentence = template.format(number) + (" . " if re.search(r" [.?](?: |$)", text) else ". ")
    if text.islower():
        sentence = sentence.lower()
    if len(text) + len(sentence) > MAX_TEXT_LENGTH or len(problem.quantities) >= MAX_QUANTITIES:
        return problem
    start = at + template.index("{")
    quantities = [shifted(old, len(sentence)) if old.start >= at else old for old in problem.quantities]
    is_percentage = "{}%" in template
    value = Fraction(number, 100 if is_percentage else 1)
    quantities.append(Quantity(value, start, start + len(str(number)) + is_percentage))
    return rearranged(problem, text[:at] + sentence + text[at:], quantities)


def sentence_starts(problem: Problem) -> list[int]:
    text, starts = problem.text, [0]
    for match in _BETWEEN_SENTENCES.finditer(text):
        last_word, start = (match[1] or "").lower(), match.end()
        is_abbreviation = last_word in _ABBREVIATIONS or (len(last_word) == 1 and last_word.isalpha())
        opens = text[start].isupper() or text.islower() or _QUESTION.fullmatch(text, start)
        if opens and not is_abbreviation and not any(own.start < start < own.end for own in problem.quantities):
            starts.append(start)
    return starts
