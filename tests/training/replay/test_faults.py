"""A recording that would be wrong is never used: the run says why, once, and goes on eagerly with nothing lost."""

import numpy as np
import pytest
import torch
from replay_runs import NOISY, Steps, tiny, warnings_in
from torch.testing import assert_close

from esib_fast.esib.model import Esib
from esib_fast.method import Model
from esib_fast.ops.rows import Masks
from esib_fast.training.optimization.learner import Optimizers
from esib_fast.training.replay.guard import Guard
from esib_fast.training.replay.rates import DeviceRates
from esib_fast.training.replay.replayer import make_replayer
from esib_fast.training.replay.stats import ReplayStats
from esib_fast.training.replay.tape import TapeRecorder


def frozen_rate(patch):
    prepare = DeviceRates.prepare

    def as_numbers(self, updates, rates):
        prepare(self, updates, rates)
        self.numbers = rates

    patch.setattr(DeviceRates, "prepare", as_numbers)
    patch.setattr(DeviceRates, "update", lambda self, *own: self._optimizers.apply(*own, self._updates, self.numbers))


def frozen_seed(patch):
    patch.setattr(Masks, "draw", lambda p, device: Masks(torch.full((1,), torch.initial_seed(), device=device), p))


def in_the_loss(change):
    """Changes the cross-entropy of ESIB's second network, whose step comes after the first one's update."""

    def plant(patch):
        terms, calls = Esib._terms, []

        def changed(self, batch, own, peer):
            found = terms(self, batch, own, peer)
            calls.append(None)
            if len(calls) % 2 == 0:
                found["cross_entropy"] = 1.0, change(found["cross_entropy"][1], batch)
            return found

        patch.setattr(Esib, "_terms", changed)

    return plant


def runs_out_when_recorded(loss, batch):
    if isinstance(torch.utils._python_dispatch._get_current_dispatch_mode(), Guard):
        raise torch.OutOfMemoryError("CUDA out of memory")
    return loss


FAULTS = {
    "a frozen learning rate": (frozen_rate, "its replay"),
    "a frozen divisor": (in_the_loss(lambda loss, batch: loss / batch.slots.sum()), "other losses"),
    "a frozen seed": (frozen_seed, "other losses"),
    "item": (in_the_loss(lambda loss, _: loss / loss.item()), "wait for a tensor's values"),
    "tolist": (in_the_loss(lambda loss, batch: loss * batch.weights.tolist()[0]), "back to the host, with tolist"),
    "a shape of values": (in_the_loss(lambda loss, batch: loss * batch.weights[batch.weights > 0].sum()), "wait"),
    "an upload": (
        in_the_loss(lambda loss, _: loss * torch.from_numpy(np.ones(2)).to(loss).mean()),
        "data on the host|copies between",
    ),
    "no memory": (in_the_loss(runs_out_when_recorded), "does not fit in memory"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_caught(monkeypatch, caplog, fault):
    plant, cause = FAULTS[fault]
    model, examples = tiny("esib", **NOISY, accumulation=2)
    batches = [examples[:8], examples[8:12], examples[20:30], examples[3:5]]
    plant(monkeypatch)
    faulty, eager = Steps(model, 4, batches), Steps(model, 4)
    losses = faulty.take(batches)
    (warning,) = warnings_in(caplog)
    assert any(part in warning for part in cause.split("|"))
    assert "goes on" in warning
    if fault == "a frozen learning rate":  # The steps without an update are sound, and draw the padded masks.
        assert faulty.stats.replayed_steps == 2
        return
    assert faulty.stats.replayed_steps == 0
    assert losses == eager.take(batches)
    assert_close(faulty.weights, eager.weights, atol=0, rtol=0)
    assert_close(faulty.learner.state(), eager.learner.state(), atol=0, rtol=0)


@pytest.mark.parametrize("method", ["esib", "ept"])
def test_a_frozen_rate_is_caught_with_one_network_by_the_weights_alone(monkeypatch, caplog, method):
    model, examples = tiny(method, accumulation=1, **({"mutual_learning": False} if method == "esib" else {}))
    frozen_rate(monkeypatch)
    faulty, eager = Steps(model, 2, [examples[:1]]), Steps(model, 2)
    assert faulty.take([examples[:1]] * 2) == eager.take([examples[:1]] * 2)
    assert ["changes the weights" in warning for warning in warnings_in(caplog)] == [True]


@pytest.mark.parametrize("precision", ["float32", "float16"])
def test_a_failure_inside_the_optimiser_loses_nothing(monkeypatch, caplog, precision):
    model, examples = tiny("esib", precision=precision)
    faulty, eager = Steps(model, 3, [examples[:4]]), Steps(model, 3)
    fused, calls = torch._fused_adamw_, []

    def fails_once(*arguments, **options):
        fused(*arguments, **options)
        calls.append(None)
        if len(calls) == 3:
            raise torch.OutOfMemoryError

    monkeypatch.setattr(torch, "_fused_adamw_", fails_once)
    assert repr(faulty.take([examples[:4]] * 3)) == repr(eager.take([examples[:4]] * 3))
    assert_close(faulty.learner.state(), eager.learner.state(), atol=0, rtol=0)
    assert len(warnings_in(caplog)) == 1


def test_recording_a_class_later_leaves_weights_moments_and_generator_alone(torch_device):
    model, examples = tiny("esib", torch_device, **NOISY, accumulation=2)
    steps = Steps(model, 4, [examples[:8]])
    steps.take([examples[:8]] * 3)

    def state():
        generator = torch.cuda.get_rng_state() if torch_device.type == "cuda" else torch.get_rng_state()
        return generator, {kind: [one.detach().clone() for one in own] for kind, own in steps.learner.tensors().items()}

    before = state()
    assert any(gradient.any() for gradient in before[1]["summed gradients"])
    assert steps.replayer._try_to_record(0, True, examples[:8]) is not None
    assert_close(state(), before, atol=0, rtol=0)


@pytest.mark.parametrize(
    ("settings", "processes", "cause"),
    [
        ({}, 2, "several processes"),
        ({"precision": "float16"}, 1, "LAMB in float16"),
        ({"gradient_checkpointing": True}, 1, "gradient_checkpointing"),
        (None, 1, "cannot pad"),
    ],
)
def test_what_is_not_supported_gives_one_warning(monkeypatch, caplog, settings, processes, cause):
    model, examples = tiny("ept", **settings or {})
    if settings is None:
        monkeypatch.setattr(type(model), "sizes", Model.sizes)
    assert make_replayer(model, Optimizers(model, 1), [examples], ReplayStats(), processes) is None
    assert [cause in warning for warning in warnings_in(caplog)] == [True]


@pytest.mark.parametrize("setting", ["auto", "off"])
def test_the_cpu_replays_only_when_asked(caplog, setting):
    model, examples = tiny("ept", replay=setting)
    assert make_replayer(model, Optimizers(model, 1), [examples], ReplayStats()) is None
    assert warnings_in(caplog) == []


def test_a_tape_runs_no_python_and_reads_its_inputs_anew():
    source, total, factors = torch.arange(6.0), torch.zeros(()), [2.0]

    def step():
        grid = (source * factors[0]).view(2, 3)
        grid[:, 1].add_(1)
        total.add_(grid.T[1].sum())
        return grid.view(torch.int32)[1].view(torch.float32)

    replay = TapeRecorder().record(step)
    factors[0] = 100.0
    source.add_(1)
    total.zero_()
    assert replay().tolist() == [8, 11, 12]
    assert total == 16
