import json
from fractions import Fraction as F

import pytest
from hypothesis import given
from hypothesis import strategies as st

from esib_fast.algebra import (
    EvaluationError,
    Number,
    Operation,
    Slot,
    evaluate,
    format_number,
    json_number,
    parse_equations,
)


def value(text):
    return evaluate(parse_equations(text)[0].right)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("(8/27)^(2/3)", F(4, 9)),
        ("(-8)^(1/3)", -2),
        ("(-8)^(-2/3)", F(1, 4)),
        ("0^0", 1),
        ("0^2.5", 0),
        ("(-1)^(9^99)", -1),
        ("2^4000/2^3999", 2),
        ("1.05^360", F(21, 20) ** 360),
    ],
)
def test_rational_powers_are_exact(text, expected):
    assert value(text) == expected


@given(st.integers(2, 10**30), st.integers(2, 40))
def test_roots_of_perfect_powers_are_exact(root, degree):
    assert value(f"({root}^{degree})^(1/{degree})") == root


def test_other_powers_have_sixty_digits():
    assert abs(value("2^0.5") ** 2 - 2) < F(1, 10**58)
    assert abs(value("1.0001^3650") / F(10001, 10000) ** 3650 - 1) < F(1, 10**59)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1/(2-2)", "division by zero"),
        ("0^-1", "division by zero"),
        ("(-4)^0.5", "not real"),
        ("9^9^9^9", "digits"),
        ("0.5^(9^9)", "digits"),
        ("2^(9^99+0.5)", "digits"),
        ("9^999*9^999", "digits"),
        ("y", "'y' has no value"),
    ],
)
def test_no_value(text, message):
    with pytest.raises(EvaluationError, match=message):
        value(text)


def test_slots():
    assert evaluate(Operation("/", Slot(1), Slot(0)), [3, 1]) == F(1, 3)
    for index in -1, 2:
        with pytest.raises(EvaluationError, match="slot"):
            evaluate(Slot(index), [F(1), F(2)])


def test_a_tree_built_too_deep_is_refused():
    tree = Number(F(1))
    for _ in range(5000):
        tree = Operation("+", tree, Number(F(1)))
    with pytest.raises(EvaluationError, match="nested"):
        evaluate(tree)


def test_extreme_results_can_be_written():
    numbers = [json_number(value(text)) for text in ("6/2", "1/4", "2^4000", "2^4000/3", "0.5^4000")]
    assert json.loads(json.dumps(numbers, allow_nan=False)) == [3, 0.25, 2**4000, 2**4000 // 3, 0.0]
    assert F(format_number(value("(2^4095-1)/2^4095"))) == 1 - F(1, 2**4095)
