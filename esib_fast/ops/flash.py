"""FlashAttention among texts that lie end to end: torch's own kernel, given their offsets in place of a mask."""

from functools import cache

import torch
from torch import Tensor

from esib_fast.runtime.devices import is_nvidia


@cache
def _has_kernel(device: torch.device, dtype: torch.dtype, head_size: int) -> bool:
    """Asked with gradient and dropout, which some GPUs have for fewer sizes."""
    sample = torch.empty(1, 1, 2, head_size, dtype=dtype, device=device, requires_grad=True)
    question = torch.backends.cuda.SDPAParams(sample, sample, sample, None, 0.1, False, False)
    return torch.backends.cuda.can_use_flash_attention(question)


def can_attend(queries: Tensor, heads: int) -> bool:
    """It takes an NVIDIA GPU from sm_80 on, a 16-bit float type and heads whose size is a multiple of 8."""
    size = queries.shape[1] // heads
    return is_nvidia(queries.device) and size % 8 == 0 and _has_kernel(queries.device, queries.dtype, size)


def attend(
    inputs: tuple[Tensor, ...],
    offsets: tuple[Tensor, Tensor],
    longest: tuple[int, int],
    heads: int,
    scale: float,
    causal: bool,
    dropout: float,
) -> Tensor:
    """As `ragged.attend`. No text has more queries and keys than `longest`.

    Torch's public `varlen_attn` wraps the same operator, but has no dropout.
    """
    by_head = (x.unflatten(1, (heads, -1)) for x in inputs)
    out, *_ = torch.ops.aten._flash_attention_forward(*by_head, *offsets, *longest, dropout, causal, False, scale=scale)
    return out.flatten(1)
