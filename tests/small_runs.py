"""Tiny runs of both methods, and processes to run them in."""

import json
import multiprocessing.forkserver
import os
import resource
import signal
import threading
import time
from contextlib import chdir
from itertools import count
from pathlib import Path

import pytest
import safetensors.torch
import torch
from report_pages import scores
from small_models import PROBLEMS, SYSTEMS, TINY, TINY_EPT, retold

from esib_fast import InputError, Solver, train
from esib_fast.evaluation.records import Scores
from esib_fast.saved.model import load_model
from esib_fast.training.loop import trainer
from esib_fast.training.outputs import checkpoints

_NOISY = {"dropout": 0.3, "encoder_dropout": 0.1, "epochs": 2, "valid_every": 1, "max_tokens": 64, "max_length": 9}
RUNS = {
    "esib": ("esib-demo", PROBLEMS, TINY | _NOISY | {"batch_size": 10}),
    "ept": ("ept-draw", SYSTEMS, TINY_EPT | _NOISY | {"batch_tokens": 100, "keep": "best", "warmup_epochs": 0}),
}
"""An epoch of ESIB has five steps. One of EPT has four, with an update after every second."""


def run(method, folder, settings=None, **options):
    recipe, problems, usual = RUNS[method]
    options = {
        "train": problems,
        "valid": retold(problems[:6]),
        "test": retold(problems[6:9]),
        "device": "cpu",
    } | options
    return train(recipe, folder, settings=usual | (settings or {}), **options)


def network_scores(accuracy):
    return {"cn": Scores(**scores(1, accuracy))}


def outcome(folder):
    """All that a run has left, but for times and memory."""
    lines = [*(folder / "metrics.jsonl").read_text().splitlines(), (folder / "results.json").read_text()]
    return {
        "files": sorted(path.name for path in folder.iterdir()),
        "weights": (folder / "model.safetensors").read_bytes(),
        "records": [json.loads(line) | {"seconds": 0, "problems_per_s": 0, "peak_memory_mb": 0} for line in lines],
    }


def before_step(patch, step, act):
    """Steps are counted from 1, over the whole run."""
    seed_step = trainer.seed_step

    def hooked(model, done, world):
        if done + 1 == step:
            act(model)
        seed_step(model, done, world)

    patch.setattr(trainer, "seed_step", hooked)


class Crash(BaseException):
    pass


def crash(*_):
    raise Crash


def crashed_run(method, folder, step, settings=None, **options):
    """Leaves the checkpoint of the last update before that step."""
    with pytest.MonkeyPatch.context() as patch, pytest.raises(Crash):  # noqa: PT012
        before_step(patch, step, crash)
        run(method, folder, settings, checkpoint_seconds=0, **options)


# Importing torch and transformers takes seconds, so one process does it and the others are forked from it.
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    ["pytest", "esib_fast.training.run", "transformers.models.bert.modeling_bert", "torch._dynamo"]
)


def _on_one_thread(work, *arguments):
    torch.set_num_threads(1)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    work(*arguments)


def in_processes(*calls):
    """Runs each (function, *arguments) in a process of its own, all at once, and returns their exit codes."""
    with chdir(Path(__file__).parent):  # The server imports from its folder first, and a checkout has no extension.
        multiprocessing.forkserver.ensure_running()
    processes = [_CONTEXT.Process(target=_on_one_thread, args=call) for call in calls]
    try:
        for process in processes:
            process.start()
        for process in processes:
            process.join(300)
        return [process.exitcode for process in processes]
    finally:
        for process in processes:
            if process.is_alive():
                process.kill()


def _die():
    os.kill(os.getpid(), signal.SIGKILL)


def killed_after(method, folder, seconds):
    """The time runs from the first step that this process takes."""
    timer, seed_step = threading.Timer(seconds, _die), trainer.seed_step
    trainer.seed_step = lambda *arguments: (timer.ident or timer.start(), seed_step(*arguments))
    run(method, folder, resume=True, checkpoint_seconds=0)
    time.sleep(seconds)
    _die()


def killed_in_a_save(method, folder, number, settings=None):
    save_file, saves = safetensors.torch.save_file, count(1)

    def save_half(tensors, path, *rest):
        save_file(tensors, path, *rest)
        if next(saves) == number:
            os.truncate(path, path.stat().st_size // 2)
            (folder / ".tmpAb12Cd").write_bytes(b"as safetensors leaves it")
            _die()

    safetensors.torch.save_file = save_half
    run(method, folder, settings, resume=True, checkpoint_seconds=0)


def loaded_then_forked(folder):
    """Exits with 0 if a worker that is forked after loading can compute on two threads."""

    def work():
        assert (torch.ones(1 << 20) + 1).sum() == 2 << 20
        assert Solver(model).solve(PROBLEMS[:1], beam_size=1)[0].equations

    torch.set_num_threads(2)
    running = len(os.listdir("/proc/self/task"))
    model = load_model(folder)
    assert (torch.get_num_threads(), len(os.listdir("/proc/self/task"))) == (2, running)
    worker = multiprocessing.get_context("fork").Process(target=work)
    worker.start()
    worker.join(120)
    worker.kill()
    assert worker.exitcode == 0


def signalled(method, folder, step, signals):
    before_step(pytest.MonkeyPatch(), step, lambda _: [signal.raise_signal(number) for number in signals])
    try:
        run(method, folder)
    except KeyboardInterrupt:
        raise SystemExit(130) from None


def out_of_space(method, folder, step, size):
    """From that step on, no file can grow beyond `size`."""
    before_step(pytest.MonkeyPatch(), step, lambda _: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)))
    with pytest.raises(InputError, match=r"(?s)checkpoint.safetensors cannot be written.*checkpoint of step 5 is kept"):
        run(method, folder)


def writing_in_the_background(work, *arguments):
    checkpoints._IN_THE_FOREGROUND = ()
    work(*arguments)
