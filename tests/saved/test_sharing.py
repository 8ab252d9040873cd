"""Saving a solver, and loading one by its name. The Hub is a mock."""

import json
import re
import tomllib
from dataclasses import replace

import huggingface_hub
import pytest
import torch
from small_models import PROBLEMS, small_model

from esib_fast import InputError, Solver
from esib_fast.prediction.calibration import Calibration, Curve
from esib_fast.recipes import make_recipe
from esib_fast.saved.model import save_model
from esib_fast.saved.run import MODEL_FILES
from esib_fast.solving.calibration import save_calibration

CALIBRATION = Calibration("pooled", {"pooled cn+sn beam 5": Curve(0.5, -1.0)})
SCORES = {
    "problems": 8,
    "answer_accuracy": 0.625,
    "equation_accuracy": None,
    "diversity": None,
    "refused": 0,
    "without_answer": 0,
    "without_equation": 8,
    "gold_disagrees": 0,
    "calibration_error": None,
    "calibrated": False,
}
RESULTS = {
    "training_problems": 48,
    "test": {"cn": SCORES},
    "left_out": [{"source": "/home/ada/secret.csv"}],
}


@pytest.fixture(scope="module")
def model():
    model = small_model(max_length=5)
    model.recipe = replace(model.recipe, encoder="/home/ada/encoders/tiny", data="C:\\Users\\ada\\sums")
    return model


@pytest.fixture
def run(model, tmp_path):
    (folder := tmp_path / "run").mkdir()
    save_model(model, folder)
    save_calibration(CALIBRATION, folder)
    (folder / "results.json").write_text(json.dumps(RESULTS))
    return folder


@pytest.fixture(autouse=True)
def asked(run, monkeypatch):
    """What was asked of a Hub that holds ada/sums and ada/other."""
    calls, repositories = [], {"ada/sums": run, "ada/other": run.parent}

    def download(name, revision, allow_patterns):
        calls.append((name, revision))
        assert set(MODEL_FILES) <= set(allow_patterns)
        if name not in repositories:
            raise OSError("404 Client Error.\nRepository Not Found")
        return str(repositories[name])

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    monkeypatch.chdir(run.parent)
    return calls


def test_a_saved_solver_solves_alike_and_keeps_its_card(run, tmp_path):
    first = Solver.from_pretrained(run, "cpu")
    first.save_pretrained("copies/one")
    second = Solver.from_pretrained("copies/one", "cpu")
    second.save_pretrained("two")
    assert second.calibration == CALIBRATION
    assert second.solve(PROBLEMS[:3]) == first.solve(PROBLEMS[:3])
    card = (tmp_path / "two" / "README.md").read_text()
    assert "| test, the author's own | 8 | paper, cn | 62.5% |" in card
    assert "its author's own problems (48 training problems)" in card
    assert not {"home", "Users"} & set(re.findall(r"\w+", card))
    assert "secret" not in (tmp_path / "two" / "model.json").read_text()
    assert huggingface_hub.ModelCard(card).data.library_name == "esib_fast"
    recipe = make_recipe(tomllib.loads(card.split("```toml")[1].strip("`\n")))
    assert recipe == replace(first.model.recipe, encoder="(local)", data="")


def test_saving_replaces_nothing_unasked(run):
    solver = Solver.from_pretrained(run, "cpu")
    with pytest.raises(InputError, match="already holds"):
        solver.save_pretrained(run)
    with pytest.raises(InputError, match="cannot be used"):
        solver.save_pretrained(run / "results.json")
    solver.save_pretrained(run, overwrite=True)
    assert json.loads((run / "results.json").read_text()) == RESULTS
    assert (run / "README.md").exists()


def test_int8_is_close_and_cannot_be_saved(run, tmp_path):
    exact, rounded = (Solver.from_pretrained(run, "cpu", int8=int8) for int8 in (False, True))
    batch = exact.model.collate(exact.model.examples(PROBLEMS, False))
    assert 0 < torch.dist(exact.model.vectors(batch, "sn"), rounded.model.vectors(batch, "sn")) < 0.05
    with pytest.raises(InputError, match="int8 solver cannot be saved"):
        rounded.save_pretrained("copy")
    assert not (tmp_path / "copy").exists()


def test_a_name_is_fetched_from_the_hub(asked, tmp_path):
    assert Solver.from_pretrained("ada/sums", "cpu", revision="v2").calibration == CALIBRATION
    (tmp_path / "ada").mkdir()
    assert Solver.from_pretrained("hf://ada/sums", "cpu").calibration == CALIBRATION
    assert asked == [("ada/sums", "v2"), ("ada/sums", None)]


@pytest.mark.parametrize("name", ["rnu", "run/best", "./ada/sums", "a/b/c", "/ada/sums", "my runs/one"])
def test_a_mistyped_folder_is_not_sought_on_the_hub(asked, name):
    with pytest.raises(InputError, match=r"is not a saved model: there is no such folder$"):
        Solver.from_pretrained(name, "cpu")
    assert not asked


@pytest.mark.parametrize(
    ("name", "message"),
    [("ada/smus", "no such folder, and the Hugging Face Hub.*Not Found"), ("ada/other", "it has no model.json")],
)
def test_a_name_that_leads_to_no_model_is_refused(name, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        Solver.from_pretrained(name, "cpu")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"slope": 0.5', '"slope": NaN', "not finite"),
        ('"slope"', '"s"', "unknown field `s`"),
        ('"curves"', '"curve"', "missing required field `curves`"),
        ("pooled cn+sn beam", "pooled cn+student beam", r"'pooled cn\+student beam 5' matches no network.*has cn, sn"),
        ("pooled cn+sn beam", "pooled ept beam", "matches no network"),
        ("pooled cn+sn beam", "vote cn+sn beam", "matches no network"),
        ('"pooled"', '"vote"', "vote"),
    ],
)
def test_a_damaged_calibration_is_refused_by_name(run, old, new, message):
    path = run / "model.json"
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=f"model.json cannot be loaded: its calibration.*{message}"):
        Solver.from_pretrained(run, "cpu")


@pytest.mark.parametrize("content", ["{", '{"test": 3}'])
def test_damaged_results_cost_only_the_scores_of_the_card(run, tmp_path, caplog, content):
    (run / "results.json").write_text(content)
    Solver.from_pretrained(run, "cpu").save_pretrained("copy")
    assert "cannot be read" in caplog.text
    assert "None were recorded" in (tmp_path / "copy" / "README.md").read_text()


def test_the_card_says_what_was_fine_tuned_and_whose_problems_scored_it(run, tmp_path):
    (run / "results.json").write_text(json.dumps(RESULTS | {"fine_tuned": True, "own_splits": ["test"]}))
    Solver.from_pretrained(run).save_pretrained(tmp_path / "copy")
    card = (tmp_path / "copy" / "README.md").read_text()
    assert "Fine-tuned on its author's own problems" in card
    assert "| test, the author's own | 8 |" in card


def test_a_text_in_place_of_the_model_is_refused():
    with pytest.raises(InputError, match="no such folder"):
        Solver.from_pretrained("小明有3个苹果" * 30)
