"""Checkpoints that are written beside the training, as an accelerator's are."""

import gc
import random
import signal
import threading
import time
import weakref

import pytest
import small_runs
import torch
from small_runs import before_step, crashed_run, in_processes, outcome, run

from esib_fast import InputError
from esib_fast.runtime.backup import Backup
from esib_fast.saved.checkpoint import Contents, load_checkpoint
from esib_fast.training.loop import trainer
from esib_fast.training.outputs import checkpoints


def checkpoint_step(folder):
    return load_checkpoint(folder / "checkpoint.safetensors").state.journal.steps


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """On one thread, as the forked processes are."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    run("esib", folder := tmp_path_factory.mktemp("whole"))
    yield outcome(folder)
    torch.set_num_threads(threads)


@pytest.fixture
def before_writing(monkeypatch):
    monkeypatch.setattr(checkpoints, "_IN_THE_FOREGROUND", ())
    write = Contents.write
    return lambda act: monkeypatch.setattr(Contents, "write", lambda *arguments: (act(), write(*arguments)))


def test_training_goes_on_while_the_file_gets_the_state_of_its_own_step(whole, tmp_path, monkeypatch, before_writing):
    settings, has_gone_on = {"keep": "last", "valid_every": 9}, threading.Event()
    run("esib", tmp_path / "whole", settings)

    def wait():
        assert has_gone_on.wait(20)

    with monkeypatch.context() as patch:
        before_writing(wait)
        due = trainer.Loop._checkpoint_if_due
        patch.setattr(trainer.Loop, "_checkpoint_if_due", lambda self, anyway: self._run.step == 3 and due(self, True))
        before_step(patch, 7, lambda _: has_gone_on.set())
        crashed_run("esib", tmp_path / "cut", 8, settings)
    assert checkpoint_step(tmp_path / "cut") == 3
    run("esib", tmp_path / "cut", settings, resume=True)
    assert outcome(tmp_path / "cut") == outcome(tmp_path / "whole")


def test_a_model_is_saved_only_once_its_checkpoint_is_on_disk(whole, tmp_path, monkeypatch, before_writing):
    on_disk, save_model = [], trainer.save_model
    before_writing(lambda: time.sleep(0.5))
    monkeypatch.setattr(
        trainer, "save_model", lambda *own: (on_disk.append(checkpoint_step(tmp_path)), save_model(*own))
    )
    run("esib", tmp_path)
    assert on_disk in ([5], [5, 10])
    assert outcome(tmp_path) == whole


def test_a_failure_of_the_last_write_stops_the_run(tmp_path, before_writing):
    def fail():
        raise InputError("the disk is full")

    before_writing(fail)
    with pytest.raises(InputError, match=r"the disk is full$"):
        run("esib", tmp_path, {"epochs": 1})
    assert not (tmp_path / "model.json").exists()


def test_kills_signals_and_a_full_disk_cost_no_more_than_they_do_in_the_foreground(whole, tmp_path):
    def ends(work, *arguments):
        return in_processes((small_runs.writing_in_the_background, work, "esib", tmp_path / "run", *arguments))[0]

    assert ends(small_runs.signalled, 2, [signal.SIGTERM]) == 128 + signal.SIGTERM
    assert checkpoint_step(tmp_path / "run") == 2
    assert [ends(small_runs.killed_in_a_save, number) for number in (1, 2)] == [-signal.SIGKILL] * 2
    rng = random.Random(0)
    assert [ends(small_runs.killed_after, rng.uniform(0, 0.1)) for _ in range(3)] == [-signal.SIGKILL] * 3
    run("esib", tmp_path / "run", resume=True)
    assert outcome(tmp_path / "run") == whole
    full = small_runs.writing_in_the_background, small_runs.out_of_space, "esib", tmp_path / "full", 9, 50_000
    assert in_processes(full) == [0]


@pytest.mark.cuda
@pytest.mark.parametrize("fits", [True, False])
def test_a_backup_stays_on_the_gpu_if_it_fits_and_keeps_the_values_of_its_moment(gpu, monkeypatch, fits):
    tensors = [torch.zeros(1 << 24, device=gpu), torch.zeros(())]
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (1 << 30 if fits else 1 << 27, 1 << 34))
    for _ in range(200):  # The host runs ahead of these.
        tensors[0].add_(1)
    kept = Backup(tensors)
    torch._foreach_add_(tensors, 1)
    assert kept.copies[0].is_cuda == fits
    assert [copy.unique().tolist() for copy in kept.on_host()] == [[200], [0]]


@pytest.mark.cuda
def test_a_gpu_run_resumes_from_its_checkpoint(gpu, tmp_path):
    settings = {"precision": "float32", "keep": "last"}
    run("esib", tmp_path / "whole", settings, device=gpu)
    crashed_run("esib", tmp_path / "cut", 8, settings, device=gpu)
    assert checkpoint_step(tmp_path / "cut") == 7
    run("esib", tmp_path / "cut", settings, device=gpu, resume=True)
    found, expected = (outcome(tmp_path / name)["records"][2] for name in ("cut", "whole"))
    assert found == pytest.approx(expected, rel=1e-3)


def test_what_a_checkpoint_has_made_is_freed_without_a_garbage_collection(tmp_path, monkeypatch):
    """The moments of the whole table of word embeddings are made for each one, and can take a gigabyte."""
    written, write = [], Contents.write

    def noting(contents, path):
        assert not any(tensor() is not None for tensor in written)
        written.extend(map(weakref.ref, contents.tensors.values()))
        write(contents, path)

    monkeypatch.setattr(Contents, "write", noting)
    gc.disable()
    try:
        run("esib", tmp_path)
    finally:
        gc.enable()
    assert written
