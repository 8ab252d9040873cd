"""Replayed steps against eager ones."""

import random
from itertools import pairwise

import pytest
import torch
from replay_runs import NOISY, Steps, assert_same_losses, tiny, warnings_in, without_noise
from small_models import TINY, TINY_EPT
from torch.testing import assert_close

from esib_fast.data import load_dataset
from esib_fast.method import Example
from esib_fast.recipes import load_recipe
from esib_fast.registry import MODELS
from esib_fast.training.data.batches import epoch_batches
from esib_fast.training.replay.classes import SizeClasses

CALM = {"replay": "on", "precision": "float32", "dropout": 0, "encoder_dropout": 0, "clip_norm": 1}
REAL = {
    "esib": ("esib-demo", "math23k", TINY | {"batch_size": 8, "batch_by_length": False, "number_words": False}),
    "ept": ("ept-draw", "draw1k", TINY_EPT | {"batch_tokens": 200, "depth": 1, "warmup_epochs": 0.1}),
}
MORE = {"esib": {"distillation_weight": 0.1, "share_forward": False, "smoothing": 0.1}, "ept": {"layer_decay": 0.5}}
# Adam divides a gradient by its size, so where the true one is 0, it turns rounding into steps of the full rate.
WITHOUT_GRADIENT = "key.bias"


def assert_same_weights(own, other, tolerance):
    def kept(weights):
        return {name: weight for name, weight in weights.items() if not name.endswith(WITHOUT_GRADIENT)}

    assert_close(kept(own), kept(other), atol=tolerance, rtol=tolerance)


@pytest.mark.parametrize("method", REAL)
def test_200_steps_on_real_batches_give_the_eager_losses_and_weights(
    torch_device, data_folder, monkeypatch, caplog, method
):
    name, data, settings = REAL[method]
    rates = {"learning_rate": 3e-4, "encoder_learning_rate": 3e-4, "epochs": 2}
    recipe = load_recipe(name, settings | CALM | MORE[method] | rates)
    problems = load_dataset(data, words=recipe.number_words).test[:795]
    problems += load_dataset(data, words=True).train[:300] if method == "ept" else []
    torch.manual_seed(0)
    model = MODELS[method].build(recipe, problems).to(torch_device).train()
    examples = [one for one in model.examples([one for one in problems if not one.error], True) if type(one) is Example]
    longest = max(examples, key=lambda one: len(one.tokens.ids))
    epochs = [epoch_batches(model, examples, epoch) for epoch in (1, 2)]
    batches = [*epochs[0], *epochs[1]][:200]
    assert len(batches) == 200
    assert len({len(batch) for batch in batches}) > 1
    without_noise(monkeypatch)
    monkeypatch.setattr("esib_fast.training.replay.classes._COST_OF_A_RECORDING", 4)  # So short a run gets several.

    replayed = Steps(model, len(epochs[0]), [batch for batch in batches if longest not in batch])
    eager = Steps(model, len(epochs[0]))
    assert_same_losses(replayed.take(batches), eager.take(batches), 1e-4)
    assert_same_weights(replayed.weights, eager.weights, 2e-5)
    moved = max((weight - eager.weights[name]).abs().max() for name, weight in model.state_dict().items())
    assert moved > 1e-3
    assert len(replayed.stats.classes) > 1
    assert 190 < replayed.stats.replayed_steps < 200
    assert warnings_in(caplog) == []


VARIANTS = {
    "esib-rehearsal": ("esib", {"distillation_weight": 0.1, "prefer_slots": True}),
    "esib-summing-three": ("esib", {"accumulation": 3, "share_forward": False, "clip_norm": 0.1}),
    "esib-alone-lamb": ("esib", {"mutual_learning": False, "bottleneck": False, "optimizer": "lamb"}),
    "ept-rehearsal": ("ept", {}),
    "ept-last-of-two": ("ept", {"accumulate": "last", "optimizer": "adamw", "weight_decay": 0.1, "rule": 0}),
    "ept-mutual": ("ept", {"mutual_learning": True, "mutual_weight": 0.5}),
    "ept-mutual-four-passes": ("ept", {"mutual_learning": True, "share_forward": False, "rule": 0}),
}


def uneven_batches(examples, count):
    rng = random.Random(0)
    return [examples[:1], examples[:3], *(rng.sample(examples, rng.randint(1, 9)) for _ in range(count - 2))]


@pytest.mark.parametrize("variant", VARIANTS)
def test_each_way_to_update_gives_the_eager_results(torch_device, monkeypatch, caplog, variant):
    method, settings = VARIANTS[variant]
    model, examples = tiny(method, torch_device, **settings, epochs=2)
    batches = uneven_batches(examples, 10)
    without_noise(monkeypatch)
    replayed, eager = Steps(model, 5, batches), Steps(model, 5)
    assert_same_losses(replayed.take(batches), eager.take(batches), 1e-4)
    assert_same_weights(replayed.weights, eager.weights, 5e-5)
    assert (replayed.stats.replayed_steps, warnings_in(caplog)) == (10, [])


@pytest.mark.parametrize(
    ("method", "precision", "mutual"),
    [("esib", "bfloat16", True), ("esib", "float16", True), ("ept", "bfloat16", False), ("ept", "bfloat16", True)],
)
def test_mixed_precision_is_replayed(torch_device, monkeypatch, caplog, method, precision, mutual):
    settings = {"precision": precision, "mutual_learning": mutual, "encoder_width": 32, "hidden_size": 16}
    model, examples = tiny(method, torch_device, **settings)
    batches = uneven_batches(examples, 8)
    without_noise(monkeypatch)
    replayed, eager = Steps(model, 8, batches), Steps(model, 8)

    def losses(steps):
        return [{name: value for name, value in step.items() if "loss" in name} for step in steps.take(batches)]

    assert_same_losses(losses(replayed), losses(eager), 0.02)
    assert (replayed.stats.replayed_steps, warnings_in(caplog)) == (8, [])
    assert replayed.learner.state()[next(iter(model.networks))]["scaler"] == pytest.approx(
        eager.learner.state()[next(iter(model.networks))]["scaler"]
    )


@pytest.mark.parametrize(
    ("method", "source"), [("esib", "dropout"), ("esib", "encoder_dropout"), ("esib", "noise"), ("ept", "dropout")]
)
def test_every_replay_draws_anew(torch_device, method, source):
    only = {"bottleneck": source == "noise"} if method == "esib" else {"accumulation": 1}
    only |= {source: NOISY[source]} if source in NOISY else {}
    model, examples = tiny(method, torch_device, learning_rate=0, encoder_learning_rate=0, **only)
    steps = Steps(model, 4, [examples[:6]])
    losses = [next(iter(step.values())) for step in steps.take([examples[:6]] * 4)]
    assert steps.stats.replayed_steps == 4
    assert all(abs(one - other) > 1e-5 for one, other in pairwise(losses))
    steps.done = 1
    assert next(iter(steps.take([examples[:6]])[0].values())) == pytest.approx(losses[1], rel=1e-6)


@pytest.mark.parametrize(
    ("method", "settings"),
    [("esib", {"prefer_slots": True}), ("ept", {}), ("ept", {"mutual_learning": True, "mutual_weight": 0.5})],
)
def test_padding_to_any_class_changes_no_gradient(method, settings):
    model, examples = tiny(method, **MORE[method] | settings)
    batches = uneven_batches(examples, 8)
    classes = SizeClasses([model.sizes(batch) for batch in [*batches, examples]], 1000)

    class Gradients(list):
        autocast = torch.enable_grad

        def update(self, network, loss):
            trained = [one for one in model.networks[network].parameters() if one.requires_grad]
            self.extend([loss.detach(), *torch.autograd.grad(loss, trained)])

    model.eval()
    for batch in batches:
        model.step(model.collate(batch), expected := Gradients())
        for size_class in model.sizes(batch), classes[len(classes) - 1]:
            model.step(model.padded(batch, size_class), found := Gradients())
            assert_close(list(found), list(expected), atol=2e-6, rtol=1e-4)


def test_the_logits_of_a_padded_batch_are_those_of_its_problems():
    model, examples = tiny("esib")
    network, batch = model.networks["cn"].eval(), examples[:3]
    expected = network(model.collate(batch)).trees[0].logits
    found = network(model.padded(batch, model.sizes(examples))).trees[0].logits
    assert_close(found[tuple(slice(size) for size in expected.shape)], expected)
    assert not found[3:].any()
