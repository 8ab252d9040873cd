"""What `data check` finds out about a file, in one pass that keeps no problem in memory."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

from esib_fast.algebra import (
    Equation,
    Expression,
    Number,
    Status,
    bind_slots,
    format_number,
    gold_agrees,
    leaves,
    solve_equations,
)
from esib_fast.data.problem import Problem

_COMMONEST_CONSTANTS = 20
_NOT_LETTERS = re.compile(r"[^\w#]+")


@dataclass(frozen=True, slots=True)
class _Place:
    id: str
    line: int
    source: str


@dataclass(slots=True)
class _Texts:
    """The first record with each text, and with each wording: the text without its numbers and punctuation."""

    exact: dict[int, _Place] = field(default_factory=dict)
    wordings: set[int] = field(default_factory=set)

    def add(self, keys: tuple[int, int], place: _Place) -> None:
        self.exact.setdefault(keys[0], place)
        self.wordings.add(keys[1])


@dataclass(slots=True)
class _Matches:
    """The records that repeat something in `texts`."""

    texts: _Texts = field(default_factory=_Texts)
    pairs: list[tuple[_Place, _Place]] = field(default_factory=list)
    same_wording: int = 0

    def look_up(self, keys: tuple[int, int], place: _Place) -> None:
        if earlier := self.texts.exact.get(keys[0]):
            self.pairs.append((place, earlier))
        self.same_wording += keys[1] in self.texts.wordings

    def summary(self) -> dict[str, Any]:
        pairs = [{"id": own.id, "line": own.line, "same_as": other.id} for own, other in self.pairs]
        return {"same_text": len(pairs), "same_wording": self.same_wording, "records": pairs}


def check_problems(problems: Iterable[Problem], against: Iterable[Problem] | None = None) -> dict[str, Any]:
    """The report on `problems`, ready for JSON; docs/data.md describes its fields."""
    duplicates, overlap = _Matches(), _Matches()
    for other in against or ():
        if not other.text_error:
            overlap.texts.add(_keys(other), _Place(other.id, other.line, other.source))
    counts: Counter[str] = Counter()
    constants: Counter[Fraction] = Counter()
    lengths: dict[str, Counter[int]] = {"characters": Counter(), "numbers": Counter(), "equation_symbols": Counter()}
    issues: list[tuple[_Place, str | None]] = []
    for problem in problems:
        place = _Place(problem.id, problem.line, problem.source)
        verdict, reason = _judge(problem)
        counts[verdict] += 1
        if reason or verdict == "unlabelled":
            issues.append((place, reason))
        if problem.text_error:
            continue
        keys = _keys(problem)
        duplicates.look_up(keys, place)
        duplicates.texts.add(keys, place)
        overlap.look_up(keys, place)
        lengths["characters"][len(problem.text)] += 1
        lengths["numbers"][len(problem.quantities)] += 1
        if problem.equations:
            symbols, literals = _measure_label(problem)
            constants.update(literals)
            lengths["equation_symbols"][symbols] += 1
    labelled = counts["agrees"] + counts["disagrees"] + counts["unanswered"]
    # A file of bare texts is fine for solving; among labelled records, one without an equation is an oversight.
    listed = [(place, reason or "no equation") for place, reason in issues if reason or labelled]
    report = {
        "records": counts.total(),
        "usable": labelled or counts["unlabelled"],
        "labelled": labelled,
        "gold_agree": counts["agrees"],
        "gold_disagree": counts["disagrees"],
        "issues": [{"id": at.id, "line": at.line, "reason": reason, "file": at.source} for at, reason in listed],
        "constants": {format_number(value): count for value, count in constants.most_common(_COMMONEST_CONSTANTS)},
        "lengths": {name: dict(_percentiles(counter)) for name, counter in lengths.items() if counter},
        "duplicates": duplicates.summary(),
    }
    return report if against is None else report | {"overlap": overlap.summary()}


def _judge(problem: Problem) -> tuple[str, str | None]:
    if problem.error:
        return "faulty", problem.error
    if not problem.equations:
        return "unlabelled", None
    values = problem.values
    if problem.answers and gold_agrees(problem.equations, values, problem.answers):
        return "agrees", None
    result = solve_equations(problem.equations, values)
    if result.status is Status.INVALID:
        return "faulty", f"equation: {result.error}"
    if result.error:
        return "disagrees" if problem.answers else "unanswered", f"equation: {result.error}"
    if not problem.answers:
        return "unanswered", None
    return "disagrees", f"the equation gives {_show(result.answers)}, but the answer is {_show(problem.answers)}"


def _measure_label(problem: Problem) -> tuple[int, set[Fraction]]:
    """The number of symbols in a label, and its constants: the literals that are not in the text."""

    def operands(equations: Iterable[Equation]) -> list[Expression]:
        return [leaf for equation in equations for side in (equation.left, equation.right) for leaf in leaves(side)]

    # Pairs of integers hash far faster than fractions, and binding matters only where 2/5 or 3*12 is one quantity.
    in_text = {quantity.value.as_integer_ratio() for quantity in problem.quantities}
    found = operands(problem.equations)
    literals = {
        leaf.value for leaf in found if isinstance(leaf, Number) and leaf.value.as_integer_ratio() not in in_text
    }
    if len(literals) > 1 or (literals - {1} and any(denominator > 1 for _, denominator in in_text)):
        found = operands(bind_slots(problem.equations, problem.values))
        literals = {leaf.value for leaf in found if isinstance(leaf, Number)}
    return 2 * len(found) - len(problem.equations), literals


def _show(values: Iterable[Fraction]) -> str:
    return ", ".join(f"{float(value):.10g}" if abs(value) < 10**300 else "over 1e300" for value in values)


def _keys(problem: Problem) -> tuple[int, int]:
    """Hashes of the text and of its wording. With 64 bits, a million records collide once in 30 million files."""
    text, position, parts = problem.text, 0, []
    for quantity in problem.quantities:
        parts.append(text[position : quantity.start])
        position = quantity.end
    wording = _NOT_LETTERS.sub("", "#".join([*parts, text[position:]]).lower())
    return hash(problem.identity), hash(wording)


def _percentiles(counter: Counter[int]) -> Iterator[tuple[str, int]]:
    ordered = sorted(counter.elements())
    for name, share in ("median", 0.5), ("p99", 0.99), ("max", 1):
        yield name, ordered[min(int(share * len(ordered)), len(ordered) - 1)]
