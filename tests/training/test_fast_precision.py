"""`precision = "fast"`, against float32."""

import pytest
import torch
from small_models import PROBLEMS, SYSTEMS, small_ept, small_model

from esib_fast.ops import matmul
from esib_fast.training.optimization.learner import Optimizers, compute_dtype

METHODS = pytest.mark.parametrize(("build", "problems"), [(small_model, PROBLEMS), (small_ept, SYSTEMS)])


@pytest.fixture(autouse=True)
def always_native(monkeypatch):
    monkeypatch.setattr(matmul, "NATIVE", True)
    monkeypatch.setattr(matmul, "_SMALL", 1)


def gradients(model, problems):
    learner = Optimizers(model.train(), 2)
    model.step(model.collate(model.examples(problems, labelled=True)), learner)
    return torch.cat([one.grad.flatten() for one in model.parameters()])


@METHODS
@pytest.mark.parametrize(
    ("to", "operator", "error"), [("bfloat16", "_rounded_matmul", 0.02), ("int16", "_scaled_matmul", 0.001)]
)
def test_gradients_are_near_those_of_float32(monkeypatch, build, problems, to, operator, error):
    monkeypatch.setattr(matmul, "fastest_rounding", lambda: to)
    rounded, turned = getattr(matmul, operator), set()
    monkeypatch.setattr(matmul, operator, lambda *args: (turned.add(args[4]), rounded(*args)))
    exact, fast = (gradients(build(precision=name, accumulation=2), problems) for name in ("float32", "fast"))
    assert 0 < (fast - exact).norm() < error * exact.norm()
    assert turned == {True, False}  # Only a forward pass transposes the weights, so both passes have rounded.


@METHODS
def test_where_rounding_gains_nothing_it_is_float32(monkeypatch, build, problems):
    monkeypatch.setattr(matmul, "fastest_rounding", lambda: None)
    assert torch.equal(*(gradients(build(precision=name, accumulation=2), problems) for name in ("float32", "fast")))


def test_on_a_gpu_it_is_auto(monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (9, 0))
    assert compute_dtype("fast", torch.device("cuda", 0)) == torch.bfloat16
