"""The iteration of one network or two against the reference, step for step."""

import random

import pytest
import torch
from host_reads import Watch
from small_models import SYSTEMS, BackwardOnly, small_ept, stock_copy

from esib_fast.reference import ept as reference
from esib_fast.runtime.branches import Branch, branching

MUTUAL = {"mutual_learning": True, "mutual_weight": 0.05}
VARIANTS = {
    "no rule": {"rule": 0},
    "two decoders": {"rule": 5},
    "no projection": {"rule": 4, "hidden_size": 0},
    "mutual, no rule": MUTUAL | {"rule": 0},
    "mutual, two decoders": MUTUAL | {"rule": 3},
    "mutual, one decoder for both labels, four passes": MUTUAL | {"decoders": 1, "share_forward": False},
}
RATE = 0.05


def uneven_model(**settings):
    """New decoders are all nearly uniform, so that their divergence would hide in the tolerance."""
    model = small_ept(**settings).train()
    for name, weight in model.named_parameters():
        if name.endswith(("operator_head.weight", "_query.weight", "_key.weight")):
            weight.data *= 8
    return model


def reference_copy(network):
    encoder, decoder = stock_copy(network.encoder).double(), network.decoders[0]
    rest = ((name, one) for name, one in network.named_parameters() if not name.startswith("encoder."))
    weights = {name: one.detach().double().requires_grad_() for name, one in rest}
    return reference.Network(encoder, weights, decoder.heads, decoder.depth)


class Descent(dict):
    """Plain gradient descent, which notes each network's last loss and gradients."""

    autocast = torch.enable_grad

    def __init__(self, parameters):
        self.parameters = parameters

    def update(self, network, loss):
        gradients = torch.autograd.grad(loss, self.parameters[network])
        self[network] = [one.detach().double() for one in (loss, *gradients)]
        for parameter, gradient in zip(self.parameters[network], gradients, strict=True):
            parameter.data -= RATE * gradient


@pytest.mark.parametrize("variant", VARIANTS)
def test_each_step_has_the_losses_and_gradients_of_the_reference(variant):
    model = uneven_model(**VARIANTS[variant])
    examples = model.examples(SYSTEMS[:3], labelled=True)
    examples[0].tokens.numbers[0].append(1)  # A number of two pieces.
    (batch,) = model.batches(examples, random.Random(0))
    copies = {name: reference_copy(network) for name, network in model.networks.items()}
    found = Descent({name: list(network.parameters()) for name, network in model.networks.items()})
    expected = Descent({name: [*one.encoder.parameters(), *one.weights.values()] for name, one in copies.items()})
    for _ in range(2):
        terms = model.step(model.collate(batch), found)
        reference.iteration(model.recipe, copies, batch, expected.update)
        torch.testing.assert_close(dict(found), dict(expected), atol=1e-4, rtol=1e-3)
        assert {name: terms[f"{name}/loss"].item() for name in copies} == {name: found[name][0] for name in copies}
        assert all(term > 0.01 for term in terms.values())


def test_every_loss_term_is_reported():
    model = small_ept(**MUTUAL).train()
    terms = model.step(model.collate(model.examples(SYSTEMS[:4], labelled=True)), BackwardOnly())
    owners, names = ("decoder1", "decoder2", "sn/decoder1", "sn/decoder2"), ("operator", "operands", "mutual")
    assert set(terms) == {"ept/loss", "sn/loss"} | {f"{owner}/{name}" for owner in owners for name in names}


def test_the_first_network_starts_as_it_would_alone_and_shares_no_weight():
    alone, (first, source) = small_ept().network, small_ept(**MUTUAL).networks.values()
    torch.testing.assert_close(first.state_dict(), alone.state_dict(), atol=0, rtol=0)
    torch.testing.assert_close(first.encoder.state_dict(), source.encoder.state_dict(), atol=0, rtol=0)
    assert not {one.data_ptr() for one in first.parameters()} & {one.data_ptr() for one in source.parameters()}
    assert (first.decoders[0].constants != source.decoders[0].constants).all()


@pytest.mark.parametrize("settings", [{}, MUTUAL, MUTUAL | {"share_forward": False}])
def test_a_step_keeps_every_tensor_on_the_models_device(settings):
    model = small_ept(dropout=0.1, **settings).to("meta").train()
    examples = model.examples(SYSTEMS[:4], labelled=True)
    with Watch("meta") as watch:
        model.step(model.collate(examples), BackwardOnly())
    assert watch.reads == []
    assert all(parameter.grad.is_meta for parameter in model.parameters())


@pytest.mark.parametrize("settings", [{}, MUTUAL])
def test_a_recorded_step_forks_once(monkeypatch, settings):
    """Its first decoder or else its source network. One branch inside the other would share a stream with it."""
    model, events = small_ept(**settings).train(), []
    for name in "forked", "join":
        method = getattr(Branch, name)
        monkeypatch.setattr(Branch, name, lambda self, name=name, method=method: events.append(name) or method(self))
    with branching():
        model.step(model.collate(model.examples(SYSTEMS[:4], labelled=True)), BackwardOnly())
    assert events == ["forked", "join"]
