import random
import re
from collections import Counter
from fractions import Fraction

from esib_fast.algebra import Number, gold_agrees, system_nodes
from esib_fast.data import make_problem
from esib_fast.english.generated import generated_problems, tell
from esib_fast.english.generated.story import Part, Story, stories


def test_every_story_gives_sound_problems():
    rng = random.Random(0)
    for story in stories():
        for problem in (tell(story, rng) for _ in range(5)):
            assert not re.search(r"[<>{}|#~]|  ", problem.text)
            assert problem.values == make_problem(problem.text).values
            assert problem.answers[0] > 0
            assert gold_agrees(problem.equations, problem.values, problem.answers)


def test_each_quantity_of_a_story_is_asked_for_with_its_own_formula():
    parts = {
        "a": Part("money", "10..900/5", "the price is #", "What is the price"),
        "p": Part("percent", "5..75", "the discount is #", "What percent is the discount"),
        "b": Part("money", "a * (1 - p)", "you pay #", "What do you pay"),
    }
    rng, asked = random.Random(0), Counter()
    for problem in (tell(Story("test", parts), rng) for _ in range(60)):
        before = [problem.text[: one.start].lower() for one in problem.quantities]
        names = [re.findall("price|discount|pay", words)[-1] for words in before]
        values = dict(zip(names, problem.values, strict=True))
        (missing,) = {"price", "discount", "pay"} - values.keys()
        values[missing] = problem.answers[0] / (100 if missing == "discount" else 1)
        assert values["pay"] == values["price"] * (1 - values["discount"]), problem.text
        asked[missing] += 1
    assert len(asked) == 3


def test_problems_are_distinct_repeatable_and_labelled_as_generated():
    problems = generated_problems(300)
    assert len({problem.text for problem in problems}) == 300
    assert {problem.source for problem in problems} == {"generated"}
    assert {"percentages", "rates", "measures", "money"} <= {problem.id.split("-")[0] for problem in problems}
    assert generated_problems(40) == problems[:40]


def test_an_equation_needs_only_its_texts_numbers_and_common_knowledge():
    known = {Fraction(one) for one in (1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 16, 20, 24, 25, 36, 52, 60, 90, 100, 180, 1000)}
    known |= {Fraction(one) for one in ("3.14", "0.05", "0.1", "0.25", "360", "2000")}
    for problem in generated_problems(300):
        numbers = {node.value for node in system_nodes(problem.equations) if isinstance(node, Number)}
        assert numbers - set(problem.values) <= known, problem.text
