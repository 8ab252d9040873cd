"""What nvcc makes of the kernels."""

import os
import re
import shutil

import pytest
from toolchain import CSRC, CXX, output_of, tool

from esib_fast.runtime.devices import build_info

pytestmark = pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")

FLOAT_KERNELS, OTHER_KERNELS = 15 * 3, 10


@pytest.fixture(scope="module", params=["sm_80", "sm_90"])
def compiled(request, tmp_path_factory):
    """The resource report, and the PTX of each kernel by its mangled name."""
    ptx, options = tmp_path_factory.mktemp("nvcc") / "kernels.ptx", ("-std=c++20", f"-arch={request.param}")
    output_of("nvcc", *options, "-Werror=all-warnings", f"-I{CSRC}", "-ptx", CSRC / "cuda_kernels.cu", "-o", ptx)
    report = output_of("nvcc", *options, "--resource-usage", "-cubin", ptx, "-o", ptx.with_suffix(".cubin"))
    kernels = {text.partition("(")[0]: text for text in ptx.read_text().split(".entry ")[1:]}
    assert len(kernels) == FLOAT_KERNELS + OTHER_KERNELS
    return report, kernels


def test_no_kernel_spills_or_uses_local_memory(compiled):
    report, kernels = compiled
    usage = re.findall(r"(\d+) bytes stack frame, (\d+) bytes spill stores, (\d+) bytes spill loads", report)
    assert usage == [("0", "0", "0")] * len(kernels), report
    assert not [name for name, ptx in kernels.items() if ".local" in ptx]


def test_float_kernels_move_sixteen_bytes_at_a_time(compiled):
    wide = r"\.global[.\w]*\.(v4\.[fub]32|v2\.[ub]64)"
    _, kernels = compiled
    assert sum(bool(re.search("ld" + wide, ptx)) for ptx in kernels.values()) == FLOAT_KERNELS
    writers = [
        name for name in kernels if re.search("lane_kernel|row_kernel|pool_kernel", name) and "Scatter" not in name
    ]
    assert len(writers) == 11 * 3
    assert all(re.search("st" + wide, kernels[name]) for name in writers)


def test_device_and_host_agree_on_the_size_of_each_argument(compiled, tmp_path):
    names = re.search(r"std::variant<(.*?)>", (CSRC / "operations.h").read_text(), re.DOTALL)[1]
    checks = ['#include "operations.h"']
    for name in re.findall(r"\w+", names):
        ptx = next(ptx for mangled, ptx in compiled[1].items() if f"NS_{len(name)}{name}E" in mangled)
        alignment, size = re.search(r"\.param \.align (\d+) \.b8 \w+\[(\d+)\]", ptx).groups()
        checks.append(f"static_assert(sizeof(esib::{name}) == {size} && alignof(esib::{name}) == {alignment});")
    assert len(checks) == 24
    (tmp_path / "sizes.cpp").write_text("\n".join(checks))
    output_of(tool(CXX), "-std=c++20", "-fsyntax-only", f"-I{CSRC}", tmp_path / "sizes.cpp")


@pytest.mark.skipif(not os.environ.get("CI"), reason="outside CI, a build without CUDA may be a choice")
def test_the_installed_extension_has_the_kernels():
    assert build_info()["cuda_built"]
