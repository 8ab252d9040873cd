"""Working copies of a network's weights in a narrow float type, all made by one operator.

Autocast casts each weight, and later each gradient, by an operator of its own: over a thousand in a step of two base
encoders. Here all weights are copied at once, and so are all gradients. Weights that feed one matmul, such as those
of the queries, keys and values, are stacked by the same copy.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from typing import Any, Self

import torch
from torch import Tensor, nn

from esib_fast.ops.autograd import first_order
from esib_fast.ops.matmul_state import changed, current
from esib_fast.runtime.branches import Branch
from esib_fast.runtime.devices import matmul_dtype

Stack = Sequence[Tensor]
"""Weights that are used as one, joined along their first axis."""


def _parts(joined: Tensor, stack: Stack) -> Sequence[Tensor]:
    return joined.split([len(weight) for weight in stack]) if len(stack) > 1 else [joined]


class LateGradients:
    """Those of a network's working copies that are computed on a branch, in float32, while the backward pass goes on.

    Nothing reads them before the optimiser, whereas each layer waits for the gradient of the next one's input.
    """

    def __init__(self, branch: Branch) -> None:
        self.places: dict[int, int] = {}
        """Of each copy among the network's, by its `id`."""
        self._branch, self._found, self._held = branch, dict[int, Tensor](), list[Any]()

    def add(self, places: Sequence[int], gradients: Callable[[], Sequence[Tensor]]) -> None:
        """Once for each copy. The function is kept until `take`, and with it the tensors that it reads."""
        self._held.append(gradients)
        with self._branch.forked():
            self._found.update(zip(places, gradients(), strict=True))

    def take(self) -> dict[int, Tensor]:
        if self._held:
            self._branch.join()
        found, self._found, self._held = self._found, {}, []
        return found


class _Copy(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, stacks: Sequence[Stack], late: LateGradients | None, dtype: torch.dtype, *weights: Tensor
    ) -> tuple[Tensor, ...]:
        copies = [stack[0].new_empty(sum(map(len, stack)), *stack[0].shape[1:], dtype=dtype) for stack in stacks]
        pairs = list(zip(copies, stacks, strict=True))
        torch._foreach_copy_([part for pair in pairs for part in _parts(*pair)], list(weights))
        ctx.stacks, ctx.late = stacks, late
        ctx.set_materialize_grads(False)
        ctx.mark_non_differentiable(*(copy for copy, stack in pairs if not any(one.requires_grad for one in stack)))
        return tuple(copies)

    @staticmethod
    @first_order
    def backward(ctx: Any, *grads: Tensor | None) -> tuple[Tensor | None, ...]:
        narrow: list[Tensor] = []
        wide: list[Tensor | None] = []
        widened: list[Tensor] = []
        late = ctx.late.take() if ctx.late else {}
        for place, (grad, stack) in enumerate(zip(grads, ctx.stacks, strict=True)):
            if place in late:
                wide += _parts(late[place] if grad is None else late[place] + grad, stack)
            elif grad is None:
                wide += [None] * len(stack)
            else:
                narrow += _parts(grad.contiguous(), stack)
                widened += map(torch.empty_like, stack)
                wide += widened[-len(stack) :]
        if narrow:
            torch._foreach_copy_(widened, narrow)
        return None, None, None, *wide


def _stacks(network: nn.Module) -> list[Stack]:
    """What the modules' `matmul_weights` name. A parent's stack wins over its children's single weights."""
    stacks, taken = [], set[int]()
    for module in network.modules():
        for stack in getattr(module, "matmul_weights", tuple)():
            if taken.isdisjoint(map(id, stack)):
                stacks.append(stack)
                taken.update(map(id, stack))
    return stacks


class WorkingWeights:
    """A network's weights as they are now, in autocast's float type. Without autocast nothing is copied.

    Gradients flow back to the weights, through one backward pass. Make new copies after an optimiser step.
    """

    def __init__(self, network: nn.Module) -> None:
        self._copies: dict[tuple[int, ...], Tensor] = {}
        self.late: LateGradients | None = None
        first = next(network.parameters())
        if (dtype := matmul_dtype(first)) != first.dtype:
            stacks, branch = _stacks(network), Branch(first.device, "gradients")
            if branch and dtype == torch.bfloat16:  # In float16 they must overflow where an eager step's do.
                self.late = LateGradients(branch)
            copies = _Copy.apply(stacks, self.late, dtype, *(weight for stack in stacks for weight in stack))
            if self.late:
                self.late.places = {id(copy): place for place, copy in enumerate(copies)}
            self._copies = {tuple(map(id, stack)): copy for stack, copy in zip(stacks, copies, strict=True)}

    def __bool__(self) -> bool:
        return bool(self._copies)

    def in_use(self) -> AbstractContextManager[None]:
        """In this thread, `working` finds them."""
        return changed(copies=self._copies)


class _PresentCopies(ExitStack):
    """Puts those that are in use now into use again, as often as it is entered: once for each backward pass."""

    def __init__(self) -> None:
        super().__init__()
        self._copies = current().copies

    def __enter__(self) -> Self:
        self.enter_context(changed(copies=self._copies))
        return self


def checkpoint_contexts() -> tuple[AbstractContextManager[Any], AbstractContextManager[Any]]:
    """The `context_fn` of torch's checkpointing: a pass that is computed again finds the copies that the first did."""
    return nullcontext(), _PresentCopies()


def working(*stack: Tensor) -> Tensor:
    """The working copy of these weights if one is in use, else the weights themselves, joined."""
    if (copy := current().copy_of(*stack)) is not None:
        return copy
    return torch.cat(stack) if len(stack) > 1 else stack[0]
