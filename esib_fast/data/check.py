"""What `data check` finds out about a file, in one pass that keeps no problem in memory."""

from collections import Counter
from collections.abc import Iterable, Iterator
from fractions import Fraction

from msgspec import Struct, field

from esib_fast.algebra import Number, Status, bind_slots, format_number, gold_agrees, solve_equations
from esib_fast.algebra.expression import system_leaves
from esib_fast.data.problem import Problem
from esib_fast.data.sameness import fingerprint

_COMMONEST_CONSTANTS = 20


class Issue(Struct):
    id: str
    line: int
    reason: str
    file: str


class Repeat(Struct):
    id: str
    line: int
    same_as: str


class Matches(Struct):
    """The records that repeat a problem or its wording, as `sameness` has it."""

    same_text: int = 0
    same_wording: int = 0
    records: list[Repeat] = field(default_factory=list)


class Report(Struct, omit_defaults=True):
    """docs/outputs.md describes the fields."""

    records: int
    usable: int
    labelled: int
    gold_agree: int
    gold_disagree: int
    issues: list[Issue]
    doubts: list[Issue]
    constants: dict[str, int]
    lengths: dict[str, dict[str, int]]
    duplicates: Matches
    overlap: Matches | None = None


class _Index:
    """The first id with each text, each wording, and the `matches` of the problems that were looked up."""

    def __init__(self) -> None:
        self.matches = Matches()
        self._ids: dict[int, str] = {}
        self._wordings: set[int] = set()

    def add(self, problem: Problem, text: int, wording: int) -> None:
        self._ids.setdefault(text, problem.id)
        self._wordings.add(wording)

    def look_up(self, problem: Problem, text: int, wording: int) -> None:
        if text in self._ids:
            self.matches.records.append(Repeat(problem.id, problem.line, self._ids[text]))
            self.matches.same_text += 1
        self.matches.same_wording += wording in self._wordings


def check_problems(problems: Iterable[Problem], against: Iterable[Problem] | None = None) -> Report:
    earlier, others = _Index(), _Index()
    for other in against or ():
        if not other.text_error:
            others.add(other, *_keys(other))
    counts: Counter[str] = Counter()
    constants: Counter[Fraction] = Counter()
    lengths: dict[str, Counter[int]] = {"characters": Counter(), "numbers": Counter(), "equation_symbols": Counter()}
    issues: list[tuple[str, Issue]] = []
    doubts: list[Issue] = []
    for problem in problems:
        verdict, reason = _judge(problem)
        counts[verdict] += 1
        if reason:
            issues.append((verdict, Issue(problem.id, problem.line, reason, problem.source)))
        if problem.doubts:
            doubts.append(Issue(problem.id, problem.line, "; ".join(problem.doubts), problem.source))
        if problem.text_error:
            continue
        keys = _keys(problem)
        earlier.look_up(problem, *keys)
        earlier.add(problem, *keys)
        others.look_up(problem, *keys)
        lengths["characters"][len(problem.text)] += 1
        lengths["numbers"][len(problem.quantities)] += 1
        if problem.equations:
            symbols, literals = _measure_label(problem)
            constants.update(literals)
            lengths["equation_symbols"][symbols] += 1
    labelled = counts["agrees"] + counts["disagrees"] + counts["unanswered"]
    return Report(
        records=counts.total(),
        usable=labelled or counts["unlabelled"],
        labelled=labelled,
        gold_agree=counts["agrees"],
        gold_disagree=counts["disagrees"],
        # A file of bare texts is fine for solving; among labelled records, one without an equation is an oversight.
        issues=[issue for verdict, issue in issues if labelled or verdict != "unlabelled"],
        doubts=doubts,
        constants={format_number(value): count for value, count in constants.most_common(_COMMONEST_CONSTANTS)},
        lengths={name: dict(_percentiles(counter)) for name, counter in lengths.items() if counter},
        duplicates=earlier.matches,
        overlap=None if against is None else others.matches,
    )


def _judge(problem: Problem) -> tuple[str, str | None]:
    if problem.error:
        return "faulty", problem.error
    if not problem.equations:
        return "unlabelled", "no equation"
    if problem.is_unanswerable:
        return "unanswered", None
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
    # Pairs of integers hash far faster than fractions, and binding matters only where 2/5 or 3*12 is one quantity.
    in_text = {quantity.value.as_integer_ratio() for quantity in problem.quantities}
    found = system_leaves(problem.equations)
    literals = {
        leaf.value for leaf in found if isinstance(leaf, Number) and leaf.value.as_integer_ratio() not in in_text
    }
    if len(literals) > 1 or (literals - {1} and any(denominator > 1 for _, denominator in in_text)):
        found = system_leaves(bind_slots(problem.equations, problem.values))
        literals = {leaf.value for leaf in found if isinstance(leaf, Number)}
    return 2 * len(found) - len(problem.equations), literals


def _show(values: Iterable[Fraction]) -> str:
    return ", ".join(f"{float(value):.10g}" if abs(value) < 10**300 else "over 1e300" for value in values)


def _keys(problem: Problem) -> tuple[int, int]:
    """Hashes of the text and of its wording. With 64 bits, a million records collide once in 30 million files."""
    one = fingerprint(problem.text)
    return hash(one.problem), hash(one.wording)


def _percentiles(counter: Counter[int]) -> Iterator[tuple[str, int]]:
    ordered = sorted(counter.elements())
    for name, share in ("median", 0.5), ("p99", 0.99), ("max", 1):
        yield name, ordered[min(int(share * len(ordered)), len(ordered) - 1)]
