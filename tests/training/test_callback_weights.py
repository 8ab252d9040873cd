"""Weights that a callback brings: they are optimised, checkpointed and replayed, and stay out of the model."""

import copy
from types import SimpleNamespace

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
    assert losses[-1] < 0.7 * losses[0]  # The vectors that it reads move too.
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


def test_each_update_is_the_recipes_on_the_sum_over_both_networks(tmp_path):
    class Watched(Probe):
        def on_train_start(self, run):
            self.twin, self.recipe, self.seen = copy.deepcopy(self.head), run.model.recipe, []

        def loss(self, output):
            self.seen.append(SimpleNamespace(vectors=output.vectors.detach(), problem_weights=output.problem_weights))
            return super().loss(output)

    run("esib", tmp_path, callbacks=[probe := Watched()])
    twin, recipe = Probe(), probe.recipe
    twin.head = probe.twin
    optimizer = torch.optim.AdamW(twin.head.parameters(), weight_decay=recipe.weight_decay)
    for step in range(10):
        sum(twin.loss(output)["probe"] for output in probe.seen[2 * step : 2 * step + 2]).backward()
        nn.utils.clip_grad_norm_(twin.head.parameters(), recipe.clip_norm)
        optimizer.param_groups[0]["lr"] = recipe.learning_rate * recipe.rate_factor(step + 1, 5)
        optimizer.step()
        optimizer.zero_grad()
    torch.testing.assert_close(weights(probe), weights(twin))


class Tied(Probe):
    def trainable_weights(self, model):
        layer = nn.Linear(model.width, model.width)
        self.head = nn.Sequential(layer, nn.BatchNorm1d(model.width), layer)
        return self.head


class KeepsItToo(Probe):
    def state_dict(self):
        return self.head.state_dict()


class ItselfAModule(Probe, nn.Module):
    def __init__(self):
        nn.Module.__init__(self)
        super().__init__()

    def trainable_weights(self, model):
        super().trainable_weights(model)
        return self


@pytest.mark.parametrize("kind", [Tied, KeepsItToo, ItselfAModule])
def test_any_module_is_checkpointed(tmp_path, kind):
    run("esib", tmp_path / "whole", callbacks=[whole := kind()])
    crashed_run("esib", tmp_path / "cut", 8, callbacks=[kind()])
    run("esib", tmp_path / "cut", resume=True, callbacks=[resumed := kind()])
    torch.testing.assert_close(resumed.head.state_dict(), whole.head.state_dict(), atol=0, rtol=0)


def test_the_width_is_known_where_the_recipe_leaves_it_to_the_encoder(tmp_path):
    run("ept", tmp_path, {"hidden_size": 0, "epochs": 1}, callbacks=[probe := Probe()])
    assert not torch.equal(weights(probe), probe.first)


def test_frozen_weights_get_no_step(tmp_path):
    class Freezing(Probe):
        def on_train_start(self, run):
            self.head.requires_grad_(False)

    run("esib", tmp_path, {"precision": "float16", "epochs": 1}, callbacks=[probe := Freezing()])
    assert torch.equal(weights(probe), probe.first)
    assert "callbacks/gradient_norm" not in outcome(tmp_path)["records"][0]


@pytest.mark.parametrize("forgets", [False, True])
def test_weights_that_nothing_trains_are_warned_of(tmp_path, caplog, forgets):
    class Mine(Probe):
        def trainable_weights(self, model):
            self.teacher, self.model, head = nn.Linear(2, 2), model, super().trainable_weights(model)
            return None if forgets else head

    run("esib", tmp_path, callbacks=[Mine()])
    assert caplog.text.count("Mine uses weights that nothing trains") == forgets


def made(**methods):
    return type("Mine", (Callback,), methods)()


@pytest.mark.parametrize(
    ("callback", "message"),
    [
        (made(on_train_start=lambda _, run: run.model.add_module("probe", nn.Linear(2, 2))), "probe.bias.*trainable_w"),
        (made(trainable_weights=lambda _, model: nn.Linear(2, 2)), "no loss that would train them"),
        (made(trainable_weights=lambda _, model: [torch.ones(2)], loss=Probe.loss), "a torch module, not list"),
        (made(trainable_weights=lambda _, model: model.networks["cn"], loss=Probe.loss), "weights of the model"),
        (made(trainable_weights=lambda _, model: model.add_module("probe", nn.Linear(2, 2))), "added probe.bias"),
        (made(trainable_weights=lambda _, model: nn.LazyLinear(1), loss=Probe.loss), "lazy layer.*model.width"),
    ],
)
def test_a_mistake_is_named(tmp_path, callback, message):
    with pytest.raises(InputError, match=message):
        run("esib", tmp_path, callbacks=[callback])


@pytest.mark.parametrize("accumulation", [1, 2])
def test_replay_notices_that_they_are_frozen(tmp_path, accumulation):
    class Freezing(Probe):
        def on_epoch_start(self, run):
            self.head.requires_grad_(run.epoch == 1)
            self.before = weights(self)

    results = run("esib", tmp_path, {"replay": "on", "accumulation": accumulation}, callbacks=[probe := Freezing()])
    assert results["replay"]["replayed_share"] == 1
    assert torch.equal(weights(probe), probe.before)
