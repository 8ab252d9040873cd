"""Other numbers, where the story stays true with them. A training label only has to fit the equation."""

import random
import re
from itertools import permutations

from esib_fast.algebra import Operation, solve_equations, system_nodes
from esib_fast.data.augment.numbers import other_numbers
from esib_fast.data.augment.perturbations.parts import label_values
from esib_fast.data.numbers.quantities import find_quantities
from esib_fast.data.problem import Problem

_MOST_NUMBERS = 20  # Every three of them are compared.
# The label holds the case that these numbers fall under, such as one tariff of several.
_LIMIT = re.compile(
    r"\b(?:at (?:least|most)|up to \W*\d|or (?:more|less|fewer)|(?:more|less|fewer) than \W*\d|exceed)"
    r"|以上|以下|以内|[少多高低]于|超[过出]|不[足满到]|至[少多]|最[少多]",
    re.IGNORECASE,
)


def with_other_numbers(problem: Problem, rng: random.Random) -> Problem | None:
    """In "Of 48 pupils, 23 are boys and 25 girls. 9 are ill.", the 48 cannot change, though the label is 48 - 9."""
    # The label of a text with number words depends on whether the model reads those, and so would the draw.
    if _LIMIT.search(problem.text) or find_quantities(problem.text, words=False) != problem.quantities:
        return None
    if len(problem.quantities) > _MOST_NUMBERS or (new := other_numbers(problem, rng)) is problem:
        return None
    if _may_be_a_part(problem) and _exceeded(new) != _exceeded(problem):
        return None
    old, used = problem.values, label_values(problem)
    for places in permutations(range(len(old)), 3) if not used.issuperset(old) else ():
        (a, b, c), (new_a, new_b, new_c) = ([values[place] for place in places] for values in (old, new.values))
        is_broken = (a + b == c and new_a + new_b != new_c) or (a * b == c and new_a * new_b != new_c)
        if is_broken and not used.issuperset((a, b, c)):
            return None
    return new


def _may_be_a_part(problem: Problem) -> bool:
    """(48*4 - 172) / (4 - 3) of 48 vehicles have three wheels. The label lacks the rest, which could turn negative."""
    return any(
        isinstance(node, Operation)
        and node.operator == "/"
        and all(isinstance(side, Operation) and side.operator in "+-" for side in (node.left, node.right))
        for node in system_nodes(problem.equations)
    )


def _exceeded(problem: Problem) -> list[bool]:
    answers = solve_equations(problem.equations, problem.values).answers
    return [answer >= value for answer in answers for value in problem.values]
