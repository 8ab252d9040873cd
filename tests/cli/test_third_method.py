"""A third method is one folder, `tests/toy_method`, and one line of registration."""

import json

import pytest

from esib_fast import InputError, Solver, register_method, train
from esib_fast.registry import MODELS, RECIPES

STORIES = {"+": "Ada has {} and finds {}.", "-": "Ada has {} and loses {}.", "*": "Ada buys {} boxes of {}."}
ROWS, OTHERS = (
    [
        {"text": story.format(*numbers) + " How many?", "equation": operator.join(map(str, numbers))}
        for numbers in zip(range(first, first + 10), range(2, 12), strict=True)
        for operator, story in STORIES.items()
    ]
    for first in (22, 23)
)
RECIPE = """
method = "toy"
encoder_width = 16
encoder_layers = 1
encoder_dropout = 0.0
epochs = 12
valid_every = 12
learning_rate = 0.02
encoder_learning_rate = 0.01
"""


@pytest.fixture(autouse=True)
def registered(tmp_path, monkeypatch):
    for table in MODELS, RECIPES:
        monkeypatch.setattr(table, "data", dict(table.data))
    register_method("toy", "toy_method.recipe:ToyRecipe", "toy_method.model:Toy")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "toy.toml").write_text(RECIPE)
    (tmp_path / "mine.jsonl").write_text("\n".join(map(json.dumps, ROWS)))
    (tmp_path / "others.jsonl").write_text("\n".join(map(json.dumps, OTHERS)))


def test_it_trains_saves_loads_and_solves(tmp_path, monkeypatch):
    results = train("toy.toml", "run", train=ROWS, valid=OTHERS, device="cpu")
    assert results["valid"]["only"]["answer_accuracy"] == 1
    Solver.from_pretrained("run", "cpu").save_pretrained("copy")
    texts = ["Ada has 90 and loses 1. How many?", "Just 4."]
    best, refused = Solver.from_pretrained("copy", "cpu").solve(texts, top=2)
    assert (best.equations, best.answers, best.calibrated, len(best.alternatives)) == (["x = 90 - 1"], [89], True, 1)
    assert refused.error == "the text has only one number"

    still = {"epochs": 1, "learning_rate": 0, "encoder_learning_rate": 0}
    tuned = train("toy.toml", "tuned", train=ROWS, test=OTHERS, start_from="copy", settings=still, device="cpu")
    assert tuned["test"]["only"]["answer_accuracy"] == 1

    monkeypatch.delitem(RECIPES, "toy")
    with pytest.raises(InputError, match="method must be one of esib, ept, not 'toy'"):
        Solver.from_pretrained("copy", "cpu")


def test_the_commands_take_it(cli, tmp_path):
    files = ["--train", "mine.jsonl", "--test", "others.jsonl", "--device", "cpu"]
    code, out, _ = cli("train", "toy.toml", "--out", "run", *files, "--set", "batch_size=6")
    assert (code, "test, only: 30 problems: answer accuracy 100.0%" in out) == (0, True)
    assert cli("solve", "run", "Ada buys 7 boxes of 6. How many?", "--int8")[:2] == (0, "x = 7 * 6 = 42\n")
    scores = json.loads(cli("evaluate", "run", "mine.jsonl", "--strategy", "both", "--json")[1])
    assert scores["answer_accuracy"] == scores["pooled"]["answer_accuracy"] == 1
    assert cli("report", "run")[0] == 0
    assert "100.0%" in (tmp_path / "run" / "report.html").read_text()
    code, out, _ = cli("experiment", "toy.toml", "--out", "study", *files, "--json")
    assert (code, json.loads(out)["rows"][0]["scores"]["answer_accuracy"]["mean"]) == (0, 1)
