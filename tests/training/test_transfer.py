"""Fine-tuning a saved model, on rows in memory."""

import json
import sys
from fractions import Fraction
from pathlib import Path

import pytest
import torch
from small_models import TINY
from small_runs import RUNS, crashed_run, outcome, run

from esib_fast import InputError, Solver, train
from esib_fast.cli import main
from esib_fast.data import read_rows
from esib_fast.recipes import load_recipe
from esib_fast.saved.manifest import read_manifest
from esib_fast.saved.model import load_model
from esib_fast.training.model.fine_tuning import inherited_recipe, widened_model

SAVED = Path(__file__).parents[1] / "saved"

# Neither saved model has the constant 77, and EPT's lacks the power.
ROWS = [{"question": f"How many are {n} of them?", "equation": f"x = {n} ^ 77 ", "id": n} for n in range(2, 10)]


@pytest.mark.parametrize("method", RUNS)
def test_a_widened_model_keeps_every_weight_and_symbol(method):
    start = load_model(SAVED / method)
    model = widened_model(start, start.recipe, read_rows(ROWS))
    assert model.vocabulary.constants == (*start.vocabulary.constants, Fraction(77))
    old, new = start.state_dict(), model.state_dict()
    grown = {name.rpartition(".")[2] for name in old if old[name].shape != new[name].shape}
    assert grown == ({"constants"} if method == "esib" else {"constants", "operators", "weight", "bias"})
    for name, tensor in old.items():
        assert torch.equal(new[name].flatten()[: tensor.numel()], tensor.flatten()), name


@pytest.mark.parametrize(
    ("recipe", "settings"), [("esib-quick", {"batch_size": 8}), ("ept-quick", {"freeze_embeddings": False})]
)
def test_fine_tuning_learns_a_new_constant(tmp_path, recipe, settings):
    """The recipes name another encoder and other sizes, which give way to the saved model's."""
    settings = settings | {"epochs": 40, "valid_every": 40, "learning_rate": 0.03, "dropout": 0}
    start = SAVED / recipe.removesuffix("-quick")
    results = train(recipe, tmp_path, train=ROWS, start_from=start, settings=settings, device="cpu")
    assert (results["training_problems"], results["left_out"]) == (len(ROWS), [])
    assert Solver.from_pretrained(tmp_path, "cpu").solve(["How many are 3 of them?"])[0].exact_answers == [3**77]


def test_a_fine_tuning_run_resumes_only_from_the_same_start(tmp_path):
    recipe = load_model(SAVED / "esib").recipe
    settings, start = {key: getattr(recipe, key) for key in recipe.SHAPE}, SAVED / "esib"
    run("esib", tmp_path / "whole", settings, start_from=start)
    crashed_run("esib", tmp_path / "cut", 8, settings, start_from=start)
    for other in None, tmp_path / "whole":
        with pytest.raises(InputError, match="it started from another saved model"):
            run("esib", tmp_path / "cut", settings, start_from=other, resume=True)
    run("esib", tmp_path / "cut", settings, start_from=start, resume=True)
    assert outcome(tmp_path / "cut") == outcome(tmp_path / "whole")


def test_the_command_starts_from_a_model_and_resumes(tmp_path, monkeypatch, capsys):
    options = ["--train", SAVED / "problems.jsonl", "--start-from", SAVED / "esib", "--out", tmp_path, "--resume"]
    monkeypatch.setattr(sys, "argv", ["esib-fast", "train", "esib-demo", *map(str, options)])
    for message in "Training on 8 of 8", "already finished":
        with pytest.raises(SystemExit, match="0"):
            main()
        assert message in capsys.readouterr().err
    assert load_model(tmp_path).recipe.hidden_size == 8


@pytest.mark.parametrize(
    ("start", "settings", "message"),
    [
        (SAVED / "ept", {}, "has method = 'ept', and the recipe 'esib'"),
        (SAVED / "esib", {"hidden_size": 64}, "hidden_size cannot be changed.* has hidden_size = 8"),
        (SAVED, {}, "is not a saved model"),
        ("new", {}, "a folder of its own"),
    ],
)
def test_a_start_that_does_not_fit_is_refused(tmp_path, monkeypatch, start, settings, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        train("esib-demo", "new", train=ROWS, start_from=start, settings=settings)
    assert not list(tmp_path.iterdir())


def test_fine_tuning_keeps_a_row_whose_constant_is_rare(tmp_path):
    rows = [*ROWS[:2], {"question": "How many hours are 3 days?", "equation": "x = 3 * 24"}]
    results = train("esib-demo", tmp_path, train=rows, start_from=SAVED / "esib", settings={"epochs": 1})
    assert (results["training_problems"], results["left_out"]) == (3, [])
    assert {77, 24} <= set(load_model(tmp_path).vocabulary.constants)


def test_fine_tuning_lowers_nothing_of_a_model_unless_told_to():
    able = {"checks": True, "prefer_slots": True, "standard_order": True, "max_numbers": 60, "max_length": 70}
    start, plain = load_recipe("esib-demo", able), load_recipe("esib-math23k", {"max_tokens": 900})
    kept = inherited_recipe(plain, start, {})
    assert {key: getattr(kept, key) for key in able} == able
    assert kept.max_tokens == 900
    told = inherited_recipe(plain, start, {"checks"}, {"max_numbers"})
    assert (told.checks, told.max_numbers, told.prefer_slots) == (False, 40, True)
    solvable = load_recipe("ept-quick", {"selection": "solvable"})
    assert inherited_recipe(load_recipe("ept-quick"), solvable, {}).selection == "solvable"


def test_fine_tuning_starts_from_a_model_on_the_hub(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda name, **_: {"ada/sums": SAVED / "esib"}[name])
    train("esib-demo", "new", train=ROWS, start_from="ada/sums", settings={"epochs": 1})
    assert load_model(Path("new")).recipe.hidden_size == 8


def test_a_fine_tuning_run_scores_its_start_as_evaluate_does_and_publishes_none_of_it(tmp_path, caplog):
    """The first model squares, and the second has learnt to halve instead."""
    squares = [{"text": f"Square {n}.", "equation": f"{n} * {n}", "topic": "squares"} for n in range(10, 45)]
    halves = [{"text": f"Halve {n}.", "equation": f"{n} / 2", "topic": "halves"} for n in range(10, 50)]
    settings = {"epochs": 2, "batch_size": 4, "max_length": 3, "learning_rate": 0.03}
    first, tuned, test = tmp_path / "private-first", tmp_path / "tuned", [*squares[32:], *halves[32:]]
    assert "start" not in train("esib-demo", first, train=[*squares[:32], halves[0]], settings=TINY | settings)
    with caplog.at_level("INFO", "esib_fast"):
        results = train("esib-demo", tuned, train=halves[:32], test=test, start_from=first, settings=settings)

    start, alone = results["start"], Solver.from_pretrained(first).evaluate(test, strategy="both")
    assert start["pooled"]["test"]["answer_accuracy"] == alone.pop("pooled")["answer_accuracy"]
    assert (start["name"], start["test"]["cn"]) == (str(first), alone)
    assert (alone["answer_accuracy"], results["test"]["cn"]["answer_accuracy"]) == (3 / 11, 8 / 11)
    paired = start["paired"]["test"]
    assert (paired["gained"], paired["lost"], paired["difference"]) == (8, 3, pytest.approx(5 / 11))
    assert "from the starting model's 27.3% to 72.7%: +45.5 points" in caplog.text
    lines = [json.loads(line) for line in (tuned / "predictions.jsonl").read_text().splitlines()]
    assert [line["start_right_by_strategy"]["paper"] for line in lines] == [True] * 3 + [False] * 8
    assert [line["topic"] for line in lines] == ["squares"] * 3 + ["halves"] * 8
    assert read_manifest(tuned).start_from == str(first)

    Solver.from_pretrained(tuned).save_pretrained(tmp_path / "public", private_words="keep")
    assert not [file.name for file in (tmp_path / "public").iterdir() if b"private-first" in file.read_bytes()]
