"""Two CPU processes over gloo, against one process."""

import json
import socket
import subprocess
import sys

import pytest
import team_runs
import torch
import torch.distributed as dist
from small_runs import in_processes, outcome

from esib_fast import InputError
from esib_fast.saved.model import load_model
from esib_fast.training.data.batches import epoch_batches, own_part
from esib_fast.training.processes import World, joined


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """One launch serves all tests. This process holds the store, as torchrun would."""
    folder, listener = tmp_path_factory.mktemp("world"), socket.create_server(("127.0.0.1", 0))
    port = listener.getsockname()[1]
    store = dist.TCPStore("127.0.0.1", port, is_master=True, master_listen_fd=listener.detach())
    assert in_processes(*((team_runs.member, rank, store.port, folder) for rank in range(2))) == [0, 0]
    return folder


@pytest.fixture
def seen(folder):
    return [json.loads((folder / f"{rank}.json").read_text()) for rank in range(2)]


@pytest.mark.parametrize("case", team_runs.CASES)
def test_two_processes_match_one_on_the_same_batches(folder, tmp_path, case):
    alone, expected = team_runs.run_without_noise(case, tmp_path)
    (results, gradients), (other_results, other_gradients) = (torch.load(folder / f"{case}.{rank}") for rank in "01")
    assert len(gradients) >= 8
    torch.testing.assert_close(gradients, other_gradients, atol=0, rtol=0)
    torch.testing.assert_close(gradients, expected, atol=1e-4, rtol=1e-3)

    assert results == other_results
    assert [{own["problems"] for own in results[split].values()} for split in ("valid", "test")] == [{6}, {3}]
    assert results["training_problems"] == alone["training_problems"]
    ours, theirs = (outcome(path)["records"][:-1] for path in (folder / case, tmp_path))
    assert ours[::2] == [pytest.approx(losses, rel=1e-4) for losses in theirs[::2]]


def parts(model, problems):
    batches = [batch for epoch in (1, 2) for batch in epoch_batches(model, model.examples(problems, True), epoch)]
    return [[own_part(model, batch, World(rank, 2)) for rank in range(2)] for batch in batches]


def test_those_batches_leave_a_process_without_problems_and_one_without_a_merge(folder):
    esib, ept = load_model(folder / "esib"), load_model(folder / "ept")
    for model, problems in (esib, team_runs.MIXED), (ept, team_runs.CASES["ept"][2]["train"]):
        assert {any(shares.values()) for _, (_, shares) in parts(model, problems)} == {False, True}

    def merges(examples):
        batch = esib.collate(examples)
        schedule = batch.schedules[0]
        return bool(schedule.merge_waves)

    assert (True, False) in {
        (merges(first), merges(second)) for (first, _), (second, _) in parts(esib, team_runs.MIXED)
    }


def test_every_rank_and_step_draws_its_own_noise(seen):
    assert len({draw for own in seen for draw in own["draws"]}) == 2 * 10


def test_a_signal_to_one_process_stops_both_and_they_resume_bit_for_bit(folder, seen):
    assert [own["exit"] for own in seen] == [143, 143]
    machines = json.loads((folder / "cut" / "run.json").read_text())["machines"]
    assert [(machine["from_step"], machine["processes"]) for machine in machines] == [(0, 2), (7, 2)]
    assert outcome(folder / "cut") == outcome(folder / "whole")


def test_a_refusal_on_rank_zero_reaches_every_process(seen):
    assert all("already holds a run" in own["refusal"] for own in seen)


def test_several_processes_cannot_name_one_gpu(monkeypatch):
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(InputError, match="2 processes cannot share cuda:0"), joined("cuda:0"):
        pass


def test_the_command_runs_under_torchrun(tmp_path):
    rows = [{"text": f"Add {n} and 3.", "equation": f"{n} + 3"} for n in range(4, 14)]
    (tmp_path / "mine.json").write_text(json.dumps(rows))
    (tmp_path / "test.json").write_text(json.dumps([row | {"text": f"Now: {row['text']}"} for row in rows]))
    with socket.create_server(("127.0.0.1", 0)) as free:
        launcher = ["--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={free.getsockname()[1]}"]
    training = [
        "train",
        "esib-demo",
        "--out",
        "run",
        "--train",
        "mine.json",
        "--test",
        "test.json",
        "--set",
        "epochs=1",
        "--device",
        "cpu",
    ]
    command = [sys.executable, "-m", "torch.distributed.run", *launcher, "-m", "esib_fast", *training]
    subprocess.run(command, cwd=tmp_path, check=True, timeout=300)
    assert json.loads((tmp_path / "run" / "run.json").read_text())["machines"][0]["processes"] == 2
    assert json.loads((tmp_path / "run" / "results.json").read_text())["test"]["cn"]["problems"] == 10
