"""Weights in any memory layout."""

import copy

import pytest
import torch
from tree_cases import make_batch, make_decoder

from esib_fast.decoders.tree.inputs import Weights


@pytest.mark.parametrize("name", Weights._fields)
def test_a_weight_with_gaps_gives_the_same_results(name):
    plain, batch = make_decoder(), make_batch([5, 1, 7])
    strided, weight = copy.deepcopy(plain), plain.get_parameter(name).detach()
    strided.get_parameter(name).data = torch.stack([weight, weight * torch.nan], -1)[..., 0]
    assert not strided.get_parameter(name).is_contiguous()
    losses = [decoder(*batch.inputs, batch.targets).loss for decoder in (plain, strided)]
    sum(losses).backward()
    assert torch.equal(*losses)
    assert torch.equal(plain.get_parameter(name).grad, strided.get_parameter(name).grad)
    assert plain.beam_search(*batch.inputs, 3, 3, 7) == strided.beam_search(*batch.inputs, 3, 3, 7)
