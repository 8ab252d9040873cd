"""The scripts of `benchmarks` that the rehearsal of `gpu_check.py` leaves out."""

import json
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import run
import torch
from gpu import solve_rate
from gpu.replay_rate import profiled
from small_models import PROBLEMS, small_model
from studies import checks, learning_curve, transfer
from studies.latent_probe import probe

from esib_fast import Solver
from esib_fast.algebra import bind_slots, parse_equations
from esib_fast.data import make_problem
from esib_fast.prediction import Prediction


@pytest.mark.parametrize("script", run.SCRIPTS)
def test_every_script_can_start(script, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["run.py", script, "--help"])
    monkeypatch.setattr("sys.path", [*sys.path])
    with pytest.raises(SystemExit, match="0"):
        run.main()
    assert capsys.readouterr().out.startswith(f"usage: run.py {script} ")


def test_the_busy_time_counts_kernels_that_overlap_once_and_no_gap():
    def job():
        with torch.profiler.record_function("outer"), torch.profiler.record_function("inner"):
            torch.ones(9).sum()
        with torch.profiler.record_function("later"):
            torch.ones(9).sum()

    busy, seconds = profiled(job, torch.device("cpu"))
    assert seconds["inner"] > 0
    assert busy == pytest.approx(seconds["outer"] + seconds["later"])


def test_the_rate_of_solving_is_given_for_each_precision(data_folder, monkeypatch, capsys):
    model = Path(__file__).parents[1] / "saved" / "esib"
    monkeypatch.setattr("sys.argv", ["solve_rate.py", str(model), "mawps-fold0", "--problems=8", "--device=cpu"])
    solve_rate.main()
    lines = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [(line["precision"], line["of"]) for line in lines] == [("float32", 8), ("bfloat16", 8)]
    assert lines[0]["changed"] == 0

    answers = iter([[[1]] * 8, [[1]] * 5 + [[2], [], [1, 1]]])
    monkeypatch.setattr(solve_rate, "_measure", lambda *_: ({}, next(answers)))
    solve_rate.main()
    assert [json.loads(line)["changed"] for line in capsys.readouterr().out.splitlines()] == [0, 3]


def solver_and_its_own_answers(mean_gain):
    """z is all that differs between gains, and every problem is labelled with what the solver answers."""
    solver = Solver(small_model(mutual_learning=False, decoder_gain=4))
    bottleneck = solver.model.networks["cn"].bottleneck
    seen = []
    with bottleneck.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0])):
        solver.solve(PROBLEMS)
    bottleneck.mean.weight.data *= mean_gain
    bottleneck.mean.bias.data = -bottleneck.mean.weight.data @ torch.cat(seen).mean(0)
    for parameter in bottleneck.log_variance.parameters():
        parameter.data.zero_()
    solved = [one for one in solver.solve(PROBLEMS) if not one.error]
    return solver, [make_problem(one.text, one.equations[0]) for one in solved]


def test_swapping_z_costs_accuracy_only_if_it_carries_something():
    assert probe(*solver_and_its_own_answers(0)) == {"nats": 0, "answer": 1, "swapped": 1, "difference": 0}
    informed = probe(*solver_and_its_own_answers(1e5))
    assert informed["answer"] == 1
    assert informed["nats"] > 1
    assert informed["swapped"] < 0.9


def test_a_model_is_scored_with_and_without_the_checks(monkeypatch):
    problems = [make_problem("Tom has 12 apples and eats 5. How many apples are left?", "12-5")] * 2
    beam = [
        Prediction(bind_slots(parse_equations(label), problems[0].values), score)
        for label, score in (("5-12", -0.5), ("12-5", -1.0))
    ]
    model = small_model()
    monkeypatch.setattr(model, "hypotheses", lambda *_: [[beam] * len(problems)])
    assert checks.accuracies(model, problems) == {"paper": 0, "pooled": 0, "paper, checked": 1, "pooled, checked": 1}


def test_transfer_pairs_the_runs_of_each_fold(tmp_path, monkeypatch, capsys):
    right = {"a/fold0": 0.2, "a/fold1": 0.6, "b/fold0": 0.3, "b/fold1": 0.7}
    for name in right:
        (tmp_path / f"{name}-seed1").mkdir(parents=True)
        (tmp_path / f"{name}-seed1" / "results.json").touch()

    def load(folder):
        own = right[f"{folder.parent.name}/{folder.name.removesuffix('-seed1')}"]
        changed = {"names": {"problems": 5, "answer_accuracy": own / 2}, "reorder": {"problems": 0}}
        return SimpleNamespace(evaluate=lambda *_, **__: {"problems": 9, "answer_accuracy": own, "perturbed": changed})

    monkeypatch.setattr(Solver, "from_pretrained", load)
    monkeypatch.setattr("sys.argv", ["transfer.py", "svamp", str(tmp_path / "a"), str(tmp_path / "b")])
    transfer.main()
    first, second = map(json.loads, capsys.readouterr().out.splitlines())
    assert first["scores"]["as written"]["mean"] == pytest.approx(0.4)
    assert first["differences"] == {}
    lows = {name: own["low"] for name, own in second["differences"].items()}
    assert lows == pytest.approx({"as written": 0.1, "names": 0.05})


def test_processor_hours_follow_the_threads_of_each_part_of_a_run(tmp_path):
    machines = [{"from_step": 0, "threads": 2, "processes": 1}, {"from_step": 10, "threads": 4, "processes": 2}]
    (tmp_path / "run.json").write_text(json.dumps({"machines": machines}))
    records = [
        {"epoch": epoch, "step": 10 * epoch, "seconds": 1800 * epoch, "valid": {"cn": {"answer_accuracy": epoch / 4}}}
        for epoch in (1, 2)
    ]
    (tmp_path / "metrics.jsonl").write_text("".join(f"{json.dumps(one)}\n" for one in records))
    assert learning_curve.curve(tmp_path) == [(1, 25), (5, 50)]
