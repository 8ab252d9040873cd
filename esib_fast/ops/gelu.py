"""The activation of BERT's feed-forward layers."""

import torch
from torch import Tensor, nn

from esib_fast.runtime.memory import empty


def gelu(x: Tensor, approximate: str) -> Tensor:
    """`approximate` is "none" or "tanh". The result is a layer's largest tensor."""
    if x.requires_grad:
        return nn.functional.gelu(x, approximate=approximate)
    return torch.ops.aten.gelu.out(x, approximate=approximate, out=empty(x, *x.shape))
