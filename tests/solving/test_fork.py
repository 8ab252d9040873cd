"""A process that has computed on two threads forks, as a pre-forking server does."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

FORK = """
import os, signal, sys, threading
from esib_fast.runtime.threads import fork_safe

def load():
    with fork_safe():
        loading.set()
        forked.wait()

torch.set_num_threads(2)
expected = work()
loading, forked = threading.Event(), threading.Event()
threading.Thread(target=load).start()
loading.wait()
for generation in range(2):
    if child := os.fork():
        forked.set()
        assert os.waitpid(child, 0)[1] == 0, "the child has failed or hung"
        break
    signal.alarm(120)
    with fork_safe():
        pass
    assert torch.get_num_threads() == 2
    assert work() == expected
assert work() == expected
"""
SOLVER = f"""
import torch
from esib_fast import Solver
from esib_fast.algebra import parse_equations, solve_equations

solver = Solver.from_pretrained({str(Path(__file__).parents[1] / "saved/2fa7a71/esib")!r}, "cpu")
texts = [f"Ada has {{n}} pears and gives 3 away.  How many are left?" for n in range(10, 210)]

def work():
    by_sympy = solve_equations(parse_equations("x^2+y^2=25; x^3*y=108"))
    return solver.solve(texts), by_sympy.status, (torch.ones(1 << 20) + 1).sum().item()
"""
DECODER = """
import torch
from esib_fast import TreeDecoder

decoder, states, mask = TreeDecoder(256, 4, 1, dropout=0), torch.randn(64, 40, 256), torch.ones(64, 40, dtype=bool)
inputs = states[:, 0], states, mask, states[:, :3], mask[:, :3]

def work():
    loss = decoder(*inputs, 64 * [[0, 5, 6]]).loss
    loss.backward()
    return loss.item(), decoder.beam_search(*inputs, max_length=3)
"""


@pytest.mark.parametrize("script", [SOLVER, DECODER], ids=["solver", "decoder"])
def test_a_forked_child_computes_on_as_many_threads(script):
    environment = os.environ | {"OMP_NUM_THREADS": "2", "RAYON_NUM_THREADS": "2", "TOKENIZERS_PARALLELISM": "true"}
    command = [sys.executable, "-P", "-c", script + FORK]
    ended = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)
    assert ended.returncode == 0, ended.stderr
