"""The matrix products of a wave or a search round. They record no gradient."""

import torch
from torch import Tensor


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None, out: Tensor | None = None) -> Tensor:
    """x @ weight.T + bias."""
    return torch.mm(x, weight.T, out=out) if bias is None else torch.addmm(bias, x, weight.T, out=out)


def input_gradient(grad: Tensor, weight: Tensor) -> Tensor:
    """grad @ weight: the gradient of `linear` with respect to x."""
    return torch.mm(grad, weight)
