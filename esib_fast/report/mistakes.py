"""Sorts wrong answers for a reader who looks for faults, be they the model's or the answer key's."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from esib_fast.data.augment.perturbations import NO_QUESTION
from esib_fast.prediction.calibration import SURE
from esib_fast.saved.predictions import PredictionLine
from esib_fast.saved.results import LeftOut

Answers = Sequence[PredictionLine]
"""Of each side to one problem."""


class Mistakes(NamedTuple):
    """Of the problems that no side has right."""

    sure: list[Answers]
    """Every side is sure, and of the same answer."""
    unsure: list[Answers]
    unanswered: list[Answers]
    unjudged: list[Answers]
    """They have no gold answer, so a sure answer is no sign of a misprint."""


def _is_sure(line: PredictionLine) -> bool:
    return bool(line.answers) and not line.unsure and (line.confidence or 0) >= SURE


def _agree(answers: Answers) -> bool:
    return all(one.answers and set(one.answers) == set(answers[0].answers) for one in answers)


def sort_mistakes(problems: Iterable[Answers]) -> Mistakes:
    """In each kind, first those on which the sides agree, and then the most confident."""
    found = Mistakes([], [], [], [])
    wrong = [answers for answers in problems if not any(one.right for one in answers)]
    for answers in sorted(wrong, key=lambda own: (not _agree(own), -min(one.confidence or 0 for one in own))):
        if not (answers[0].gold_answers or answers[0].is_unanswerable):
            found.unjudged.append(answers)
        elif not any(one.answers for one in answers):
            found.unanswered.append(answers)
        elif _agree(answers) and all(map(_is_sure, answers)):
            found.sure.append(answers)
        else:
            found.unsure.append(answers)
    return found


def only_wrong(problems: Iterable[Answers], wrong: int, right: int) -> list[Answers]:
    """The problems that one side has wrong and another right, the most confident mistake first."""
    found = [answers for answers in problems if answers[right].right and not answers[wrong].right]
    return sorted(found, key=lambda answers: -(answers[wrong].confidence or 0))


def failing(predictions: Iterable[PredictionLine], perturbation: str) -> list[PredictionLine]:
    """The problems that it has turned wrong. Without the question, the fault is to be right."""
    applied = [(one, one.perturbed[perturbation].right) for one in predictions if perturbation in one.perturbed]
    return [one for one, right in applied if (right if perturbation == NO_QUESTION else one.right and not right)]


def own_values(answers: Answers, columns: Sequence[str]) -> dict[str, str]:
    """What the user's columns say of a problem, on whichever side has them."""
    values = {name: value for one in reversed(answers) for name, value in one.columns.items()}
    return {name: values[name] for name in columns if name in values}


def by_cause(left_out: Iterable[LeftOut]) -> dict[str, list[tuple[LeftOut, str]]]:
    """The commonest first. Each record comes with what its reason adds to the cause."""
    causes = defaultdict(list)
    for one in left_out:
        cause, _, detail = one.reason.partition(": ")
        causes[cause].append((one, detail))
    return dict(sorted(causes.items(), key=lambda item: -len(item[1])))
