"""Attention on a flat row, ragged as on the CPU and padded as on a GPU, against each text alone in float64."""

import pytest
import torch
from host_reads import Watch
from torch.testing import assert_close

from esib_fast.encoder import PackedTokens
from esib_fast.encoder.attention import Keys, self_attention
from esib_fast.ops import ragged
from esib_fast.ops.rows import Masks
from esib_fast.runtime import devices
from esib_fast.runtime.extension import native

LENGTHS, OTHERS = [1, 16, 53, 7], [30, 2, 1, 17]


def packed(lengths, device="cpu"):
    return PackedTokens.build([[0] * length for length in lengths], torch.device(device))


def random_inputs(lengths, others, width, device="cpu"):
    torch.manual_seed(0)
    rows = sum(lengths), sum(others), sum(others)
    return [(2 * torch.randn(count, width + 3)).to(device)[:, :width].requires_grad_() for count in rows]


def literal(inputs, lengths, others, heads, causal=False, kept=None):
    """`kept` [queries, heads, keys] holds the factors of dropout."""
    queries, keys, values = (x.double().unflatten(1, (heads, -1)) for x in inputs)
    kept = queries.new_ones(len(queries), heads, max(others)) if kept is None else kept
    texts = zip(queries.split(lengths), keys.split(others), values.split(others), kept.split(lengths), strict=True)
    results = []
    for q, k, v, factors in texts:
        scores = torch.einsum("qhs,khs->hqk", q, k) / q.shape[2] ** 0.5
        if causal:
            scores = scores.masked_fill(torch.ones_like(scores).triu(1).bool(), -torch.inf)
        results.append(torch.einsum("hqk,qhk,khs->qhs", scores.softmax(2), factors[..., : len(k)].double(), v))
    return torch.cat(results).flatten(1).float()


def assert_same_with_gradients(own, expected, inputs):
    direction = torch.randn_like(expected)
    assert_close(*((x, *torch.autograd.grad(x, inputs, direction)) for x in (own, expected)), atol=1e-4, rtol=1e-4)


@pytest.fixture(params=["ragged", "padded"])
def path(request, monkeypatch):
    if request.param == "padded":
        monkeypatch.setattr(ragged, "can_attend", lambda *_: False)


@pytest.mark.parametrize(("heads", "size"), [(3, 5), (2, 64), (1, 35)])
def test_each_text_attends_to_its_own(device, path, heads, size):
    texts, inputs = packed(LENGTHS, device), random_inputs(LENGTHS, LENGTHS, heads * size, device)
    for causal in False, True:
        own = self_attention(texts, inputs, heads, 0, size**-0.5, causal)
        assert_same_with_gradients(own, literal(inputs, LENGTHS, LENGTHS, heads, causal), inputs)
    inputs = random_inputs(LENGTHS, OTHERS, heads * size, device)
    own = Keys(packed(OTHERS, device), *inputs[1:], heads).attend(texts, inputs[0], 0)
    assert_same_with_gradients(own, literal(inputs, LENGTHS, OTHERS, heads), inputs)


def test_dropout_has_the_same_mask_both_ways():
    inputs, masks = random_inputs(LENGTHS, OTHERS, 32), Masks.draw(0.3, torch.device("cpu"))
    ones = torch.ones(sum(LENGTHS) * 2, max(OTHERS))
    kept = masks.gather(torch.empty_like(ones), [(ones, None)]).unflatten(0, (-1, 2))
    own = ragged.attend(inputs, (packed(LENGTHS).offsets, packed(OTHERS).offsets), 2, 0.25, False, masks)
    assert_same_with_gradients(own, literal(inputs, LENGTHS, OTHERS, 2, kept=kept), inputs)


@pytest.mark.parametrize("excess", [0, 1])
def test_a_text_too_long_for_the_scratch_memory_is_padded(excess):
    others = [native.attention_keys(64) + excess, 3]
    inputs = random_inputs([30, 2], others, 64)
    with Watch("cpu") as watch:
        own = Keys(packed(others), *inputs[1:], 1).attend(packed([30, 2]), inputs[0], 0)
    assert watch.launches["esib_fast::attention"] == (1 if devices.NATIVE and not excess else 0)
    assert_same_with_gradients(own, literal(inputs, [30, 2], others, 1), inputs)


def test_the_operators_pass_opcheck():
    offsets = packed([2, 3]).offsets
    settings = *torch.randn(3, 5, 8), offsets, offsets, 2, 0.5, True, torch.tensor([7]), 0.1
    for name, more in ("attention", 1), ("attention_backward", 4):
        arguments = (
            *(torch.randn(5, 8) for _ in range(more)),
            *(x.clone() if torch.is_tensor(x) else x for x in settings),
        )
        assert set(torch.library.opcheck(getattr(torch.ops.esib_fast, name).default, arguments).values()) == {"SUCCESS"}


@pytest.mark.parametrize("offsets", [[0, 2, 4], [1, 2, 5], [0, 0, 5], [0, 6, 5], [0, 5], [0]])
def test_offsets_that_do_not_cut_the_rows_into_texts_are_refused(offsets):
    bad = packed([2, 3]).offsets, torch.tensor(offsets).int()
    with pytest.raises(ValueError, match="attention: key_offsets"):
        ragged.attend(torch.randn(3, 5, 8).unbind(), bad, 2, 0.5, False, Masks())
