"""Dot-product attention over listed rows of a cache, which is read where it lies. It records no gradient.

Row r reads the rows `lists[of_row[r]]`, or `lists[r]` without `of_row`. An entry of -1 is a gap.
"""

import torch
from torch import Tensor

from esib_fast.ops import kernels


def dots(queries: Tensor, keys: Tensor, lists: Tensor, of_row: Tensor | None, heads: int, softmax: bool) -> Tensor:
    """[R, heads * width] float32: scaled dot products, with -inf at a gap, or their softmax."""
    out = queries.new_empty(len(queries), heads * lists.shape[1], dtype=torch.float32)
    kernels.dots(out, queries, keys, lists, of_row, heads, (queries.shape[1] // heads) ** -0.5, softmax)
    return out


def attend(queries: Tensor, cache: Tensor, lists: Tensor, of_row: Tensor | None, heads: int) -> Tensor:
    """`cache` holds each row's key, then its value."""
    keys, values = cache.chunk(2, 1)
    out = queries.new_empty(queries.shape)
    kernels.blend(out, dots(queries, keys, lists, of_row, heads, softmax=True), values, lists, of_row, heads)
    return out
