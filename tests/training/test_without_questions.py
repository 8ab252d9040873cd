"""A model that is trained on texts without a question answers such texts."""

import pytest
from small_runs import crashed_run, outcome, run

from esib_fast import Solver
from esib_fast.data import make_problem

ORDERS = [make_problem(f"The shop has {n} boxes with {n + 20} eggs.", f"{n}*{n + 20}") for n in range(2, 40)]
DATA = {"train": ORDERS[4:], "valid": ORDERS[:4], "test": None}


@pytest.mark.parametrize(("settings", "refused"), [({}, 0), ({"require_question": True}, 4)])
def test_a_question_is_required_only_if_the_user_insists(tmp_path, settings, refused):
    assert run("esib", tmp_path, settings, **DATA)["valid"]["cn"]["refused"] == refused
    solutions = Solver.from_pretrained(tmp_path, "cpu").solve([one.text for one in ORDERS[:4]])
    assert sum(one.error == "the text asks for no number" for one in solutions) == refused


def test_such_a_run_resumes(tmp_path):
    run("esib", tmp_path / "whole", **DATA)
    crashed_run("esib", tmp_path / "cut", 6, **DATA)
    run("esib", tmp_path / "cut", resume=True, **DATA)
    assert outcome(tmp_path / "cut") == outcome(tmp_path / "whole")
