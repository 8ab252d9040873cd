import math

import pytest
from small_models import small_model

from esib_fast import Solver
from esib_fast.algebra import Equation, Operation, Slot, Unknown
from esib_fast.cli.solve import _describe_fully
from esib_fast.data import make_problem
from esib_fast.prediction import Prediction

MONEY = "A pen costs 85p and a book costs £2.40. How much do they cost together?"


@pytest.fixture
def adder(monkeypatch):
    """A solver that is sure that the first two numbers are to be added."""
    sure = Prediction((Equation(Unknown("x"), Operation("+", Slot(0), Slot(1))),), math.log(0.99))
    monkeypatch.setattr("esib_fast.solving.decoding._search", lambda _, examples, *rest: [([sure],)] * len(examples))
    monkeypatch.setattr("esib_fast.solving.decoding.cannot_read", lambda *_: False)
    return Solver(small_model())


@pytest.mark.parametrize("strategy", [None, "paper", "pooled"])
def test_a_solution_is_converted_doubted_or_refused(adder, strategy):
    texts = [MONEY, "Jo walks 2 miles and 3 km. How far is that?", "It is 3:45 now. What time is it in 5 minutes?"]
    converted, doubted, refused = adder.solve(texts, strategy=strategy)
    assert (converted.equations, converted.answers, converted.unsure) == (["x = 85 / 100 + 2.4"], [3.25], False)
    assert (doubted.unsure, doubted.doubts) == (True, ["the units are mixed: 2 miles and 3 km"])
    assert doubted.at_least(0.5).error == "abstained: the units are mixed: 2 miles and 3 km"
    assert (refused.answers, refused.error) == ([], "'3:45' is a time of day, which the model cannot work with")


def test_the_papers_score_is_of_what_the_model_wrote(adder):
    scores = adder.evaluate([make_problem(MONEY, answer=3.25)], strategy="both")
    assert (scores["answer_accuracy"], scores["pooled"]["answer_accuracy"]) == (0, 1)


def test_steps_change_the_printed_line_and_no_plain_value(adder):
    (plain,), (worked,) = adder.solve(MONEY), adder.solve(MONEY, steps=True)
    assert worked.to_dict() == plain.to_dict() | {"steps": worked.steps}
    assert next(_describe_fully(worked, False)) == "x = 85 ÷ 100 + 2.40 = £3.25"
