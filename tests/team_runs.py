"""What each of two processes does in the tests of training on several."""

import json
import os
import signal
from contextlib import contextmanager

import pytest
import torch
from small_models import PROBLEMS, SYSTEMS
from small_runs import before_step, run
from torch.optim.optimizer import register_optimizer_step_pre_hook

from esib_fast import Callback, InputError
from esib_fast.data import make_problem
from esib_fast.ideas.bottleneck import Bottleneck
from esib_fast.training.loop import trainer


class Probe(Callback):
    """Learns to give 3 for every problem's vector, and leaves the model alone."""

    replayable = True

    def __init__(self, outputs=1):
        self.outputs = outputs

    def trainable_weights(self, model):
        self.head = torch.nn.Linear(model.width, self.outputs)
        self.first = torch.cat([weight.detach().flatten() for weight in self.head.parameters()])
        return self.head

    def loss(self, output):
        errors = (self.head(output.vectors.detach().float())[:, 0] - 3).square()
        return {"probe": (errors * output.problem_weights).sum()}


MIXED = [*PROBLEMS[:3], *(make_problem(f"Add {n} and 2, times 5, less 1.", f"({n}+2)*5-1") for n in range(6, 13))]
_QUIET = {"dropout": 0, "encoder_dropout": 0, "keep": "last", "clip_norm": 0}
_ESIB = _QUIET | {"batch_size": 3, "mutual_weight": 0.05, "distillation_weight": 0.5}
CASES = {
    "esib": ("esib", _ESIB, {"train": MIXED}),
    "esib, four passes, accumulated": ("esib", _ESIB | {"share_forward": False, "accumulation": 3}, {"train": MIXED}),
    "esib, two decoders, a probe": ("esib", _ESIB | {"rule": 3}, {"train": MIXED, "callbacks": [Probe()]}),
    "ept": ("ept", _QUIET | {"batch_tokens": 60, "freeze_embeddings": True}, {"train": SYSTEMS[1:]}),
    "ept, mutual": (
        "ept",
        _QUIET | {"batch_tokens": 60, "mutual_learning": True, "mutual_weight": 0.5},
        {"train": SYSTEMS[1:]},
    ),
}


@contextmanager
def _recorded_gradients():
    updates = []

    def record(optimizer, *_):
        updates.append([one.grad.clone() for group in optimizer.param_groups for one in group["params"]])

    with register_optimizer_step_pre_hook(record):
        yield updates


def run_without_noise(case, folder):
    """The results, and the gradients of every update."""
    (method, settings, options), forward = CASES[case], Bottleneck.forward
    with pytest.MonkeyPatch.context() as patch, _recorded_gradients() as gradients:
        patch.setattr(Bottleneck, "forward", lambda self, vectors, *_: forward(self, vectors, False))
        return run(method, folder, settings, **options), gradients


class _RankZeroLogs(Callback):
    def on_epoch_end(self, run):
        if run.is_leader:
            run.log("only_on_rank_zero", run.step)


def member(rank, port, folder):
    """Has the environment that torchrun gives, and leaves what it saw in files."""
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE="2", GLOO_SOCKET_IFNAME="lo")
    os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT=str(port), TORCHELASTIC_USE_AGENT_STORE="True")
    for case in CASES:
        torch.save(run_without_noise(case, folder / case), folder / f"{case}.{rank}")

    seen, seed_step = {"draws": []}, trainer.seed_step

    def seed_and_peek(*arguments):
        seed_step(*arguments)
        with torch.random.fork_rng(devices=[]):
            seen["draws"].append(torch.rand(1).item())

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(trainer, "seed_step", seed_and_peek)
        run("esib", folder / "whole", {"keep": "last"}, callbacks=[_RankZeroLogs()])
    with pytest.MonkeyPatch.context() as patch:
        before_step(patch, 7, lambda _: rank and signal.raise_signal(signal.SIGTERM))
        with pytest.raises(SystemExit) as stop:
            run("esib", folder / "cut", {"keep": "last"}, callbacks=[_RankZeroLogs()])
    with pytest.raises(InputError) as refusal:
        run("esib", folder / "cut", {"keep": "last"}, callbacks=[_RankZeroLogs()])
    run("esib", folder / "cut", {"keep": "last"}, resume=True, callbacks=[_RankZeroLogs()])
    (folder / f"{rank}.json").write_text(json.dumps(seen | {"exit": stop.value.code, "refusal": str(refusal.value)}))
