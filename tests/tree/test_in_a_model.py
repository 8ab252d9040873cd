"""The decoder inside a user's own model."""

import pytest
import torch
from torch.testing import assert_close
from tree_cases import make_batch, make_decoder


def test_a_compiled_model_gives_the_same_results_at_every_shape():
    decoder = make_decoder()

    def model(batch):
        root, *rest = batch.inputs
        return decoder(root * 2, *rest, batch.targets).loss, decoder.beam_search(root * 2, *rest, 2, 1, 5)

    compiled = torch.compile(model, backend="eager")
    for sizes in [5, 3], [1, 7, 3]:
        (own, found), (expected, wanted) = (run(make_batch(sizes)) for run in (compiled, model))
        assert_close(own, expected)
        assert found == wanted


def test_a_second_derivative_is_refused():
    batch = make_batch([5, 3])
    with pytest.raises(RuntimeError, match="first order only"):
        torch.autograd.grad(make_decoder()(*batch.inputs, batch.targets).loss, batch.root, create_graph=True)


def test_a_backward_pass_under_autocast_keeps_float32():
    batch, decoder = make_batch([7, 3]), make_decoder()
    loss = decoder(*batch.inputs, batch.targets).node_goals.sum()
    expected = torch.autograd.grad(loss, decoder.left_goal, retain_graph=True)
    with torch.autocast("cpu", torch.bfloat16):
        assert_close(torch.autograd.grad(loss, decoder.left_goal), expected)
