from fractions import Fraction as F

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from esib_fast.algebra import (
    RULES,
    Number,
    Status,
    apply_rule,
    bind_slots,
    label_length,
    leaves,
    parse_equations,
    solve_equations,
    to_infix,
    unknowns,
)
from esib_fast.errors import InputError

LEGS = "x+y=20; 2x+4y=50"


def printed(equations):
    return "; ".join(map(to_infix, equations))


@pytest.mark.parametrize(
    ("label", "rule", "expected"),
    [
        (LEGS, 1, "2x+4y=50; x+y=20"),
        (LEGS, 2, "y+x=20; 2y+4x=50"),
        (LEGS, 3, "y+x=20; y*4+x*2=50"),
        (LEGS, 4, "x+(50-2x)/4=20; 2(20-y)+4y=50"),
        (LEGS, 5, "x=(4*20-50)/(4-2); y=(50-2*20)/(4-2)"),
        ("x+6=4x-30", 5, "x=(6+30)/(4-1)"),
        ("x+6=4x-30", 4, "x=(6+30)/(4-1)"),
        ("x+y=10; x-y=4", 4, "x+(x-4)=10; (10-y)-y=4"),
        ("x+y=10; x-y=4", 5, "x=(10+4)/(1+1); y=(10-4)/(1+1)"),
        ("x=1; y=2; z=3", 1, "z=3; y=2; x=1"),
        ("x=1; y=2; z=3", 2, "y=1; z=2; x=3"),
        ("(x+1)^2*3=8/(2*x)-5", 3, "3*(1+x)^2=8/(x*2)-5"),
        ("(x+3)/7=2+9", 5, "x=((2+9)-3/7)/(1/7)"),
        ("3x=0", 5, "x=0"),
        ("x+y=7; x=5", 4, "5+y=7; x=5"),
    ],
)
def test_examples(label, rule, expected):
    assert apply_rule(rule, parse_equations(label)) == parse_equations(expected)


@pytest.mark.parametrize("rule", [4, 5])
@pytest.mark.parametrize(
    "label", ["x*y=6; x+y=5", "6/x=2", "x^1=2", "x+y=3", "x=1; 2x=2", "x+y=1; 2x+2y=2", "x+y=1; x+y=2", "x/0=1"]
)
def test_labels_that_cannot_be_solved_stay(label, rule):
    assert apply_rule(rule, parse_equations(label)) == parse_equations(label)


def test_slots_are_never_computed_with():
    values = [F(1), F(7), F(0)]
    label = bind_slots(parse_equations("1x+7x=7+0"), values)
    assert printed(apply_rule(5, label, values)) == "x = (N1 + N2) / (N0 + N1)"


def test_a_slot_that_holds_zero_is_no_divisor():
    label = bind_slots(parse_equations("2x+3y=12; 5x+7y=29"), [F(7)])
    assert printed(apply_rule(4, label, [F(7)])).startswith("2 * x + 3 * ((29 - 5 * x) / N0)")
    assert printed(apply_rule(4, label, [F(0)])).startswith("2 * ((29 - N0 * y) / 5) + 3 * y")


def test_the_step_limit():
    label = parse_equations(LEGS)
    steps = label_length(apply_rule(5, label))
    assert (label_length(label), steps) == (8, 12)
    assert apply_rule(5, label, max_steps=steps) != label
    assert apply_rule(5, label, max_steps=steps - 1) == label


def test_an_unknown_rule():
    with pytest.raises(InputError, match="rule must be"):
        apply_rule(6, parse_equations(LEGS))


@pytest.mark.parametrize(
    ("label", "values", "expected"),
    [
        ("x=7*7+2", "3 7 7", "x = N1 * N1 + 2"),
        ("x=9*(2/5)", "9 2/5", "x = N0 * N1"),
        ("x=2/5", "2 5 2/5", "x = N0 / N1"),
        ("x=6/3", "2 6", "x = N1 / 3"),
        ("-x=0", "0", "0 - x = N0"),
    ],
)
def test_binding(label, values, expected):
    assert printed(bind_slots(parse_equations(label), [F(value) for value in values.split()])) == expected


def test_a_bound_label_keeps_its_constants():
    label = bind_slots(parse_equations("x=7+1"), [F(7)])
    assert bind_slots(label, [F(7), F(1)]) == label


# The literals 11 to 14 stand for four slots.
PLACEHOLDERS = [F(11), F(12), F(13), F(14)]
KNOWN = st.sampled_from(["11", "12", "13", "14", "1", "2", "(11-12)", "(13*2)"])
VALUES = st.lists(st.fractions(-9, 9, max_denominator=4), min_size=4, max_size=4)


@st.composite
def linear_systems(draw):
    def side(names):
        if len(names) > 1:
            text = f"({side(names[:1])}{draw(st.sampled_from('+-'))}{side(names[1:])})"
        else:
            text = names[0] if names else "0"
        return draw(st.sampled_from(["{0}", "{1}*{0}", "{0}*{1}", "{0}/{1}", "{0}+{1}", "{1}-{0}"])).format(
            f"({text})", draw(KNOWN)
        )

    names = draw(st.sampled_from(["x", "xy", "xyz"]))
    some = st.lists(st.sampled_from(names), max_size=2)
    text = ";".join(f"{side([name, *draw(some)])}={side(draw(some))}" for name in names)
    return bind_slots(parse_equations(text), PLACEHOLDERS)


@pytest.mark.parametrize("rule", RULES)
@given(label=linear_systems(), values=VALUES, others=VALUES)
def test_rewritten_labels_keep_their_solutions_for_any_values(rule, label, values, others):
    assume(solve_equations(label, values).status is Status.SOLVED)
    rewritten = apply_rule(rule, label, values, max_steps=10_000)
    names = unknowns(label)
    renamed = names[1:] + names[:1] if rule == 2 else names
    for numbers in values, others:
        before, after = solve_equations(label, numbers), solve_equations(rewritten, numbers)
        if numbers is others and (before.status is not Status.SOLVED or after.reason == "division by zero"):
            continue
        assert dict(zip(after.unknowns, after.answers, strict=True)) == dict(zip(renamed, before.answers, strict=True))
    sides = [side for equation in rewritten for side in (equation.left, equation.right)]
    assert {leaf.value for side in sides for leaf in leaves(side) if isinstance(leaf, Number)} <= {0, 1, 2}
    if rule == 5:  # the guard must not be hiding a wrong construction
        assert [(equation.left.name, unknowns([equation])) for equation in rewritten] == [(n, (n,)) for n in names]
