"""LAMB, accumulation and EPT's schedule."""

from types import SimpleNamespace

import pytest
import torch
from torch import nn

from esib_fast.ept.recipe import EptRecipe
from esib_fast.reference.lamb import lamb
from esib_fast.training.optimization.lamb import Lamb
from esib_fast.training.optimization.learner import Optimizers


def test_lamb_equals_its_formula(torch_device):
    """The tensors have a norm over the cap, one under it, a norm of 0, no dimension, and a gradient of 0."""
    torch.manual_seed(0)
    starts = [torch.randn(30, 30), torch.randn(7), torch.zeros(4), torch.tensor(11.3), torch.ones(2)]
    weights = [nn.Parameter(start.to(torch_device, copy=True)) for start in starts]
    optimizer = Lamb(weights, lr=0.05)
    states = [(start.double(), torch.zeros(()), torch.zeros(())) for start in starts]
    for t in range(1, 13):
        for i, (weight, (w, m, v)) in enumerate(zip(weights, states, strict=True)):
            gradient = torch.randn(w.shape) * (i < 4)
            weight.grad, states[i] = gradient.to(torch_device), lamb(w, gradient.double(), m, v, t, 0.05)
        optimizer.step()
        torch.testing.assert_close([weight.cpu() for weight in weights], [w.float() for w, _, _ in states])


def test_the_papers_schedule_on_draw():
    factors = [EptRecipe().rate_factor(update, 8) for update in (1, 51, 101, 2051, 4000)]
    assert factors == pytest.approx([0, 0.5, 1, 0.5, 1 / 3900])


@pytest.mark.parametrize(("accumulate", "expected"), [("sum", [3, 12, 16] * 2), ("last", [2, 8, 16] * 2)])
def test_an_update_follows_every_two_steps_and_an_epochs_last(monkeypatch, accumulate, expected):
    recipe, network = EptRecipe(accumulate=accumulate, clip_norm=0, epochs=2), nn.Linear(1, 1, bias=False)
    model = SimpleNamespace(recipe=recipe, device=torch.device("cpu"), networks={"one": network})
    seen = []
    monkeypatch.setattr(Lamb, "_update", lambda _, weights, group: seen.append((weights[0].grad.item(), group["lr"])))
    learner = Optimizers(model, steps_per_epoch=5)
    for gradient in [1, 2, 4, 8, 16] * 2:
        learner.update("one", gradient * network.weight.sum())
    assert seen == [(g, recipe.learning_rate * recipe.rate_factor(t, 3)) for t, g in enumerate(expected, 1)]
