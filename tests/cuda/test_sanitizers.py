"""The CUDA kernels as host threads under the sanitizers, and mistakes that the sanitizers must catch."""

import pytest
from toolchain import Sanitized

ATTENTION, CACHED, PACKET = "nn/attention_cuda.cuh", "pointer/cached_cuda.cuh", "platform/packet.cuh"
KERNELS = ["rows", "attention", "cached", "tree_search", "pointer_search"]


@pytest.fixture(scope="module")
def memory(tmp_path_factory):
    return Sanitized(tmp_path_factory.mktemp("address"), "address,undefined")


@pytest.fixture(scope="module")
def threads(tmp_path_factory):
    return Sanitized(tmp_path_factory.mktemp("thread"), "thread")


@pytest.mark.parametrize("part", [*KERNELS, "wild_indices", "wild_arenas", "devices"])
def test_no_bad_access_or_undefined_behaviour(memory, part):
    result = memory.run(part)
    assert (result.returncode, result.stdout) == (0, "passed\n"), result.stderr


@pytest.mark.parametrize("part", KERNELS)
def test_no_data_race(threads, part):
    result = threads.run(part)
    assert (result.returncode, result.stdout) == (0, "passed\n"), result.stderr


MISTAKES = {
    "barrier before the read": ("threads", ATTENTION, "__syncthreads();  // Every", "//", "data race"),
    "barrier before the reuse": ("threads", ATTENTION, "__syncthreads();  // The shares", "//", "data race"),
    "off by one": ("memory", PACKET, "i < n ? widen", "i <= n ? widen", "heap-buffer-overflow"),
    "misaligned access": ("memory", PACKET, "% kAccessBytes == 0", "% 2 == 0", "misaligned address"),
    "another lane's score": ("threads", CACHED, "threadIdx.x; total != 0", "threadIdx.x / 2; total != 0", "data race"),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_is_caught(request, tmp_path, mistake):
    build, file, old, new, report = MISTAKES[mistake]
    sanitized = request.getfixturevalue(build)
    result = sanitized.run("cached" if file == CACHED else "attention", sanitized.mutated(tmp_path, file, old, new))
    assert result.returncode != 0
    assert report in result.stderr
