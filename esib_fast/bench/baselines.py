"""What a decoder must offer to be timed beside ours, and what all such baselines share."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, NamedTuple, TypeVar, cast

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from esib_fast.bench.workload import Workload
from esib_fast.decoders.arena import Beam
from esib_fast.encoder import Encoder
from esib_fast.solving.precision import computing_in

Module = TypeVar("Module", bound=nn.Module)

Best = tuple[Sequence[Any], float] | None
"""The symbols and the score of a problem's best hypothesis. None if the search ends without a finished one."""


class BaselineDecoder(nn.Module):
    """Another implementation of one of our decoders, with a copy of its weights.

    Its `forward` is teacher forcing: from a prepared batch and its targets to the logits and the loss.
    """

    name: str
    batch_size: int
    """How many problems its search takes at once on a CPU."""
    is_batched = True

    def prepare(self, inputs: "Padded") -> Any:
        """Our decoder's inputs in its own layout."""
        return Padded(*(x.to(inputs.root.device) for x in inputs))

    def search(self, batch: Any, beam: Beam) -> Any:
        raise NotImplementedError

    def read(self, batch: Any, found: Any) -> list[Best]:
        return found


Baselines = Mapping[str, Callable[[Any], Any]]
"""Functions that each make a `BaselineDecoder` from one of ours. Ratios are to the one under the key "baseline"."""


def search_size(baseline: BaselineDecoder, workload: Workload, cases: int) -> int:
    """How many of the cases it takes at once: as many as it was told to, or else as suit it."""
    if not baseline.is_batched:
        return baseline.batch_size
    return workload.batch_size or (cases if workload.device.type == "cuda" else baseline.batch_size)


class Padded(NamedTuple):
    """The arguments of `TreeDecoder`. The masks may stay on the CPU."""

    root: Tensor
    tokens: Tensor
    token_mask: Tensor
    numbers: Tensor
    number_mask: Tensor

    def with_gradients(self) -> "Padded":
        return Padded(*(x.detach().requires_grad_() if x.is_floating_point() else x for x in self))


def torch_autocast(dtype: torch.dtype, device: torch.device) -> AbstractContextManager[Any]:
    return nullcontext() if dtype == torch.float32 else torch.autocast(device.type, dtype)


@contextmanager
def torch_precision(precision: str, baseline: nn.Module) -> Iterator[None]:
    """A solver's precision, but without our working copies of the weights."""
    device = next(baseline.parameters()).device
    with computing_in("tf32", baseline) if precision == "tf32" else torch_autocast(getattr(torch, precision), device):
        yield


def without_cudnn_attention() -> AbstractContextManager[Any]:
    """cuDNN plans anew for each shape, and nearly every batch has its own: a baseline on it would be slowed."""
    return sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH])


class StockEncoder(nn.Module):
    """A copy of an encoder as Hugging Face builds it, run on padded batches."""

    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.model = encoder.to_transformers()
        for own, other in zip(self.model.parameters(), encoder.model.parameters(), strict=True):
            own.requires_grad_(other.requires_grad)

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        """[B, S] each, to [B, S, width]."""
        with without_cudnn_attention():
            return self.model(input_ids=ids, attention_mask=mask.long()).last_hidden_state


def stock_copy(module: Module) -> Module:
    """With torch's own linear layers."""
    holder = nn.ModuleDict({"copy": copy.deepcopy(module)})  # The module may itself be a linear layer.
    for name, layer in list(holder.named_modules(remove_duplicate=False)):
        if isinstance(layer, nn.Linear):
            stock = nn.Linear(layer.in_features, layer.out_features, device="meta")
            stock.weight, stock.bias = layer.weight, layer.bias
            holder.set_submodule(name, stock.train(layer.training))
    return cast(Module, holder["copy"])
