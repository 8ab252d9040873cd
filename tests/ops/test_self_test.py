"""The test that a device's kernels must pass at first use: sound ones pass it, and a planted fault is named."""

from types import SimpleNamespace

import pytest
import toolchain
import torch
from torch.utils._pytree import tree_leaves

from esib_fast import InputError
from esib_fast.ops import kernels
from esib_fast.runtime import extension, self_test
from esib_fast.runtime.self_test import failing_kernel

CPU = torch.device("cpu")
NAMES = sorted(name for name in vars(kernels) if not name.startswith("_") and hasattr(extension.native, name))


def test_the_emulated_kernels_pass(emulated_module):
    assert failing_kernel(emulated_module, CPU, 0) is None


def test_a_fault_planted_in_the_cuda_sources_is_named(tmp_path):
    """Pooling forgets the share of its last warp."""
    csrc = toolchain.mutated_sources(tmp_path, "nn/attention_cuda.cuh", "other < kWarps;", "other < kWarps - 1;")
    assert failing_kernel(toolchain.emulated_module(tmp_path / "faulty", csrc), CPU, 0) == "pool"


def with_one_replaced(name, replacement):
    return SimpleNamespace(**{one: getattr(extension.native, one) for one in NAMES} | {name: replacement})


@pytest.mark.parametrize("name", NAMES)
def test_a_kernel_that_misses_one_of_its_results_is_named(name):
    def forgetful(stream, *arguments):
        tensors = [one for one in tree_leaves(arguments) if isinstance(one, torch.Tensor) and one.numel()]
        before = [one.clone() for one in tensors]
        getattr(extension.native, name)(stream, *arguments)
        changes = [(new.float() - old.float()).nan_to_num(0).abs() for new, old in zip(tensors, before, strict=True)]
        for new, old, change in reversed(list(zip(tensors, before, changes, strict=True))):
            if change.any():
                place = torch.unravel_index(change.argmax(), change.shape)
                new[place] = old[place]
                return

    assert failing_kernel(with_one_replaced(name, forgetful), CPU, 0) == name


def test_a_refused_launch_is_named():
    def refused(*_):
        raise RuntimeError("too many resources requested for launch")

    assert failing_kernel(with_one_replaced("gate", refused), CPU, 0) == "gate"


def test_a_kernel_that_crashes_the_device_is_named_with_the_way_out(monkeypatch):
    def read_back(*_):
        raise torch.AcceleratorError("an illegal memory access was encountered")

    monkeypatch.setattr(self_test, "_agree", read_back)
    with pytest.raises(InputError, match=r"kernel gather has crashed.*ESIB_FAST_NATIVE=0"):
        failing_kernel(extension.native, CPU, 0)


def test_it_leaves_the_generator_alone_and_works_under_a_programs_settings():
    state = torch.get_rng_state()
    with torch.device("meta"), torch.autocast("cpu"), torch.inference_mode():
        assert failing_kernel(extension.native, CPU, 0) is None
    assert torch.equal(torch.get_rng_state(), state)


def test_both_searches_run_for_several_rounds_and_the_tree_merges():
    rounds, merges = {"tree_select": 0, "pointer_select": 0}, 0
    for name, *arguments in self_test.calls():
        getattr(extension.native, name)(0, *arguments)
        if name in rounds:
            rounds[name] += 1
        merges += arguments[4][4:].sum() if name == "tree_select" else 0
    assert min(rounds.values()) > 2
    assert merges > 0
