from dataclasses import replace

import pytest

from esib_fast.algebra import Unknown, bind_slots, parse_equations, solve_equations
from esib_fast.data import make_problem
from esib_fast.evaluation.outcomes import judge
from esib_fast.evaluation.scores import score
from esib_fast.prediction import Candidate, Prediction, Refusal
from esib_fast.prediction.calibration import UNCALIBRATED
from esib_fast.prediction.decoding import Decoding


def scores_of(problems, predictions, systems=False):
    decoding = Decoding("paper", ("only",), 1, writes_systems=systems)
    rankings = [
        one if isinstance(one, Refusal) else [Candidate(one, solve_equations(one.equations, problem.values), 1.0)]
        for problem, one in zip(problems, predictions, strict=True)
    ]
    return score(judge(problems, rankings, decoding), decoding, UNCALIBRATED)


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
