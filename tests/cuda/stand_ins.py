"""What torch does on a GPU alone, put into its dispatcher for the CPU: CUDA's autocast lists, and FlashAttention."""

import re
import warnings
from collections import Counter
from contextlib import contextmanager
from functools import partial, reduce
from itertools import pairwise
from pathlib import Path

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

_AUTOCAST = torch._C.DispatchKeySet(torch._C.DispatchKey.AutocastCPU)


def _autocast_lists():
    """Each listed operator's policy, from the header that torch itself was compiled with."""
    header = (Path(torch.__file__).parent / "include/ATen/autocast_mode.h").read_text().replace("\\\n", "")
    return {
        ".".join(filter(None, entry)): policy
        for policy, entries in re.findall(r"#define AT_FORALL_(LOWER_PRECISION_FP|FP32\w*|PROMOTE)\(_\)(.*)", header)
        for entry in re.findall(r"_\((\w+)(?:, (\w+))?\)", entries)
    }


def _autocast(name, policy, calls, *args, **kwargs):
    packet, _, overload = name.partition(".")
    tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor) and x.is_floating_point()]
    dtype = torch.get_autocast_dtype("cpu") if policy == "LOWER_PRECISION_FP" else torch.float32
    if policy == "PROMOTE":
        dtype = reduce(torch.promote_types, (x.dtype for x in tensors), torch.get_autocast_dtype("cpu"))

    def cast(x):
        return x.to(dtype) if x.is_floating_point() and x.dtype != torch.float64 else x

    calls[packet] += 1
    with torch._C._ExcludeDispatchKeyGuard(_AUTOCAST):
        args, kwargs = tree_map_only(torch.Tensor, cast, (args, kwargs))
        return getattr(getattr(torch.ops.aten, packet), overload or "default")(*args, **kwargs)


def _attention(inputs, offsets, longest, causal, scale):
    """After the checks of torch's `mha_varlen_fwd`, and that of the kernel's 16-byte accesses."""
    for x in inputs:
        assert x.dtype == inputs[0].dtype in (torch.float16, torch.bfloat16), "FlashAttention takes one 16-bit type"
        assert (x.dim(), x.stride(-1), x.shape[-1] % 8) == (3, 1, 0), "a head must be contiguous, in eights"
        assert not any(step % 8 for step in (x.storage_offset(), *x.stride()[:2])), "a head must be aligned"
    for own, most, x in zip(offsets, longest, inputs, strict=False):
        assert (own.dtype, own.is_contiguous()) == (torch.int32, True), "offsets must be contiguous int32"
        assert (own.diff().max() <= most, own[-1]) == (True, len(x)), "a row would be left unwritten"
    texts = []
    for (start, stop), (first, end) in zip(*(pairwise(own.tolist()) for own in offsets), strict=True):
        parts = inputs[0][start:stop], inputs[1][first:end], inputs[2][first:end]
        queries, keys, values = (x.float().transpose(0, 1) for x in parts)
        scores = scale * queries @ keys.mT
        weights = (scores + torch.full_like(scores, -torch.inf).triu(1) if causal else scores).softmax(2)
        texts.append((parts, weights, values))
    return texts


def _flash_forward(calls, q, k, v, q_offsets, k_offsets, max_q, max_k, dropout, causal, debug, *, scale, **_):
    calls["flash"] += 1
    texts = _attention((q, k, v), (q_offsets, k_offsets), (max_q, max_k), causal, scale)
    out = torch.cat([(weights @ values).transpose(0, 1) for _, weights, values in texts]).to(q.dtype)
    return out, *(torch.empty(0) for _ in range(4))


def _flash_backward(
    calls, grad, q, k, v, out, _, q_offsets, k_offsets, max_q, max_k, dropout, causal, *__, scale, **___
):
    calls["flash backward"] += 1
    assert (grad.dtype, grad.shape) == (q.dtype, q.shape)
    texts, grads = _attention((q, k, v), (q_offsets, k_offsets), (max_q, max_k), causal, scale), []
    for (parts, weights, values), own in zip(texts, grad.float().split(q_offsets.diff().tolist()), strict=True):
        queries, keys, own = (x.float().transpose(0, 1) for x in (*parts[:2], own))
        of_weights = own @ values.mT
        of_scores = scale * weights * (of_weights - (weights * of_weights).sum(2, keepdim=True))
        grads.append((of_scores @ keys, of_scores.mT @ queries, weights.mT @ own))
    return tuple(torch.cat(parts, 1).transpose(0, 1).to(q.dtype) for parts in zip(*grads, strict=True))


@contextmanager
def as_on_cuda():
    """Yields how often each stand-in was called. FlashAttention's has no dropout."""
    calls, listed = Counter(), _autocast_lists()
    on_cpu = torch._C._dispatch_get_registrations_for_dispatch_key("AutocastCPU")
    with torch.library._scoped_library("aten", "IMPL") as library:
        with warnings.catch_warnings(action="ignore"):  # That these replace other kernels.
            for name in {name.removeprefix("aten::") for name in on_cpu if name.startswith("aten::")} - listed.keys():
                library.impl(name, torch.library.fallthrough_kernel, "AutocastCPU")
            for name, policy in listed.items():
                library.impl(name, partial(_autocast, name, policy, calls), "AutocastCPU")
            library.impl("_flash_attention_forward", partial(_flash_forward, calls), "CPU")
            library.impl("_flash_attention_backward", partial(_flash_backward, calls), "CPU")
        yield calls
