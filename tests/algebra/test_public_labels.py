"""The solver and the rules on every label of DRAW-1K, ALG514 and HMWP."""

import random
from fractions import Fraction

import pytest

from esib_fast.algebra import (
    RULES,
    Status,
    apply_rule,
    bind_slots,
    explicit_expression,
    gold_agrees,
    solve_equations,
    unknowns,
)
from esib_fast.data import read_problems

FILES = {
    "draw": ["draw1k/draw.json"],
    "draw-templates": [f"draw1k/draw_{split}.orig.jsonl" for split in ("train", "dev", "test")],
    "alg514": ["alg514/questions.json"],
    "hmwp": ["hmwp/hmwp.json"],
}


@pytest.fixture(scope="module")
def problems(data_folder):
    return {name: [p for file in files for p in read_problems(data_folder / file)] for name, files in FILES.items()}


@pytest.mark.parametrize(("name", "count"), [("draw", 999), ("draw-templates", 992), ("alg514", 504), ("hmwp", 5405)])
def test_gold_labels_give_the_gold_answers(problems, name, count):
    failed = [p.id for p in problems[name] if not gold_agrees(p.equations, p.values, p.answers)]
    assert len(problems[name]) - len(failed) == count, failed


def solutions(result, names):
    """Rounded, since the last of an irrational root's 60 digits depend on the order of the unknowns."""
    points = ([round(value, 30) for value in solution] for solution in result.solutions)
    return result.status, {frozenset(zip(names, point, strict=True)) for point in points}


@pytest.mark.parametrize("name", FILES)
def test_rewritten_labels_keep_their_solutions(problems, name):
    rng = random.Random(0)
    changed = dict.fromkeys(RULES, 0)
    for problem in problems[name]:
        label = bind_slots(problem.equations, problem.values)
        names = unknowns(label)
        # A slot that serves as an exponent must stay small.
        others = [value if value in (2, 3) else Fraction(rng.randint(4, 10**6), 97) for value in problem.values]
        trials = [(values, solve_equations(label, values)) for values in (problem.values, others)]
        for rule in RULES:
            rewritten = apply_rule(rule, label, problem.values)
            if rewritten == label:
                continue
            changed[rule] += 1
            renamed = names[1:] + names[:1] if rule == 2 else names
            for values, before in trials:
                after = solve_equations(rewritten, values)
                assert Status.TIMEOUT not in (before.status, after.status), problem.id
                assert solutions(after, after.unknowns) == solutions(before, renamed), (problem.id, rule)
    assert min(changed.values()) > len(problems[name]) / 4


@pytest.mark.parametrize("name", ["draw", "draw-templates", "alg514"])
def test_every_linear_label_gets_a_closed_form(problems, name):
    for problem in problems[name]:
        rewritten = apply_rule(5, bind_slots(problem.equations, problem.values), problem.values)
        assert all(explicit_expression([equation]) for equation in rewritten), problem.id
