"""What the words around an English number word say: that `one` is a pronoun, or that `point` begins a decimal."""

from collections.abc import Callable

from esib_fast.data.numbers.english_words import MEASURES, word_set

Around = Callable[[int], str]  # the lower-case word at an offset from the one in question, or ""

_DETERMINERS = word_set(
    "the a an this that each every any another some which his her their its my your our s no same per one"
)
_PREPOSITIONS = word_set("in for of on at by to after before within per over from than about only just exactly and")
_COPULAS = word_set("is was are were be equals")
_VERBS = _COPULAS | word_set(
    "has had holds held costs cost weighs weighed takes took contains measures travels goes does gets can will lasts"
)
_ADJECTIVES = word_set(
    "big bigger biggest small smaller smallest large larger largest little tiny huge medium long longer longest short"
    " shorter shortest tall taller tallest wide wider narrow thick thin heavy heavier heaviest light lighter lightest"
    " old older oldest young younger youngest elder eldest new newer newest fast faster fastest slow slower slowest"
    " cheap cheaper cheapest expensive good better best bad first second third fourth fifth last next previous middle"
    " same different similar original full empty round square red blue green yellow black white brown pink purple"
    " orange grey gray"
)
_TIMES_OF_DAY = word_set(
    "morning afternoon evening monday tuesday wednesday thursday friday saturday sunday summer winter autumn"
)
_PERIODS = _TIMES_OF_DAY | word_set("day night weekend week month year time")
_WEATHER = word_set("fine sunny rainy snowy windy cold hot warm busy beautiful")
_MODALS = word_set("can could must should would may will does")
_DEEDS = word_set("buy make get pay save spend earn need take add choose pick find have fill cut use travel arrange")
_SUBJECTS = word_set("i you he she we they")
_MAKES_IT_A_SPAN = _VERBS | word_set(
    "s ' ’ of and or later earlier after before ago from in on at per around more less equals consists makes"
)
_LASTING = _PREPOSITIONS - {"and"} | word_set("takes took take spends spent lasts lasted every")


def is_pronoun(word: Around, hyphenated: bool, count_idioms: bool) -> bool:
    """`the one`, `each one`, `one another`, and the `one` of an idiom unless those are counted."""
    follows = word(-1) in ("the", "each", "no", "which", "this", "that", "every", "any", "another", "other")
    return word(1) == "another" or (not hyphenated and (follows or (not count_idioms and _is_idiom(word))))


def _is_idiom(word: Around) -> bool:
    """`the small one holds`, `can one buy`, `one by one`, `One day Ann picks`; not `gave Tom one` or `in one day`."""
    if word(-1) in _ADJECTIVES and not _DETERMINERS.isdisjoint(map(word, (-2, -3, -4))):
        return word(1) not in MEASURES
    if word(-2) in _DETERMINERS and word(-1).isalpha() and word(1) in _VERBS - {"can"}:  # the wooden one holds
        return not word(-1).endswith("s") and word(-1) not in _PREPOSITIONS
    if (word(-1) in _MODALS and word(1) in _DEEDS) or (word(1) in _MODALS and word(2) in _DEEDS):
        return True
    if (word(1), word(2)) == ("by", "one") or (word(-2), word(-1)) == ("one", "by"):
        return True
    return _sets_the_scene(word)


def _sets_the_scene(word: Around) -> bool:
    period = 2 if word(1) in _WEATHER else 1
    if word(period) not in _PERIODS or word(-1) in _LASTING:
        return False
    after = word(period + 1)
    if word(period) in _TIMES_OF_DAY or period == 2 or after in _SUBJECTS:
        return True
    if any((word(at), word(at + 1)) == ("the", "next") for at in range(2, 9)):  # 6 one day and 9 the next
        return True
    opens = word(-1) in ("", ".", "!", "?", '"', "“", "then", "but", "so")
    is_place = after in ("in", "on", "at") and word(period) in ("day", "night")  # One day at school
    return opens and bool(after) and (is_place or after not in _MAKES_IT_A_SPAN)


def begins_decimal(word: Around) -> bool:
    """Whether `point`, before a digit's name, is no noun as in `at that point five left` or `from point two`."""
    if word(-1) in _DETERMINERS:
        return word(-1) == "a" and "percent" in (word(2), word(3))
    if word(-1) in ("at", "from", "decimal", "match", "set", "game", "starting"):
        return False
    return word(-2) not in _DETERMINERS or word(-1) in _COPULAS | _PREPOSITIONS or word(-1).endswith(("s", "ed"))


def is_measure(word: str) -> bool:
    return not MEASURES.isdisjoint([word, word.removesuffix("s"), word.removesuffix("es")])
