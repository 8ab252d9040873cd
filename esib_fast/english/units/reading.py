"""The units of a text: that of each quantity, and the one that is asked for. The quantities stay as they were read."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from esib_fast.data import Problem
from esib_fast.english.units.mentions import (
    AFTER_CLOCK,
    ALSO_WORDS,
    CLOCK,
    OCCASIONS,
    PERIODS,
    SPEEDS,
    Mention,
    find_mentions,
)
from esib_fast.english.units.table import COINS, HOURS, UNITS, is_exact, size

_PREFIXES = frozenset([*"$£€₹", "rs", "inr", "usd", "gbp", "eur"])
_MORE = r"(?:(?:more|fewer|less|extra|additional|other|total|whole|full|complete|further) )*"
_GAP = re.compile(rf"[ \u00a0-]*{_MORE}")
_GAP_AFTER_SHARE = re.compile(r"[ -](?:of )?an?[ -]")
_INCH_GOES_ON = re.compile(r" ?(?:[.,;?)=×+]|$|(?:by|x|long|wide|tall|high|deep|thick|of|and|to|into|from|in|is)\b)")
_PER = re.compile(r"(?:/ ?|\b(?:per|each|every|(?P<article>an?|one|1))[ -](?:single |whole |full )?)\Z")
_BEFORE_PER = re.compile(r" ?(?:(?!(?:and|for|in|with|is|are)\b)[a-z]+ ){0,1}")
_NO_NOUN = re.compile(r" ?(?:[.,;?!)]|$|(?:and|or|to|by|on|in|at|for|from|but|so|more|less|the|then)\b)")
_JOINT = re.compile(r"\.?,? ?(?:and )?")
_OWN_CLAUSE = re.compile(
    r"(?:,|\band) \S+ ?[^\W\d]*(?: of(?: [a-z]+){1,2})? (?:is|are|was|were|has|have|had|gets?|go|goes|[a-z]{2,}ed)\b"
    r"|, \S+ [a-z]+ (?:each|of)\b"
)
_SENTENCE_END = re.compile(r"[.?!](?<!\brs\.)\s+(?=\D)|[?!]")
_REQUEST = re.compile(
    r"\b(?:how|what|find|calculate|work out|determine|compute)\b|(?:^|[.,:] )(?:convert|change|express|write)\b|[=_?]"
)
_HOW_MANY = re.compile(rf"\b(?:how many|(?:(?:what|find|calculate)(?: \w+){{0,3}}) number of) {_MORE}")
_ALSO_ASKED = re.compile(rf",? and {_MORE}")
_IN_UNIT = re.compile(r"(?:\b(?:in|into|to|as) |[(_?=] ?|\bhow much )\Z")
_COUNTED = re.compile(
    r"(?:(?!(?:of|do|did|will|can|are|were|would|in|to)\b)[a-z]+ ){0,2}?"
    r"((?!(?:does|was|has|is|his|this|less)\b)[a-z]+[^\W_su]s|children|people|men|women|fish|sheep|teeth|mice)\b"
    r"(?! (?!(?:does|was|has|is|his|this|as|less|across)\b)[a-z]+s\b)"  # Sports bags are no sports.
)
_ASKS_FOR = {
    "time": re.compile(
        r"\b(?:how (?:much (?:more |less )?time|old)|how (?:long|much longer)\b.*\b(?:take|last|spend))"
    ),
    "mass": re.compile(r"\b(?:weighs?|weight|mass|heavy|heavier)\b"),
    "length": re.compile(r"\b(?:how (?:far|tall|high|wide|deep)|distance|perimeter|area|volume)\b"),
    "money": re.compile(
        r"\b(?:money|costs?|pay|paid|spen[dt]|price|change|earn|earned|worth|value|save|profit|charge)\b"
        r"|\bhow much (?:more |less )?(?:do|does|did|is|was|will|has|have)\b"
    ),
}
_SHAPE = re.compile(r"(?:\S+ ){1,4}?(area|volume|perimeter|length|width|height|side|radius|far|long|wide|tall|high)\b")
_BEFORE_CLOCK = re.compile(
    r"\b(?:(?P<is>is|was)|at|from|to|until|till|by|and|between|before|after|since|now"
    r"|(?:read|show|leave|depart|arrive|start|end)s) \Z"
)
_HALF_OF_DAY = re.compile(
    r"(?: ?o ?['’] ?clock)? ?(?:(?P<am>a\.? ?m\b|in the morning)|p\.? ?m\b|in the (?:afternoon|evening))"
)
_SOME_DAYS = re.compile(
    r"\b(?:(?:mon|tues|wednes|thurs|fri|satur|sun|week)day|weekend|work(?! out)|earn|wage|job|shift|school|lesson)"
)
_ABOUT_TIME = re.compile(r"\b(?:at \d\d? ?:|(?:time|when|long|min|minute|hour|clock|late|early|until)s?\b)")
_MAY_TELL_TIME = re.compile(r":|clock|m(?<=[ap]m)\b|m(?<=[ap]\.m)|m(?<=[ap]\. m)")
_RATIO = re.compile(r"\b(?:ratios?|scale|odds|score[sd]?|proportion)\b")


@dataclass
class Measure:
    """What the text says of one quantity."""

    unit: Mention | None = None
    per: Mention | None = None
    """As in `5 miles an hour`."""
    perhaps_per: list[Mention] = field(default_factory=list)
    """From further off in its sentence, as in `Each day, Tom runs 5 miles`."""
    is_bare: bool = False
    """Whether neither a unit nor a noun follows it."""
    perhaps_like: list[Measure] = field(default_factory=list)
    """Those whose words it may leave out, as in `a cat sleeps 15 hours a day and a dog 12`."""


class Compound(NamedTuple):
    """Quantities that are one amount, as `2 h 30 min` is, or one time of day."""

    slots: tuple[int, ...]
    words: str
    is_clock: bool = False
    ahead: int | None = None
    """The hours by which a 24-hour clock is ahead of it, if the text tells."""
    is_loose: bool = False
    """Whether its last part may begin another clause, as in `of 5 m, 40 cm is cut off`."""


class Reading:
    """Each unit that a text names belongs to a quantity, makes a rate of one, is asked for, or is just a word."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.values = problem, problem.values
        text = problem.text.lower()
        self.text = text if len(text) == len(problem.text) else "".join(one.lower()[0] for one in problem.text)
        self._starts = [one.start for one in problem.quantities]
        self._sentences = [match.end() for match in _SENTENCE_END.finditer(self.text)]
        self._question = self._question_start()
        self.question = self.text[self._question :]
        self.measures = [Measure() for _ in problem.quantities]
        self.asked: list[Mention] = []
        self.asked_per: list[Mention] = []
        self.wholes: list[Mention] = []
        """What there is one of, as in `pays with a dollar`."""
        self.is_schedule = False
        """Whether something happens each day, week or month."""
        self.compares_counts = False
        """As `how many more cups than teaspoons` does."""
        how_many = list(_HOW_MANY.finditer(self.text, self._question))
        self._after_how_many = [match.end() for match in how_many]
        self.mentions = [one for one in find_mentions(self.text) if self._place(one)]
        self.asks_for_a_count = bool(how_many) and not self.asked
        self.clocks = list(self._clocks()) if _MAY_TELL_TIME.search(self.text) else []
        self._fill_in()

    @cached_property
    def named(self) -> dict[str, frozenset[str]]:
        """The units of each dimension. Coins bring the dollar with them, unless the text has other money."""
        named: dict[str, frozenset[str]] = {}
        for one in self.mentions:
            named[one.unit.dimension] = named.get(one.unit.dimension, frozenset()) | {one.unit.name}
        if (money := named.get("money")) and money <= COINS and money != {"penny"}:
            named["money"] |= {"dollar"}
        return named

    @cached_property
    def asked_dimension(self) -> str | None:
        if self.asked or self.asks_for_a_count:
            return self.asked[0].unit.dimension if self.asked else None
        return next((name for name, cue in _ASKS_FOR.items() if name in self.named and cue.search(self.question)), None)

    @cached_property
    def asked_powers(self) -> tuple[int, ...]:
        """Those of a length that the question allows."""
        shape = _SHAPE.match(self.question)
        return (1, 2, 3) if not shape else (2,) if shape[1] == "area" else (3,) if shape[1] == "volume" else (1,)

    @cached_property
    def has_hours_a_day(self) -> bool:
        """Then a day is an occasion, and not 24 hours."""
        rates = [(one.unit, [one.per, *one.perhaps_per]) for one in self.measures]
        rates += [(one, [*self.asked_per]) for one in self.asked]
        return any(unit and unit.unit.name in HOURS and any(map(_is_days, pers)) for unit, pers in rates)

    @cached_property
    def _has_days_off(self) -> bool:
        return bool(_SOME_DAYS.search(self.text))

    @cached_property
    def _equates_rates(self) -> bool:
        """As `one mile per hour is about 1.5 feet per second` does. Its 1.5 converts, though it reads as a speed."""
        rates = [
            (value, (self._sentence(start), one.unit.unit.dimension))
            for value, start, one in zip(self.values, self._starts, self.measures, strict=True)
            if one.unit and one.per
        ]
        return any(value == 1 and kind == other for (value, kind), (_, other) in pairwise(rates))

    def is_certain(self, first: str, second: str) -> bool:
        """Whether the table's ratio holds here. A week of work is not 7 days, and few do a thing for 24 hours a day."""
        if not is_exact(first, second) or self._equates_rates:
            return False
        if UNITS[first].systems != {"clock"} or {first, second} <= HOURS:
            return True
        has_rate = any(one.per and one.per.unit.dimension == "time" for one in self.measures)
        return not (self._has_days_off or (has_rate and HOURS & {first, second}))

    @property
    def counted(self) -> str | None:
        """The plural noun after `how many`."""
        found = self.asks_for_a_count and _COUNTED.match(self.text, self._after_how_many[0])
        return self.problem.text[found.start(1) : found.end(1)] if found else None

    @cached_property
    def compounds(self) -> list[Compound]:
        """Those of `clocks` too."""
        runs: list[list[int]] = []
        for slot, (first, second) in enumerate(pairwise(one.unit for one in self.measures)):
            if first and second and self._continues(slot, first, second):
                if not runs or runs[-1][-1] != slot:
                    runs.append([slot])
                runs[-1].append(slot + 1)
        clocks = {slot for one in self.clocks for slot in one.slots}
        amounts = [
            Compound(tuple(run), self.words(*run), is_loose=self._begins_clause(run[-1]))
            for run in runs
            if clocks.isdisjoint(run)
        ]
        return amounts + [one for one in self.clocks if len(one.slots) > 1]

    def words(self, *slots: int) -> str:
        """The text from the first of these quantities to the last, with their units."""
        spans = [one for slot in slots for one in (self.problem.quantities[slot], self.measures[slot].unit) if one]
        return " ".join(self.problem.text[min(one.start for one in spans) : max(one.end for one in spans)].split())

    def _begins_clause(self, slot: int) -> bool:
        return any(_OWN_CLAUSE.match(self.text, max(self._starts[slot] - len(joint), 0)) for joint in (", ", "and "))

    def _continues(self, slot: int, first: Mention, second: Mention) -> bool:
        large, small, per = first.unit, second.unit, self.measures[slot + 1].per
        return (
            large.dimension == small.dimension
            and (large.power, first.exponent, second.exponent) == (small.power, 1, 1)
            and large is not small
            and small.name not in COINS
            and large.name not in COINS
            and not (per and per.unit is large)  # 5 days, 8 hours a day
            and self.values[slot].denominator == 1
            and bool(
                _JOINT.fullmatch(self.text, max(first.end, self.problem.quantities[slot].end), self._starts[slot + 1])
            )
            and (first.start > self._starts[slot] or "and" not in self.text[first.end : second.start])
            and is_exact(large.name, small.name)
            and 0 < self.values[slot + 1] * size(small.name) < size(large.name)
        )

    def _question_start(self) -> int:
        """Where the last sentence that asks begins to ask. If none seems to, the last is taken for an order."""
        requests = [match.start() for match in _REQUEST.finditer(self.text)]
        worded = [start for start in requests if self.text[start] not in "=_?"]
        if not worded:
            return self._sentence(requests[-1] if requests else len(self.text.rstrip(". \n")) - 1)[0]
        first = self._sentence(worded[-1] + 2)[0]
        return next(start for start in worded if start + 2 >= first)

    def _sentence(self, position: int) -> tuple[int, int]:
        index = bisect_left(self._sentences, position + 1)
        bounds = [0, *self._sentences, len(self.text)]
        return bounds[index], bounds[index + 1]

    def _place(self, mention: Mention) -> bool:
        """Gives it its role. False if it is just a word."""
        text, start = self.text, mention.start
        word = mention.word
        slot = bisect_left(self._starts, start) - 1  # The last quantity before it.
        if word in _PREFIXES and slot + 1 < len(self._starts) and text[mention.end : self._starts[slot + 1]] in ". ":
            self.measures[slot + 1].unit = mention
            return True
        per = _PER.search(text, max(start - 16, 0), start)
        is_own = slot >= 0 and self.measures[slot].unit is None and self._follows(slot, mention)
        if is_own:
            self.measures[slot].unit = mention
            if not (per and self.values[slot] == 1):
                return True
        if word in SPEEDS:
            if slot >= 0 and (own := self.measures[slot].unit) and own.start == start:
                self.measures[slot].per = mention
            elif start >= self._question:
                (self.asked if mention.unit.name == SPEEDS[word][0] else self.asked_per).append(mention)
            return True
        if per or word in PERIODS:
            is_word = word in ("in", "c") or (word == "s" and text[start - 1] != "/") or word.startswith("quarter")
            if not is_word:
                self._make_rates(mention, per, slot - is_own)
            return is_own or not is_word
        if word in ALSO_WORDS or word in OCCASIONS:
            return False
        if start < self._question and not text.endswith("answer in ", 0, start):
            return False
        self.compares_counts |= bool(self.asked) and text.endswith(" than ", 0, start) and word == mention.unit.plural
        is_asked = start in self._after_how_many or (
            not self._after_how_many
            and mention.unit.name not in COINS
            and word != mention.unit.singular
            and bool(_IN_UNIT.search(text, max(start - 10, 0), start))
        )
        is_asked |= bool(self.asked) and bool(_ALSO_ASKED.fullmatch(text, self.asked[-1].end, start))
        if is_asked:
            self.asked.append(mention)
        return is_asked

    def _follows(self, slot: int, mention: Mention) -> bool:
        """Whether it is the unit of that quantity."""
        text, quantity = self.text, self.problem.quantities[slot]
        word, spelling = mention.word, text[quantity.start : quantity.end]
        if mention.start < quantity.end:  # two days and a half
            return mention.end < quantity.end and not word.startswith(("quarter", "second"))
        if (
            word in PERIODS
            or word in OCCASIONS
            or "%" in spelling
            or spelling.endswith(("cent", "th", "third")) > ("-" in spelling)
        ):
            return False
        if word in ("s", "c") and (mention.start > quantity.end) == (word == "c"):  # the 1990s, 20 C
            return word == "s" and quantity.value % 10 != 0
        if word == "in" and not _INCH_GOES_ON.match(text, mention.end):
            return False
        is_share = quantity.value.denominator > 1 and "." not in spelling
        gaps = (_GAP, _GAP_AFTER_SHARE) if is_share or text.startswith(" of", quantity.end) else (_GAP,)
        return any(gap.fullmatch(text, quantity.end, mention.start) for gap in gaps)

    def _make_rates(self, mention: Mention, per: re.Match[str] | None, slot: int) -> None:
        """`slot` is the last quantity before it."""
        first, last = self._sentence(mention.start)
        self.is_schedule |= _is_days(mention)
        if slot >= 0 and self._starts[slot] >= first and (per is None or per["article"] not in ("one", "1")):
            measure = self.measures[slot]
            end = max(self.problem.quantities[slot].end, measure.unit.end if measure.unit else 0)
            if measure.per is None and _BEFORE_PER.fullmatch(self.text, end, per.start() if per else mention.start):
                measure.per = mention
                last = mention.start
        if last != mention.start:
            if mention.start >= self._question or first <= self._question < last:
                self.asked_per.append(mention)
            elif per and per["article"] in ("a", "an"):
                self.wholes.append(mention)
        for start, measure in zip(self._starts, self.measures, strict=True):
            if first <= start < last:
                measure.perhaps_per.append(mention)

    def _fill_in(self) -> None:
        known = [one for one in self.measures if one.unit or one.per]
        for quantity, measure in zip(self.problem.quantities, self.measures, strict=True):
            if own := measure.unit:
                measure.perhaps_per += [one.per for one in known if one.per and one.unit and one.unit.unit is own.unit]
            elif not measure.per and _NO_NOUN.match(self.text, quantity.end):
                measure.is_bare, measure.perhaps_like = True, known

    def _clocks(self) -> Iterator[Compound]:
        """`9:30` is an hour and a minute, `7 pm` an hour, and the one number of `9.30 am` neither."""
        text, quantities = self.text, self.problem.quantities
        for slot, quantity in enumerate(quantities):
            match = CLOCK.match(text, quantity.start)
            end = match.end() if match else quantity.end
            lead_in = match and _BEFORE_CLOCK.search(text, max(quantity.start - 9, 0), quantity.start)
            if lead_in and lead_in["is"] and any(one.unit.name == "second" for one in self.asked):  # A song is 3:45.
                lead_in = None
            is_told = lead_in and _ABOUT_TIME.search(text) and not _RATIO.search(text)
            if self.measures[slot].unit or not (is_told or AFTER_CLOCK.match(text, end)):
                continue
            slots: Sequence[int] = range(slot, bisect_left(self._starts, end))
            for own, name in zip(slots, ("hour", "minute"), strict=False):
                self.measures[own].unit = Mention(UNITS[name], 1, quantities[own].start, quantities[own].end)
                self.mentions.append(Mention(UNITS[name], 1, end, end))
            hour, ahead = int(quantity.value), None
            if hour > 12 or text[quantity.start] == "0":
                ahead = 0
            elif half := _HALF_OF_DAY.match(text, end):
                ahead = hour % 12 - hour + (0 if half["am"] else 12)
            yield Compound(tuple(slots), self.problem.text[quantity.start : end], True, ahead)


def _is_days(mention: Mention | None) -> bool:
    return mention is not None and mention.unit.dimension == "time" and mention.unit.name not in HOURS
