"""The extension's entry points as `torch.ops.esib_fast` operators.

Each writes into tensors that the caller allocated, which come first. The headers in `csrc/` define the arguments.
An operator's shape rule is its own entry point, called without a stream: it checks and launches nothing.
On the CPU, a call that nothing traces or records goes straight to the entry point. Torch's dispatcher would add a
tenth to one problem's search.

On a device where the kernels cannot run, the float operations are `formulas.py` or torch's own layers, and a search
keeps its integer state on the host.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from esib_fast.ops import formulas
from esib_fast.runtime import devices, extension
from esib_fast.runtime.uncompiled import is_watched

_library = torch.library.Library("esib_fast", "DEF")


def _stream_of(first: torch.Tensor | list[torch.Tensor]) -> int:
    """The caller's stream on the GPU of a call's first argument. If that is on none, the entry point refuses it."""
    tensor = next(iter(first), None) if isinstance(first, list) else first
    if tensor is None or not tensor.is_cuda:
        return 0
    return devices.current_stream(tensor.get_device())


def _register(name: str, arguments: str, kernels: dict[str, Callable[..., None]]) -> Callable[..., None]:
    def check(*args: Any) -> None:
        getattr(extension.native, name)(None, *args)

    _library.define(f"{name}({arguments}) -> ()")
    for device, kernel in kernels.items():
        _library.impl(name, kernel, device)
    torch.library.register_fake(f"esib_fast::{name}", check, lib=_library)
    operator, on_cpu = getattr(torch.ops.esib_fast, name).default, kernels["CPU"]

    def call(*args: Any) -> None:
        first = args[0][0] if isinstance(args[0], list | tuple) and args[0] else args[0]
        is_plain = not is_watched() and type(first) is torch.Tensor and first.is_cpu
        (on_cpu if is_plain else operator)(*args)

    return call


def _define(name: str, arguments: str) -> Callable[..., None]:
    def on_cpu(*args: Any) -> None:
        getattr(extension.native, name)(0, *args)

    def on_cuda(*args: Any) -> None:
        getattr(extension.native, name)(_stream_of(args[0]), *args)

    return _register(name, arguments, {"CPU": on_cpu, "CUDA": on_cuda})


def _with_formula(name: str, arguments: str) -> Callable[..., None]:
    operator, formula = _define(name, arguments), getattr(formulas, name)

    def call(*args: Any) -> None:
        device = args[name == "scatter"].device  # Its first argument is a list.
        if devices.is_native(device):
            return operator(*args)
        with torch.no_grad(), devices.without_autocast(device.type):
            return formula(*args)

    return call


def define_on_cpu(name: str, arguments: str) -> Callable[..., None]:
    """For the operations of `csrc/dense`."""
    return _register(name, arguments, {"CPU": partial(getattr(extension.native, name), 0)})


_DROPOUT = "Tensor? seed, float p, int site, int first_row"
_SCORED = "Tensor queries, Tensor keys, Tensor weight"
_GROUPS = "Tensor groups, Tensor key_offsets"
_READERS = "Tensor key_offsets, Tensor row_offsets, Tensor group_rows"
_LISTS = "Tensor lists, Tensor? of_row, int heads"
_SELECTION = (
    "Tensor(a!) status, Tensor(b!) scratch, Tensor(c!) chosen, Tensor(d!) tickets, Tensor(e!) counts, "
    "Tensor(f!) result_symbols, Tensor(g!) result_scores, Tensor[] arena, int least"
)

gather = _with_formula("gather", f"Tensor(a!) out, Tensor[] tables, Tensor?[] indices, {_DROPOUT}")
scatter = _with_formula("scatter", f"Tensor(a!)[] tables, Tensor grad, Tensor?[] indices, {_DROPOUT}")
gate = _with_formula("gate", "Tensor(a!) out, Tensor halves, Tensor? table, Tensor? index")
gate_backward = _with_formula("gate_backward", "Tensor(a!) grad_halves, Tensor grad, Tensor halves")
add_norm = _define(
    "add_norm",
    "Tensor(a!) out, Tensor(b!)? normed, Tensor(c!)? scales, Tensor x, Tensor residual, Tensor weight, Tensor bias, "
    "float epsilon, Tensor? seed, float p",
)
add_norm_backward = _define(
    "add_norm_backward",
    "Tensor(a!) grad_residual, Tensor(b!)? grad_x, Tensor(c!) shares, Tensor grad, Tensor normed, Tensor scales, "
    "Tensor weight, Tensor? seed, float p",
)
scores = _with_formula("scores", f"Tensor(a!) out, {_SCORED}, {_GROUPS}")
scores_query_backward = _with_formula(
    "scores_query_backward",
    f"Tensor(a!) grad_queries, Tensor(b!) grad_weight, Tensor grad_scores, {_SCORED}, {_GROUPS}",
)
scores_key_backward = _with_formula(
    "scores_key_backward", f"Tensor(a!) grad_keys, Tensor grad_scores, {_SCORED}, {_READERS}"
)
pool = _with_formula("pool", f"Tensor(a!) context, Tensor(b!) weights, Tensor scores, Tensor values, {_GROUPS}")
pool_scores_backward = _with_formula(
    "pool_scores_backward", f"Tensor(a!) grad_scores, Tensor grad_context, Tensor weights, Tensor values, {_GROUPS}"
)
pool_values_backward = _with_formula(
    "pool_values_backward", f"Tensor(a!) grad_values, Tensor grad_context, Tensor weights, {_READERS}"
)
dots = _with_formula("dots", f"Tensor(a!) out, Tensor queries, Tensor keys, {_LISTS}, float scale, bool softmax")
blend = _with_formula("blend", f"Tensor(a!) out, Tensor weights, Tensor values, {_LISTS}")
tree_offers = _define(
    "tree_offers",
    "Tensor(a!)[] arena, Tensor operator_logits, Tensor leaf_logits, Tensor leaf_offsets, Tensor leaf_mask, "
    "Tensor? roles, int first_row, int max_length",
)
tree_select = _define("tree_select", f"{_SELECTION}, int operators, int max_length")
tree_append = _define(
    "tree_append",
    "Tensor(a!)[] arena, Tensor(b!) plan, Tensor chosen, Tensor tickets, Tensor counts, Tensor leaf_offsets, "
    "int first_row, int operators, int max_length",
)
pointer_offers = _define(
    "pointer_offers",
    "Tensor(a!)[] arena, Tensor(b!) scratch, Tensor operator_logits, Tensor operand_logits, "
    "int first_row, int max_length",
)
pointer_select = _define("pointer_select", f"{_SELECTION}, int max_length")
pointer_append = _define(
    "pointer_append",
    "Tensor(a!)[] arena, Tensor(b!) plan, Tensor chosen, Tensor tickets, int leaves, int first_row, int max_length",
)
