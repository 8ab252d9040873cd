from fractions import Fraction

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from esib_fast.algebra import EvaluationError, Number, Operation, Slot, bind_slots, evaluate, parse_equations, to_infix
from esib_fast.algebra.ordering import in_standard_order, left_branching, right_branching

VALUES = [Fraction(value) for value in (11, 7, 5, 3)]
EXPRESSIONS = st.recursive(
    st.builds(Slot, st.integers(0, 3)) | st.builds(Number, st.integers(1, 2).map(Fraction)),
    lambda parts: st.builds(Operation, st.sampled_from("+-*/"), parts, parts),
    max_leaves=7,
)


@pytest.mark.parametrize(
    ("written", "ordered"),
    [
        ("5 - (7 - 11)", "11 + 5 - 7"),
        ("5 / 7 * 11", "11 * 5 / 7"),
        ("11 - (5 + 7)", "11 - 7 - 5"),
        ("2 * (7 + 11)", "(11 + 7) * 2"),
        ("3 * 5 + 7 * 11", "11 * 7 + 5 * 3"),
        ("(7 + 11) ^ 2", "(11 + 7) ^ 2"),
        ("7 - 11", "7 - 11"),
    ],
)
def test_terms_and_factors_follow_the_text(written, ordered):
    (equation,) = bind_slots(parse_equations(written), VALUES)
    assert to_infix(in_standard_order(equation.right), VALUES) == ordered


@given(EXPRESSIONS)
def test_the_value_stays(expression):
    try:
        value = evaluate(expression, VALUES)
    except EvaluationError:
        assume(False)
    assert evaluate(ordered := in_standard_order(expression), VALUES) == value
    assert evaluate(right_branching(expression), VALUES) == value
    assert left_branching(right_branching(ordered)) == ordered


@pytest.mark.parametrize(
    ("written", "nested"),
    [
        ("11 + 7 + 5 - 3 - 2", "11 + (7 + 5) - (3 + 2)"),
        ("11 * 7 * 5 / 3 / 2", "11 * (7 * 5) / (3 * 2)"),
        ("ceil((11 + 7 + 5) / 3)", "ceil((11 + (7 + 5)) / 3)"),
        ("lcm(lcm(11, 7), 5)", "lcm(11, lcm(7, 5))"),
    ],
)
def test_a_chain_branches_to_the_right(written, nested):
    ((flat,), (expected,)) = map(parse_equations, (written, nested))
    assert (right_branching(flat.right), left_branching(expected.right)) == (expected.right, flat.right)
