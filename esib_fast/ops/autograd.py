"""What the backward passes of all native operations share."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import torch
from torch import Tensor

from esib_fast.runtime.devices import without_autocast


def first_order(backward: Callable[..., Any]) -> Callable[..., Any]:
    """Refuses `create_graph`, under which torch's `once_differentiable` can drop a term in silence.

    The pass keeps the float types of its forward pass, even if it is called under autocast.
    """

    @wraps(backward)
    def checked(ctx: Any, *grads: Tensor | None) -> Any:
        if torch.is_grad_enabled():
            raise RuntimeError("the gradients of esib_fast are of first order only, so create_graph cannot be used")
        with without_autocast(next((grad.device.type for grad in grads if grad is not None), "cpu")):
            return backward(ctx, *grads)

    return checked
