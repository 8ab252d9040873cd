"""From equations to 3-tuples and back."""

from fractions import Fraction

import pytest

from esib_fast.algebra import RULES, label_length, solve_equations, to_infix
from esib_fast.data import load_dataset, make_problem
from esib_fast.decoders.pointer.arena import EQUALS, VARIABLE, Step
from esib_fast.ept.labels import Vocabulary, postfix_length
from esib_fast.ept.recipe import EptRecipe
from esib_fast.ideas.second_label import labels_of

PROBLEM = make_problem("There are 20 heads and 50 legs.", "x+y=20; 2x+4y=50")
VOCABULARY = Vocabulary(("+", "-", "*", "/"), tuple(map(Fraction, (0, 1, 2, 4))))
ADD, TIMES, TWO, FOUR, N0, N1, R = 4, 6, 3, 4, 5, 6, 7
VAR = Step(VARIABLE)


def written(steps):
    return [to_infix(equation) for equation in VOCABULARY.prediction(steps, 2, 0.0).equations]


def test_the_papers_example():
    (target,) = VOCABULARY.targets(labels_of(PROBLEM, EptRecipe(rule=0)), 2)
    first = (ADD, R, R + 1), (EQUALS, R + 2, N0)
    second = (TIMES, TWO, R), (TIMES, FOUR, R + 1), (ADD, R + 4, R + 5), (EQUALS, R + 6, N1)
    assert target == (VAR, VAR, *first, *second)
    assert (written(target), postfix_length(target)) == (["x + y = N0", "2 * x + 4 * y = N1"], 14)


def test_rule_2_is_not_undone_by_numbering():
    gold, renamed = VOCABULARY.targets(labels_of(PROBLEM, EptRecipe(rule=2)), 2)
    assert (gold[2], renamed[2]) == ((ADD, R, R + 1), (ADD, R + 1, R))


def test_a_shared_subtree_is_written_once():
    labels = labels_of(PROBLEM, EptRecipe(rule=5))
    (_, plain), (_, shared) = VOCABULARY.targets(labels, 2), VOCABULARY.targets(labels, 2, share_subtrees=True)
    assert (len(plain), len(shared)) == (12, 11)
    assert written(shared) == written(plain) == ["x = (4 * N0 - N1) / (4 - 2)", "y = (N1 - 2 * N0) / (4 - 2)"]


@pytest.mark.parametrize(("option", "expected"), [("solve", "x = N1 - N0"), ("keep", "x + N0 = N1")])
def test_rule_4_with_one_unknown(option, expected):
    _, (equation,) = labels_of(make_problem("6 and 9", "x+6=9"), EptRecipe(rule=4, rule_4_single=option))
    assert to_infix(equation) == expected


def test_the_vocabulary_holds_what_the_labels_use_and_0_and_1():
    vocabulary = Vocabulary.from_labels(labels_of(PROBLEM, EptRecipe(rule=0)))
    assert (vocabulary.operators, vocabulary.constants) == (("+", "*"), (0, 1, 2, 4))


def test_what_the_vocabulary_lacks():
    assert "^" in str(VOCABULARY.targets(labels_of(make_problem("3", "x^2=3"), EptRecipe()), 1))
    (target,) = VOCABULARY.targets(labels_of(make_problem("3 and 5", "x=3*60"), EptRecipe(rule=0)), 2)
    assert "constant" in VOCABULARY.prediction(target, 2, 0.0).fault


def test_unused_results_are_strays():
    prediction = VOCABULARY.prediction((VAR, VAR, Step(ADD, N0, N1), Step(EQUALS, R + 1, N0)), 2, 0.0)
    assert [to_infix(item) for item in (*prediction.equations, *prediction.unused_results)] == [
        "x = N0",
        "y",
        "N0 + N1",
    ]


def test_steps_that_double_again_and_again_are_refused():
    steps = VAR, *(Step(ADD, R + i, R + i) for i in range(29)), Step(EQUALS, R + 29, N0)
    assert "too large" in VOCABULARY.prediction(steps, 2, 0.0).fault


@pytest.mark.parametrize("rule", RULES)
def test_every_label_of_draw_comes_back_with_its_solutions(data_folder, rule):
    problems, recipe = load_dataset("draw1k").train, EptRecipe(rule=rule)
    labels = [labels_of(problem, recipe) for problem in problems]
    vocabulary = Vocabulary.from_labels(label for pair in labels for label in pair)
    for problem, pair in zip(problems, labels, strict=True):
        slots, expected = len(problem.values), sorted(solve_equations(problem.equations, problem.values).answers)
        for label, target in zip(pair, vocabulary.targets(pair, slots), strict=True):
            found = solve_equations(vocabulary.prediction(target, slots, 0.0).equations, problem.values)
            assert (sorted(found.answers), len(target)) == (expected, label_length(label)), problem.id
