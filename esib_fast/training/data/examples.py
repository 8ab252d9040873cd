"""Which of a run's training problems its model can use, and why not the others."""

import logging
from collections import defaultdict
from collections.abc import Sequence

from esib_fast.data import Problem
from esib_fast.errors import InputError
from esib_fast.method import Example, Model
from esib_fast.prediction import Refusal
from esib_fast.saved.results import LeftOut
from esib_fast.solving.batching import read_examples, warn_if_unreadable

_log = logging.getLogger(__name__)


def left_out_record(problem: Problem, reason: str) -> LeftOut:
    return LeftOut(problem.source, problem.id, problem.line, reason)


def usable_examples(model: Model, problems: Sequence[Problem]) -> tuple[dict[int, Example], list[LeftOut]]:
    """The usable examples by their problems' indices, and a record of each problem that is left out."""
    results = read_examples(model, problems, labelled=True)
    warn_if_unreadable(model, results, problems)
    left_out = []
    by_cause: dict[str, list[str]] = defaultdict(list)
    for problem, result in zip(problems, results, strict=True):
        if isinstance(result, Refusal):
            left_out.append(left_out_record(problem, str(result)))
            by_cause[result.cause].append(f"{problem.place}: {result.detail}" if result.detail else problem.place)
    causes = "".join(f"\n  {len(places)}: {cause} (first: {places[0]})" for cause, places in by_cause.items())

    examples = {index: result for index, result in enumerate(results) if isinstance(result, Example)}
    if not examples:
        raise InputError(f"none of the {len(problems)} training problems can be used{causes}")
    _log.info("Training on %d of %d problems; %d left out%s", len(examples), len(problems), len(left_out), causes)
    return examples, left_out
