"""The float kernels in torch's own operators, for a device on which the kernels cannot run.

Each function takes the arguments of the kernel of its name, which `csrc/nn` and `csrc/pointer/cached.h` define. As
there, arithmetic is float32 and dropout masks are a hash, the same bit for bit. None makes the host wait, so a step on
these can be replayed too.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

_MOST_FLOATS = 1 << 24  # Of rows × keys × d, held at once.
_GOLDEN_RATIO = 0x9E3779B97F4A7C15


def _signed(value: int, bits: int) -> int:
    return (value + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)


def _mix(x: Tensor, shifts: tuple[int, ...], factors: tuple[int, ...]) -> Tensor:
    """A finaliser of `csrc/platform/random.h`, in place. Torch's integers are signed, so a shift needs a mask."""
    bits = 8 * x.element_size()
    for step, shift in enumerate(shifts):
        x ^= (x >> shift).bitwise_and_(2 ** (bits - shift) - 1)
        if step < len(factors):
            x *= _signed(factors[step], bits)
    return x


def _mix64(x: Tensor) -> Tensor:
    return _mix(x, (30, 27, 31), (0xBF58476D1CE4E5B9, 0x94D049BB133111EB))


def _mix32(x: Tensor) -> Tensor:
    return _mix(x, (16, 13, 16), (0x85EBCA6B, 0xC2B2AE35))


def _dropout(x: Tensor, seed: Tensor | None, p: float, site: int, first_row: int) -> Tensor:
    if seed is None:
        return x
    rows = torch.arange(first_row, first_row + len(x), device=x.device)[:, None]
    keys = _mix64(_mix64(seed + _signed(_GOLDEN_RATIO * site, 64)) + _signed(_GOLDEN_RATIO, 64) * rows)
    columns = torch.arange(x.shape[1], dtype=torch.int32, device=x.device)
    draws = _mix32(_mix32(columns + keys.int()) ^ (keys >> 32).int()) >> 8 & 2**24 - 1
    return x.float() * (draws >= int(p * 2**24 + 0.5)) * (1 / (1 - p))


def gather(out: Tensor, tables: Sequence[Tensor], indices: Sequence[Tensor | None], *dropout: Any) -> None:
    parts = [
        table if rows is None else table.index_select(0, rows) for table, rows in zip(tables, indices, strict=True)
    ]
    out.copy_(_dropout(torch.cat(parts, 1) if len(parts) > 1 else parts[0], *dropout))


def scatter(tables: Sequence[Tensor], grad: Tensor, indices: Sequence[Tensor | None], *dropout: Any) -> None:
    parts = _dropout(grad, *dropout).float().split([table.shape[1] for table in tables], 1)
    for table, rows, part in zip(tables, indices, parts, strict=True):
        if rows is None:
            table.add_(part)
        else:
            table.index_add_(0, rows, part)


def gate(out: Tensor, halves: Tensor, table: Tensor | None, index: Tensor | None) -> None:
    total = halves.float() if table is None or index is None else halves.float() + table.index_select(0, index)
    a, b = total.chunk(2, 1)
    out.copy_(a.tanh() * b.sigmoid())


def gate_backward(grad_halves: Tensor, grad: Tensor, halves: Tensor) -> None:
    a, b = halves.float().chunk(2, 1)
    t, s = a.tanh(), b.sigmoid()
    grad_halves.copy_(torch.cat([grad * s * (1 - t * t), grad * s * t * (1 - s)], 1))


def _seen(groups: Tensor, key_offsets: Tensor, width: int) -> tuple[Tensor, Tensor]:
    """[R, width] each: the keys that a row sees, and where it sees none. There it lists its first again."""
    first, end = (key_offsets.index_select(0, at)[:, None] for at in (groups, groups + 1))
    keys = first + torch.arange(width, device=groups.device)
    return torch.where(keys < end, keys, first), keys >= end


def _seen_by_readers(key_offsets: Tensor, row_offsets: Tensor, group_rows: Tensor, width: int) -> tuple[Tensor, Tensor]:
    """`_seen` for the rows that `group_rows` lists, in its order. Those after the last group see nothing."""
    places = torch.arange(len(group_rows), dtype=torch.int32, device=group_rows.device)
    groups = torch.searchsorted(row_offsets[1:], places, right=True)
    return _seen(groups, torch.cat([key_offsets, key_offsets[-1:]]), width)


def _slices(listed: Tensor, d: int) -> Iterator[slice]:
    step = max(1, _MOST_FLOATS // max(1, listed.shape[1] * d))
    return (slice(start, start + step) for start in range(0, len(listed), step))


def _blocks(table: Tensor, listed: Tensor) -> Iterator[tuple[slice, Tensor]]:
    """Some rows of `listed` at a time, with a float32 copy of the table's rows that they name, [rows, width, d]."""
    d = table.shape[1]
    table = table if len(table) else table.new_zeros(1, d)
    for rows in _slices(listed, d):
        own = listed[rows].clamp(0, len(table) - 1)
        yield rows, table.index_select(0, own.flatten()).float().view(*own.shape, d)


def _add_rows(total: Tensor, listed: Tensor, terms: Tensor) -> None:
    if len(total):
        total.index_add_(0, listed.flatten().clamp(max=len(total) - 1), terms.flatten(0, 1))


def scores(out: Tensor, queries: Tensor, keys: Tensor, weight: Tensor, groups: Tensor, key_offsets: Tensor) -> None:
    seen, unseen = _seen(groups, key_offsets, out.shape[1])
    for rows, own in _blocks(keys, seen):
        out[rows] = own.add_(queries[rows, None]).tanh_() @ weight
    out.masked_fill_(unseen, -torch.inf)


def scores_query_backward(
    grad_queries: Tensor,
    grad_weight: Tensor,
    grad_scores: Tensor,
    queries: Tensor,
    keys: Tensor,
    weight: Tensor,
    groups: Tensor,
    key_offsets: Tensor,
) -> None:
    seen, unseen = _seen(groups, key_offsets, grad_scores.shape[1])
    grad = grad_scores.masked_fill(unseen, 0)[:, None]
    for rows, own in _blocks(keys, seen):
        t = own.add_(queries[rows, None]).tanh_()
        grad_weight[rows] = (grad[rows] @ t)[:, 0]
        grad_queries[rows] = (grad[rows] @ (1 - t.square_()))[:, 0] * weight


def scores_key_backward(
    grad_keys: Tensor, grad_scores: Tensor, queries: Tensor, keys: Tensor, weight: Tensor, *readers: Tensor
) -> None:
    key_offsets, row_offsets, group_rows = readers
    seen, unseen = _seen_by_readers(key_offsets, row_offsets, group_rows, grad_scores.shape[1])
    grad, queries = grad_scores.index_select(0, group_rows).masked_fill(unseen, 0), queries.index_select(0, group_rows)
    total = keys.new_zeros(keys.shape, dtype=torch.float32)
    for rows, own in _blocks(keys, seen):
        t = own.add_(queries[rows, None]).tanh_()
        _add_rows(total, seen[rows], (1 - t.square_()).mul_(grad[rows, :, None]))
    grad_keys.copy_(total * weight)


def _softmax(scores: Tensor, gaps: Tensor) -> Tensor:
    """A row of nothing but gaps gives zeros."""
    return scores.masked_fill(gaps, -torch.inf).softmax(-1).masked_fill(gaps, 0)


def pool(context: Tensor, weights: Tensor, scores: Tensor, values: Tensor, groups: Tensor, key_offsets: Tensor) -> None:
    seen, unseen = _seen(groups, key_offsets, scores.shape[1])
    weights.copy_(_softmax(scores, unseen))
    for rows, own in _blocks(values, seen):
        context[rows] = (weights[rows, None] @ own)[:, 0]


def pool_scores_backward(
    grad_scores: Tensor, grad_context: Tensor, weights: Tensor, values: Tensor, groups: Tensor, key_offsets: Tensor
) -> None:
    seen, _ = _seen(groups, key_offsets, weights.shape[1])
    for rows, own in _blocks(values, seen):
        u = (own @ grad_context[rows, :, None])[..., 0]
        grad_scores[rows] = weights[rows] * (u - (weights[rows] * u).sum(1, keepdim=True))


def pool_values_backward(grad_values: Tensor, grad_context: Tensor, weights: Tensor, *readers: Tensor) -> None:
    key_offsets, row_offsets, group_rows = readers
    seen, unseen = _seen_by_readers(key_offsets, row_offsets, group_rows, weights.shape[1])
    weights, grad = weights.index_select(0, group_rows).masked_fill(unseen, 0), grad_context.index_select(0, group_rows)
    total = grad.new_zeros(grad_values.shape)
    for rows in _slices(seen, grad.shape[1]):
        _add_rows(total, seen[rows], weights[rows, :, None] * grad[rows, None])
    grad_values.copy_(total)


def _listed(lists: Tensor, of_row: Tensor | None) -> tuple[Tensor, Tensor]:
    """As `_seen`. A gap lists a row that is read anyway, as others of the cache may never have been written."""
    own = lists if of_row is None else lists.index_select(0, of_row)
    return torch.where(own < 0, own.amax(1, keepdim=True), own), own < 0


def dots(
    out: Tensor,
    queries: Tensor,
    keys: Tensor,
    lists: Tensor,
    of_row: Tensor | None,
    heads: int,
    scale: float,
    softmax: bool,
) -> None:
    listed, gaps = _listed(lists, of_row)
    for rows, own in _blocks(keys, listed):
        found = scale * own.mul_(queries[rows, None]).unflatten(2, (heads, -1)).sum(3).transpose(1, 2)
        found = _softmax(found, gaps[rows, None]) if softmax else found.masked_fill(gaps[rows, None], -torch.inf)
        out[rows] = found.flatten(1)


def blend(out: Tensor, weights: Tensor, values: Tensor, lists: Tensor, of_row: Tensor | None, heads: int) -> None:
    listed, gaps = _listed(lists, of_row)
    shares = weights.unflatten(1, (heads, -1)).masked_fill(gaps[:, None], 0).transpose(1, 2)
    for rows, own in _blocks(values, listed):
        out[rows] = own.unflatten(2, (heads, -1)).mul_(shares[rows, ..., None]).sum(1).flatten(1)
