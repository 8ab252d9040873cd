"""Jobs in processes of their own, on several devices."""

import importlib
import multiprocessing
import signal
from functools import partial
from pathlib import Path

import pytest

from esib_fast.experiments.workers import Failure, run_on_devices


@pytest.fixture
def jobs(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent)
    return importlib.import_module("worker_jobs")


def test_jobs_run_at_once_and_a_failure_frees_its_device(jobs, tmp_path, caplog):
    a, b = tmp_path / "a", tmp_path / "b"
    work = {"a": partial(jobs.meet, a, b), "killed": jobs.die, "raises": jobs.divide, "b": partial(jobs.meet, b, a)}
    assert run_on_devices(work, ["first", "second"]) == {
        "a": "first",
        "killed": Failure(f"its process was ended by signal 9 ({signal.strsignal(9)})"),
        "raises": Failure("ZeroDivisionError: division by zero"),
        "b": "second",
    }
    assert "[b] met on second" in caplog.text
    assert "return 1 / 0" in caplog.text


@pytest.mark.parametrize(
    ("number", "stop"), [(signal.SIGINT, KeyboardInterrupt), (signal.SIGTERM, SystemExit), (signal.SIGHUP, SystemExit)]
)
def test_a_signal_lets_running_jobs_save_and_starts_no_more(jobs, tmp_path, request, number, stop):
    for own, handler in (signal.SIGINT, signal.default_int_handler), (signal.SIGHUP, signal.SIG_DFL):
        request.addfinalizer(partial(signal.signal, own, signal.signal(own, handler)))
    a, b, c = (tmp_path / name for name in "abc")
    work = {"a": partial(jobs.stop_parent, a, b, number), "b": partial(jobs.stop_parent, b, a, None)}
    with pytest.raises(stop):
        run_on_devices(work | {"c": partial(jobs.meet, c, a)}, ["cpu", "cpu"])
    assert (a.read_text(), b.read_text(), c.exists()) == ("saved", "saved", False)
    assert not multiprocessing.active_children()
