"""The memory of a large gradient serves the next one, but never while anything still refers to it."""

import gc
import weakref

import pytest
import torch
from tree_cases import gradients, make_batch, make_decoder

from esib_fast.runtime import allocator


@pytest.fixture(autouse=True)
def blocks(monkeypatch):
    """Those that are made, with every weight counting as large."""
    made = []

    def empty(like, *shape):
        made.append(weakref.ref(block := like.new_full(shape, torch.nan)))
        return block

    monkeypatch.setattr(allocator, "HUGE_PAGE", 1)
    monkeypatch.setattr(allocator, "empty", empty)
    return made


def backward(decoder, seed, sizes=(5, 9, 3)):
    batch = make_batch(sizes, seed=seed)
    decoder(*batch.inputs, batch.targets).loss.backward()


def test_later_steps_need_no_new_memory_and_have_the_same_gradients(blocks, monkeypatch):
    decoder, found = make_decoder(), []
    cases = [(0, (5, 9, 3)), (1, (1, 1)), (2, (7, 7))]  # Single leaves give some weights a gradient of no terms.
    for seed, sizes in cases:
        decoder.zero_grad()
        backward(decoder, seed, sizes)
        found.append({name: one.grad.clone() for name, one in decoder.named_parameters()})
    assert len(blocks) == 5
    monkeypatch.setattr(allocator, "HUGE_PAGE", torch.inf)
    for (seed, sizes), own in zip(cases, found, strict=True):
        batch = make_batch(sizes, seed=seed)
        expected = gradients(decoder(*batch.inputs, batch.targets).loss, decoder, batch)
        assert all(torch.equal(own[name], expected[name]) for name in own)


@pytest.mark.parametrize(
    "keep", [lambda x: x, lambda x: x[1:], torch.Tensor.numpy, torch.Tensor.untyped_storage], ids=range(4)
)
def test_a_gradient_that_the_caller_keeps_in_any_form_stays_as_it_is(keep):
    decoder = make_decoder()
    backward(decoder, 0)
    kept = keep(decoder.child_goals.grad)
    before = kept.tolist()
    for seed in 1, 2:
        decoder.zero_grad()
        backward(decoder, seed)
    assert kept.tolist() == before


def test_at_most_one_spare_block_stays_for_a_weight_and_none_after_it(blocks):
    decoder, batch = make_decoder(), make_batch([5, 9, 3])
    held = [gradients(decoder(*batch.inputs, batch.targets).loss, decoder, batch) for _ in range(3)]
    assert len(blocks) == 15
    del held
    assert sum(block() is not None for block in blocks) == 5
    del decoder
    gc.collect()
    assert not any(block() is not None for block in blocks)
