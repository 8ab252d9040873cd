"""A run on a terminal that goes away, in a module that another process can import."""

import os
import pty
import signal
import sys

import pytest
from small_runs import before_step, run


def hung_up(folder, signal_step, nohup):
    """The terminal is gone from the fifth step on, which ends an epoch and so draws the progress bar."""
    terminal, own_end = pty.openpty()
    for descriptor in 1, 2:
        os.dup2(own_end, descriptor)
    sys.stderr = open(2, "w", closefd=False)  # noqa: SIM115
    os.environ["TERM"] = "xterm"
    signal.signal(signal.SIGHUP, signal.SIG_IGN if nohup else signal.SIG_DFL)
    patch = pytest.MonkeyPatch()
    before_step(patch, signal_step, lambda _: (signal.raise_signal(signal.SIGHUP), nohup or print("a line")))
    before_step(patch, 5, lambda _: os.close(terminal))
    run("esib", folder)
