"""What an English problem asks for, as far as its words alone tell."""

import re

_SENTENCE_END = re.compile(r"(?<=[.?!])\s+(?=\D)|(?<=[?!])\s+")
_HOW = r"how\s+(?:many|much|long|far|old|tall|high|wide|deep|heavy|fast|big|large|thick|often|soon|cold|warm|hot)\b"
_ORDERS = (
    "find|calculate|work out|figure out|determine|compute|evaluate|estimate|express|convert|change|solve|write|give"
    "|state|tell|show|identify|count|add|subtract|multiply|divide|share|split|increase|decrease|reduce|double|halve"
)
_REQUEST = re.compile(
    rf"{_HOW}|(?:^\W*|[,;:] *|\b(?:please|then|now|so|you|help \w+(?: to)?) |\bto (?=estimate))(?:{_ORDERS})\b"
    r"|(?:^\W*|[,;:] *)(?:what|which)\b|\b(?:what|which|when|how)\b.*\?|__"
    r"|\b(?:is|are|by|of|equals?) *(?:\?|\.\.\.|…)|^(?!\W*(?:is|are|was|were|do|does|did|has|have|can|will)\b).*\?",
    re.IGNORECASE,
)
_NO_NUMBER = re.compile(
    r"\b(?:what|which)(?: is| was| are| were|'s)?(?: \S+){0,2}? "
    r"(?:colou?rs?|names?(?= of| ?\?)|favou?rite|kind|flavou?r)\b"
    r"|^\W*(?:who(?! am i)|why|where)\b|^\W*(?:what|how)\b[^?]*!"
    r"|\bwhat (?:happen|a\b)|\bhow (?:are you|do you|does \w+ feel)",
    re.IGNORECASE,
)
_HOW_MANY = re.compile(r"\bhow many\b", re.IGNORECASE)
_MEASURES = re.compile(
    r"\b(?:average|mean|per|times|square|cubic|(?:milli|centi|kilo)?(?:met(?:er|re)|gram|lit(?:er|re))s?|[kcm]?[mgl]"
    r"|(?:second|minute|hour|day|week|month|year|mile|yard|pound|ounce|ton|tonne|gallon|quart|pint|cup|acre|hectare"
    r"|degree|dollar|euro|rupee|cent|kilo|unit|calorie|\w*spoon)s|inches|feet|percent|lbs?|oz|ft)\b",
    re.IGNORECASE,
)


def asks_for_a_number(text: str) -> bool:
    """Whether some sentence is a question or an order that a number could answer."""
    return any(
        re.search(_HOW, sentence, re.IGNORECASE) or (_REQUEST.search(sentence) and not _NO_NUMBER.search(sentence))
        for sentence in _SENTENCE_END.split(text)
    )


def asks_for_a_count(text: str) -> bool:
    """Whether it asks "how many" of something that comes whole, and not of a unit, a rate or a mean."""
    for sentence in _SENTENCE_END.split(text):
        if asked := _HOW_MANY.search(sentence):
            return not _MEASURES.search(re.split(r"\b(?:if|when|in|for|with|after)\b", sentence[asked.end() :])[0])
    return False
