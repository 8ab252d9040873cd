"""The operators that a GPU is given for a paper-size training step.

The step runs on the `meta` device, which has shapes and no values, along a GPU's path through our code: bfloat16
working weights, FlashAttention, the padding of its size class, and the optimiser.
"""

import math
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from typing import Any
from unittest.mock import patch

import torch
from host_reads import Watch

from esib_fast.runtime.transfer import Staged
from esib_fast.training.optimization.learner import Optimizers
from esib_fast.training.replay.rates import DeviceRates
from esib_fast.training.replay.replayer import make_replayer
from esib_fast.training.replay.stats import ReplayStats
from gpu.paper_runs import PaperRun

META = torch.device("meta")
_COUNTED_EPOCHS = 2


class Costs(Watch):
    def __init__(self) -> None:
        super().__init__(META)

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if operator.overloadpacket.__name__ != "_fused_adamw_":  # It has no rule for `meta`, and returns nothing.
            return super().__torch_dispatch__(operator, types, args, kwargs)
        self.launches[operator.name()] += 1
        return None


@contextmanager
def as_on_a_gpu() -> Iterator[None]:
    """`meta` has no autocast, which our step needs only to learn its float type; and torch doubts its optimisers."""
    stand_ins = {
        "esib_fast.ops.working.matmul_dtype": lambda _: torch.bfloat16,
        "esib_fast.ops.flash.can_attend": lambda *_: True,
        "esib_fast.training.optimization.learner.Optimizers.autocast": lambda _: nullcontext(),
        "torch.optim.adam._device_dtype_check_for_fused": lambda *_: None,
        "torch.nn.utils.clip_grad._has_foreach_support": lambda *_: True,
        "torch.nn.utils.clip_grad._device_has_foreach_support": lambda _: True,
        "torch.nn.functional.dropout": lambda x, p, training, _: torch.native_dropout(x, p, training)[0] if p else x,
    }
    with ExitStack() as stack:
        for name, stand_in in stand_ins.items():
            stack.enter_context(patch(name, stand_in))
        yield


def step_cost(run: PaperRun) -> dict[str, Any]:
    """Means over the replayed steps of the run's last epochs. The size classes are chosen from its first."""
    with as_on_a_gpu():
        model, steps = run.model(META), len(run.epoch(1))
        optimizers, stats = Optimizers(model, steps), ReplayStats()
        replayer = make_replayer(model, optimizers, run.batches(), stats)
        assert replayer is not None
        optimizers.measures_norm = False  # As in all but one step of 50.
        learner, classes = DeviceRates(optimizers, META), replayer.classes

        counts: Counter[tuple[int, bool]] = Counter()
        padded = {}
        for batch in (one for back in range(_COUNTED_EPOCHS) for one in run.epoch(model.recipe.epochs - back)):
            optimizers.advance()
            stats.note_step(batch)
            if (index := classes.find(model.sizes(batch) or {})) is not None:
                if index not in padded:
                    padded[index] = model.padded(batch, classes[index])
                stats.note_replay(index, batch, len(padded[index].tokens.ids))
                counts[index, optimizers.has_updated] += 1

        with Costs():  # Makes the moments.
            model.step(Staged(padded[min(padded)], META).batch, learner)
        operators = reads = 0.0
        for (index, updates), count in counts.items():
            with Costs() as costs:
                learner.prepare(updates, optimizers.rates)
                values = model.step(Staged(padded[index], META).batch, learner) | optimizers.take_measures()
                torch.stack(list(values.values())).clone()
            share = count / counts.total()
            operators += share * costs.launches.total()
            reads += share * len(costs.reads)
    return {
        "operators": math.ceil(operators),
        "reads": math.ceil(reads),
        **stats.summary(),
        "tokens": round(stats.tokens / stats.steps),
    }
