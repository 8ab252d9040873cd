"""A model has the operators that its labels use, and gains others when fine-tuned."""

from pathlib import Path

import pytest
import torch
from small_models import TINY_EPT, small_model

from esib_fast import InputError, Solver, train
from esib_fast.algebra import OPERATORS
from esib_fast.data import make_problem, read_rows
from esib_fast.ept.model import Ept
from esib_fast.recipes import load_recipe
from esib_fast.saved.model import load_model, save_model
from esib_fast.training.model.fine_tuning import widened_model

SAVED = Path(__file__).parents[1] / "saved"
ROWS = [
    row
    for n in range(11, 19)
    if n % 5
    for row in (
        {"text": f"How many are left of {n} and 5?", "equation": f"{n}/5={n // 5} r{n % 5}", "answer": n % 5},
        {"text": f"What is {n} and 6?", "equation": f"LCM[{n},6]"},
    )
]


def test_a_new_model_has_the_operators_of_its_labels():
    problems = [make_problem("Of 7 and 2, how many?", "max(7, 2) + ceil(7 / 2)")]
    assert small_model(problems).vocabulary.operators == (*OPERATORS, "ceil", "max")
    assert Ept.build(load_recipe("ept-draw", TINY_EPT), problems).vocabulary.operators == ("+", "ceil", "max")


@pytest.mark.parametrize("method", ["esib", "ept"])
def test_new_operators_come_after_the_old_ones_and_their_weights(method):
    start = load_model(SAVED / method)
    model = widened_model(start, start.recipe, read_rows(ROWS))
    assert model.vocabulary.operators == (*start.vocabulary.operators, "mod", "lcm")
    new = model.state_dict()
    for name, old in start.state_dict().items():
        assert torch.equal(new[name].flatten()[: old.numel()], old.flatten()), name


@pytest.mark.parametrize(("method", "settings"), [("esib", {"batch_size": 14}), ("ept", {"freeze_embeddings": False})])
def test_fine_tuning_learns_them(tmp_path, method, settings):
    settings = settings | {"epochs": 60, "valid_every": 60, "learning_rate": 0.03, "encoder_learning_rate": 0.01}
    train(f"{method}-quick", tmp_path, train=ROWS, start_from=SAVED / method, settings=settings | {"dropout": 0})
    found = Solver.from_pretrained(tmp_path, "cpu").solve(["How many are left of 48 and 7?", "What is 14 and 4?"])
    assert [(one.equations, one.answers) for one in found] == [(["x = 48 mod 7"], [6]), (["x = lcm(14, 4)"], [28])]


@pytest.mark.parametrize("method", ["esib", "ept"])
def test_a_model_with_an_unknown_operator_is_refused(tmp_path, method):
    model = load_model(SAVED / method)
    save_model(model, tmp_path, entries={"operators": ["log", *model.vocabulary.operators[1:]]})
    with pytest.raises(InputError, match="the operator 'log', which this release does not know"):
        load_model(tmp_path)
