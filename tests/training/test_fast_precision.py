"""`precision = "fast"` and `"int8"`, against float32."""

import pytest
import torch
from small_models import PROBLEMS, SYSTEMS, small_ept, small_model

from esib_fast.ops import matmul
from esib_fast.runtime.extension import native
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
@pytest.mark.parametrize(("to", "error"), [("bfloat16", 0.02), ("int16", 0.001), ("int8", 0.05)])
def test_gradients_are_near_those_of_float32(monkeypatch, build, problems, to, error):
    monkeypatch.setattr(matmul, "rounding_for", lambda precision, device: to if precision == "fast" else None)
    rounded, rotated, turned = matmul._BY_ROUNDING[to], matmul.rounded_linear, set()
    monkeypatch.setitem(matmul._BY_ROUNDING, to, lambda *args: (turned.add(args[4]), rounded(*args)))
    monkeypatch.setattr(matmul, "rounded_linear", lambda *args: (turned.add(True), rotated(*args)))
    exact, fast = (gradients(build(precision=name, accumulation=2), problems) for name in ("float32", "fast"))
    assert 0 < (fast - exact).norm() < error * exact.norm()
    assert turned == {True, False}  # Only a forward pass transposes the weights, so both passes have rounded.


@METHODS
def test_where_rounding_gains_nothing_it_is_float32(monkeypatch, build, problems):
    monkeypatch.setattr(native, "cpu_kernels", lambda: "portable")
    assert torch.equal(*(gradients(build(precision=name, accumulation=2), problems) for name in ("float32", "fast")))


@pytest.mark.parametrize(("has_vnni", "expected"), [(True, "int8"), (False, "bfloat16")])
def test_int8_is_fast_where_the_processor_lacks_its_instruction(monkeypatch, has_vnni, expected):
    features = {"kernels": "avx512", "is_amd": True, "has_bfloat16": True, "has_vnni": has_vnni}
    for name, value in features.items():
        monkeypatch.setattr(native, f"cpu_{name}", lambda value=value: value)
    chosen = [matmul.rounding_for(name, torch.device("cpu")) for name in ("auto", "fast", "int8")]
    assert chosen == [None, "bfloat16", expected]


@pytest.mark.parametrize("precision", ["fast", "int8"])
def test_on_a_gpu_it_is_auto(monkeypatch, precision):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (9, 0))
    assert compute_dtype(precision, torch.device("cuda", 0)) == torch.bfloat16
    assert matmul.rounding_for(precision, torch.device("cuda", 0)) is None
