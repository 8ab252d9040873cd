"""Weights that a callback brings: they are optimised, checkpointed and replayed, and stay out of the model."""

import pytest
import torch
from small_runs import crashed_run, outcome, run
from team_runs import Probe
from torch import nn

from esib_fast import Callback, InputError, Solver


def weights(probe):
    return torch.cat([weight.detach().flatten() for weight in probe.head.parameters()])


@pytest.mark.parametrize("method", ["esib", "ept"])
def test_a_probe_learns_and_leaves_the_model_as_it_would_be(tmp_path, method):
    settings = {"learning_rate": 0.05, "epochs": 4, "optimizer": "adamw", "valid_every": 4}
    run(method, tmp_path / "plain", settings)
    run(method, tmp_path / "probed", settings, callbacks=[probe := Probe()])
    losses = [value for one in outcome(tmp_path / "probed")["records"] for key, value in one.items() if "/probe" in key]
    assert losses[-1] < losses[0] / 3
    assert not torch.equal(weights(probe), probe.first)
    assert outcome(tmp_path / "probed")["weights"] == outcome(tmp_path / "plain")["weights"]
    assert Solver.from_pretrained(tmp_path / "probed", "cpu").solve("What is 3 plus 4?")


@pytest.mark.parametrize(("method", "step"), [("esib", 8), ("ept", 6)])
def test_a_resumed_run_gives_them_the_same_values(tmp_path, method, step):
    run(method, tmp_path / "whole", callbacks=[whole := Probe()])
    crashed_run(method, tmp_path / "cut", step, callbacks=[Probe()])
    with pytest.raises(InputError, match="other trainable_weights"):
        run(method, tmp_path / "cut", resume=True, callbacks=[Probe(outputs=2)])
    run(method, tmp_path / "cut", resume=True, callbacks=[resumed := Probe()])
    assert torch.equal(weights(resumed), weights(whole))
    assert outcome(tmp_path / "cut") == outcome(tmp_path / "whole")


@pytest.mark.parametrize("change", [{"replay": "on"}, {"replay": "on", "accumulation": 2}, {"precision": "float16"}])
def test_replay_and_loss_scaling_move_them_alike(tmp_path, change):
    quiet = {"dropout": 0, "encoder_dropout": 0, "bottleneck": False, "accumulation": change.get("accumulation", 1)}
    run("esib", tmp_path / "plain", quiet, callbacks=[plain := Probe()])
    results = run("esib", tmp_path / "changed", quiet | change, callbacks=[changed := Probe()])
    assert results["replay"]["replayed_share"] == ("replay" in change)
    if "replay" in change:
        torch.testing.assert_close(weights(changed), weights(plain), atol=1e-5, rtol=0)
    norms = (outcome(tmp_path / name)["records"][2]["callbacks/gradient_norm"] for name in ("plain", "changed"))
    assert next(norms) == pytest.approx(next(norms), rel=0.3)


def made(**methods):
    return type("Mine", (Callback,), methods)()


@pytest.mark.parametrize(
    ("callback", "message"),
    [
        (made(on_train_start=lambda _, run: run.model.add_module("probe", nn.Linear(2, 2))), "probe.bias.*trainable_w"),
        (made(trainable_weights=lambda _, model: nn.Linear(2, 2)), "no loss that would train them"),
        (made(trainable_weights=lambda _, model: [torch.ones(2)], loss=Probe.loss), "a torch module, not list"),
        (made(trainable_weights=lambda _, model: model.networks["cn"], loss=Probe.loss), "weights of the model"),
    ],
)
def test_a_mistake_is_named(tmp_path, callback, message):
    with pytest.raises(InputError, match=message):
        run("esib", tmp_path, callbacks=[callback])
