"""From a problem's ranked candidates to its solution, with a confidence."""

from collections.abc import Sequence
from dataclasses import replace

from esib_fast.algebra import to_infix, working
from esib_fast.algebra.steps import Labels, summary
from esib_fast.data import Problem
from esib_fast.english.units.labels import unit_labels
from esib_fast.prediction import Candidate, Ranking, Refusal
from esib_fast.prediction.calibration import Calibration, Curve
from esib_fast.prediction.decoding import Decoding
from esib_fast.prediction.solution import Solution
from esib_fast.solving.checks import doubts


def make_solutions(
    problems: Sequence[Problem],
    rankings: Sequence[Ranking],
    decoding: Decoding,
    calibration: Calibration,
    *,
    top: int | None = None,
    steps: bool = False,
) -> list[Solution]:
    """One for each problem, with up to `top - 1` alternatives, and with the written working if `steps`."""
    curve = calibration.curves.get(str(decoding))
    solutions = []
    for problem, ranking in zip(problems, rankings, strict=True):
        if isinstance(ranking, Refusal):
            best, others = Solution(problem.text, error=problem.text_error or str(ranking)), []
        else:
            best, *others = _best_solutions(problem, ranking, curve, top or 1, steps)
        if steps and best.steps is None:
            best = replace(best, steps=[])
        solutions.append(replace(best, alternatives=others) if top else best)
    return solutions


def _best_solutions(
    problem: Problem, candidates: Sequence[Candidate], curve: Curve | None, count: int, steps: bool
) -> list[Solution]:
    """Only the first is calibrated. The others share the confidence that it leaves, in falling order."""
    first, *rest = candidates
    best_confidence = curve.confidence(first) if curve else first.probability
    solutions = [_solution(problem, first, best_confidence, curve is not None, steps)]
    if count == 1:
        return solutions
    probability_left = max(1 - first.probability, sum(one.probability for one in rest), 1e-12)
    confidence = best_confidence
    for one in rest[: count - 1]:
        confidence = min(confidence, (1 - best_confidence) * one.probability / probability_left)
        solutions.append(_solution(problem, one, confidence, False, steps))
    return solutions


def _solution(problem: Problem, candidate: Candidate, confidence: float, calibrated: bool, steps: bool) -> Solution:
    prediction, result = candidate.prediction, candidate.result
    values = problem.values
    equations = [to_infix(equation, values) for equation in prediction.equations]
    if error := prediction.fault or result.error:
        return Solution(problem.text, equations, error=error, unknowns=list(result.unknowns))
    of_text = [*problem.doubts, prediction.doubt] if prediction.doubt else problem.doubts
    solution = Solution(
        problem.text,
        equations,
        exact_answers=list(result.answers),
        confidence=confidence,
        unknowns=list(result.unknowns),
        calibrated=calibrated,
        doubts=[*of_text, *doubts(problem, candidate)] if candidate.signs else list(of_text),
        text_in_doubt=bool(of_text),
    )
    if not steps:
        return solution
    spellings = [problem.text[one.start : one.end] for one in problem.quantities]
    labels = Labels() if prediction.doubt else unit_labels(problem, prediction.equations)
    page = prediction.equations, values, result, spellings, labels
    return replace(solution, steps=working(*page), summary=summary(*page))
