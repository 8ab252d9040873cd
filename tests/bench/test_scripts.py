"""The scripts of `benchmarks` that the rehearsal of `gpu_check.py` leaves out."""

import importlib
from pathlib import Path

import precision
import pytest
import torch
from encoders import compare_encoders
from latent_probe import probe
from options import Options
from small_models import PROBLEMS, small_model

from esib_fast import Solver
from esib_fast.bench import contest
from esib_fast.data import make_problem


@pytest.mark.parametrize(
    "script",
    sorted(path.stem for path in Path(precision.__file__).parent.glob("*.py") if "__main__" in path.read_text()),
)
def test_every_script_can_start(script):
    assert callable(importlib.import_module(script).main)


@pytest.mark.parametrize("int8", [False, True])
def test_the_encoder_agrees_with_onnx_runtime(monkeypatch, int8):
    monkeypatch.setattr(contest, "peak_flops", lambda *_: 1e11)
    figures = compare_encoders(Options(torch.device("cpu"), synthetic=True, tiny=True), int8)
    assert figures["agreement"] == 1
    assert figures["ours_error"] < 0.02 if int8 else figures["largest_error"] < 1e-4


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
