"""Holds each problem's best candidate against its gold answers, in exact arithmetic."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction

from esib_fast.algebra import gives_answers, gold_value, solve_equations
from esib_fast.data import Problem
from esib_fast.prediction import Candidate, Ranking, Refusal
from esib_fast.prediction.decoding import Decoding


@dataclass(frozen=True, slots=True)
class Outcome:
    problem: Problem
    gold: tuple[Fraction, ...]
    ranking: Ranking
    right: bool

    @property
    def best(self) -> Candidate | None:
        return None if isinstance(self.ranking, Refusal) else self.ranking[0]

    @property
    def has_gold(self) -> bool:
        """An answer, or the label that there is none."""
        return bool(self.gold) or self.problem.is_unanswerable

    @property
    def is_rightly_refused(self) -> bool:
        return self.right and not self.gold


def gold_answers(problem: Problem) -> tuple[Fraction, ...]:
    """The stated answers, else those of the gold equations: a lone unknown's roots, or a system's first solution."""
    if problem.answers or not problem.equations or problem.is_unanswerable:
        return problem.answers
    result = solve_equations(problem.equations, problem.values)
    values = result.solutions[0] if len(result.unknowns) > 1 and result.solutions else result.answers
    return tuple(map(gold_value, values))


def judge(problems: Sequence[Problem], rankings: Sequence[Ranking], decoding: Decoding) -> list[Outcome]:
    """By one rule for every method: see `gives_answers`. An unanswerable problem must get no answer."""
    outcomes = []
    for problem, ranking in zip(problems, rankings, strict=True):
        gold = gold_answers(problem)
        if problem.is_unanswerable:
            right = isinstance(ranking, Refusal) or not ranking[0].result.solutions
        else:
            right = not isinstance(ranking, Refusal) and gives_answers(ranking[0].result, gold)
        outcomes.append(Outcome(problem, gold, ranking, right))
    return outcomes


def answered(outcomes: Iterable[Outcome]) -> tuple[list[Candidate], list[bool]]:
    """The answers that can be judged, and whether each is right."""
    pairs = [(one.best, one.right) for one in outcomes if one.has_gold and one.best and one.best.result.solutions]
    return [best for best, _ in pairs], [right for _, right in pairs]
