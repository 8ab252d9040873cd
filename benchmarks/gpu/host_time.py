"""The host's time for a training step, eager and replayed, measured without a GPU.

Both sides collate and stage real batches. The eager side then issues the step's operators in bfloat16, with one
operator each way for attention. So that they have almost no arithmetic to do, the model is 8 wide and the batch is cut
down to two tokens of the problem with the longest label. Neither side pays what CUDA takes for a launch: once for each
operator when eager, once for the whole graph when replayed.
"""

import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from itertools import islice
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor

from esib_fast.encoder import Tokens
from esib_fast.method import Example
from esib_fast.runtime.transfer import HOST, Staged
from esib_fast.training.callbacks import Callbacks
from esib_fast.training.data.batches import seed_step
from esib_fast.training.optimization.learner import Optimizers
from esib_fast.training.processes import World
from esib_fast.training.replay.replayer import SAMPLED_BATCHES, Replayer
from esib_fast.training.replay.stats import ReplayStats
from esib_fast.training.replay.tape import Step, TapeRecorder
from gpu.paper_runs import PaperRun

_BATCHES, _ROUNDS = 16, 5


class _NoAttention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        ctx.shape = keys.shape
        return queries.clone()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, ...]:
        zeros = grad.new_zeros(ctx.shape)
        return grad, zeros, zeros


class _DeviceDoesTheRest(TapeRecorder):
    """A recording runs once, for its check."""

    def record(self, step: Step) -> Step:
        first_result = cache(super().record(step))
        return lambda: first_result().clone()


def _cut_down(batch: Sequence[Example]) -> list[Example]:
    example = max(batch, key=lambda one: sum(map(len, one.target)))
    return [replace(example, tokens=Tokens(example.tokens.ids[:2], [[1]] * len(example.tokens.numbers), 0))]


def host_time(run: PaperRun) -> dict[str, float]:
    """Of the processor, on one thread: medians over rounds in which the sides take turns."""
    torch.set_num_threads(1)
    torch.backends.mkldnn.enabled = False  # It plans each bfloat16 operator, which would count against the eager side.
    steps, batches = len(run.epoch(1)), run.epoch(2)[:_BATCHES]
    model, other = (run.model(HOST, narrow=True, precision="bfloat16") for _ in range(2))
    learner, short = Optimizers(model, steps), [model.collate(_cut_down(batch)) for batch in batches]
    sample, stats = list(islice(run.batches(), SAMPLED_BATCHES)), ReplayStats()
    replayer = Replayer(other, Optimizers(other, steps), sample, stats, _DeviceDoesTheRest, Callbacks())

    def eager(index: int) -> None:
        Staged(model.collate(batches[index]), HOST)
        model.step(short[index], learner)

    def milliseconds(step: Callable[[int], Any]) -> float:
        start = time.thread_time()
        for index in range(len(batches)):
            seed_step(model, index, World())
            step(index)
        return 1e3 * (time.thread_time() - start) / len(batches)

    with patch("esib_fast.encoder.attention._attend_flat", lambda _, __, inputs, *___: _NoAttention.apply(*inputs)):
        sides = eager, lambda index: replayer.step(batches[index])
        rounds = [[milliseconds(side) for side in sides] for _ in range(1 + _ROUNDS)][1:]
    if stats.replayed_steps != (1 + _ROUNDS) * len(batches):
        raise RuntimeError("a step that should have been replayed was eager")
    eager_ms, replay_ms = map(statistics.median, zip(*rounds, strict=True))
    times = {"host_eager_ms": eager_ms, "host_replay_ms": replay_ms, "host_ratio": eager_ms / replay_ms}
    return {name: round(value, 2) for name, value in times.items()}
