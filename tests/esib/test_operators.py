"""A saved ESIB model says which operator each of its symbols is."""

import json
from pathlib import Path

from small_models import small_model

from esib_fast import Solver
from esib_fast.esib.labels import Vocabulary
from esib_fast.saved.model import load_model, save_model

RELEASED = Path(__file__).parents[1] / "saved" / "esib"
TEXT = "Ada has 31 pears and gives 4 away. How many are left?"


def test_a_model_records_its_operators(tmp_path):
    save_model(small_model(), tmp_path)
    assert json.loads((tmp_path / "model.json").read_text())["operators"] == ["+", "-", "*", "/", "^"]


def test_a_model_without_them_has_the_first_five_whatever_the_package_has_gained(monkeypatch):
    assert "operators" not in json.loads((RELEASED / "model.json").read_text())
    monkeypatch.setattr("esib_fast.esib.model.ARITHMETIC", Vocabulary(("%", "+", "-", "*", "/", "^"), ()))
    solver = Solver.from_pretrained(RELEASED, "cpu")
    assert solver.model.vocabulary.operators == ("+", "-", "*", "/", "^")
    assert solver.solve(TEXT)[0].equations == ["x = 31 - 4"]


def test_the_recorded_operators_decide_what_is_written(tmp_path):
    save_model(load_model(RELEASED), tmp_path, entries={"operators": ["-", "+", "*", "/", "^"]})
    assert Solver.from_pretrained(tmp_path, "cpu").solve(TEXT)[0].equations == ["x = 31 + 4"]
