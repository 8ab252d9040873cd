"""Copies of a training state, made without keeping a GPU waiting where it has the memory for them."""

from collections.abc import Sequence

import torch
from torch import Tensor

from esib_fast.runtime.devices import as_current, side_stream

# Of the memory that is free by the driver's count. What torch's allocator has cached, a graph's pool included, stays
# with the steps, and a first step needs the rest for its gradients, moments and activations.
_SHARE = 0.25


class Backup:
    """The tensors as they are now: on their GPU if they fit there easily, else on the host."""

    @torch.no_grad()
    def __init__(self, tensors: Sequence[Tensor]) -> None:
        gpu = next((tensor.device for tensor in tensors if tensor.is_cuda), None)
        fits = gpu is not None and sum(tensor.nbytes for tensor in tensors) <= _SHARE * torch.cuda.mem_get_info(gpu)[0]
        self.copies = [tensor.to(tensor.device if fits else "cpu", copy=True) for tensor in tensors]
        self._gpu = gpu if fits else None
        if self._gpu is not None:
            self._made = torch.cuda.current_stream(gpu).record_event()

    def on_host(self) -> list[Tensor]:
        """For any thread. It does not wait for work that came after the copies, and it frees those on the GPU."""
        if self._gpu is not None:
            with as_current(self._gpu), torch.cuda.stream(side_stream(self._gpu, "backup")):
                self._made.wait()
                self.copies = [copy.cpu() for copy in self.copies]
        return self.copies
