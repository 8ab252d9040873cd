"""Rounding, remainders, common divisors and extremes: their spellings, their values, and systems that hold them."""

import math
import random
from fractions import Fraction as F

import pytest
from hypothesis import given
from hypothesis import strategies as st

from esib_fast.algebra import (
    OPERATOR_TABLE,
    RULES,
    Equation,
    EvaluationError,
    Number,
    Operation,
    ParseError,
    Slot,
    Status,
    Unknown,
    apply_rule,
    bind_slots,
    evaluate,
    parse_equations,
    solve_equations,
    to_infix,
)
from esib_fast.algebra.ordering import in_standard_order
from esib_fast.algebra.symbolic import solve_symbolic

SPELLINGS = {
    (
        "ceil(130 / 40)",
        4,
    ): r"ceil(130/40) | ROUNDUP(130/40,0) | RoundUp(130/40; 0) | CEILING(130/40,1) | ceiling (130÷40)"
    r" | CEILING.MATH(130/40) | math.ceil(130/40) | ⌈130/40⌉ | \left\lceil \frac{130}{40} \right\rceil | ceil / 130 40",
    (
        "floor(130 / 40)",
        3,
    ): r"floor(130/40) | 130//40 | 130 // 40 | INT(130/40) | ROUNDDOWN(130/40,0) | QUOTIENT(130;40)"
    r" | TRUNC(130/40) | FLOOR(130/40,1) | \lfloor 130/40 \rfloor | floor(divide(130, 40)) | divide(130,40)|floor(#0)|"
    " | // 130 40",
    ("36 mod 7", 1): r"36 mod 7 | 36 MOD 7 | 36mod7 | 36 modulo (7) | 36%7 | 36 % 7 | (36)%7 | ３６％７ | MOD(36,7)"
    r" | MOD(36;7) | mod(36, 7) | reminder(36,const_7) | reminder(36,7)| | 36 \bmod 7 | mod 36 7 | % 36 7 | 36 7 mod",
    (
        "gcd(16, 12)",
        4,
    ): r"GCD(16,12) | HCF(16, 12) | gcf{16,12} | \gcd(16,12) | 最大公因数（16，12） | gcd(16 cm, 12 cm)",
    ("gcd(96, 144, 224)", 16): "GCD(96,144,224) | GCD(96;144;224) | gcd(gcd(96,144),224) | H.C.F.(96,144,224)"
    " | the HCF of 96, 144 and 224",
    ("lcm(12, 15)", 60): r"LCM[12,15] | lcm(12,15) | \operatorname{lcm}(12, 15) | ( Lcm 12 15 )",
    ("max(1200, 950)", 1200): "max(1,200, 950) | MAX(1,200;950) | max (1200,950)",
    ("min(1000, 500)", 500): "min(1,000,500) | MINIMUM(1000,500)",
    ("1250 mod 7", 4): "MOD(1,250,7) | 1,250%7",
    ("100 mod 7 mod 3", 2): "100 % 7 % 3 | 100%7%3",
    ("500 mod 120", 20): "MOD(500,120)",
    ("ceil(1250 / 40)", 32): "ceil(1,250/40) | ROUNDUP(1,250/40,0) | CEILING(1,250/40)",
    ("5 * ceil(7 / 2)", 20): "5 ceil(7/2) | 5ceil(7/2) | 5 x ceil(7/2) | multiply(5, ceil(divide(7, 2)))",
    ("49 ^ (1 / 2)", 7): "sqrt(49) | SQRT(49) | sqrt(const_49)",
    ("floor(2.5 * 3)", 7): "floor(2.5*3)",
    ("ceil(17 / 5) * 5", 20): "CEILING(17,5)",
    ("floor(1234 / 100) * 100", 1200): "ROUNDDOWN(1234,-2) | FLOOR(1234,100)",
    ("2 + 36 mod 7 * 3", 5): "2+36%7*3 | + 2 * mod 36 7 3",
    ("0.36 * 50", 18): "36%*50 | 36% × 50 | 36%(50) | * 36% 50",
    ("5 * (3 + 4)", 35): "5 min (3+4)",
}


@pytest.mark.parametrize(
    ("text", "printed", "value"),
    [(text, *read) for read, texts in SPELLINGS.items() for text in texts.split(" | ")],
)
def test_spellings(text, printed, value):
    [equation] = parse_equations(text)
    assert (to_infix(equation), evaluate(equation.right)) == (f"x = {printed}", value)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *[("floor(-2.5)", -3), ("INT(-2.5)", -3), ("ceil(-2.5)", -2), ("-7 // 2", -4), ("-7 mod 3", 2)],
        *[("ROUNDUP(-2.5,0)", -3), ("ROUNDDOWN(-2.5,0)", -2), ("QUOTIENT(-7,2)", -3), ("7 mod -3", -2)],
        *[("round(2.5)", 3), ("round(-2.5)", -3), ("ROUND(2.675,2)", "2.68"), ("ROUNDUP(10/3,1)", "3.4")],
        *[("5.5 mod 2", "1.5"), ("floor(0.3/0.1)", 3), ("gcd(1.5, 2)", "1/2"), ("lcm(1.5, 2)", 6), ("gcd(-4, 6)", 2)],
        *[
            ("gcd(0, 0)", 0),
            ("gcd(0, 5)", 5),
            ("lcm(0, 5)", 0),
            ("2^1000 mod 7", 2),
            ("ceil(10^40 + 10^-40)", 10**40 + 1),
        ],
        *[("ceil(sqrt(50))", 8), ("floor(sqrt(2)*sqrt(8))", 4), ("ceil(sqrt(2)*sqrt(8))", 4), ("min(sqrt(2), 1)", 1)],
        *[("max(sqrt(2), 2)", 2), ("sqrt(8) mod sqrt(2)", 0), ("gcd(sqrt(2)*sqrt(8), 6)", 2)],
        ("floor(100 * (sqrt(50) mod 2))", 107),
    ],
)
def test_values(text, value):
    assert solve_equations(parse_equations(text)).answers == (F(value),)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("gcd(12)", "gcd takes 2 to 200 arguments, not 1"),
        ("MOD(1,2,3)", "mod takes 2 arguments, not 3"),
        ("ceil(130, 40)", "ceil takes 1 argument, not 2"),
        ("gcd(12,)", "expected a number"),
        ("gcd(12,18", "never closed"),
        ("gcd(12,18]", "no matching"),
        ("MAX(2,5;3)", "a comma may only group"),
        ("CEILING(250,100)", "may group thousands"),
        ("CEILING(5,0)", "must be a positive number"),
        ("ROUNDUP(5,10^9)", "places to round to"),
        ("ROUNDUP(1/0,0)", "division by zero"),
        ("y = n ceil(2)", "operator is missing"),
        *((text, "operator is missing") for text in ("50% of 80", "25% 80", "36%7%")),
        ("log(8)", "'log' is not supported"),
        ("floor(" * 300 + "1" + ")" * 300, "nested more than"),
        ("round(" * 150 + "1" + ")" * 150, "nested more than"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals(text, cause):
    with pytest.raises(ParseError, match=cause):
        parse_equations(text)


@pytest.mark.parametrize(
    ("text", "answers"),
    [
        ("max + min = 9; max - min = 1", [5, 4]),
        ("max (2 + 1) = 12", [4]),
        ("floor (2 + 1) = y; floor = 3", [3, 9]),
        ("2 mod + 3 = 7", [2]),
        ("max 3 + 7 =", [4]),
        ("x + y = ceil(19 / 2); x - y = 14 mod 4", [6, 4]),
        ("x^2 = gcd(18, 27)", [-3, 3]),
        ("y = ceil(x); x = 130/40", [4, F(13, 4)]),
        ("a + b = 30; a - b = 6; c = gcd(a, b); d = a // c", [18, 12, 6, 3]),
        ("x = 7; y^2 = x mod 3", [7, -1, 7, 1]),
        ("x = sqrt(49) * sqrt(2) / sqrt(2); y = x mod 4", [7, 3]),
    ],
)
def test_systems(text, answers):
    assert list(solve_equations(parse_equations(text)).answers) == answers


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("x mod 3 = 1", "an unknown inside mod cannot be solved for"),
        ("x + x mod 3 = 7", "inside mod"),
        ("y = 2; floor(x / y) = 4", "inside floor"),
        ("x^2 + max(x, 1) = 6", "inside max"),
        ("x + y = 9; gcd(12, y) = 4", "inside gcd"),
        ("5 mod 0", "division by zero"),
        ("x + 1 = ceil(5 / 0)", "division by zero"),
        ("sqrt(2) // (sqrt(2) - sqrt(2))", "division by zero"),
        ("gcd(sqrt(2), 2)", "only whole numbers and fractions"),
        ("1.001^1000000 mod 7", "do not decide"),
        ("lcm(2^4000 + 1, 2^4000 - 1)", "digits"),
    ],
)
def test_what_cannot_be_solved_says_so(text, reason):
    result = solve_equations(parse_equations(text))
    assert result.status is Status.INVALID
    assert reason in result.reason


def test_a_value_that_is_put_in_is_still_checked():
    assert solve_equations(parse_equations("x = 7; x mod 3 = 2")).status is Status.NO_SOLUTION


@pytest.mark.parametrize("name", ["%", "", "+-"])
def test_an_unknown_operator_is_taken_for_no_other(name):
    x, two = Unknown("x"), Number(F(2))
    for left in Operation(name, x, two), Operation(name, Operation("*", x, x), two), Operation(name, two, two):
        system = [Equation(left, two)] if left.left != two else [Equation(x, left)]
        assert "is not an operator" in solve_equations(system).reason
        with pytest.raises(EvaluationError, match="is not an operator"):
            solve_symbolic(system, ("x",))


NAMES = st.sampled_from([name for name in OPERATOR_TABLE if name != "^"])
TREES = st.recursive(st.integers(0, 3).map(Slot), lambda tree: st.builds(Operation, NAMES, tree, tree), max_leaves=7)


@given(TREES, st.lists(st.fractions(-40, 40, max_denominator=4), min_size=4, max_size=4))
def test_every_other_form_of_a_tree_has_its_value(tree, values):
    try:
        value = evaluate(tree, values)
    except EvaluationError:
        return
    label = (Equation(Operation("+", Unknown("x"), Slot(0)), Operation("+", tree, Slot(0))),)
    forms = [label, parse_equations(to_infix(label[0], values)), *(apply_rule(rule, label, values) for rule in RULES)]
    assert {solve_equations(form, values).answers for form in forms} == {(value,)}
    assert evaluate(in_standard_order(tree), values) == value
    assert evaluate(bind_slots(parse_equations(to_infix(tree, values)), values)[0].right, values) == value


def test_whole_numbers_agree_with_python():
    rng = random.Random(0)
    for _ in range(300):
        a, b = rng.randint(-500, 500), rng.choice([-1, 1]) * rng.randint(1, 60)
        wanted = [math.floor(a / b), math.ceil(a / b), a % b, math.gcd(a, b), math.lcm(a, b), min(a, b), max(a, b)]
        names = "floor", "ceil", "mod", "gcd", "lcm", "min", "max"
        assert [evaluate(Operation(name, Slot(0), Slot(1)), [F(a), F(b)]) for name in names] == wanted


@pytest.mark.parametrize(
    ("text", "standard", "commuted"),
    [
        ("gcd(7, gcd(5, 3))", "gcd(N0, N1, N2)", "gcd(N0, N1, N2)"),
        ("max(5, min(7, 3))", "max(min(N0, N2), N1)", "max(min(N0, N2), N1)"),
        ("ceil(7 / 3 * 5)", "ceil(N1 * N2 / N0)", "ceil(N1 * (N2 / N0))"),
        ("(7 + 5) mod 3", "(N1 + N2) mod N0", "(N1 + N2) mod N0"),
    ],
)
def test_the_standard_order_and_the_commutative_law(text, standard, commuted):
    label = bind_slots(parse_equations(text), [F(3), F(5), F(7)])
    assert to_infix(in_standard_order(label[0].right)) == standard
    assert to_infix(apply_rule(3, label)[0].right) == commuted


def test_a_rounded_quotient_binds_as_any_other():
    [equation] = bind_slots(parse_equations("ceil(45 * 20 / 100)"), [F(45), F(1, 5)])
    assert to_infix(equation) == "x = ceil(N0 * N1)"


def test_fuzz_parses_stably_or_refuses():
    pieces = [
        *"1273(),;%/-x ]",
        "//",
        " mod ",
        "ceil(",
        "gcd(",
        "ROUNDUP(",
        "min(",
        "LCM[",
        "⌊",
        "⌋",
        "1,200",
        "4,6)",
        "5)",
    ]
    rng, accepted = random.Random(0), 0
    for _ in range(8000):
        try:
            equations = parse_equations("".join(rng.choices(pieces, k=rng.randint(2, 6))))
        except ParseError:
            continue
        accepted += 1
        assert parse_equations("; ".join(map(to_infix, equations))) == equations
    assert accepted > 200
