"""Holds each kernel on a device against the CPU's, on small inputs, before any result may depend on it.

The inputs are made on the host, so the device does nothing but copies and the kernels themselves.
"""

from collections.abc import Callable, Iterator
from itertools import chain
from types import ModuleType
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

from esib_fast.errors import InputError
from esib_fast.runtime import extension

Call = tuple[Any, ...]
"""An entry point's name and its arguments. Once the CPU has made the call, later ones read what it wrote."""

_TOLERANCES = {torch.float32: 1e-4, torch.bfloat16: 3e-2, torch.float16: 4e-3}
_WIDTH, _STRIDE = 300, 304  # A row is more than a warp's accesses of 16 bytes, and ends in single elements.
_BEAM, _LENGTH, _ROWS = 3, 5, 64


def _ints(*values: Any) -> Tensor:
    return torch.from_numpy(np.array(values, np.int32))


def _filled(value: int, *shape: int) -> Tensor:
    return torch.from_numpy(np.full(shape, value, np.int32))


def _random_floats(dtype: torch.dtype) -> Callable[..., Tensor]:
    rng = np.random.default_rng(0)

    def draw(rows: int, cols: int = _WIDTH) -> Tensor:
        values = rng.standard_normal((rows, _STRIDE if cols == _WIDTH else cols), np.float32)
        return torch.from_numpy(values).to(dtype)[:, :cols]

    return draw


def _float_calls(dtype: torch.dtype) -> Iterator[Call]:
    stored, floats, d = _random_floats(dtype), _random_floats(torch.float32), _WIDTH
    seed, index, vector = _ints(7).long(), _ints(2, 0, 2, 1, 2), floats(1)[0] * d**-0.5
    yield "gather", stored(5, d + 3), [stored(3), stored(5, 3)], [index, None], seed, 0.25, 2, 1
    yield "scatter", [floats(3), floats(5, 3)], stored(5, d + 3), [index, None], seed, 0.25, 2, 1
    yield "gate", stored(5), stored(5, 2 * d), stored(3, 2 * d), index
    yield "gate_backward", stored(5, 2 * d), floats(5), stored(5, 2 * d)

    kept, weight = (stored(5), floats(1, 5)[0]), floats(1)[0]
    yield "add_norm", stored(5), *kept, stored(5), stored(5), weight, vector, 1e-5, seed, 0.25
    yield "add_norm_backward", stored(5), stored(5), floats(2, 2 * d), stored(5), *kept, weight, seed, 0.25

    offsets, scored = _ints(0, 2, 2, 37), (stored(5), stored(37), vector)
    groups, readers = (index, offsets), (offsets, _ints(0, 1, 2, 5), _ints(1, 3, 0, 2, 4))
    scores, weights, values = floats(5, 36), floats(5, 36), stored(37)
    yield "scores", scores, *scored, *groups
    yield "scores_query_backward", stored(5), floats(5), floats(5, 36), *scored, *groups
    yield "scores_key_backward", stored(37), floats(5, 36), *scored, *readers
    yield "pool", stored(5), weights, scores, values, *groups
    yield "pool_scores_backward", floats(5, 36), floats(5), weights, values, *groups
    yield "pool_values_backward", stored(37), floats(5), weights, *readers

    lists, weights = _ints(*(np.arange(3 * 35).reshape(3, 35) % 38 - 1)), floats(5, 2 * 35)
    for softmax in False, True:
        yield "dots", weights, stored(5), values, lists, index, 2, 0.1, softmax
    yield "blend", stored(5), weights, values, lists, index, 2


def _search_calls(decoder: str) -> Iterator[Call]:
    """A whole search of two problems, with random logits. The arenas make the same calls."""
    floats, is_tree, rows = _random_floats(torch.float32), decoder == "tree", slice(0, 2)
    fields, kinds = (extension.native.TREE_NODE_FIELDS, 2 + _LENGTH // 2) if is_tree else (3, 1)
    arena = [_filled(0, _ROWS, fields), _ints(*range(_ROWS)), *(_filled(0, _ROWS, _BEAM) for _ in range(3))]
    arena[3] = arena[3].float()
    leaf_offsets, leaf_mask, operators = _ints(0, 3, 5), _ints(1, 0, 1, 1, 1).bool(), 2
    if not is_tree:
        arena += _filled(-1, _ROWS, _LENGTH), _filled(-1, _ROWS, 2 + _LENGTH)
        arena[0][:2, 2], arena[5][:2, 0], arena[6][:2, :2] = 2, _ints(0, 1), _ints([0, 1], [0, 2])
    state, results = (_filled(0, 2), _filled(0, 2, 3 * _BEAM)), (_filled(-1, 4, _LENGTH), floats(2, 2))

    while count := rows.stop - rows.start:
        choice, counts = (_filled(0, 2, 2), _filled(0, 2, 2)), _filled(0, 2 + kinds)
        if is_tree:
            logits = floats(count, operators), floats(count, 3)
            yield "tree_offers", arena, *logits, leaf_offsets, leaf_mask, _ints(1, 0, 3), rows.start, _LENGTH
            yield "tree_select", *state, *choice, counts, *results, arena, 2, operators, _LENGTH
        else:
            logits = floats(count, 5), floats(count, 2 * (2 + _LENGTH))
            yield "pointer_offers", arena, _filled(0, count, 2 * _BEAM), *logits, rows.start, _LENGTH
            yield "pointer_select", *state, *choice, counts, *results, arena, 1, _LENGTH
        rows = slice(rows.stop, rows.stop + sum(counts.tolist()[2:]))
        plan = _filled(0, 3 + 2 * (_LENGTH // 2) if is_tree else 3, rows.stop - rows.start)
        if is_tree:
            yield "tree_append", arena, plan, *choice, counts, leaf_offsets, rows.start, operators, _LENGTH
        else:
            yield "pointer_append", arena, plan, *choice, 3, rows.start, _LENGTH


def calls() -> Iterator[Call]:
    return chain(*map(_float_calls, _TOLERANCES), _search_calls("tree"), _search_calls("pointer"))


def _copy(tensor: Tensor, device: torch.device) -> Tensor:
    """With its strides, and so with what lies between its rows."""
    whole = tensor.as_strided([tensor.untyped_storage().nbytes() // tensor.element_size()], [1], 0)
    return whole.to(device, copy=True).as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())


def _agree(name: str, found: list[Any], expected: list[Any]) -> bool:
    pairs = [(own, other) for own, other in zip(found, expected, strict=True) if isinstance(own, Tensor)]
    tolerance = max(_TOLERANCES.get(own.dtype, 0) for own, _ in pairs)
    arrays = [[_copy(x, other.device).float().numpy() for x in (own, other)] for own, other in pairs]
    if name.endswith("_select"):  # Its tickets are drawn in no fixed order.
        arrays[3] = [np.sort(tickets, axis=None) for tickets in arrays[3]]
    return all(np.allclose(own, other, tolerance, tolerance) for own, other in arrays)


def failing_kernel(kernels: ModuleType, device: torch.device, stream: int) -> str | None:
    """The first entry point of `kernels` whose results on that device are not the CPU's."""
    for name, *arguments in calls():
        copies = tree_map_only(Tensor, lambda x: _copy(x, device), arguments)
        getattr(extension.native, name)(0, *arguments)
        try:
            getattr(kernels, name)(stream, *copies)
        except RuntimeError:  # Its launch was refused.
            return name
        try:
            if not _agree(name, tree_leaves(copies), tree_leaves(arguments)):
                return name
        except torch.AcceleratorError as error:  # After a bad access, CUDA refuses all further work of the process.
            raise InputError(
                f"the kernel {name} has crashed on {device}. Please report that, and run with ESIB_FAST_NATIVE=0"
            ) from error
    return None
