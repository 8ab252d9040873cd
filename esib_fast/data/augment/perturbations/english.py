"""Perturbations of English texts. Each gives None where it cannot tell that it does what it says."""

import random
import re
from functools import partial
from itertools import pairwise

from esib_fast.data.augment.names import renamed
from esib_fast.data.augment.perturbations.parts import Span, can_spare, idle_numbers, quantities_in, swapped
from esib_fast.data.augment.sentences import distractor_at, moved_question, sentence_starts
from esib_fast.data.problem import Problem

_pattern = partial(re.compile, flags=re.IGNORECASE)

_ASKS = _pattern(
    r"\b(?:(?:for|in|at|by|after|on|to|with|about) )?(?:how|what|find|calculate|determine|compute|work out)\b"
)
_PRONOUN = _pattern(r"\b(?:he|him|his|she|her|hers|it|its)\b")
_ANY_PRONOUN = _pattern(rf"{_PRONOUN.pattern}|\b(?:they|them|their)\b")
_POINTS_BACK = _pattern(rf"{_ANY_PRONOUN.pattern}|\b(?:then|this|these|those|after\w*|former|latter|other|that (?=\W))")
_BY_PLACE = _pattern(r"\b(?:former|latter|first|second|third|last|next|respectively|other)\b")
# Words that take their sense from what went before.
_LEANS_BACK = _pattern(
    rf"{_ANY_PRONOUN.pattern}|\b(?:this|that|these|those|such|same|another|others?|rest|former|latter|both"
    r"|then|later|next|after|afterwards?|before|now|again|also|too|still|already|only|but|so|however|if|when|while"
    r"|left|remain\w*|additional|extra|finally|total|altogether|together|in all)\b"
    r"|\b(?:more|less|fewer|\w+er)\b(?<!number)(?!.*\bthan\b)(?= ?[.,]| and\b)|\b(?:more|less|fewer)\b(?!.*\bthan\b)"
    r"|^\W*(?:and|each|every|\d)|\bas (?:many|much)\b(?!.*\bas\b)"
)
_STATE = "has|have|is|are|(?:cost|weigh|hold|contain|own|need)s?"
_VERB = _pattern(
    rf"\b(?:{_STATE}|(?!hundred)\w{{2,}}[^e\W]ed|had|was|were|ate|bought|brought|built|caught|did|drank"
    r"|drew|drove|found|gave|got|grew|lost|made|paid|put|ran|read|rode|saw|sold|spent|swam|took|won|wrote|will|would"
    r"|(?:buy|eat|find|get|give|lose|make|pick|sell|take|want)s?|(?:(?<=is )|(?<=are )|(?<=was )|(?<=were ))\w+ing)\b"
)
# A number that is not followed by what it counts, as in "Ann has 3."
_BARE_NUMBER = _pattern(
    r"(?:(?<![$\d.,])(?<!\$ )\d[\d.,]*+|\b(?:one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen)\b)"
    r" ?(?:[^\w\s]|$|(?:and|in|on|to|of|for|from|at|by|were|are)\b)"
)
# "Sally picked 7 lemons and Mary picked 9 lemons"
_ALIKE = _pattern(
    r"(?P<first>[a-z]+ (?P<verb>[a-z]+) \d[\d.,]* (?P<things>[a-z]+(?: [a-z]+)?))(?: ?, (?:and )?| and | while )"
    r"(?P<second>[a-z]+ (?P=verb) \d[\d.,]* (?P=things))\b"
)
_KIND = _pattern(r"\b(?P<asked>how many )?(?:book|cake)s?\b")
_NO_NOUN = _pattern(r"\bhow (?!many (?!(?:more|less|fewer|are|were|is|was|do|does|did|will|would|can|has|have|of)\b))")


def without_question(problem: Problem, rng: random.Random) -> str | None:
    """A condition before the question stays: "If he eats 6, how many are left?" becomes "If he eats 6."."""
    text, last = problem.text, sentence_starts(problem)[-1]
    asked = _ASKS.search(text, last)
    if (
        not asked
        or "?" in text[: asked.start()]
        or _ASKS.search(text, 0, last)
        or not can_spare(problem, asked.start())
    ):
        return None
    if not quantities_in(problem, (last, asked.start())):
        return text[:last].rstrip()
    rest = re.sub(r"(?:[\s,;:]|\b(?:then|and|so)\b)+$", "", text[: asked.start()])
    return rest if rest.endswith(".") else rest + (" ." if re.search(r" [.?](?: |$)", text) else ".")


def with_question_first(problem: Problem, rng: random.Random) -> Problem | None:
    """Not "How many has he then?", which would point at nothing, or at the story's beginning."""
    return None if _POINTS_BACK.search(problem.text, sentence_starts(problem)[-1]) else moved_question(problem, rng)


def with_distractor(problem: Problem, rng: random.Random) -> Problem | None:
    """Only where the text does not go on with "he", "3 more" or "How many?", which would take up the new sentence."""
    text = problem.text

    def is_free(start: int, end: int) -> bool:
        if not start:
            return not _ANY_PRONOUN.match(text)
        leans = any(one.search(text[start:end]) for one in (_LEANS_BACK, _BARE_NUMBER, _NO_NOUN))
        return not leans and not _ANY_PRONOUN.search(text, end)

    places = [start for start, end in _sentences(problem) if is_free(start, end)]
    return distractor_at(problem, rng, places, idle_numbers(problem)) if places else None


def reordered(problem: Problem, rng: random.Random) -> str | None:
    """Two neighbouring statements change places, if both tell how things are, or both tell of the same action."""
    text, sentences = problem.text, _sentences(problem)
    pairs = [pair for pair in pairwise(sentences) if _are_independent(problem, *pair)]
    for start, _ in sentences:
        alike = _ALIKE.match(text, start)
        if alike and _VERB.fullmatch(alike["verb"]) and not _LEANS_BACK.search(alike[0].replace(" while ", " ")):
            pairs.append((alike.span("first"), alike.span("second")))
    pairs = [
        (first, second)
        for first, second in pairs
        if not (_PRONOUN.search(text, second[1]) or _BY_PLACE.search(text, second[1]))
        and not _BARE_NUMBER.search(text, second[1])
    ]
    return swapped(text, *rng.choice(pairs)) if pairs else None


def with_other_names(problem: Problem, rng: random.Random) -> Problem | None:
    """In "Lucy has 7 comics and 5 atlases. How many books has she?", no other word would take in both."""
    kind = _KIND.search(problem.text)
    return None if kind and kind["asked"] else renamed(problem, rng)


def _sentences(problem: Problem) -> list[Span]:
    starts = [*sentence_starts(problem), len(problem.text)]
    return [(start, start + len(problem.text[start:end].rstrip())) for start, end in pairwise(starts)]


def _are_independent(problem: Problem, *spans: Span) -> bool:
    sentences = [problem.text[start:end] for start, end in spans]
    quantities = [quantities_in(problem, span) for span in spans]
    if not all(quantities) or not all(one.endswith(".") for one in sentences):
        return False
    if any(pattern.search(one) for one in sentences for pattern in (_LEANS_BACK, _BARE_NUMBER, _ASKS)):
        return False
    words = [re.findall(r"[a-z]+", one.lower()) for one in sentences]
    if words[0] == words[1] or re.search(r"\b(?:has|have|had) to\b", " ".join(sentences)):
        return False
    first, second = ({verb.lower() for verb in _VERB.findall(one)} for one in sentences)
    if first and second and all(re.fullmatch(_STATE, verb) for verb in first | second):
        return True
    # Of two changes, one by a share or a factor depends on which came first.
    by_share = any(
        one.value.denominator > 1 and not re.fullmatch(r"[\d.,]+", problem.text[one.start : one.end])
        for own in quantities
        for one in own
    )
    return bool(first) and first == second and not by_share and not {"times", "twice"} & {*words[0], *words[1]}
