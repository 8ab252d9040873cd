"""Scores on parts of the problems: by a column of the user's, by the size of the equation, or under a perturbation."""

import re
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from esib_fast.data.augment.perturbations import PERTURBATIONS
from esib_fast.data.formats.fields import match_fields
from esib_fast.errors import InputError
from esib_fast.evaluation.paired import PairedTest, Verdicts, paired_test
from esib_fast.evaluation.robustness import NO_VALUE, SIZE, group_order, spelled_alike
from esib_fast.saved.predictions import PredictionLine

BEFORE_AND_AFTER = "Starting model", "Fine-tuned"
_MOST_COLUMNS, _MOST_VALUES, _LONGEST_VALUE = 4, 30, 80

Lines = Sequence[tuple[Hashable, PredictionLine]]
"""Each with the key that its problem has among the verdicts."""


class Cell(NamedTuple):
    accuracy: float
    test: PairedTest | None
    """Against the first side."""


class Group(NamedTuple):
    name: str
    problems: int
    cells: list[Cell]
    """One for each side."""


def own_columns(lines: Iterable[PredictionLine]) -> list[str]:
    """The user's columns, but for what a page shows anyway: the text's parts, the id, the equation, the answer."""
    shown: dict[str, None] = {}
    for names in dict.fromkeys(tuple(line.columns) for line in lines):
        for name in names:
            # Beside a question, so that the story before one is known too.
            if match_fields(("question", re.sub("^(input_)+", "", name)), ()).keys() == {"text"}:
                shown[name] = None
    return list(shown)


def perturbation_names(lines: Iterable[PredictionLine]) -> list[str]:
    """Those that occur, in the order in which `evaluate` prints them."""
    found = dict.fromkeys(name for line in lines for name in line.perturbed)
    return [name for name in dict.fromkeys([*PERTURBATIONS, *found]) if name in found]


def score_group(name: str, problems: Collection[Hashable], sides: Sequence[Verdicts]) -> Group | None:
    """On those of the problems that every side has."""
    shared = [problem for problem in problems if all(problem in side for side in sides)]
    if not shared:
        return None
    first, *others = ({problem: side[problem] for problem in shared} for side in sides)
    cells = [Cell(fmean(own.values()), paired_test([(first, own)])) for own in others]
    return Group(name, len(shared), [Cell(fmean(first.values()), None), *cells])


def by_columns(lines: Lines, sides: Sequence[Verdicts], asked: Sequence[str]) -> dict[str, list[Group]]:
    """By the columns that were `asked` for, or else by those whose values are few and recur, as topics do."""
    known = list(dict.fromkeys(name for _, line in lines for name in line.columns))
    # As `evaluate --by` knows it: in any case, and without the prefix that keeps it apart from a field of ours.
    spellings = {name.casefold().removeprefix("input_"): name for name in reversed(known)}
    asked = [name if name in known else spellings.get(name.casefold(), name) for name in asked]
    for name in asked:
        if name not in (*known, SIZE):
            raise InputError(f"--by: the predictions have no column {name!r}; there are {', '.join([*known, SIZE])}")
    divided = {name: _divide(lines, name) for name in asked or own_columns(line for _, line in lines)}
    if not asked:
        divided = dict([(name, own) for name, own in divided.items() if _are_topics(own)][:_MOST_COLUMNS])
    tables = {
        name: [group for value in sorted(own, key=group_order) if (group := score_group(value, own[value], sides))]
        for name, own in divided.items()
    }
    return {name: groups for name, groups in tables.items() if groups}


def _divide(lines: Lines, column: str) -> dict[str, set[Hashable]]:
    """One side's column serves all: a run of an earlier release has none."""
    groups: dict[str, set[Hashable]] = defaultdict(set)
    values = [(problem, line.columns[column]) for problem, line in lines if column in line.columns]
    values = values or [(problem, str(line.size)) for problem, line in lines if line.size is not None]
    for (problem, _), name in zip(values, spelled_alike([value for _, value in values]), strict=True):
        groups[name].add(problem)
    if rest := {problem for problem, _ in lines}.difference(*groups.values()):
        groups[NO_VALUE] |= rest
    return groups


def _are_topics(groups: Mapping[str, set[Hashable]]) -> bool:
    named = [len(own) for value, own in groups.items() if value != NO_VALUE]
    recur = 2 * len(named) <= sum(named)
    return recur and 1 < len(groups) <= _MOST_VALUES and max(map(len, groups)) <= _LONGEST_VALUE
