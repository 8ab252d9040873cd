import pytest

from esib_fast.algebra import bind_slots, parse_equations
from esib_fast.data import make_problem
from esib_fast.method import Prediction, Refusal
from esib_fast.metrics import score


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
        ("2 and 3", "2/3", "0.667", "2/3", 0, 1),
        ("30 and (2/5)", "30*(2/5)", 12, "30*0.4", 1, 1),
        ("3 and 2", "3*3", 9, "3^2", 1, 0),
        ("3 and 4", "3-3", 0, "4/(3-3)", 0, 0),
        ("100000000000000000001 and 3", "100000000000000000001+3", None, "100000000000000000001-3", 0, 0),
    ],
)
def test_answers_and_equations_are_scored_apart(text, gold, stated, predicted, answer, equation):
    problem = make_problem(text, gold, stated)
    scores = score([problem], [prediction(problem, predicted)])
    assert (scores["answer_accuracy"], scores["equation_accuracy"], scores["diversity"]) == (
        answer,
        equation,
        answer - equation,
    )


def test_every_record_stays_in_the_denominator():
    good, unlabelled, broken = make_problem("3 and 4", "3+4"), make_problem("3 and 4"), make_problem("3 and 4", "3+*4")
    right = prediction(good, "3+4")
    scores = score([good, good, unlabelled, broken], [right, Refusal("too long"), right, right])
    assert (scores["problems"], scores["answer_accuracy"], scores["refused"], scores["without_answer"]) == (
        4,
        0.25,
        1,
        2,
    )


def test_missing_and_wrong_gold_equations_are_counted():
    bare, wrong = make_problem("3 and 4", answer=7), make_problem("3 and 4", "3*4", 7)
    scores = score([bare], [prediction(bare, "3+4")])
    assert (scores["answer_accuracy"], scores["equation_accuracy"], scores["diversity"]) == (1, None, None)
    scores = score([bare, wrong], [prediction(bare, "3+4")] * 2)
    assert (scores["diversity"], scores["without_equation"], scores["gold_disagrees"]) == (0.5, 1, 1)
