"""Layers that the backward pass computes again."""

import pytest
import torch

from esib_fast.encoder import Encoder, PackedTokens
from esib_fast.ops.working import WorkingWeights


@pytest.mark.parametrize("autocast", [False, True])
def test_a_retained_graph_gives_the_same_gradient_again(autocast):
    sizes = {"vocab_size": 9, "hidden_size": 8, "num_attention_heads": 2, "intermediate_size": 8}
    encoder = Encoder.from_config({"model_type": "bert", "num_hidden_layers": 1} | sizes).train()
    encoder.checkpoint_layers()
    with torch.autocast("cpu", enabled=autocast), WorkingWeights(encoder).in_use():
        loss = encoder(PackedTokens.build([[1, 2, 3], [4, 5]], torch.device("cpu")))[:, 0].sum()
    weight = encoder.model.encoder.layer[0].attention.self.value.weight
    (first,), (second,) = (torch.autograd.grad(loss, weight, retain_graph=True) for _ in range(2))
    assert first.any()
    assert torch.equal(first, second)
