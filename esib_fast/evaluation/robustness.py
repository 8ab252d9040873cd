"""Where a model fails: its accuracy on perturbed problems, and on the problems of each group."""

import json
import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import NormalDist
from typing import Any

from esib_fast.algebra import json_number, to_infix
from esib_fast.data import Problem
from esib_fast.data.augment import chances
from esib_fast.errors import InputError
from esib_fast.evaluation.outcomes import Outcome
from esib_fast.evaluation.predictions import equation_size
from esib_fast.evaluation.records import Group, Perturbed

PerturbedOutcomes = Mapping[str, Mapping[int, Outcome]]
"""For each perturbation, the outcomes of the problems that it applies to, by the original's place."""

SIZE, NO_VALUE = "size", "(none)"

_Z = NormalDist().inv_cdf(0.975)


def wilson(right: int, total: int) -> tuple[float, float]:
    """The 95% interval of a share."""
    centre, half = right + _Z**2 / 2, _Z * math.sqrt(right * (total - right) / total + _Z**2 / 4)
    low, high = (centre - half) / (total + _Z**2), (centre + half) / (total + _Z**2)
    return low if right else 0.0, high if right < total else 1.0


def among_augmentations(names: Iterable[str], augment: str) -> list[str]:
    """Those that a recipe with this `augment` setting trains with."""
    return [name for name in names if augment and chances(augment).get(name)]


def score_perturbed(before: Sequence[Outcome], after: PerturbedOutcomes, augment: str) -> dict[str, Perturbed]:
    trained = among_augmentations(after, augment)
    return {
        name: sum_up_perturbed([(before[place].right, one.right) for place, one in own.items()], name in trained)
        for name, own in after.items()
    }


def sum_up_perturbed(verdicts: Sequence[tuple[bool, bool]], trained_with: bool) -> Perturbed:
    """From each problem's verdict before and after."""
    if not verdicts:
        return Perturbed(problems=0, trained_with=trained_with)
    total, right = len(verdicts), sum(new for _, new in verdicts)
    gained, lost = verdicts.count((False, True)), verdicts.count((True, False))
    low, high = wilson(right, total)
    return Perturbed(
        problems=total,
        answer_accuracy=right / total,
        low=low,
        high=high,
        accuracy_before=sum(old for old, _ in verdicts) / total,
        flipped=gained + lost,
        gained=gained,
        lost=lost,
        trained_with=trained_with,
    )


def perturbed_entries(after: PerturbedOutcomes, place: int) -> dict[str, dict[str, Any]]:
    """What a line of predictions tells of the perturbations that apply to its problem."""
    return {name: _entry(own[place]) for name, own in after.items() if place in own}


def _entry(outcome: Outcome) -> dict[str, Any]:
    problem, best = outcome.problem, outcome.best
    return {
        "text": problem.text,
        "gold_answers": [json_number(answer) for answer in outcome.gold],
        "equations": [to_infix(one, problem.values) for one in best.prediction.equations] if best else [],
        "answers": [json_number(answer) for answer in best.result.answers] if best else [],
        "right": outcome.right,
    }


def group_names(problems: Sequence[Problem], by: str) -> list[str]:
    """Each problem's value in a column, whose name may be in any case. Unless a column has that name, "size" is the
    number of operators in the gold equations.
    """
    columns = list(dict.fromkeys(name for problem in problems for name in problem.columns))
    column = by if by in columns else next((one for one in columns if one.casefold() == str(by).casefold()), None)
    if column is not None:
        return spelled_alike([_group_name(problem.columns.get(column)) for problem in problems])
    where = problems[0].source or "the problems"
    if by != SIZE:
        raise InputError(f"{where}: there is no column {by!r}; group by {', '.join([*columns, SIZE])}")
    if not any(problem.equations for problem in problems):
        raise InputError(f"{where}: no problem has an equation, so none has a size")
    return [_group_name(equation_size(problem)) for problem in problems]


def _group_name(value: Any) -> str:
    if value is None:
        return NO_VALUE
    return (value.strip() if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)) or NO_VALUE


def spelled_alike(values: Sequence[str]) -> list[str]:
    """Values that differ only in case, spacing or the width of characters are one, in its commonest spelling."""
    spellings: dict[str, str] = {}
    found = {}
    for value, _ in Counter(values).most_common():
        words = unicodedata.normalize("NFKC", value).casefold().split()
        found[value] = spellings.setdefault(" ".join(words), " ".join(value.split()))
    return [found[value] for value in values]


def score_groups(outcomes: Sequence[Outcome], names: Sequence[str]) -> dict[str, Group]:
    """In the order of the names, with 2 before 10."""
    verdicts = defaultdict(list)
    for name, outcome in zip(names, outcomes, strict=True):
        verdicts[name].append(outcome.right)
    return {
        name: Group(len(own), sum(own) / len(own), *wilson(sum(own), len(own)))
        for name, own in sorted(verdicts.items(), key=lambda item: group_order(item[0]))
    }


def group_order(name: str) -> tuple[bool, list[str | float]]:
    parts = re.split(r"((?:^-)?[0-9]+(?:\.[0-9]+)?)", name.casefold())
    return name == NO_VALUE, [float(part) if place % 2 else part for place, part in enumerate(parts)]
