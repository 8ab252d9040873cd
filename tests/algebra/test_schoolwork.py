"""Calculations as pupils write them, in any script, and the words that must not be dropped from them."""

from fractions import Fraction

import pytest

from esib_fast.algebra import solve_equations
from esib_fast.data import make_problem


@pytest.mark.parametrize(
    ("equation", "value"),
    [
        ("7x6=42", "42"),
        ("2 X 3 x (1+4) = 30", "30"),
        ("x=5x8", "40"),
        ("3x5=15; 15+2=17", "17"),
        ("2x1=10", "5"),
        ("2x(3+4)=28", "2"),
        ("9+8=", "17"),
        ("9x8 = ?", "72"),
        ("9-8=（ ）", "1"),
        ("( Subt ( Mult 6 4 ) 5 )", "19"),
        ("x=9 plums - 2 plums", "7"),
        ("x=4 sheep + 3 sheep * 2", "10"),
        ("x=6 pens * 3", "18"),
        ("4 cats + 1 cat = 5 cats", "5"),
        ("4*3=12 dozen", "12"),
        ("x=$5+3 dollars", "8"),
        ("x=2/3 / 1/6", "4"),
        ("x=36:12+1", "4"),
        ("x=٢٫٥*٤٠٪", "1"),
        ("x=৩,০০০+1,20,000", "123000"),
        ("x=60*%25", "15"),
        ("x=1,\u200b500-₩500", "1000"),
    ],
)
def test_values(equation, value):
    problem = make_problem("Some 1.", equation)
    assert (problem.error, problem.doubts) == (None, ())
    assert solve_equations(problem.equations, ()).answers == (Fraction(value),)


@pytest.mark.parametrize(
    ("equation", "cause"),
    [
        ("11:20-9:50", "time of day"),
        ("x=3:30+45", "time of day"),
        ("2:15 pm - 1:05 pm", "time of day"),
        ("x=€3-40 cents", "different units"),
        (r"x=\$2+30\text{ cents}", "different units"),
        ("x=£2+30 pence", "different units"),
        ("x=2.(6)+1", "recurring decimal"),
        ("x=3 million+4 million", "not a known unit"),
        ("2 thousand+3 thousand=5 thousand", "not a known unit"),
        ("x=2 thirds+5 thirds", "not a known unit"),
        ("x=3 squared+4 squared", "not a known unit"),
        ("x=3 boxes+4", "not a known unit"),
        ("x=3 fortnights+4 nights", "not a known unit"),
        ("x=9 pi+2 pi", "π"),
        ("3*3=9 pi", "π"),
        ("y+3=", "expected a number"),
    ],
)
def test_refusals(equation, cause):
    assert cause in make_problem("Some 1.", equation).error
