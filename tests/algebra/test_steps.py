import random
from fractions import Fraction

import pytest

from esib_fast.algebra import bind_slots, evaluate, exact_form, parse_equations, solve_equations, substitute, working
from esib_fast.algebra.expression import Number
from esib_fast.data import make_problem
from esib_fast.english.units.labels import unit_labels


def steps(text):
    equations = parse_equations(text)
    return working(equations, (), solve_equations(equations))


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("x = 12", "x = 12"),
        ("x = (2 + 5) * 9 - 7 / 3", "2 + 5 = 7 | 7 × 9 = 63 | 7 ÷ 3 = 2 1/3 | 63 - 2 1/3 = 60 2/3 | x = 60 2/3"),
        ("x = 2 ^ 0.5", "√2 = 1.414213562... | x = 1.414213562..."),
        ("y = 20 - x; x = 24 / 2", "24 ÷ 2 = 12 | x = 12 | 20 - 12 = 8 | y = 8"),
        ("3 * x + 2 = x + 4 * 5", "4 × 5 = 20 | 3x + 2 = x + 20 | 20 - 2 = 18 | 2x = 18 | 18 ÷ 2 = 9 | x = 9"),
        (
            "x + y = 31; x - y = 4",
            "x + y = 31 | x = 31 - y | 31 - y - y = 4 | 4 - 31 = -27 | -2y = -27 | -27 ÷ (-2) = 13.5 | y = 13.5"
            " | 31 - 13.5 = 17.5 | x = 17.5",
        ),
        ("x * x = 20 * 20", "20 × 20 = 400 | x × x = 400 | x = -20 or x = 20"),
        ("x + y = 5; x * y = 6", "x + y = 5 | x = 5 - y | (5 - y) × y = 6 | x = 2, y = 3 or x = 3, y = 2"),
        ("x - x = 0; x = 2", "x - x = 0 | x = 2"),
        ("6 / (2 * x) = 3", "6 ÷ (2x) = 3 | x = 1"),
        ("x = ceil(130 / 40)", "130 ÷ 40 = 3 remainder 10, so round up to 4 | x = 4"),
        ("x = floor(120 / 40) + floor(2.5)", "120 ÷ 40 = 3 | 2.5 rounded down is 2 | 3 + 2 = 5 | x = 5"),
        ("x = 36 mod 7", "36 ÷ 7 = 5 remainder 1 | x = 1"),
        (
            "x = max(gcd(16, 12), 3)",
            "the greatest common divisor of 16 and 12 is 4 | the larger of 4 and 3 is 4 | x = 4",
        ),
    ],
)
def test_the_working_reads_as_on_paper(text, lines):
    assert steps(text) == lines.split(" | ")


@pytest.mark.parametrize(
    ("text", "equation", "lines"),
    [
        ("Three pens cost £6.50 each. What do they cost?", "3*6.5", "3 × £6.50 = £19.50 | x = £19.50"),
        ("3 friends share £10. How much does each get?", "10/3", "£10 ÷ 3 = £3.3333... | x = £3.3333... (about £3.33)"),
        (
            "Ann eats 1/4 of a pie and Ben half. What is left?",
            "1-0.25-0.5",
            "1 - 1/4 = 3/4 | 3/4 - 1/2 = 1/4 | x = 1/4",
        ),
        ("A $60 coat is 20% off. What is its price?", "60*(1-0.2)", "1 - 20% = 80% | $60 × 80% = $48 | x = $48"),
        ("Of a dozen eggs 3 break. How many eggs are left?", "12-3", "a dozen = 12 | 12 - 3 = 9 | x = 9 eggs"),
        ("Of 12,500 fans 1,200 leave. How many stay?", "12500-1200", "12,500 - 1,200 = 11,300 | x = 11,300"),
        ("A square has sides of 5 m. What is its area?", "5^2", "5² = 25 | x = 25 m²"),
        ("A car goes 90 km in 2 hours. What is its speed?", "90/2", "90 ÷ 2 = 45 | x = 45 km per hour"),
        ("What percent of 20 is 5?", "5/20*100", "5 ÷ 20 = 0.25 | 0.25 × 100 = 25 | x = 25%"),
        (
            "A pen costs 85p and a book £2.40. How much do they cost?",
            "85/100+2.4",
            "85 ÷ 100 = 0.85, so 85p = £0.85 | £0.85 + £2.40 = £3.25 | x = £3.25",
        ),
        (
            "4 jars hold 750 ml each. How many litres is that?",
            "4*750/1000",
            "4 × 750 = 3000 | 3000 ÷ 1000 = 3, so 3000 ml = 3 litres | x = 3 litres",
        ),
        ("A parcel weighs 4 pounds and costs £2. What do 3 weigh?", "4*3", "4 × 3 = 12 | x = 12 pounds"),
        ("Tax is 8p on every pound. How many pence is it on £50?", "8*50", "8 × 50 = 400 | x = 400p"),
        ("Jo reads 20 pages on each of 4 days. What is the total?", "20*4", "20 × 4 = 80 | x = 80"),
        ("Rice is 40 yen. What is the cost of 3 kg?", "40*3", "40 × 3 = 120 | x = 120"),
        ("A box is 2 by 3 by 4 cm. How much space is inside?", "2*3*4", "2 × 3 = 6 | 6 × 4 = 24 | x = 24"),
        ("A school week has 5 days. How many days are in 6 weeks?", "5*6", "5 × 6 = 30 | x = 30 days"),
        ("Each of 3 teams has 4. How many sports bags is that?", "3*4", "3 × 4 = 12 | x = 12 bags"),
        ("What is 5 percent of 3 centuries, in runs?", "0.05*3*100", "5% × 3 = 0.15 | 0.15 × 100 = 15 | x = 15"),
    ],
)
def test_numbers_keep_the_form_and_the_units_of_the_text(text, equation, lines):
    problem = make_problem(text)
    equations, values = bind_slots(parse_equations(equation), problem.values), problem.values
    spellings = [text[one.start : one.end] for one in problem.quantities]
    labels = unit_labels(problem, equations)
    assert working(equations, values, solve_equations(equations, values), spellings, labels) == lines.split(" | ")


def test_every_line_holds_and_every_unknown_gets_its_value():
    rng, solved = random.Random(0), 0
    for _ in range(100):
        names = "xyz"[: rng.randint(1, 3)]
        rows = (" + ".join(f"({rng.randint(-2, 3)}) * {name}" for name in names) for _ in names)
        equations = parse_equations("; ".join(f"{row} = {rng.randint(0, 9)} / 4" for row in rows))
        if not (result := solve_equations(equations)).solutions:
            continue
        solved += 1
        known, stated = dict(zip(result.unknowns, map(Number, result.answers), strict=True)), set()
        for line in working(equations, (), result):
            left, right = (substitute(parse_equations(f"w = {side}")[0], known).right for side in line.split(" = "))
            assert evaluate(left) == evaluate(right), line
            if line[0] in names and line[1:4] == " = " and not set(line[4:]) & set(names):
                stated.add(line[0])
        assert stated == set(names)
    assert solved > 50


def test_a_rounded_root_is_not_called_exact():
    (root,) = solve_equations(parse_equations("2 ^ 0.5 / 3")).answers
    assert [exact_form(value) for value in (root, Fraction(-7, 3), Fraction(10**50))] == [None, "-7/3", str(10**50)]
