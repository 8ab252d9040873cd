"""What `save_pretrained` tells others about its author."""

import json
import shutil
import tomllib
from dataclasses import replace
from pathlib import Path

import huggingface_hub
import pytest
import torch
from small_models import TINY, small_model

from esib_fast import InputError, Solver
from esib_fast.data import make_problem
from esib_fast.data.sameness import PERSONS
from esib_fast.data.synthetic import synthetic_problems
from esib_fast.encoder import ProblemTokenizer
from esib_fast.esib.model import Esib
from esib_fast.prediction.calibration import UNCALIBRATED
from esib_fast.recipes import load_recipe
from esib_fast.saved.card import model_card
from esib_fast.saved.vocabulary import private_words

RELEASED = Path(__file__).parent / "2fa7a71/esib"
SECRETS = ["zbigniew", "priya", "methadone", "48151623", "璟"]
PRIVATE = "Zbigniew and Priya of 璟 take 48151623 methadone and 3 more. How many do they take?"
PLAIN = "Ada has 7 pears and gets 2 more. How many has she?"


def all_text(folder):
    return "".join(path.read_bytes().decode(errors="ignore") for path in folder.iterdir()).lower()


def edited_release(folder, recipe, config=None, results=None):
    description = json.loads((shutil.copytree(RELEASED, folder) / "model.json").read_text())
    del description["sha256"]
    description["recipe"] |= recipe
    description["encoder"] |= config or {}
    (folder / "model.json").write_text(json.dumps(description))
    (folder / "results.json").write_text(
        json.dumps(json.loads((folder / "results.json").read_text()) | (results or {}))
    )
    return Solver.from_pretrained(folder, "cpu")


@pytest.mark.parametrize("path", ["/home/x/secret", "secret", "secret/small", "../secret", "~/secret", r"C:\secret\a"])
def test_no_local_name_is_published(tmp_path, path):
    config = {
        "_name_or_path": path,
        "name_or_path": path,
        "made_from": ["secret.csv"],
        "teacher": {"_name_or_path": path},
        "id2label": {"0": "secret"},
    }
    left_out = [{"source": path, "id": "secret", "line": 1, "reason": "secret"}]
    results = {"data_sets": [path], "sources": {path: {"training_problems": 2}}, "left_out": left_out}
    solver = edited_release(tmp_path / "run", {"data": path, "encoder": path}, config, results)
    solver.save_pretrained(tmp_path / "one")
    Solver(solver.model, results=results).save_pretrained(tmp_path / "two")
    assert "secret" not in all_text(tmp_path / "one") + all_text(tmp_path / "two")
    assert Solver.from_pretrained(tmp_path / "one", "cpu").solve(PLAIN) == solver.solve(PLAIN)
    assert solver.model.recipe.data == path


@pytest.mark.parametrize(("name", "config"), [("ada/small", {"hub_name": "ada/small"}), ("albert-large-v2", {})])
def test_public_names_stay(tmp_path, name, config):
    edited_release(tmp_path / "run", {"data": "svamp", "encoder": name}, config).save_pretrained(tmp_path / "one")
    Solver.from_pretrained(tmp_path / "one", "cpu").save_pretrained(tmp_path / "two")
    card = (tmp_path / "two/README.md").read_text()
    assert "Trained on `svamp`" in card
    assert f"from the encoder `{name}`" in card


@pytest.fixture(scope="module")
def model():
    torch.manual_seed(0)
    problems = 2 * [make_problem(PRIVATE, "48151623+3"), make_problem(PLAIN, "7+2")]
    return Esib.build(load_recipe("esib-demo", TINY | {"quantity_words": True, "max_length": 3}), problems)


def test_private_words_are_published_only_on_request(model, tmp_path):
    solver = Solver(model)
    with pytest.raises(InputError, match=r"""5, such as 'methadone'.*private_words="keep".*private_words="drop\""""):
        solver.save_pretrained(tmp_path / "copy")
    with pytest.raises(InputError, match="private_words must be one of"):
        solver.save_pretrained(tmp_path / "copy", private_words=True)
    assert not (tmp_path / "copy").exists()
    solver.save_pretrained(tmp_path / "copy", private_words="keep")
    assert all(word in all_text(tmp_path / "copy") for word in SECRETS)
    assert Solver.from_pretrained(tmp_path / "copy", "cpu").solve(PRIVATE) == solver.solve(PRIVATE)


def test_dropped_words_are_read_as_unknown_and_the_card_says_so(model, tmp_path):
    Solver(model).save_pretrained(tmp_path / "one", private_words="drop")
    Solver.from_pretrained(tmp_path / "one", "cpu").save_pretrained(tmp_path / "two")
    assert not [word for word in SECRETS if word in all_text(tmp_path / "one")]
    copy = Solver.from_pretrained(tmp_path / "two", "cpu")
    assert copy.solve(PLAIN) == Solver(model).solve(PLAIN)
    assert [one.tokenizer.encode([make_problem(PRIVATE)])[0].unreadable for one in (model, copy.model)] == [0, 4]
    assert "5 words of the training texts were dropped" in (tmp_path / "two/README.md").read_text()


def test_only_a_run_on_public_data_alone_has_no_private_words(model, tmp_path, monkeypatch):
    monkeypatch.setattr(model, "recipe", replace(model.recipe, data="svamp"))
    public = {"own_splits": ["test"], "fine_tuned": False}
    for change in {"own_splits": ["train"]}, {"fine_tuned": True}, {"data_sets": ["svamp", "mine"]}, None:
        with pytest.raises(InputError, match="private_words"):
            Solver(model, results=change and public | change).save_pretrained(tmp_path)
    Solver(model, results=public).save_pretrained(tmp_path)
    assert "methadone" in all_text(tmp_path)


def test_first_names_are_private_unless_the_packages_whole_list_is_there():
    def private(names):
        problems = [make_problem(f"{name} has 3 pens.") for name in [*names, "Zbigniew"] * 2]
        return set(private_words(ProblemTokenizer.from_problems(problems).to_json()))

    assert private(PERSONS) == {"zbigniew"}
    assert private(PERSONS - {"christine"}) > {"zbigniew", "elizabeth"}


def test_the_synthetic_problems_have_no_private_words():
    assert private_words(ProblemTokenizer.from_problems(synthetic_problems(4700), True).to_json()) == []


def test_no_name_breaks_out_of_its_place_on_the_card():
    name = "a`b|c\n---\n```\n<img src=x>[d](e): \x1b\u2028#"
    scores = json.loads((RELEASED / "results.json").read_text())["test"]["cn"]

    def card(name):
        recipe = replace(small_model().recipe, method=name, encoder=name, data=name)
        return model_card(recipe, UNCALIBRATED, {"test": {name: scores}})

    hostile, plain = card(name), card("ab")
    assert [hostile.count(sign) for sign in "`|\n<\x1b\u2028"] == [
        plain.count(sign) + 3 * (sign == "|") for sign in "`|\n<\x1b\u2028"
    ]
    assert [type(tag) for tag in huggingface_hub.ModelCard(hostile).data.tags] == [str, str]
    assert tomllib.loads(hostile.split("```toml")[1].strip("`\n"))["encoder"] == name
