"""What training does to the C library's allocator, seen from page faults and resident memory."""

import json
import os
import platform
import subprocess
import sys

import pytest
import torch
from small_runs import before_step, run

from esib_fast.runtime import allocator

pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc's allocator is set")

CPU = torch.device("cpu")

# In a process of its own, whose heap has no large holes.
PROGRAM = """
import json, resource, torch
from esib_fast.runtime.allocator import reusing_memory

def resident():
    return int(open("/proc/self/statm").read().split()[1]) * resource.getpagesize()

def kept():
    before = resident()
    assert len(b"x" * 100_000_000)
    return resident() - before

cpu, found = torch.device("cpu"), {"before": kept()}
start = resident()
try:
    with reusing_memory(cpu):
        with reusing_memory(cpu):
            pass
        found |= {"first": kept(), "second": kept()}
        raise KeyboardInterrupt
except KeyboardInterrupt:
    print(json.dumps(found | {"left": resident() - start, "after": kept()}))
"""


def test_freed_memory_is_used_again_inside_the_block_and_goes_back_after_it():
    plain = {name: value for name, value in os.environ.items() if not name.startswith(("MALLOC_", "GLIBC_"))}
    output = subprocess.run([sys.executable, "-Pc", PROGRAM], env=plain, capture_output=True, check=True).stdout
    large = {name for name, size in json.loads(output).items() if size > 50e6}
    assert large == {"first"}


@pytest.mark.parametrize(
    ("variables", "target", "calls"),
    [
        ({}, CPU, 2),
        ({}, torch.device("cuda"), 0),
        ({"MALLOC_TRIM_THRESHOLD_": "1000000"}, CPU, 0),
        ({"GLIBC_TUNABLES": "glibc.malloc.mmap_max=4"}, CPU, 0),
    ],
)
def test_the_allocator_is_left_alone_for_a_gpu_or_if_the_user_has_tuned_it(monkeypatch, variables, target, calls):
    settings = []
    monkeypatch.setattr(allocator, "_set", settings.append)
    monkeypatch.setattr(os, "environ", variables)
    with allocator.reusing_memory(target):
        pass
    assert len(settings) == calls


def test_a_run_keeps_its_memory_from_the_first_step_to_the_last(monkeypatch, tmp_path):
    settings, during = [], []
    monkeypatch.setattr(allocator, "_set", settings.append)
    monkeypatch.setattr(allocator, "_is_ours_to_set", lambda: True)
    before_step(monkeypatch, 1, lambda _: during.extend(settings))
    run("esib", tmp_path, {"max_steps": 1})
    assert during == [allocator._KEEPING]
    assert settings == [allocator._KEEPING, allocator._USUAL]
