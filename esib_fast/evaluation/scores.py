"""Sums outcomes up: answer accuracy, equation accuracy, diversity, and how well confidence foretells accuracy."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cache, partial

from msgspec.structs import replace

from esib_fast.algebra import (
    Equation,
    Number,
    Result,
    Status,
    Unknown,
    bind_slots,
    explicit_expression,
    fill_slots,
    gives_answers,
    gold_agrees,
    score_answers,
    solve_equations,
    substitute,
    unknowns,
)
from esib_fast.algebra.ordering import standard_label
from esib_fast.algebra.scoring import Score, within_ten_thousandth
from esib_fast.data import Problem
from esib_fast.errors import InputError
from esib_fast.evaluation.calibration import calibration_error
from esib_fast.evaluation.outcomes import Outcome, answered, gold_answers
from esib_fast.evaluation.records import DecoderScores, Scores
from esib_fast.prediction import Candidate, Prediction
from esib_fast.prediction.calibration import SURE, Calibration
from esib_fast.prediction.decoding import Decoding


def require_gold(problems: Sequence[Problem]) -> None:
    if not any(gold_answers(one) or one.is_unanswerable for one in problems):
        where = f"{problems[0].source}: " if problems and problems[0].source else ""
        raise InputError(f"{where}no problem has an answer or an equation to compare with")


def score(
    outcomes: Sequence[Outcome], decoding: Decoding, calibration: Calibration, min_confidence: float | None = None
) -> Scores:
    """Every problem counts: an answerable one that is refused, or one with nothing to compare with, is wrong."""
    total = len(outcomes)
    labelled = [one for one in outcomes if one.problem.equations]
    same = sum(_is_gold_equation(one.best.prediction, one.problem, decoding) for one in labelled if one.best)
    same += sum(one.is_rightly_refused for one in labelled)
    curve = calibration.curves.get(str(decoding))
    answers, right = answered(outcomes)

    def confidence(candidate: Candidate) -> float:
        return curve.confidence(candidate) if curve else candidate.probability

    scores = Scores(
        problems=total,
        answer_accuracy=sum(one.right for one in outcomes) / total,
        absolute_accuracy=sum(map(_is_right_for_esib, outcomes)) / total,
        equation_accuracy=same / total if labelled else None,
        diversity=(sum(one.right for one in labelled) - same) / total if labelled else None,
        refused=sum(one.best is None for one in outcomes),
        without_answer=sum(not one.has_gold for one in outcomes),
        without_equation=total - len(labelled),
        gold_disagrees=sum(
            not gold_agrees(one.problem.equations, one.problem.values, one.gold) for one in labelled if one.gold
        ),
        calibration_error=calibration_error([confidence(one) for one in answers], right),
        calibrated=curve is not None,
    )
    if decoding.writes_systems or any(one.best and one.best.prediction.decoder_bests for one in outcomes):
        scores = _with_system_scores(scores, outcomes)
    if min_confidence is None and curve:
        min_confidence = SURE
    if min_confidence is None:
        return scores
    kept = [
        one.right
        for one in outcomes
        if one.best and one.best.result.solutions and confidence(one.best) >= min_confidence
        if not (one.problem.doubts or one.best.prediction.doubt)
    ]
    return replace(scores, coverage=len(kept) / total, covered_accuracy=sum(kept) / len(kept) if kept else None)


def with_changes(scores: Scores, before: Sequence[Outcome], after: Sequence[Outcome]) -> Scores:
    """With how many problems only `after` has right, and how many only `before`."""
    pairs = Counter((old.right, new.right) for old, new in zip(before, after, strict=True))
    return replace(scores, gained=pairs[False, True], lost=pairs[True, False])


def _is_right_for_esib(outcome: Outcome) -> bool:
    if outcome.is_rightly_refused:
        return True
    return outcome.best is not None and gives_answers(outcome.best.result, outcome.gold, within_ten_thousandth)


def _is_gold_equation(prediction: Prediction, problem: Problem, decoding: Decoding) -> bool:
    """As it is written, or in the order in which the model has learnt it."""
    values, gold = problem.values, bind_slots(problem.equations, problem.values)
    labels = (gold, standard_label(gold)) if decoding.standard_order else (gold,)
    return _form(prediction.equations, values) in [_form(label, values) for label in labels]


def _form(equations: Sequence[Equation], values: Sequence[Fraction]) -> object:
    """The equations with numbers for slots, without the unknowns' names, and without the side of a lone unknown."""
    filled = fill_slots(equations, values)
    renamed = {name: Unknown(str(index)) for index, name in enumerate(unknowns(filled))}
    return explicit_expression(filled) or [substitute(equation, renamed) for equation in filled]


def _with_system_scores(scores: Scores, outcomes: Sequence[Outcome]) -> Scores:
    """With the lenient accuracy, the reasons why systems have no solution, and each decoder's own scores."""
    statuses = Counter(one.best.result.status for one in outcomes if one.best)
    wins = Counter(one.best.prediction.decoder for one in outcomes if one.best)
    total, refused = len(outcomes), sum(one.is_rightly_refused for one in outcomes)
    lenient = refused
    by_decoder: dict[int, list[Score]] = defaultdict(list)
    for outcome in outcomes:
        if best := outcome.best:
            solve = _remembering(best, outcome.problem.values)
            lenient += _score_system(best.prediction, outcome, solve).lenient
            for own in best.prediction.decoder_bests:
                by_decoder[own.decoder].append(_score_system(own, outcome, solve))
    decoders = [
        DecoderScores(
            answer_accuracy=(refused + sum(one.strict for one in own)) / total,
            lenient_accuracy=(refused + sum(one.lenient for one in own)) / total,
            wins=wins[decoder] / total,
        )
        for decoder, own in sorted(by_decoder.items())
    ]
    return replace(
        scores,
        lenient_accuracy=lenient / total,
        no_solution=statuses[Status.NO_SOLUTION],
        infinitely_many=statuses[Status.INFINITE],
        timed_out=statuses[Status.TIMEOUT],
        invalid=statuses[Status.INVALID],
        decoders=decoders or None,
    )


def _remembering(best: Candidate, values: Sequence[Fraction]) -> Callable[[tuple[Equation, ...]], Result]:
    """The best candidate is solved already, and the decoders often agree."""
    solve = cache(partial(solve_equations, values=values))
    return lambda equations: best.result if equations == best.prediction.equations else solve(equations)


def _score_system(prediction: Prediction, outcome: Outcome, solve: Callable[[tuple[Equation, ...]], Result]) -> Score:
    if not outcome.gold:
        return Score(lenient=False, strict=False)
    as_published = prediction.equations + tuple(Equation(one, Number(Fraction(0))) for one in prediction.unused_results)
    return Score(
        lenient=score_answers(solve(as_published), outcome.gold, outcome.problem.equations).lenient,
        strict=score_answers(solve(prediction.equations), outcome.gold).strict,
    )
