import random
import tracemalloc
from fractions import Fraction as F

import pytest
from hypothesis import given
from hypothesis import strategies as st

from esib_fast.algebra import (
    OPERATORS,
    Equation,
    EvaluationError,
    Number,
    Operation,
    ParseError,
    Slot,
    Unknown,
    evaluate,
    explicit_expression,
    format_number,
    parse_equations,
    parse_number,
    to_infix,
)
from esib_fast.algebra.limits import MAX_DEPTH


def canonical(text):
    return "; ".join(map(to_infix, parse_equations(text)))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("3+4", "x = 3 + 4"),
        ("21×3=y", "21 * 3 = y"),
        ("x={[9-(1+2)]÷3}·2", "x = (9 - (1 + 2)) / 3 * 2"),
        ("ｘ＝【（１２．５－３）＊２】；ｙ＝５０％", "x = (12.5 - 3) * 2; y = 0.5"),
        ("a+b=3\r\na−b=1;", "a + b = 3; a - b = 1"),
        ("y=2x=10", "y = 2 * x; 2 * x = 10"),
        ("2(a-b)(a+b)c=3.0 a", "2 * (a - b) * (a + b) * c = 3 * a"),
        ("1/2x=3", "1 / 2 * x = 3"),
        ("boat_speed+2x1=x2;x1=1;x2=5", "boat_speed + 2 * x1 = x2; x1 = 1; x2 = 5"),
        ("p+q=5;2pq²=36", "p + q = 5; 2 * p * q ^ 2 = 36"),
        ("鸡+兔=9;2鸡+4兔=26", "鸡 + 兔 = 9; 2 * 鸡 + 4 * 兔 = 26"),
        ("-x=-3*-y", "0 - x = -3 * (0 - y)"),
        ("x=8/+2--1", "x = 8 / 2 - (-1)"),
        ("x%=(1+2)%", "x / 100 = (1 + 2) / 100"),
        ("x=$1,250.50+€3", "x = 1250.5 + 3"),
        ("x=60千米/小时*2小时", "x = 60 * 2"),
        ("x=(3+4)（米）", "x = 3 + 4"),
        ("x=5 kg+3 kilograms", "x = 5 + 3"),
        ("x=9cm^2*2+1cm³", "x = 9 * 2 + 1"),
        ("4m/s*2=x", "4 * 2 = x"),
        ("2x+3米=7米", "2 * x + 3 = 7"),
        ("2m+3=7", "2 * m + 3 = 7"),
        ("2x+3m=7", "2 * x + 3 * m = 7"),
        ("x=2m;x+3m=10", "x = 2 * m; x + 3 * m = 10"),
        ("x=2days+days", "x = 2 * days + days"),
    ],
)
def test_equations_as_people_write_them(text, expected):
    assert canonical(text) == expected


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("7((2)/(3))", F(23, 3)),
        ("((4)/(7))", F(4, 7)),
        ("-1(1/5)", F(-6, 5)),
        ("6/1(1/2)", 4),
        ("2 ( 1 / 4 )", F(9, 4)),
        ("2 1/4", F(9, 4)),
        ("2又1/4", F(9, 4)),
        ("2¼+½", F(11, 4)),
        ("2.5(1/5)", F(1, 2)),
        ("12.5%", F(1, 8)),
        ("5‰", F(1, 200)),
        ("1e-05", F(1, 100_000)),
        ("2.5E+3", 2500),
        (".5+007", F(15, 2)),
        ("1,234,567", 1_234_567),
        ("0.7+0.1", F(4, 5)),
        ("10-3-2", 5),
        ("24/4/2", 3),
        ("2^2^3", 256),
        ("2**-2*8", 2),
        ("-3^2", -9),
        ("(-3)²", 9),
        ("2⁻¹", F(1, 2)),
        ("6:4*10", 15),
        ("12÷3/4", 16),
        ("1/2:1/3", F(3, 2)),
        ("24÷4÷2", 3),
        ("15 cm", 15),
    ],
)
def test_numbers(text, value):
    assert parse_number(text) == value


def test_shapes_that_label_binding_relies_on():
    def right(text):
        return parse_equations(text)[0].right

    assert right("(2/5)") == Operation("/", Number(F(2)), Number(F(5)))
    assert right("1(1/2)") == Number(F(3, 2))
    assert right("25%") == Number(F(1, 4))
    assert right("-4") == Number(F(-4))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" ; ", "found nothing"),
        ("x=3+*4", r"expected a number.*character 5"),
        ("x=3+", "at the end"),
        ("x==3", "expected a number"),
        ("x=(3+4", r"'\(' is never closed \(at character 3"),
        ("x=(3+4]", "no matching opening"),
        ("(x=3)", "inside brackets"),
        ("x=(1/6)0", "operator is missing"),
        ("x=1 000", "operator is missing"),
        ("x=1.2.3", "operator is missing"),
        ("x=10% 3", "operator is missing"),
        ("boat speed=3", "operator is missing"),
        ("x=1,5", "comma"),
        ("x=0,125", "comma"),
        ("x=2(3/2)", "no mixed number"),
        ("x=1(1/0)", "no mixed number"),
        ("x+y=3x4", "not the letter x"),
        ("x=2*pi", "write π as a number"),
        ("x=sin(4)", "function 'sin'"),
        ("x=3万", "not a known unit"),
        ("x=1km+500m", "different units"),
        ("x=1公顷+500平方米", "different units"),
        ("2e+3=e", "exponent or the unknown"),
        ("x+1", "lacks its '='"),
        ("y=1;y+2", "lacks its '='"),
        ("x<3", "unexpected '<'"),
        ("__import__('os')", "unexpected"),
    ],
)
def test_refusals_say_what_and_where(text, message):
    with pytest.raises(ParseError, match=message):
        parse_equations(text)


@pytest.mark.parametrize("text", ["", "nan", "inf", "x=3", "3;4", "1/0", "9^9^9^9", "5 apples"])
def test_not_numbers(text):
    with pytest.raises(ParseError):
        parse_number(text)


@pytest.mark.parametrize(
    ("piece", "count", "end", "message"),
    [
        ("(", 100_000, "1", "characters"),
        ("1+", 25_000_000, "1", "characters"),
        ("(", 5000, "1", "nested more than"),
        ("1+", 4000, "1", "chained or nested"),
        ("2^", 4000, "1", "chained or nested"),
        ("-", 9000, "x=1", "chained or nested"),
        ("9", 5000, "", "digits"),
        ("9", 5000, "(1/2)", "digits"),
        ("1e", 1, "999999999", "digits"),
    ],
)
def test_limits_refuse_in_bounded_memory(piece, count, end, message):
    text = piece * count + end
    tracemalloc.start()
    try:
        with pytest.raises(ParseError, match=message) as caught:
            parse_equations(text)
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
    finally:
        tracemalloc.stop()
    assert len(str(caught.value)) < 200


def test_the_deepest_tree_allowed_is_usable():
    (equation,) = parse_equations("1" + "+1" * MAX_DEPTH)
    assert evaluate(equation.right) == MAX_DEPTH + 1
    assert {equation} == set(parse_equations(to_infix(equation)))


def test_explicit_expression():
    assert to_infix(explicit_expression(parse_equations("y=1+2"))) == "1 + 2"
    assert to_infix(explicit_expression(parse_equations("1+2=y"))) == "1 + 2"
    for text in "x=x+1", "2x=4", "x=1;y=2", "x=y":
        assert explicit_expression(parse_equations(text)) is None


def test_printing():
    tree = Operation("^", Slot(0), Operation("/", Slot(1), Slot(2)))
    assert to_infix(tree) == "N0 ^ (N1 / N2)"
    assert to_infix(Equation(Unknown("x"), tree), [F(-2), F(5, 2), F(1, 3)]) == "x = (-2) ^ (2.5 / (1/3))"
    assert [format_number(F(n, 48)) for n in (480, -3, 16, 0)] == ["10", "-0.0625", "1/3", "0"]


def trees(leaves):
    return st.recursive(leaves, lambda tree: st.builds(Operation, st.sampled_from(OPERATORS), tree, tree), max_leaves=8)


@given(trees(st.integers(-99, 99).map(lambda n: Number(F(n, 4))) | st.sampled_from([Unknown("x"), Unknown("cost")])))
def test_printed_trees_parse_back(tree):
    equation = Equation(tree, Unknown("y"))
    assert parse_equations(to_infix(equation)) == (equation,)


@given(trees(st.integers(0, 2).map(Slot)), st.lists(st.fractions(-9, 9, max_denominator=9), min_size=3, max_size=3))
def test_printed_values_parse_back(tree, values):
    try:
        value = evaluate(tree, values)
    except EvaluationError:
        with pytest.raises(ParseError):
            parse_number(to_infix(tree, values))
    else:
        assert parse_number(to_infix(tree, values)) == value


def test_fuzz_parses_stably_or_refuses():
    pieces = [*"0123456789" * 3, *"+-*/^()" * 3, *"==xxye.,%:;[]{} ½²⁻米m又（٣①\0\ud800$", "**", "(1/2)", "km"]
    rng = random.Random(0)
    accepted = 0
    for _ in range(20_000):
        try:
            equations = parse_equations("".join(rng.choices(pieces, k=rng.randint(1, 10))))
            expression = explicit_expression(equations)
            value = expression and evaluate(expression)
        except (ParseError, EvaluationError):
            continue
        accepted += 1
        assert expression is None or parse_number(to_infix(expression)) == value
    assert accepted > 1000
