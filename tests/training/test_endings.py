"""Runs that lose their terminal, and runs whose last update diverges."""

import pytest
from hangups import hung_up
from small_runs import RUNS, in_processes, run

from esib_fast import InputError
from esib_fast.saved.checkpoint import load_checkpoint


@pytest.mark.parametrize(("step", "nohup"), [(5, False), (7, False), (5, True)])
def test_a_run_that_loses_its_terminal_saves_a_checkpoint_or_under_nohup_goes_on(tmp_path, step, nohup):
    assert in_processes((hung_up, tmp_path, step, nohup)) == [0 if nohup else 129]
    assert (tmp_path / "results.json").exists() == nohup
    if not nohup:
        assert load_checkpoint(tmp_path / "checkpoint.safetensors").state.journal.steps == step


@pytest.mark.parametrize("method", RUNS)
@pytest.mark.parametrize("rate", [1e30, 1e3])
def test_a_last_update_that_diverges_is_not_saved(tmp_path, method, rate):
    settings = {"max_steps": 1, "learning_rate": rate, "optimizer": "adamw"}
    settings |= {"mutual_learning": False} if method == "esib" else {}  # Or SN's loss would show it.
    for _ in range(2):
        with pytest.raises(InputError, match=r"diverged by step \d.*after its update, \w+/loss is"):
            run(method, tmp_path, settings, valid=None, test=None, resume=True)
        assert not {"results.json", "model.json"} & {path.name for path in tmp_path.iterdir()}
