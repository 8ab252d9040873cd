"""A model that is trained on texts without a question answers such texts."""

import pytest
from small_runs import crashed_run, network_scores, outcome, run

from esib_fast import Solver
from esib_fast.data import make_problem
from esib_fast.experiments.earlier import with_earlier_defaults
from esib_fast.saved.model import load_model
from esib_fast.training import run as training_run
from esib_fast.training.command import Command

ORDERS = [make_problem(f"The shop has {n} boxes with {n + 20} eggs.", f"{n}*{n + 20}") for n in range(2, 40)]
DATA = {"train": ORDERS[4:], "valid": ORDERS[:4], "test": None}


@pytest.mark.parametrize(("settings", "refused"), [({}, 0), ({"require_question": True}, 4)])
def test_a_question_is_required_only_if_the_user_insists(tmp_path, settings, refused):
    assert run("esib", tmp_path, settings, **DATA)["valid"]["cn"]["refused"] == refused
    solutions = Solver.from_pretrained(tmp_path, "cpu").solve([one.text for one in ORDERS[:4]])
    assert sum(one.error == "the text asks for no number" for one in solutions) == refused


def test_such_a_run_resumes(tmp_path, caplog):
    caplog.set_level("INFO", "esib_fast")
    run("esib", tmp_path / "whole", **DATA)
    crashed_run("esib", tmp_path / "cut", 6, **DATA)
    run("esib", tmp_path / "cut", resume=True, **DATA)
    assert outcome(tmp_path / "cut") == outcome(tmp_path / "whole")
    assert "defaults have changed" not in caplog.text


@pytest.mark.parametrize("accuracies", [(1, 1, 0, 0, 0), (0, 0, 1, 1, 1)], ids=["earlier epoch", "later epoch"])
def test_a_run_of_a_release_without_the_setting_requires_no_question_either(tmp_path, monkeypatch, accuracies):
    scores = map(network_scores, accuracies)
    monkeypatch.setattr("esib_fast.training.scores.score_networks", lambda *_: next(scores))
    describe_run = training_run.describe_run

    def as_released(*arguments):
        manifest = describe_run(*arguments)
        del manifest.recipe["require_question"]
        manifest.origin.code = "earlier"
        return manifest

    with monkeypatch.context() as patch:
        patch.setattr(training_run, "describe_run", as_released)
        patch.setattr(training_run, "mostly_ask_nothing", lambda _: False)
        crashed_run("esib", tmp_path, 7, **DATA)
    assert run("esib", tmp_path, resume=True, **DATA)["epoch"] == (1 if accuracies[0] else 2)
    assert not load_model(tmp_path).recipe.require_question


@pytest.mark.parametrize("settings", [{}, {"require_question": True}])
def test_fine_tuning_on_questions_requires_one_only_if_the_user_says_so(tmp_path, settings):
    run("esib", tmp_path / "first", {"max_steps": 1}, **DATA)
    run("esib", tmp_path / "tuned", {"max_steps": 1} | settings, start_from=tmp_path / "first")
    assert load_model(tmp_path / "tuned").recipe.require_question == bool(settings)


def test_an_experiment_does_not_take_one_runs_choice_for_a_default(tmp_path):
    run("esib", tmp_path / "base/own-seed1", {"max_steps": 1}, **DATA)
    assert with_earlier_defaults(Command.of("esib-demo", {}), tmp_path).recipe.require_question
