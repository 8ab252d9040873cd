"""The compiled extension. Use it through `esib_fast.ops`; the headers in `csrc/` define the arguments."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

# The handle of the caller's CUDA stream, or 0 on the CPU. With None, a call only checks its arguments.
_Stream: TypeAlias = int | None

CUDA_ARCHITECTURES: str
CUDA_RUNTIME: str | None
FEW_ROWS: int
INT8_BLOCK_BYTES: int
INT8_DEPTH: int
INT8_GROUP: int
INT8_TERMS: int
NO_CUDA_REASON: str | None
STATUS_FAULTY: int
THREADED: bool
TREE_NODE_FIELDS: int

def advise_huge_pages(bytes: Tensor, /) -> None: ...
def attention_keys(head_size: int, /) -> int: ...
def cpu_has_bfloat16() -> bool: ...
def cpu_has_vnni() -> bool: ...
def cpu_is_amd() -> bool: ...
def cpu_is_zen3_or_later() -> bool: ...
def cpu_kernels() -> str: ...
def supported_cpu_kernels() -> list[str]: ...
def use_cpu_kernels(name: str, /) -> None: ...
def probe_cuda(device: int, stream: int, /) -> tuple[str, str] | None: ...  # Only in a build with CUDA.
def tree_schedule(
    targets: Sequence[Sequence[int | tuple[int, ...]]], slots: NDArray[np.bool_], operators: int, constants: int, /
) -> dict[str, NDArray[np.int32]]: ...

# The entry points of the operators. Outputs come first.
def add_norm(
    stream: _Stream,
    out: Tensor,
    normed: Tensor | None,
    scales: Tensor | None,
    x: Tensor,
    residual: Tensor,
    weight: Tensor,
    bias: Tensor,
    epsilon: float,
    seed: Tensor | None,
    p: float,
    /,
) -> None: ...
def add_norm_backward(
    stream: _Stream,
    grad_residual: Tensor,
    grad_x: Tensor | None,
    shares: Tensor,
    grad: Tensor,
    normed: Tensor,
    scales: Tensor,
    weight: Tensor,
    seed: Tensor | None,
    p: float,
    /,
) -> None: ...
def attention(
    stream: _Stream,
    out: Tensor,
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    query_offsets: Tensor,
    key_offsets: Tensor,
    heads: int,
    scale: float,
    causal: bool,
    seed: Tensor | None,
    p: float,
    /,
) -> None: ...
def attention_backward(
    stream: _Stream,
    grad_queries: Tensor,
    grad_keys: Tensor,
    grad_values: Tensor,
    grad: Tensor,
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    query_offsets: Tensor,
    key_offsets: Tensor,
    heads: int,
    scale: float,
    causal: bool,
    seed: Tensor | None,
    p: float,
    /,
) -> None: ...
def blend(
    stream: _Stream, out: Tensor, weights: Tensor, values: Tensor, lists: Tensor, of_row: Tensor | None, heads: int, /
) -> None: ...
def dots(
    stream: _Stream,
    out: Tensor,
    queries: Tensor,
    keys: Tensor,
    lists: Tensor,
    of_row: Tensor | None,
    heads: int,
    scale: float,
    softmax: bool,
    /,
) -> None: ...
def gate(stream: _Stream, out: Tensor, halves: Tensor, table: Tensor | None, index: Tensor | None, /) -> None: ...
def gate_backward(stream: _Stream, grad_halves: Tensor, grad: Tensor, halves: Tensor, /) -> None: ...
def gather(
    stream: _Stream,
    out: Tensor,
    tables: Sequence[Tensor],
    indices: Sequence[Tensor | None],
    seed: Tensor | None,
    p: float,
    site: int,
    first_row: int,
    /,
) -> None: ...
def encoder_layer(
    stream: _Stream,
    out: Tensor,
    work: Tensor,
    x: Tensor,
    offsets: Tensor,
    weights: Sequence[Tensor],
    biases: Sequence[Tensor],
    centres: Sequence[Tensor],
    norms: Sequence[Tensor],
    epsilons: Sequence[float],
    tanh: Sequence[bool],
    heads: int,
    /,
) -> None: ...
def gelu(stream: _Stream, out: Tensor, x: Tensor, grad: Tensor | None, tanh: bool, /) -> None: ...
def int8_product(stream: _Stream, out: Tensor, x: Tensor, weight: Tensor, centre: Tensor, bias: Tensor, /) -> None: ...
def round_weights(stream: _Stream, out: Tensor, weights: Tensor, /) -> None: ...
def pointer_append(
    stream: _Stream,
    arena: Sequence[Tensor],
    plan: Tensor,
    chosen: Tensor,
    tickets: Tensor,
    leaves: int,
    first_row: int,
    max_length: int,
    /,
) -> None: ...
def pointer_offers(
    stream: _Stream,
    arena: Sequence[Tensor],
    scratch: Tensor,
    operator_logits: Tensor,
    operand_logits: Tensor,
    first_row: int,
    max_length: int,
    /,
) -> None: ...
def pointer_select(
    stream: _Stream,
    status: Tensor,
    scratch: Tensor,
    chosen: Tensor,
    tickets: Tensor,
    counts: Tensor,
    result_symbols: Tensor,
    result_scores: Tensor,
    arena: Sequence[Tensor],
    least: int,
    max_length: int,
    /,
) -> None: ...
def pool(
    stream: _Stream,
    context: Tensor,
    weights: Tensor,
    scores: Tensor,
    values: Tensor,
    groups: Tensor,
    key_offsets: Tensor,
    /,
) -> None: ...
def pool_scores_backward(
    stream: _Stream,
    grad_scores: Tensor,
    grad_context: Tensor,
    weights: Tensor,
    values: Tensor,
    groups: Tensor,
    key_offsets: Tensor,
    /,
) -> None: ...
def pool_values_backward(
    stream: _Stream,
    grad_values: Tensor,
    grad_context: Tensor,
    weights: Tensor,
    key_offsets: Tensor,
    row_offsets: Tensor,
    group_rows: Tensor,
    /,
) -> None: ...
def product(
    stream: _Stream,
    out: Tensor,
    left: Tensor,
    left_transposed: bool,
    right: Tensor,
    right_transposed: bool,
    bias: Tensor | None,
    /,
) -> None: ...
def rounded_product(
    stream: _Stream,
    out: Tensor,
    left: Tensor,
    left_transposed: bool,
    right: Tensor,
    right_transposed: bool,
    bias: Tensor | None,
    /,
) -> None: ...
def byte_product(
    stream: _Stream,
    out: Tensor,
    left: Tensor,
    left_transposed: bool,
    right: Tensor,
    right_transposed: bool,
    bias: Tensor | None,
    /,
) -> None: ...
def scaled_product(
    stream: _Stream,
    out: Tensor,
    left: Tensor,
    left_transposed: bool,
    right: Tensor,
    right_transposed: bool,
    bias: Tensor | None,
    /,
) -> None: ...
def scatter(
    stream: _Stream,
    tables: Sequence[Tensor],
    grad: Tensor,
    indices: Sequence[Tensor | None],
    seed: Tensor | None,
    p: float,
    site: int,
    first_row: int,
    /,
) -> None: ...
def scores(
    stream: _Stream, out: Tensor, queries: Tensor, keys: Tensor, weight: Tensor, groups: Tensor, key_offsets: Tensor, /
) -> None: ...
def scores_key_backward(
    stream: _Stream,
    grad_keys: Tensor,
    grad_scores: Tensor,
    queries: Tensor,
    keys: Tensor,
    weight: Tensor,
    key_offsets: Tensor,
    row_offsets: Tensor,
    group_rows: Tensor,
    /,
) -> None: ...
def scores_query_backward(
    stream: _Stream,
    grad_queries: Tensor,
    grad_weight: Tensor,
    grad_scores: Tensor,
    queries: Tensor,
    keys: Tensor,
    weight: Tensor,
    groups: Tensor,
    key_offsets: Tensor,
    /,
) -> None: ...
def tree_append(
    stream: _Stream,
    arena: Sequence[Tensor],
    plan: Tensor,
    chosen: Tensor,
    tickets: Tensor,
    counts: Tensor,
    leaf_offsets: Tensor,
    first_row: int,
    operators: int,
    max_length: int,
    /,
) -> None: ...
def tree_offers(
    stream: _Stream,
    arena: Sequence[Tensor],
    operator_logits: Tensor,
    leaf_logits: Tensor,
    leaf_offsets: Tensor,
    leaf_mask: Tensor,
    roles: Tensor | None,
    first_row: int,
    max_length: int,
    /,
) -> None: ...
def tree_select(
    stream: _Stream,
    status: Tensor,
    scratch: Tensor,
    chosen: Tensor,
    tickets: Tensor,
    counts: Tensor,
    result_symbols: Tensor,
    result_scores: Tensor,
    arena: Sequence[Tensor],
    least: int,
    operators: int,
    max_length: int,
    /,
) -> None: ...
