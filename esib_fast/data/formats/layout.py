"""How a page of plain text is laid out: which lines carry on a problem, and which are only headings."""

import re
from dataclasses import dataclass
from itertools import groupby, pairwise

from esib_fast.data.characters import HAN_DIGITS
from esib_fast.data.numbers.quantities import find_quantities
from esib_fast.errors import InputError

_PAGE_WIDTH = 130  # no text is wrapped at more characters
_CLOSERS = " \t\"”'’)）*_"
_QUESTION_WORD = re.compile(
    r"多[少高长远大重久]|[几求哪]|计算|\b(?:how|what|(?-i:Who|Which)|find|calculate|compute|determine|work out)\b",
    re.IGNORECASE,
)
_ASKS = re.compile(
    rf"[?？]|{_QUESTION_WORD.pattern}|\b(?:which|solve|evaluate|simplify|add"
    r"|subtract|multiply|divide|halve|double|write|convert|express|round|estimate)\b",
    re.IGNORECASE,
)
_DANGLING = re.compile(
    r"(?:[,，、]|\b(?:an?|the|and|or|but|of|to|with|from|at|by|than|if|his|their|how|how many|how much))\Z"
)
_CALCULATION = re.compile(r"\d\s*[+*×÷=^]|\d\s+[-−x/]\s+\d|\A[-−\d\s/.()]+\Z")
_OPERATION = re.compile(
    r"\b(?:plus|minus|times|divided|multiplied|added|subtracted|take away"
    r"|squared|cubed|over|less|more|of|twice|power)\b|[加减乘除的]",
    re.IGNORECASE,
)
_AROUND_OPERATION = re.compile(
    r"\b(?:the|an?|and|by|to|from|than|sum|product|difference|quotient|average|mean|square|cube|root|percent)\b|[以上去倍]",
    re.IGNORECASE,
)
_SEQUEL = re.compile(r"(?:She|He|They|Then)\b|(?:How|What)\b\D*\Z")  # needs the story before it
_DIGITS = re.compile(r"\d+")
_NUMBER = re.compile(r"\d+(?:[.,/:]\d+)*")
# A rule, a page number, a blank for a name or a Markdown heading: never part of a problem.
FURNITURE = re.compile(
    r"(?:[-=_*~─—.·]\s?){3,}|#+ [^?？]{1,100}|(?i:page )\d+(?: ?(?:of|/) ?\d+)?|- ?\d+ ?-|第 ?\d+ ?页[^?？]{0,10}"
    r"|(?i:name|date|class|teacher|score|student|time allowed|instructions|directions|姓名|班级|日期) ?[:：_][^?？]*"
)
_SECTION = re.compile(
    r"[*\s]*(?:(?:worksheet|part|section|chapter|unit|week|lesson|grade|year|homework|quiz|test|level|set|sheet)"
    rf"\b ?#?(?:\d+|[A-H]\b|[IVX]+\b|:|\Z)|第.{{1,3}}(?:章|节|单元|部分|课)|[{HAN_DIGITS}]、)"
    r"|(?=[^，。．]{1,60}\Z).*(?:\b(?:worksheet|homework|quiz|problems|exercises|practice)\b|应用题|练习|试卷)",
    re.IGNORECASE,
)
_INSTRUCTION = re.compile(
    r"(?:solve|answer|read|complete|show|do|try)\b.{0,30}\b(?:problems?|questions?|following|work(?:ing)?)\b[^?]*",
    re.IGNORECASE,
)


def is_question(line: str) -> bool:
    return line.rstrip(_CLOSERS).endswith(("?", "？"))


def is_finished(line: str) -> bool:
    return line.rstrip(_CLOSERS).endswith(tuple("?？.．。!！=।؟"))


def has_digits(line: str) -> bool:
    return bool(_DIGITS.search(line))


def asks(text: str) -> bool:
    return bool(_ASKS.search(text) or _CALCULATION.search(text)) or _is_worded_calculation(text)


def _is_worded_calculation(text: str) -> bool:
    """`15% of 80` and `Twelve divided by four`: numbers and operations, and no other word."""
    if len(text) > 80 or not _OPERATION.search(text):
        return False
    try:
        quantities = find_quantities(text, words=True)
    except InputError:
        return False
    for quantity in reversed(quantities):
        text = f"{text[: quantity.start]} {text[quantity.end :]}"
    is_whole = len(quantities) > 1 or (len(quantities) == 1 and bool(re.search("(?i)square|cube", text)))
    return is_whole and not re.search(r"\w", _AROUND_OPERATION.sub("", _OPERATION.sub("", text)))


def _is_whole(line: str) -> bool:
    """Whether a line is a problem by itself, with numbers and a question, however it begins and ends."""
    return has_digits(line) and bool(_QUESTION_WORD.search(line))


def _are_two_problems(line: str, following: str) -> bool:
    """A line that ends early and without a stop, with numbers enough of its own, above one that is whole as well."""
    have_numbers = all(len(_NUMBER.findall(one)) > 1 for one in (line, following))
    is_new = following[0].isupper() and _is_whole(following) and not _SEQUEL.match(following)
    return have_numbers and is_new and not is_finished(line) and len(line) < len(following)


@dataclass(slots=True)
class Layout:
    """What the first lines of a file show of its habits. Without evidence, each line is a problem."""

    title: str = ""  # the first line, if it stands alone and is no sentence
    punctuated: bool = False  # problems end in a question mark or a full stop
    wrapped: bool = False  # lines break in the middle of sentences
    line_each: bool = False  # many lines, of which hardly any breaks off
    paragraphs: bool = False  # blank lines set the problems apart

    @classmethod
    def of(cls, sample: list[str]) -> "Layout":
        stripped = [line.strip() for line in sample]
        blocks = [list(block) for filled, block in groupby(stripped, bool) if filled]
        lines = [line for block in blocks for line in block]
        if not lines:
            return cls()
        # Where most lines ask nothing, a problem may take many of them.
        lines_per_end = 15 if 2 * sum(map(asks, lines)) < len(lines) else 5
        layout = cls(punctuated=lines_per_end * sum(map(is_finished, lines)) >= len(lines))
        if len(blocks) > 1 and len(blocks[0]) == 1 and not is_finished(lines[0]) and is_finished(lines[-1]):
            layout.title = lines[0]
        pairs = [pair for block in blocks for pair in pairwise(block)]
        breaks = sum(layout.is_cut(line, line, following) for line, following in pairs)
        # Where no small letter shows a break, as in Chinese, a wrapped line still fills the width of the page.
        width = max(map(len, lines))
        full = sum(len(line) >= 0.8 * width > 12 and not is_finished(line) and not asks(line) for line, _ in pairs)
        breaks_off = 10 * breaks >= len(lines) or 4 * full >= len(lines)
        layout.wrapped = layout.punctuated and breaks_off and width <= _PAGE_WIDTH
        long = [block for block in blocks if len(block) > 1]
        layout.paragraphs = len(blocks) > 1 and 2 * sum(map(layout.is_one_problem, long)) > len(long)
        layout.line_each = len(lines) >= 20 and 20 * breaks < len(lines) and not (layout.wrapped or layout.paragraphs)
        return layout

    def is_one_problem(self, block: list[str]) -> bool:
        """Whether the lines between two blanks are one story, with no question mark before its end."""
        runs_on = not is_finished(block[0]) and is_finished(block[-1]) and (self.wrapped or not _is_whole(block[-1]))
        is_story = not asks(block[0]) and any(map(asks, block[-2:]))
        return (runs_on or is_story) and not any(map(is_question, block[:-1]))

    def is_cut(self, text: str, last_line: str, following: str) -> bool:
        """Whether `text` plainly breaks off in the middle of a sentence."""
        if is_finished(last_line) or not self.punctuated:
            return False
        if self.line_each and (asks(text) or last_line.endswith(("，", "、"))):
            return False
        if not self.wrapped and _is_whole(last_line) and _is_whole(following):
            return False
        return bool(_DANGLING.search(last_line[-12:])) or (following[0].islower() and not text[0].islower())

    def continues(self, text: str, last_line: str, following: str) -> bool:
        """Whether the line `following` carries on `text`, where no numbers mark the problems."""
        if self.is_cut(text, last_line, following):
            return True
        if self.line_each or not self.punctuated or self.is_heading(text):
            return False
        if not self.wrapped and _are_two_problems(text, following):
            return False
        is_open_story = has_digits(text) and not asks(text) and not text[0].islower() and len(last_line) <= _PAGE_WIDTH
        if not is_finished(last_line) and (self.wrapped or is_open_story):
            return True
        if asks(text):
            return self.paragraphs and (self.wrapped or not is_question(last_line))
        return (
            self.wrapped or self.paragraphs or (has_digits(text) and asks(following) and bool(_SEQUEL.match(following)))
        )

    def is_heading(self, text: str, in_list: bool = False) -> bool:
        """Whether a text without a marker is a title or an instruction. `in_list`: the problems have markers."""
        if not in_list and (not self.punctuated or len(text) > 80):
            return False
        numbers = len(_DIGITS.findall(text))
        if "?" in text or "？" in text or _CALCULATION.search(text) or (asks(text) and numbers > 1):
            return False
        if _INSTRUCTION.fullmatch(text) and (in_list or not numbers):
            return True
        if in_list:
            return numbers < 2 or not is_finished(text)
        if is_finished(text) or (asks(text) and (numbers or text != self.title)):
            return False
        is_short = len(text.split()) <= 6 and len(text) <= 50 and not re.search("[，。．]", text)
        looks_like_title = text == self.title or (is_short and (not numbers or text.isupper() or text.istitle()))
        return bool(_SECTION.match(text)) or (numbers < 2 and looks_like_title)
