"""Teacher forcing against the literal reference."""

import pytest
import torch
from pointer_cases import CONSTANTS, make_decoder, make_memory, make_targets, references

from esib_fast import PointerDecoder
from esib_fast.decoders.pointer.forcing import Plan, row_logits, row_states, smoothed_losses
from esib_fast.reference.pointer import batch_loss
from esib_fast.runtime.transfer import send

CASES = {
    "uneven": ([7, 2, 11, 5], [3, 1, 5, 0], [6, 1, 3, 9]),
    "alone": ([4], [2], [4]),
    "long label": ([3, 9], [1, 2], [25, 2]),
}


def teacher_force(decoder, memory, plan):
    return row_logits(decoder, memory, plan, row_states(decoder, memory, plan))


def forced(case, device, **options):
    tokens, slots, lengths = CASES[case]
    decoder, memory = make_decoder(device=device, **options), make_memory(tokens, slots, device=device)
    targets = make_targets(lengths, slots)
    return decoder, memory, targets, send(Plan.build(targets, memory.slots, CONSTANTS), device)


def loss_of(decoder, memory, plan, smoothing=0.1):
    return sum(smoothed_losses(*teacher_force(decoder, memory, plan), plan, smoothing).values())


@pytest.mark.parametrize("case", CASES)
def test_logits_equal_the_reference(torch_device, case):
    decoder, memory, targets, plan = forced(case, torch_device)
    rows = zip(*(logits.cpu().double() for logits in teacher_force(decoder, memory, plan)), strict=True)
    for reference, target in zip(references(decoder, memory), targets, strict=True):
        for i in range(len(target) + 1):
            (operators, operands), (expected, *pair) = next(rows), reference.logits(target[:i])
            torch.testing.assert_close(operators, expected, atol=1e-4, rtol=1e-4)
            torch.testing.assert_close(operands[:, : len(pair[0])], torch.stack(pair), atol=1e-4, rtol=1e-4)
            assert operands[:, len(pair[0]) :].isneginf().all()
    assert next(rows, None) is None


@pytest.mark.parametrize(("case", "smoothing"), [("uneven", 0.1), ("alone", 0), ("long label", 0.3)])
def test_the_loss_and_every_gradient_equal_the_reference(torch_device, case, smoothing):
    decoder, memory, targets, plan = forced(case, torch_device)
    inputs = [memory.tokens, memory.numbers, *decoder.parameters()]
    own, expected = (
        loss_of(decoder, memory, plan, smoothing),
        batch_loss(references(decoder, memory), targets, smoothing),
    )
    assert own.item() == pytest.approx(expected.item(), rel=1e-5)
    gradients = torch.autograd.grad(own, inputs), torch.autograd.grad(expected, inputs)
    torch.testing.assert_close(*gradients, atol=2e-5, rtol=1e-3)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_autocast_gives_a_close_loss_and_finite_gradients(torch_device, dtype):
    decoder, memory, _, plan = forced("uneven", torch_device)
    with torch.autocast(torch_device.type, dtype):
        loss = loss_of(decoder, memory, plan)
    loss.backward()
    assert loss.dtype == torch.float32
    assert loss.item() == pytest.approx(loss_of(decoder, memory, plan).item(), rel=0.03)
    assert all(parameter.grad.isfinite().all() for parameter in decoder.parameters())


def test_dropout_acts_only_in_training_and_follows_the_seed(torch_device):
    decoder, memory, _, plan = forced("uneven", torch_device, dropout=0.3)
    losses = []
    for seed in 1, 1, 2:
        torch.manual_seed(seed)
        losses.append(loss_of(decoder, memory, plan).item())
    assert losses[0] == losses[1] != losses[2]
    assert loss_of(decoder.eval(), memory, plan) == loss_of(make_decoder(device=torch_device), memory, plan)


def test_the_base_decoder_on_draw_has_the_published_size():
    with torch.device("meta"):
        decoder = PointerDecoder(768, operators=4, constants=11, heads=12)
    assert sum(parameter.numel() for parameter in decoder.parameters()) == 13_610_506
