from dataclasses import replace

import pytest

from esib_fast.algebra import Unknown, bind_slots, parse_equations, solve_equations
from esib_fast.data import make_problem
from esib_fast.evaluation.outcomes import judge
from esib_fast.evaluation.predictions import prediction_line
from esib_fast.evaluation.scores import score
from esib_fast.prediction import Candidate, Prediction, Refusal
from esib_fast.prediction.calibration import UNCALIBRATED, Calibration, Curve
from esib_fast.prediction.decoding import Decoding
from esib_fast.prediction.solution import Solution

DECODING = Decoding("paper", ("only",), 1)


def scores_of(problems, predictions, systems=False, calibration=UNCALIBRATED):
    decoding = replace(DECODING, writes_systems=systems)
    rankings = [
        one if isinstance(one, Refusal) else [Candidate(one, solve_equations(one.equations, problem.values), 1.0)]
        for problem, one in zip(problems, predictions, strict=True)
    ]
    return score(judge(problems, rankings, decoding), decoding, calibration)


def prediction(problem, equation):
    return Prediction(bind_slots(parse_equations(equation), problem.values), 0.0)


@pytest.mark.parametrize(
    ("text", "gold", "stated", "predicted", "answer", "equation"),
    [
        ("3 and 4", "3+4=n", None, "3+4", 1, 1),
        ("3 and 4", "3+4", 7, "4+3", 1, 0),
        ("3 and 4", "3+4", 7, "3*4", 0, 0),
        ("3 and 4", "3+4", 8, "3+4", 0, 1),
        ("3 and 4", "x-3=4", None, "3+4", 1, 0),
        ("2 and 3", "2/3", "0.6667", "2/3", 1, 1),
        ("2 and 3", "2/3", "0.667", "2/3", 1, 1),
        ("2 and 3", "2/3", "0.7", "2/3", 0, 1),
        ("1 and 4", "1/4", None, "1/4+1/400", 0, 0),
        ("30 and (2/5)", "30*(2/5)", 12, "30*0.4", 1, 1),
        ("3 and 2", "3*3", 9, "3^2", 1, 0),
        ("3 and 4", "3-3", 0, "4/(3-3)", 0, 0),
        ("2025 and 1", "2025+1", None, "2025-1", 0, 0),
    ],
)
def test_answers_and_equations_are_scored_apart(text, gold, stated, predicted, answer, equation):
    problem = make_problem(text, gold, stated)
    scores = scores_of([problem], [prediction(problem, predicted)])
    assert (scores.answer_accuracy, scores.equation_accuracy, scores.diversity) == (
        answer,
        equation,
        answer - equation,
    )


def test_every_record_stays_in_the_denominator():
    good, unlabelled, broken = make_problem("3 and 4", "3+4"), make_problem("3 and 4"), make_problem("3 and 4", "3+*4")
    right = prediction(good, "3+4")
    scores = scores_of([good, good, unlabelled, broken], [right, Refusal("too long"), right, right])
    assert (scores.problems, scores.answer_accuracy, scores.refused, scores.without_answer) == (
        4,
        0.25,
        1,
        2,
    )


def test_missing_and_wrong_gold_equations_are_counted():
    bare, wrong = make_problem("3 and 4", answer=7), make_problem("3 and 4", "3*4", 7)
    scores = scores_of([bare], [prediction(bare, "3+4")])
    assert (scores.answer_accuracy, scores.equation_accuracy, scores.diversity) == (1, None, None)
    scores = scores_of([bare, wrong], [prediction(bare, "3+4")] * 2)
    assert (scores.diversity, scores.without_equation, scores.gold_disagrees) == (0.5, 1, 1)


@pytest.mark.parametrize(
    ("predicted", "unused_results", "strict", "lenient", "same", "failure"),
    [
        ("p+q=20; p-q=4", (), 1, 1, 1, None),
        ("y=(20-4)/2; x=20-y", (), 1, 1, 0, None),
        ("x=(20+4)/2", (), 0, 1, 0, None),
        ("x=12.05; y=8", (), 0, 1, 0, None),
        ("x+y=20; x-y=4", (Unknown("z"),), 1, 0, 1, None),
        ("x+y=20; x+y=4", (), 0, 0, 0, "no_solution"),
        ("x+y=20", (), 0, 0, 0, "infinitely_many"),
        ("x=20/(4-4)", (), 0, 0, 0, "invalid"),
    ],
)
def test_a_system_gets_both_scores(predicted, unused_results, strict, lenient, same, failure):
    problem = make_problem("20 and 4", "x+y=20; x-y=4")
    scores = scores_of(
        [problem], [replace(prediction(problem, predicted), unused_results=unused_results)], systems=True
    )
    assert (scores.answer_accuracy, scores.lenient_accuracy, scores.equation_accuracy) == (
        strict,
        lenient,
        same,
    )
    failures = [name for name in ("no_solution", "infinitely_many", "timed_out", "invalid") if getattr(scores, name)]
    assert failures == [failure] * bool(failure)


def test_each_decoder_is_scored_by_itself():
    problem = make_problem("20 and 4", "x+4=20")
    bests = prediction(problem, "x=20+4"), replace(prediction(problem, "x=20-4"), decoder=1)
    scores = scores_of([problem] * 4, [replace(bests[i], decoder_bests=bests) for i in (0, 0, 0, 1)], systems=True)
    assert scores.answer_accuracy == 0.25
    assert [(own.answer_accuracy, own.wins) for own in scores.decoders] == [(0, 0.75), (1, 0.25)]


@pytest.mark.parametrize("systems", [False, True])
@pytest.mark.parametrize(
    ("stated", "predicted", "answer", "absolute"),
    [("0.00009", "0", 0, 1), ("33.33", "100/3", 1, 0), ("2026", "2024", 0, 0), ("25%", "25", 1, 0), ("7", "7", 1, 1)],
)
def test_every_method_has_the_same_judge_beside_the_papers(stated, predicted, answer, absolute, systems):
    problem = make_problem("1 and 2", None, stated)
    scores = scores_of([problem], [prediction(problem, predicted)], systems)
    assert (scores.answer_accuracy, scores.absolute_accuracy) == (answer, absolute)


def test_coverage_counts_the_answers_that_are_not_marked_unsure():
    right, without_gold = make_problem("1 and 2", None, 3), make_problem("1 and 2")
    problems = [right, right, without_gold, replace(right, doubts=("'1 and 2' may be one number",))]
    calibration = Calibration("paper", {str(DECODING): Curve(1.0, 0.0)})
    sure = prediction(right, "1+2")
    scores = scores_of([*problems, right], [*[sure] * 4, replace(sure, doubt="mixed units")], calibration=calibration)
    assert (scores.coverage, scores.covered_accuracy) == (3 / 5, 2 / 3)


@pytest.mark.parametrize(
    ("equation", "stated", "cause"),
    [
        (None, "3:45", "answer: '3:45' is a time"),
        ("1+2", "Vendor 2", "answer: 'Vendor 2' is a name"),
        ("x+1=x+2", None, "equation: no solution"),
        (None, None, "the record has neither"),
        ("1+2", 3, "None"),
    ],
)
def test_a_prediction_says_what_is_wrong_with_the_gold_answer(equation, stated, cause):
    (outcome,) = judge([make_problem("1 and 2", equation, stated)], [Refusal("none")], DECODING)
    assert str(prediction_line(outcome, Solution("1 and 2"), "paper", "test")["gold_error"]).startswith(cause)
