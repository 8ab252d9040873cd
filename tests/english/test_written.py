from fractions import Fraction
from pathlib import Path

import pytest

from esib_fast import english
from esib_fast.algebra import bind_slots, evaluate, gold_agrees, to_infix
from esib_fast.algebra.gaps import gap_of
from esib_fast.data import make_problem, read_problems
from esib_fast.english.literals import tied_to_text
from esib_fast.evaluation.outcomes import gold_answers

WRITTEN = Path(english.__file__).with_name("written")


@pytest.mark.parametrize("path", sorted(WRITTEN.rglob("*.tsv")), ids=lambda path: path.name)
def test_a_written_problem_has_its_stated_answer_or_says_that_it_has_none(path):
    def is_sound(one):
        if one.equations and one.answers:
            return gold_agrees(one.equations, one.values, one.answers)
        return gap_of(one.equations) or gold_answers(one)

    problems = read_problems(path, encoding="utf-8")
    assert len(problems) > 50
    assert [one.text for one in problems if one.error or not is_sound(one)] == []


@pytest.mark.parametrize(
    ("text", "label", "tied"),
    [
        ("Half of 48 hens are brown.", "48/2", "N1 * N0"),
        ("Two thirds of 180 socks are white.", "180-180/3*2", "N1 - N1 * N0"),
        ("A price of 36 has 80% added.", "36/1.8", "N0 / (1 + N1)"),
        ("Of 90, 25% are taken off.", "90*75/100", "N0 * (1 - N1)"),
        ("One sixth of a patch is 5 square feet.", "5*6", "N1 / N0"),
        ("She and 3 friends share 20 sweets.", "20/4", "N1 / (N0 + 1)"),
        ("At 9, Al runs 3 miles a day for a week, and 4 dogs watch.", "3*7", "N1 * 7"),
        ("A square has sides of 5.", "5*4", "N0 * 4"),
    ],
)
def test_a_worked_solutions_numbers_are_tied_to_its_text(text, label, tied):
    problem = make_problem(text, label)
    (equation,) = bind_slots(tied_to_text(problem).equations, problem.values)
    assert to_infix(equation) == f"x = {tied}"
    assert evaluate(equation.right, problem.values) == Fraction(gold_answers(problem)[0])
