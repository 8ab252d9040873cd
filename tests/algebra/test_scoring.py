from fractions import Fraction as F

import pytest

from esib_fast.algebra import gold_agrees, parse_equations, score_answers, solve_equations

PAIR, ROOTS = "a+b=20; a-b=10", "a^2-5a+6=0"


@pytest.mark.parametrize(
    ("prediction", "gold", "answers", "lenient", "strict"),
    [
        ("x=5; y=15", PAIR, "15 5", True, True),
        ("x=15", PAIR, "15 5", True, False),
        ("x=15; y=15", PAIR, "15 5", False, False),
        ("x=15; y=5; z=1", PAIR, "15 5", False, True),
        ("x+y=20", PAIR, "15 5", False, False),
        ("x+y=20; x*y=75", PAIR, "15 5", True, True),
        ("x^2=225; y=x-20", PAIR, "15 -35", False, False),
        ("x=1.05; y=0.95", PAIR, "1 1.14", True, False),
        ("x=0.01", "a=0.1", "0.1", True, False),
        ("x=0.2", "a=0.1", "0.1", False, False),
        ("x=0.101", "a=0.1", "0.1", True, False),
        ("x=10005", "a=10000", "10000", False, False),
        ("x=2024", "a=2026", "2026", False, False),
        ("x=100/3", "a=33.33", "33.33", True, True),
        ("x^2=9", "a=3", "3", True, True),
        ("(x-3)(x-2)=0", ROOTS, "3 2", True, True),
        ("x=2", ROOTS, "3 2", False, False),
        ("x=2", "a=2", "", False, False),
    ],
)
def test_scores(prediction, gold, answers, lenient, strict):
    result = solve_equations(parse_equations(prediction))
    assert score_answers(result, [F(answer) for answer in answers.split()], parse_equations(gold)) == (lenient, strict)


@pytest.mark.parametrize(
    ("label", "answers", "agrees"),
    [
        ("x=1/3", "0.33333", True),
        ("x=1/3", "0.333", True),
        ("x=1/3", "0.3", False),
        ("x=0", "0.00009", False),
        ("x=1", "1.0001", False),
        ("x=1", "", False),
        ("x=1/0", "0", False),
        (PAIR, "5", True),
        (PAIR, "5 5", False),
        (ROOTS, "3 2", True),
        ("y*(1+x)^2=1.44y", "0.2", True),
        ("y*(1+x)^2=1.44y", "0.3", False),
        ("x+y=3", "1", False),
    ],
)
def test_gold_agrees(label, answers, agrees):
    assert gold_agrees(parse_equations(label), (), [F(answer) for answer in answers.split()]) is agrees
