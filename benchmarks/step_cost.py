"""What a GPU would run for a paper-size training step, and an estimate of how long an H100 would take.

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
from host_reads import Watch, is_free
from paper_runs import PaperRun
from torch import Tensor

from esib_fast.ops.transfer import Staged
from esib_fast.training.learner import Optimizers
from esib_fast.training.replay.guard import tensors_in
from esib_fast.training.replay.rates import DeviceRates
from esib_fast.training.replay.replayer import make_replayer
from esib_fast.training.replay.tally import Tally

META = torch.device("meta")
_LAUNCH_S, _FLOP_PER_S, _BYTES_PER_S = 2e-6, 500e12, 2.5e12
_COUNTED_EPOCHS = 2
_LOOKUPS = {"embedding", "index_select", "gather", "scatter"}
_OVERWRITING = {"copy_", "_foreach_copy_", "zero_", "_foreach_zero_", "fill_"}


def _flops(name: str, args: Any, results: list[Tensor]) -> float:
    if name in ("mm", "bmm", "addmm"):
        return 2 * results[0].numel() * args[name == "addmm"].shape[-1]
    if name == "_flash_attention_forward":  # As if every text were the longest.
        return 4 * args[0].numel() * args[6]
    return 10 * args[0].numel() * args[9] if name == "_flash_attention_backward" else 0


def _bytes(operator: Any, args: Any, kwargs: Any, results: list[Tensor]) -> int:
    """Each argument is read or written once, one that is updated is both, and a new result is written."""
    name, given = operator.overloadpacket.__name__, tensors_in(args, kwargs)
    updated = []
    if name == "_fused_adamw_":
        updated = tensors_in(args[0], args[2], args[3])
    elif name.endswith("_") and name not in _OVERWRITING:
        updated = tensors_in(args[0])
    new = [tensor for tensor in results if not any(tensor is one for one in given)]
    if name in _LOOKUPS:  # Of a table, only the rows that are looked up count.
        rows = (new or tensors_in(args[name == "scatter"]))[0]
        return (5 if name == "scatter" else 2) * rows.nbytes  # Scatter updates float32 sums.
    return sum(tensor.nbytes for tensor in (*given, *updated, *new))


class Costs(Watch):
    """Adds, for each operator, 2 µs + max(FLOP / 500 T/s, bytes / 2.5 TB/s)."""

    def __init__(self) -> None:
        super().__init__(META)
        self.seconds: Counter[str] = Counter()

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = operator.overloadpacket.__name__
        if name == "_fused_adamw_":  # It has no rule for `meta`, and returns nothing.
            result = None
            self.launches[operator.name()] += 1
        else:
            result = super().__torch_dispatch__(operator, types, args, kwargs)
        results = tensors_in(result)
        if not is_free(operator) and any(tensor.is_meta for tensor in tensors_in(args, results)):
            work = _flops(name, args, results) / _FLOP_PER_S, _bytes(operator, args, kwargs, results) / _BYTES_PER_S
            self.seconds[operator.name()] += _LAUNCH_S + max(work)
        return result


@contextmanager
def as_on_a_gpu() -> Iterator[None]:
    """`meta` has no autocast, which our step needs only to learn its float type; and torch doubts its optimisers."""
    stand_ins = {
        "esib_fast.ops.working.product_dtype": lambda _: torch.bfloat16,
        "esib_fast.ops.flash.can_attend": lambda *_: True,
        "esib_fast.training.learner.Optimizers.autocast": lambda _: nullcontext(),
        "torch.optim.adam._device_dtype_check_for_fused": lambda *_: None,
        "torch.nn.utils.clip_grad._has_foreach_support": lambda *_: True,
        "torch.nn.utils.clip_grad._device_has_foreach_support": lambda _: True,
        "torch.nn.functional.dropout": lambda x, p, training, _: torch.native_dropout(x, p, training)[0] if p else x,
    }
    with ExitStack() as stack:
        for name, stand_in in stand_ins.items():
            stack.enter_context(patch(name, stand_in))
        yield


def step_cost(run: PaperRun, layers: int = 12, narrow: bool = False) -> dict[str, Any]:
    """Means over the replayed steps of the run's last epochs. The size classes are chosen from its first."""
    with as_on_a_gpu():
        model, steps = run.model(META, narrow, layers), len(run.epoch(1))
        optimizers, tally = Optimizers(model, steps), Tally()
        replayer = make_replayer(model, optimizers, run.batches(), tally)
        assert replayer is not None
        optimizers.measures_norm = False  # As in all but one step of 50.
        learner, classes = DeviceRates(optimizers, META), replayer.classes

        counts: Counter[tuple[int, bool]] = Counter()
        padded = {}
        for batch in (one for back in range(_COUNTED_EPOCHS) for one in run.epoch(model.recipe.epochs - back)):
            optimizers.advance()
            tally.note_step(batch)
            if (index := classes.find(model.sizes(batch) or {})) is not None:
                if index not in padded:
                    padded[index] = model.padded(batch, classes[index])
                tally.note_replay(index, batch, len(padded[index].tokens.ids))
                counts[index, optimizers.has_updated] += 1

        with Costs():  # Makes the moments.
            model.step(Staged(padded[min(padded)], META).batch, learner)
        operators, seconds, reads = Counter[str](), Counter[str](), 0.0
        for (index, updates), count in counts.items():
            with Costs() as costs:
                learner.prepare(updates, optimizers.rates)
                values = model.step(Staged(padded[index], META).batch, learner) | optimizers.take_measures()
                torch.stack(list(values.values())).clone()
            share = count / counts.total()
            operators.update({name: share * own for name, own in costs.launches.items()})
            seconds.update({name: share * own for name, own in costs.seconds.items()})
            reads += share * len(costs.reads)
    return {
        "operators": math.ceil(operators.total()),
        "reads": math.ceil(reads),
        "modelled_ms": round(1e3 * seconds.total(), 2),
        **tally.summary(),
        "tokens": round(tally.tokens / tally.steps),
        "costliest": {name: [round(operators[name]), round(1e3 * own, 2)] for name, own in seconds.most_common(8)},
    }
