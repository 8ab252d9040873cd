"""The SN/CN iteration against the reference, step for step."""

import copy
import dataclasses

import pytest
import torch
from small_models import PROBLEMS, SYSTEMS, small_model, stock_copy
from tree_cases import same_masks

from esib_fast.decoders.tree import decoder as decoder_module
from esib_fast.decoders.tree.forcing import teacher_force
from esib_fast.ideas.second_label import for_each_decoder
from esib_fast.reference import esib as reference
from esib_fast.training.optimization.learner import Optimizers

VARIANTS = {
    "three passes": {},
    "four passes, as published": {"share_forward": False, "clip_norm": 0, "schedule": "drop"},
    "self-distillation": {"distillation_weight": 0.5},
    "no mutual learning": {"mutual_learning": False},
    "normalised states": {"state_norm": True, "decoder_gain": 2, "standard_order": True, "quantity_words": True},
    "within the free nats": {"free_nats": 50},
    "past the free nats": {"free_nats": 1e-3},
    "label smoothing": {"smoothing": 0.2},
    "no bottleneck": {"bottleneck": False},
    "neither, no dropout": {"mutual_learning": False, "bottleneck": False, "dropout": 0},
    "two decoders": {"rule": 3, "distillation_weight": 0.5},
    "one decoder for two labels": {"rule": 3, "decoders": 1},
    "systems": {"problems": SYSTEMS * 2},
    "systems in closed form": {"problems": SYSTEMS * 2, "rule": 5, "mutual_learning": False},
}
STEPS = 6


@pytest.fixture
def passes(monkeypatch):
    """Records the noise, the masks and the schedule of every forward pass."""
    recorded, noises, randn = [], [], torch.randn

    def draw_noise(*shape, **options):
        noises.append(randn(*shape, **options))
        return noises[-1]

    def force(weights, encoded, schedule, masks):
        recorded.append((noises[-1].cpu() if noises else None, masks, schedule))
        return teacher_force(weights, encoded, schedule, masks)

    monkeypatch.setattr(torch, "randn", draw_noise)
    monkeypatch.setattr(decoder_module, "teacher_force", force)
    return recorded


def reference_copy(network, recipe):
    """In float64, with a stock optimiser."""
    encoder = stock_copy(network.encoder).double()
    weights = {
        name: parameter.detach().cpu().double().requires_grad_()
        for name, parameter in network.named_parameters()
        if not name.startswith("encoder.")
    }
    groups = [{"params": list(encoder.parameters())}, {"params": list(weights.values())}]
    return reference.Network(encoder, weights, recipe.state_norm), torch.optim.AdamW(
        groups, weight_decay=recipe.weight_decay
    )


@pytest.mark.parametrize("variant", VARIANTS)
def test_training_gives_the_reference_losses_at_every_step(torch_device, passes, variant):
    settings = {"dropout": 0.5, "batch_size": 8, "epochs": 3, "mutual_weight": 0.05, "precision": "float32"}
    model = small_model(**settings | VARIANTS[variant]).to(torch_device).train()
    recipe, examples = model.recipe, model.examples(VARIANTS[variant].get("problems", PROBLEMS), labelled=True)
    examples = for_each_decoder(examples, recipe)[:48]
    copies = {name: reference_copy(network, recipe) for name, network in model.networks.items()}
    networks, learner = {name: network for name, (network, _) in copies.items()}, Optimizers(model, STEPS // 3)
    expected = {}

    def update(name, loss):
        optimizer = copies[name][1]
        parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
        for parameter, gradient in zip(
            parameters, torch.autograd.grad(loss, parameters, materialize_grads=True), strict=True
        ):
            parameter.grad = gradient.clone()
        if recipe.clip_norm:
            torch.nn.utils.clip_grad_norm_(parameters, recipe.clip_norm)
        for group, rate in zip(
            optimizer.param_groups, (recipe.encoder_learning_rate, recipe.learning_rate), strict=True
        ):
            group["lr"] = rate * recipe.rate_factor(step + 1, STEPS // 3)
        optimizer.step()
        expected[f"{name}/loss"] = loss.item()

    for step in range(STEPS):
        batch = examples[step % 3 :: 6]
        passes.clear()
        terms = model.step(model.collate(batch), learner)
        chances = (
            [
                reference.Chance(own[0][0][b] if recipe.bottleneck else None, [same_masks(*one[1:], b) for one in own])
                for b in range(8)
            ]
            for own in zip(*[iter(passes)] * recipe.decoder_count, strict=True)
        )
        reference.iteration(recipe, networks, batch, chances, update)
        assert next(chances, None) is None
        assert {name: terms[name].item() for name in expected} == pytest.approx(expected, rel=2e-4), step


def test_every_pass_draws_its_own_masks_and_noise(passes):
    model = small_model(dropout=0.5, share_forward=False).train()
    model.step(model.collate(model.examples(PROBLEMS[:4], labelled=True)), Optimizers(model, 1))
    assert len({masks.seed.item() for _, masks, _ in passes}) == 4
    assert len({noise[0, 0].item() for noise, _, _ in passes}) == 4


def test_the_networks_share_only_their_starting_encoder():
    cn, sn = small_model().networks.values()
    assert not {p.data_ptr() for p in cn.parameters()} & {p.data_ptr() for p in sn.parameters()}
    words = [network.encoder.model.get_input_embeddings().weight for network in (cn, sn)]
    assert torch.equal(words[0][:-15], words[1][:-15])
    assert (words[0][-15:] != words[1][-15:]).all()
    assert (cn.decoder.merge != sn.decoder.merge).all()


def test_every_loss_term_is_reported():
    model = small_model(distillation_weight=0.005).train()
    terms = model.step(model.collate(model.examples(PROBLEMS[:4], labelled=True)), Optimizers(model, 1))
    names = "loss", "cross_entropy", "kl", "mutual", "distillation"
    assert set(terms) == {f"{network}/{name}" for network in ("cn", "sn") for name in names}


@pytest.mark.parametrize("precision", ["float32", "bfloat16", "float16"])
def test_evaluation_between_steps_sees_the_current_weights(torch_device, precision):
    model = small_model(precision=precision, learning_rate=0.03, epochs=20).to(torch_device)
    batch, learner = model.collate(model.examples(PROBLEMS[:8], labelled=True)), Optimizers(model, 1)

    def evaluate(model):
        with learner.autocast():
            scores = [best.score for (best,) in model.eval().hypotheses(batch, "cn", 3, 1)[0]]
            return scores, model.networks["cn"](batch).trees[0].loss.item()

    seen = [evaluate(model)]
    for _ in range(2):
        for _ in range(8):  # Loss scaling skips the first few updates.
            model.train().step(batch, learner)
        seen.append(evaluate(model))
        assert seen[-1] == evaluate(copy.deepcopy(model))
        assert seen[-1][0] != seen[-2][0]
        assert seen[-1][1] < seen[-2][1]


def test_the_decoder_sees_an_update_made_inside_one_autocast_block(torch_device):
    model = small_model().to(torch_device).eval()
    network, batch = model.networks["cn"], model.collate(model.examples(PROBLEMS[:8], labelled=True))
    with torch.no_grad():
        encoded, _ = network.encode(batch, sample=False)

    def evaluate(decoder):
        return decoder.force(encoded, batch.schedules[0]).loss.item(), decoder.search(encoded, 3, 1, 9).hypotheses

    optimizer = torch.optim.AdamW(network.decoder.parameters(), 0.05, fused=True)
    with torch.autocast(torch_device.type, torch.bfloat16):
        before = evaluate(network.decoder)
        network.decoder.force(encoded, batch.schedules[0]).loss.backward()
        optimizer.step()
        after = evaluate(network.decoder)
    with torch.autocast(torch_device.type, torch.bfloat16):
        assert before != after == evaluate(copy.deepcopy(network.decoder))


@pytest.mark.parametrize("sample", [False, True])
def test_evaluation_uses_the_latent_mean_unless_asked_to_sample(sample):
    model = small_model(sample_latent=sample).eval()
    batch = model.collate(model.examples(PROBLEMS[:4], labelled=False))
    first = model.hypotheses(batch, "cn", 3, 1)
    assert model.hypotheses(batch, "cn", 3, 1) == first
    model.recipe = dataclasses.replace(model.recipe, seed=2)
    assert (model.hypotheses(batch, "cn", 3, 1) != first) == sample
