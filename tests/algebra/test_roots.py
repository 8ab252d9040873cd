"""Equations with irrational constants or unknown exponents, where digits would mislead."""

import math
import random
from fractions import Fraction

import pytest

from esib_fast.algebra import (
    EvaluationError,
    Status,
    arithmetic,
    evaluate,
    parse_equations,
    sandbox,
    solve_equations,
    working,
)
from esib_fast.algebra.symbolic import solve_symbolic


def solve(text, **options):
    return solve_equations(parse_equations(text), time_limit=60, **options)


@pytest.mark.parametrize(
    ("text", "answers"),
    [
        (r"x=\sqrt{2}^2", [2]),
        ("x=(2^(1/3))^3/3", [Fraction(2, 3)]),
        ("x=2^0.5*3^0.5-6^0.5", [0]),
        ("x=(2+5^0.5)^(1/3)+(2-5^0.5)^(1/3)", [1]),
        ("x=(2-2^0.5*2^0.5)^0.5", [0]),
        ("x=(-2)^(2^0.5*2^0.5)", [4]),
        ("x*(2^0.5*3^0.5+6^0.5)=0", [0]),
        ("3x*2^0.5=8^0.5", [Fraction(2, 3)]),
        ("x^0.5=2^0.5", [2]),
        ("2^x=2^0.5", [Fraction(1, 2)]),
        ("4^x-3*2^x+2=0", [0, 1]),
        ("2^(x^2)=16", [-2, 2]),
        ("1/2^x=8", [-3]),
        ("2^(x+y)=8; 2^(x-y)=2", [2, 1]),
        ("2^x+3^y=5; 2^x-3^y=-1", [1, 1]),
        ("x=1.0001^3651-1.0001*1.0001^3650", [0]),
        ("6/(x-1)^3=-48", [Fraction(1, 2)]),
        ("20-(x^2-5)^2=4", [-3, -1, 1, 3]),
        ("x^(2/3)/2+1=3", [-8, 8]),
        ("x^y=4; y=2/3", [-8, Fraction(2, 3), 8, Fraction(2, 3)]),
    ],
)
def test_a_rational_answer_is_exact(text, answers):
    assert list(solve(text).answers) == answers


@pytest.mark.parametrize(
    ("text", "answers"),
    [
        (r"x^2-2\sqrt{7}x+7=0", [7**0.5]),
        (r"x^2-2\sqrt{2}x+2=0", [2**0.5]),
        ("x^2-2*2^(1/3)*x+4^(1/3)=0", [2 ** (1 / 3)]),
        ("x^2-2*(3+2*2^0.5)^0.5*x+3+2*2^0.5=0", [1 + 2**0.5]),
        ("x^2+y^2=1; x+y=2^0.5", [0.5**0.5] * 2),
        ("x^2=2; y*(x-2^0.5)=1", [-(2**0.5), -(8**-0.5)]),
        ("x=(10^80+1)^0.5-10^40", [5e-41]),
        ("x*1.05^(1/12)+x*1.07^0.37=10", [10 / (1.05 ** (1 / 12) + 1.07**0.37)]),
        ("x^2=5^0.37", [-(5**0.185), 5**0.185]),
        ("(1+x)^6=2", [-(2 ** (1 / 6)) - 1, 2 ** (1 / 6) - 1]),
        ("500*(1+x)^365=1000", [2 ** (1 / 365) - 1]),
        ("x^2*2^0.37=3^0.38", [-(3**0.19) / 2**0.185, 3**0.19 / 2**0.185]),
        ("x^2-(2^0.3+3^0.7)*x+2^0.3*3^0.7=0", [2**0.3, 3**0.7]),
        ("x^2-2*2^(1/12)*x+2^(1/6)=0", [2 ** (1 / 12)]),
        ("x*1.000001^(10^7)=22026", [22026 / math.exp(10**7 * math.log1p(1e-6))]),
        ("100*1.05^x=200", [14.206699082890463]),
    ],
)
def test_each_irrational_answer_is_found_once(text, answers):
    assert [float(answer) for answer in solve(text).answers] == pytest.approx(answers, rel=1e-12, abs=0)


@pytest.mark.parametrize(
    ("text", "error"),
    [
        (r"\sqrt{3}x+y=1; 3x+\sqrt{3}y=5", "no solution"),
        ("x*5^0.37+y=1; 5x+5^0.63*y=2", "no solution"),
        ("x*2^0.5*2^0.5-2x=1", "no solution"),
        ("x=2^0.5; y=1/(x*x-2)", "no solution"),
        (r"\sqrt{3}x+y=0; 3x+\sqrt{3}y=0", "infinitely many"),
        ("x=5/((3^0.5)^2-3)", "division by zero"),
        ("x=0/((2^(1/3))^3-2)", "division by zero"),
        ("x^2=1/((3^0.5)^2-3)", "division by zero"),
        ("x=(-2)^(2^0.5)", "not real"),
        ("2x=(2^0.5)^(10^15)", "digits"),
        ("x^2-2*2^0.37*3^0.38*x+2^0.74*3^0.76=0", "so high a degree"),
        ("1.0001^3650*x+y=1; 1.0001^3651*x+1.0001*y=5", "no solution"),
        ("(x^0.5)^3=-8", "no solution"),
        ("1/x^5=0", "no solution"),
        ("0*x^3=0", "infinitely many"),
        ("2^x=x^2; x+y=1", "every solution"),
        ("(x-1)*(2^x-x^2)=0", "every solution"),
        ("x^x=1/4", "every solution"),
    ],
)
def test_no_answer_is_made_of_rounding_or_of_a_partial_search(text, error):
    assert error in solve(text).error


def test_evaluate_and_the_working_are_exact_too():
    equations = parse_equations("x = (2^0.5)^2")
    assert evaluate(equations[0].right) == 2
    assert working(equations, (), solve_equations(equations))[-1] == "x = 2"
    equations = parse_equations("x = 2^0.5; y = x * 2^0.5")
    assert working(equations, (), solve_equations(equations))[-1] == "x = 1.414213562..., y = 2"
    with pytest.raises(EvaluationError, match="division by zero"):
        evaluate(parse_equations("5/((3^0.5)^2-3)")[0].right)


def test_roots_that_do_not_cancel_get_the_digits_of_sympy_without_it(monkeypatch):
    monkeypatch.setattr(arithmetic, "solve_in_worker", lambda *_: pytest.fail("went to sympy"))
    rng = random.Random(0)
    for shape in ["{}^0.5*{}^0.25+{}", "{}/({}^0.37-{})", "({}^0.5+{})^({}^0.5)", "1^({}^3.14)+0*{}^0.5+{}^0.5"] * 3:
        equations = parse_equations(shape.format(*rng.sample([2, 3, 7, 10, 45], 3)))
        assert solve_equations(equations) == solve_symbolic(equations, ("x",))


def test_a_spent_budget_stops_only_what_needs_sympy(monkeypatch):
    monkeypatch.setattr(sandbox._Worker, "exchange", lambda *_: pytest.fail("went to sympy"))
    statuses = [solve(text, sympy_limit=0).status for text in ("x^3=8", "x=(2^0.5)^2", "x^2=4", "x=2^0.5")]
    assert statuses == [Status.TIMEOUT, Status.TIMEOUT, Status.SOLVED, Status.SOLVED]
