"""Holds a replay against an eager step, and leaves the training state as it was."""

from collections.abc import Sequence

import torch
from torch import Tensor

from esib_fast.runtime.backup import Backup
from esib_fast.training.data.batches import seed_generators
from esib_fast.training.optimization.learner import Optimizers
from esib_fast.training.replay.tape import Step

# Relative. A GPU sums some gradients with atomics, in an order that differs between runs; the CPU repeats itself.
_TOLERANCES = {"cpu": 1e-5, "cuda": 1e-2}


class ReplayMismatchError(RuntimeError):
    """A replay gave other results than the eager step."""


class Snapshot:
    """Weights, moments, summed gradients, loss scales and what callbacks keep."""

    def __init__(self, optimizers: Optimizers, callbacks_tensors: Sequence[Tensor] = ()) -> None:
        self._optimizers, self._return_to_mark = optimizers, optimizers.mark()
        self._callbacks_tensors = list(callbacks_tensors)
        tensors = [tensor for kind in self._tensors().values() for tensor in kind]
        self._copies = dict(zip(tensors, Backup(tensors).copies, strict=True))

    def _tensors(self) -> dict[str, list[Tensor]]:
        return self._optimizers.tensors() | {"callbacks' state": self._callbacks_tensors}

    @torch.no_grad()
    def restore(self, after_failure: bool = False) -> None:
        """In place, as recordings hold the tensors. Moments that are newer than the snapshot start again at 0."""
        if after_failure:
            self._return_to_mark()
        for kind in self._tensors().values():
            for tensor in kind:
                if tensor in self._copies:
                    tensor.copy_(self._copies[tensor])
                else:
                    tensor.zero_()

    @torch.no_grad()
    def changes(self, device: torch.device) -> dict[str, Tensor]:
        """For each kind of tensor, how far each one has moved."""

        def distance(tensor: Tensor) -> Tensor:
            before = self._copies[tensor].to(tensor.device, torch.float32) if tensor in self._copies else 0
            return torch.linalg.vector_norm(tensor.float() - before)

        kinds = self._tensors().items()
        return {kind: torch.stack([distance(one).to(device) for one in own]).cpu() for kind, own in kinds if own}


def require_same(eager: Step, replay: Step, snapshot: Snapshot, device: torch.device, seed: int) -> None:
    """Both start from the snapshot and the seed. They must give the same losses and move each tensor equally far."""

    def outcome(step: Step) -> tuple[Tensor, dict[str, Tensor]]:
        snapshot.restore()
        seed_generators(device, seed)
        return step().cpu(), snapshot.changes(device)

    (losses, changes), (replayed_losses, replayed_changes) = outcome(eager), outcome(replay)
    tolerance = _TOLERANCES[device.type]
    if not torch.allclose(replayed_losses, losses, rtol=tolerance, atol=tolerance / 100, equal_nan=True):
        raise ReplayMismatchError("its replay gives other losses than an eager step")
    for kind, expected in changes.items():
        # Under loss scaling, gradients overflow until the scale has come down.
        expected, found = expected.nan_to_num(0, 0), replayed_changes[kind].nan_to_num(0, 0)
        if (found - expected).norm() > tolerance * expected.norm():
            raise ReplayMismatchError(f"its replay changes the {kind} otherwise than an eager step")
