"""The loss in each of its forms, the goals and the attention weights."""

from dataclasses import replace

import pytest
import torch
from host_reads import Watch
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence
from torch.testing import assert_close
from tree_cases import CONSTANTS, OPERATORS, gradients, make_batch, make_decoder, run_both, with_machines

from esib_fast.decoders.tree.inputs import Encoded
from esib_fast.decoders.tree.schedule import Schedule

REDUCTIONS = ["mean", "sum", "none"]
SIZES = [5, 1, 9, 3]


def reduced(losses, reduction):
    """From a vector of the steps' losses for each problem."""
    return (
        torch.stack([own.sum() for own in losses]) if reduction == "none" else getattr(torch.cat(losses), reduction)()
    )


def assert_same_with_gradients(found, expected, decoder, batch):
    assert_close(found.cpu().double(), expected.double(), atol=5e-5, rtol=5e-5)
    weights = torch.randn(expected.shape, generator=torch.Generator().manual_seed(0))
    both = [gradients((x.cpu() * weights).sum(), decoder, batch) for x in (found, expected)]
    assert_close(*both, atol=1e-4, rtol=5e-4)


@pytest.mark.parametrize("smoothing", [0, 0.1, 1])
@pytest.mark.parametrize("reduction", REDUCTIONS)
def test_the_loss_is_torchs_on_the_references_logits(torch_device, reduction, smoothing):
    batch, decoder = make_batch(SIZES, ambiguous=0).to(torch_device), make_decoder(dropout=0.3).to(torch_device)
    output, logits, _ = run_both(decoder, batch, reduction=reduction, label_smoothing=smoothing)
    assert len({own.shape[1] for own in logits}) > 1
    losses = [
        cross_entropy(own, torch.tensor(target), reduction="none", label_smoothing=smoothing)
        for own, target in zip(logits, batch.targets, strict=True)
    ]
    assert_same_with_gradients(output.loss, reduced(losses, reduction), decoder, batch)


@pytest.mark.parametrize("reduction", REDUCTIONS)
def test_an_ambiguous_leaf_pools_its_slots_and_is_smoothed_like_any_node(reduction):
    batch, decoder = make_batch(SIZES, ambiguous=0.7), make_decoder()
    assert any(isinstance(symbol, tuple) for target in batch.targets for symbol in target)
    output, logits, _ = run_both(decoder, batch, reduction=reduction, label_smoothing=0.2)

    def loss(step, symbol):
        right = step.softmax(0)[torch.tensor(symbol)].sum()
        return -0.8 * right.log() - 0.2 * step.log_softmax(0).mean()

    losses = [torch.stack(list(map(loss, *pair))) for pair in zip(logits, batch.targets, strict=True)]
    assert_same_with_gradients(output.loss, reduced(losses, reduction), decoder, batch)


@pytest.mark.parametrize("masks", ["host", "device"])
def test_smoothing_gives_nothing_to_a_slot_in_a_gap(masks):
    batch, decoder = make_batch(SIZES), make_decoder()
    spread = batch.with_gaps()
    assert not torch.equal(spread.number_mask, batch.number_mask)
    found = decoder(*spread.with_masks(masks).inputs, spread.targets, "none", 0.3).loss
    assert_close(found.as_subclass(torch.Tensor), decoder(*batch.inputs, batch.targets, "none", 0.3).loss)


@pytest.mark.parametrize("reduction", REDUCTIONS)
def test_the_padding_of_a_size_class_changes_no_loss(reduction):
    batch, decoder = make_batch(SIZES), make_decoder()
    encoded, symbols = Encoded.from_padded(*batch.inputs), (OPERATORS, CONSTANTS)
    sizes = Schedule.sizes(batch.targets, encoded.slots, *symbols)
    sizes |= {name: size + 2 for name, size in sizes.items() if name.startswith(("operators", "merges", "longest"))}
    schedule = Schedule.build(batch.targets, encoded.slots, *symbols, torch.device("cpu"), sizes)
    assert (schedule.weights == 0).any()
    found = replace(decoder.force(encoded, schedule), reduction=reduction, label_smoothing=0.1).loss
    assert_same_with_gradients(found, decoder(*batch.inputs, batch.targets, reduction, 0.1).loss, decoder, batch)


@pytest.mark.parametrize("masks", ["host", "device"])
@pytest.mark.parametrize("dropout", [0.0, 0.5])
def test_attention_equals_the_reference_at_the_callers_tokens(device, dropout, masks):
    plain, decoder = make_batch(SIZES), make_decoder(dropout=dropout).to(device)
    spread = plain.with_gaps()
    assert not torch.equal(spread.token_mask, plain.token_mask)
    batch = replace(plain, tokens=spread.tokens, token_mask=spread.token_mask).to(device).with_masks(masks)
    output, machines = with_machines(decoder, batch)
    expected = torch.zeros(len(SIZES), max(SIZES), batch.tokens.shape[1], dtype=torch.float64)
    for b, (reference, target) in enumerate(zip(machines, batch.targets, strict=True)):
        for step, goal in enumerate(reference.teacher_force(target)[1]):
            expected[b, step, spread.token_mask[b]] = reference.attention(step, goal)
    assert_same_with_gradients(output.attention.as_subclass(torch.Tensor), expected, decoder, batch)


def test_nothing_changes_when_the_caller_refills_the_inputs():
    batch, decoder = make_batch(SIZES), make_decoder()
    inputs = [x.detach().clone() for x in batch.inputs]
    output = decoder(*inputs, batch.targets)
    before = output.loss, output.logits, output.goals, output.attention
    for x in inputs:
        x.fill_(0)
    assert_close((output.loss, output.logits, output.goals, output.attention), before, atol=0, rtol=0)


def test_the_gradients_of_the_loss_and_of_the_attention_add_up():
    batch, decoder = make_batch(SIZES), make_decoder()

    def gradient(term):
        return gradients(term(decoder(*batch.inputs, batch.targets)), decoder, batch)

    first, second = gradient(lambda output: output.loss), gradient(lambda output: output.attention.square().sum())
    both = gradient(lambda output: output.loss + output.attention.square().sum())
    assert_close(both, {name: first[name] + second[name] for name in both}, atol=1e-5, rtol=1e-4)


def test_goals_are_in_prefix_order():
    batch, decoder = make_batch(SIZES), make_decoder()
    output, _, goals = run_both(decoder, batch)
    assert_same_with_gradients(output.goals, pad_sequence(list(goals), batch_first=True), decoder, batch)


@pytest.mark.parametrize("masks_on", ["cpu", "meta"])
def test_no_option_reads_from_the_device(masks_on):
    batch, decoder = make_batch(SIZES), make_decoder().to("meta")
    root, tokens, numbers = batch.to("meta").floats
    token_mask, number_mask = batch.token_mask.to(masks_on), batch.number_mask.to(masks_on)
    with Watch("meta") as watch:
        output = decoder(root, tokens, token_mask, numbers, number_mask, batch.targets, "none", 0.1)
        (output.loss.sum() + output.attention.sum() + output.goals.sum()).backward()
    assert watch.reads == []


@pytest.mark.parametrize(
    ("name", "value"),
    [("reduction", value) for value in ("average", None)]
    + [("label_smoothing", value) for value in (-0.1, 1.1, float("nan"), "0.1", None)],
)
def test_a_bad_option_is_refused_at_the_call(name, value):
    batch = make_batch([3])
    with pytest.raises(ValueError, match=f"^{name} must be "):
        make_decoder()(*batch.inputs, batch.targets, **{name: value})
