"""LaTeX, function calls, prefix and postfix order, and what only looks like arithmetic."""

import random
from fractions import Fraction

import pytest

from esib_fast.algebra import ParseError, gold_agrees, parse_equations, parse_number, solve_equations, to_infix
from esib_fast.algebra.scoring import score_answers


@pytest.mark.parametrize(
    ("text", "infix"),
    [
        (r"x = \frac{12}{4} \times 5", "x = 12/4*5"),
        (r"$18 \div \left(2 \cdot 3\right)$", "x = 18/(2*3)"),
        (r"\[ \dfrac{x+1}{\frac12} = 2\frac{1}{4} \]", "(x+1)/(1/2) = 2.25"),
        (r"x = 6 / \frac{1}{2} + 3\frac{y}{2}", "x = 6/(1/2) + 3*(y/2)"),
        (r"x^{2} = \sqrt{9} + \sqrt[3]{8}", "x^2 = 9^(1/2) + 8^(1/3)"),
        (r"x_{1} = 1{,}200 \times 5\% + \$1\,000", "x_1 = 1200*5% + 1000"),
        (r"x = 5\,\text{cm} + 3 \mathrm{cm} + 90^\circ", "x = 5+3+90"),
        ("\\begin{cases} x + y &= 5 \\\\\n x - y &= 1 \\end{cases}", "x+y=5; x-y=1"),
        (r"\left\{\begin{array}{l} x+y=5 \\ x=2y \end{array}\right.", "x+y=5; x=2y"),
        ("x+y=\\frac{1}{2}\nx=y", "x+y=1/2; x=y"),
        ("x = \frac{1}{2} \times 4", "x = 1/2*4"),
        ("divide(add(8, 4), 3)", "(8+4)/3"),
        ("y = Multiply(subtract(9,-2), const_0_25)", "y = (9-(-2))*0.25"),
        ("power(add(1, 2*3), sqrt(const_4))", "(1+2*3)^(4^(1/2))"),
        ("divide(1/2, inverse(negate(3)))", "(1/2)/(1/(0-3))"),
        ("rectangle_perimeter(3, square_area(2))", "2*(3+2^2)"),
        ("add(8,4)|divide(#0,const_3)|subtract(#1,#0)|", "(8+4)/3-(8+4)"),
        ("add(x, y) = 7; subtract(x, y) = 1", "x+y=7; x-y=1"),
        ("+ * 3 4 5", "3*4+5"),
        ("/ - 20 8 3", "(20-8)/3"),
        ("- 20 8", "20-8"),
        ("y = * -2 ^ 1.5 25%", "y = -2*1.5^25%"),
        ("= + x y 7; = - x y 1", "x+y=7; x-y=1"),
        ("(+ (* 3 4) 1,500)", "3*4+1500"),
        ("× 12 ÷ (1/2) 3/4", "12*((1/2)/(3/4))"),
        ("( Add 28 1 )", "28+1"),
        ("( Divide ( Subtract 9 ( Negate 3 ) ) const_100 )", "(9-(0-3))/100"),
        ("= sum + 3 4", "sum = 3+4"),
        ("+ 1/2 1/4", "1/2+1/4"),
        ("- 1 n0", "1-n0"),
        ("$x+y=5$, $x-y=1$", "x+y=5; x-y=1"),
        ("20 8 - 3 /", "(20-8)/3"),
        ("x 3 + 7 =", "x+3=7"),
        ("- 2 1/2", "-2.5"),
        ("- 3 + 4", "-3+4"),
    ],
)
def test_notations_give_the_tree_of_their_infix(text, infix):
    assert parse_equations(text) == parse_equations(infix)


def test_latex_numbers():
    assert parse_number(r"$\boxed{-\tfrac{3}{4}}$") == Fraction(-3, 4)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (r"x = \sin{3}", r"\\sin is not supported"),
        (r"x = \frac{3}", "argument is missing"),
        (r"x = \frac{3}{4", "'}' is missing"),
        (r"x = 2\pi", "write π as a number"),
        ("\\frac{" * 1000, "nested more than"),
        ("add(1,000, 5)", "add takes 2 arguments, not 3"),
        ("add(1, log(2.5))", "'log' is not supported"),
        ("add(1, 2", "never closed"),
        ("add(1,2)|add(#1,2)", "no earlier step"),
        ("add(1, const_deg_to_rad)", "not a known constant"),
        ("add(1,1)|" + "|".join(f"add(#{step},#{step})" for step in range(100)), "pass the limit"),
        ("+ * 3 4", "expected a number"),
        *((text, "remainder") for text in ("11/3=3 r2", "29÷4 = 7 R 1", "x=29/4=7r1", "29/4=7 remainder 1")),
        *((text, "remainder") for text in ("29÷4=7……1", "29÷4=7(个)余1", "29/4=7...1")),
        ("x = 3 r2", "remainder"),
        ("( Add 28 )", "operator is missing"),
        *((text, "a date") for text in ("5-Dec", "Mar-12", "05/dec/21", "5. Okt", "Dec 5", "3月4日", "03-04-21")),
        *((text, "a date") for text in ("12/25/2020", "25.12.2020", "2021-03-04", "2021-03-04 00:00:00")),
        *((text, "a time") for text in ("12:04:00", "03:45", "3:45 PM")),
    ],
    ids=lambda value: value[:25],
)
def test_refusals_name_what_it_is(text, cause):
    with pytest.raises(ParseError, match=cause):
        parse_equations(text)


@pytest.mark.parametrize(
    ("text", "answers"),
    [
        ("x=2000-10-15", [1975]),
        ("100/5/2", [10]),
        ("2000-500-15", [1485]),
        ("12:4", [3]),
        ("5-Dec=1", [4]),
        ("x/2 = 3 r2; r2 = 4", [24, 4]),
        ("12/r = 3; y = 2r", [4, 8]),
        ("sum + 2 = 5", [3]),
    ],
)
def test_lookalikes_that_are_arithmetic(text, answers):
    assert list(solve_equations(parse_equations(text)).answers) == answers


def test_gold_values_may_list_several_solutions():
    label = parse_equations("x*y=624; y=x+2")
    assert gold_agrees(label, (), [24, 26, -26, -24])
    assert not gold_agrees(label, (), [24, -26, 26, -24])
    assert not score_answers(solve_equations(parse_equations("x=24; y=26")), [24, 26, -26, -24]).strict


def test_fuzz_parses_stably_or_refuses():
    pieces = [
        *"12x{}()[],|=; +-\\$",
        " 3",
        " * ",
        r"\frac",
        r"\sqrt",
        r"\text",
        "add(",
        "negate(",
        "#0",
        " const_2 ",
        "{4}",
    ]
    rng = random.Random(0)
    accepted = 0
    for _ in range(5000):
        try:
            equations = parse_equations("".join(rng.choices(pieces, k=rng.randint(1, 7))))
        except ParseError:
            continue
        accepted += 1
        assert parse_equations("; ".join(map(to_infix, equations))) == equations
    assert accepted > 100
