"""Whole steps and searches under CUDA's autocast lists and FlashAttention's checks, stood in for on the CPU."""

import pytest
import torch
from replay_runs import tiny
from small_models import PROBLEMS, SYSTEMS
from stand_ins import as_on_cuda

from esib_fast import Solver
from esib_fast.ops import flash, ragged

SIZES = {"encoder_width": 32, "hidden_size": 32, "encoder_layers": 2}
SETTINGS = {"esib": SIZES | {"distillation_weight": 0.1, "state_norm": True}, "ept": {"heads": 3}}


@pytest.fixture
def calls(monkeypatch):
    monkeypatch.setattr(ragged, "can_attend", lambda *_: False)
    monkeypatch.setattr(flash, "is_nvidia", lambda _: True)
    monkeypatch.setattr(flash, "_has_kernel", lambda _, dtype, __: dtype.itemsize == 2)
    with as_on_cuda() as calls:
        yield calls


@pytest.fixture(params=["kernels", "formulas"])
def path(request):
    if request.param == "formulas":
        request.getfixturevalue("without_kernels")


def test_the_stand_ins_cast_and_refuse_as_cuda_does(calls):
    x, offsets = torch.ones(4, 16, dtype=torch.bfloat16), torch.tensor([0, 4], dtype=torch.int32)
    with torch.autocast("cpu", torch.bfloat16):
        wide = torch.nn.functional.layer_norm(x, [16]), x.softmax(1), x.sum(), x.exp()
        assert ({one.dtype for one in wide}, (wide[0] @ wide[0].T).dtype) == ({torch.float32}, torch.bfloat16)
    faults = {"16-bit": ((x, x.float(), x), offsets), "contiguous,": ((x.T.contiguous().T, x, x), offsets)}
    for cause, (inputs, own) in (faults | {"int32": ((x, x, x), offsets.long())}).items():
        with pytest.raises(AssertionError, match=cause):
            flash.attend(inputs, (own, own), (4, 4), 2, 1.0, False, 0.0)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("method", SETTINGS)
def test_a_padded_step_has_the_gradients_of_float32(calls, path, method, dtype):
    model, examples = tiny(method, **SETTINGS[method])
    batch = model.eval().padded(examples[:8], model.sizes(examples[:11]))

    def gradients(is_narrow):
        class Learner(list):
            def autocast(self):
                return torch.autocast("cpu", dtype, enabled=is_narrow)

            def update(self, network, loss):
                self.extend(torch.autograd.grad(loss, list(model.networks[network].parameters())))

        model.step(batch, learner := Learner())
        return torch.cat([grad.flatten() for grad in learner])

    exact, rounded = gradients(False), gradients(True)
    assert 0 < (rounded - exact).norm() < 0.03 * exact.norm()
    assert min(calls[name] for name in ("flash", "flash backward", "layer_norm")) > 0


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
@pytest.mark.parametrize(("method", "problems"), [("esib", PROBLEMS), ("ept", SYSTEMS)])
def test_a_search_gives_nearly_the_probabilities_of_float32(calls, path, method, problems, precision):
    model, _ = tiny(method, **SETTINGS[method], max_length=3)
    exact, narrow = (Solver(model, precision=one).solve(problems[:8]) for one in ("float32", precision))
    pairs = [(a.confidence, b.confidence) for a, b in zip(exact, narrow, strict=True) if a.confidence and b.confidence]
    assert len(pairs) >= 6
    assert all(b == pytest.approx(a, rel=0.1) for a, b in pairs)
    assert calls["flash"]
