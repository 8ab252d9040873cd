"""What an English problem asks for, as far as its words alone tell."""

import re
from functools import cache, partial

from esib_fast.english.vocabulary import PLAIN_FILES

_pattern = partial(re.compile, flags=re.IGNORECASE)

_SENTENCE_END = re.compile(r"(?<=[.?!])\s+(?=\D)|(?<=[?!])\s+")
_WORD = re.compile(r"[^\W\d_]+")
_AUXILIARY = "is|are|was|were|do|does|did|has|have|had|can|could|will|would|should"
_FUNCTION_WORDS = frozenset(
    f"{_AUXILIARY}|the|and|for|with|from|you|your|she|his|her|they|their|there|this|that|each|what|which|when|how".split(
        "|"
    )
)
_OPERATION = (
    "sum|difference|product|quotient|remainder|total|average|mean|median|half|halve|twice|double|triple|square|cube|root"
    "|ratio|percent|percentage|plus|minus|times|divided|multiplied|lcm|gcd|hcf|area|perimeter|volume|cost|price"
)
_QUANTITY = _pattern(
    rf"[\d%]|\b(?:{_OPERATION}|[b-hj-rt-z]|number|integer|digit|amount|value|answer|result|fraction|decimal|part|share"
    r"|probability|chance|rate|speed|velocity|distance|length|width|height|depth|radius|diameter|circumference|angle"
    r"|size|dimension|measure|capacity|weight?|mass|temperature|age|year|duration|score|count|range|population|pay|paid"
    r"|spend|spent|earn|get|owe|save|saving|change|bill|profit|loss|income|salary|wage|interest|balance|discount|tax"
    r"|worth|money|left|remain|remaining|altogether|more|less|last|\w+imum|\w{3,}est|at what)s?\b"
)

_REQUEST = _pattern(
    rf"\bhow (?!(?:{_AUXILIARY}|to|about|come)\b)[a-z](?![^.?]*!)"
    r"|\b(?:find|calculate|work out|determine|compute|evaluate|estimate|solve|simplify)\b"
)
_UNKNOWN = _pattern(
    r"\b(?:an?|one|two|three|\d|some|another|the) (?:\w+ ){0,2}(?:number|integer|digit)s?\b(?! of| \d)|\b[xy]\b(?!-)"
    r"|\b(?:sum|difference|product) of (?!\W*\d+ and)"
)
_UNFINISHED = _pattern(
    r"(?:\b(?:is|are|was|were|be|been|by|of|to|at|as|in|for|equals?|makes?|gives?|what)|:)\W*(?:\( ?[a-z .]+\)\W*)?$"
)
_CALCULATION = _pattern(
    rf"(?!.*\b(?:{_AUXILIARY})\b)\W*(?:(?:the |an? )?(?:{_OPERATION})\b"  # The average of 3 and 5
    rf"|\d.*\b(?:(?:{_OPERATION}|off?|less|than|over|away|with)\W+\d|(?:in|to|as) \D+$|squared|cubed)"  # 15% of 80
    r"|(?:\w+ )?\W?\d.*\b(?:from|by|to|into|among|between)\b.*\d|[a-z]+ \d\S* and \d)"  # Deduct 5 from 9
)
_ORDER = (
    r"(?:(?:^\W*|[,;:)] *)(?:(?:then|now|so) )?|\b(?:please|you|help \w+(?: to)?) )"
    r"(?:add|subtract|take|multiply|divide|share|split|increase|decrease|reduce|double|triple|halve|square|round|count"
    r"|express|convert|change|write|give|state|tell|show|identify|name|list|figure|complete|fill|use|make|get|obtain)\b"
    r"|\bI (?:need|want)(?= the| to know)"
)
_QUESTION = _pattern(
    rf"(?:{_ORDER}|\b(?:at )?what|\bhow\b|^which\b|\bwhen will\b).*|\b(?:which|when)\b.*\?"
    rf"|^(?!\W*(?:who|why|where|{_AUXILIARY})\b(?! you| am i)).*\?"
)
_ABOUT_AN_OBJECT = _pattern(r"(?:what|which|how) (?!(?:is|are|was|were|will|would|s)\b)\w")
_PRONOUN = _pattern(r"\b(?:it|its|this|that|they|them|their|he|his|she|her|each)\b")
_NO_QUANTITY = _pattern(r"\W*(?:\S+ ){1,4}?(?:colou?rs?|names?|favou?rite|kind|happen\w*|doing|(?:day|time) is it)\b")

_HOW_MANY = _pattern(r"\bhow many\b")
_MEASURES = _pattern(
    r"\b(?:average|mean|per|times|square|cubic|(?:milli|centi|kilo)?(?:met(?:er|re)|gram|lit(?:er|re))s?|[kcm]?[mgl]"
    r"|(?:second|minute|hour|day|week|month|year|mile|yard|pound|ounce|ton|tonne|gallon|quart|pint|cup|acre|hectare"
    r"|degree|dollar|euro|rupee|cent|kilo|unit|calorie|\w*spoon)s|inches|feet|percent|lbs?|oz|ft)\b"
)


@cache
def _vocabulary() -> frozenset[str]:
    return frozenset(word for path in PLAIN_FILES for word in _WORD.findall(path.read_text(encoding="utf-8").lower()))


def is_english(text: str) -> bool:
    words = {word for word in _WORD.findall(text.lower()) if len(word) > 1}
    return 2 * len(words & _vocabulary()) > len(words)


def asks_for_a_number(text: str) -> bool:
    """Whether it asks how much, says to calculate, tells of an unknown, breaks off, or is a bare calculation.

    Any other question or order counts if it is about a quantity.
    """
    text = " ".join(text.split())
    if _REQUEST.search(text) or _UNKNOWN.search(text) or _UNFINISHED.search(text[-80:]):
        return True
    sentences = _SENTENCE_END.split(text)
    if len(sentences) == 1 and _CALCULATION.match(text):
        return True
    return any(_is_about_a_quantity(found[0], text) for found in map(_QUESTION.search, sentences) if found)


def _is_about_a_quantity(question: str, text: str) -> bool:
    """No list holds every quantity, so it will do that the question takes up the story, as in "What is her fine?"."""
    if _QUANTITY.search(question) or _MEASURES.search(question):
        return True
    if _NO_QUANTITY.match(question):
        return False
    words = _WORD.findall(question)
    if _ABOUT_AN_OBJECT.match(question):  # A person is not enough here: "What does Tom like?"
        words = [word for word in words if word.islower()]
    elif _PRONOUN.search(question):
        return True
    stems = {word[:4] for word in _WORD.findall(text.replace(question, "").lower())}
    return any(word[:4] in stems for word in set(map(str.lower, words)) - _FUNCTION_WORDS if len(word) > 2)


def asks_for_a_count(text: str) -> bool:
    """Whether it asks "how many" of something that comes whole, and not of a unit, a rate or a mean."""
    for sentence in _SENTENCE_END.split(text):
        if asked := _HOW_MANY.search(sentence):
            return not _MEASURES.search(re.split(r"\b(?:if|when|in|for|with|after)\b", sentence[asked.end() :])[0])
    return False
