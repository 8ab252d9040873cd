"""Choosing a device, on made-up machines."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
import torch

from esib_fast.errors import InputError
from esib_fast.ops import kernels
from esib_fast.runtime import devices, extension
from esib_fast.runtime.transfer import to_device
from esib_fast.solving.precision import computing_in
from esib_fast.training.processes import joined


@pytest.fixture
def machine(monkeypatch):
    """Returns the indices of the GPUs whose blocks are open."""
    entered, ones = [], torch.ones

    @contextmanager
    def switch(device):
        entered.append(device.index)
        yield
        entered.pop()

    def make(gpus, built="sm_80 compute_80", failure=None, wrong=None, kind="cuda", hip=None):
        found = torch.device(kind) if gpus else None
        monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda check_available: found)
        monkeypatch.setattr(torch.accelerator, "device_count", lambda: gpus)
        monkeypatch.setattr(torch.accelerator, "current_device_index", lambda: gpus - 1)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: gpus > 0 and kind == "cuda")
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda index: (7, 5))
        monkeypatch.setattr(torch.cuda, "device", switch)
        monkeypatch.setattr(torch.version, "hip", hip)
        monkeypatch.setattr(torch, "ones", lambda size, device=None: ones(size))
        monkeypatch.setattr(devices, "current_stream", lambda index: 100 + index)
        monkeypatch.setattr(devices, "failing_kernel", lambda *_: wrong)
        monkeypatch.setattr(extension.native, "CUDA_ARCHITECTURES", built)
        monkeypatch.setattr(extension.native, "NO_CUDA_REASON", None if built else "its nvcc was broken")
        monkeypatch.setattr(extension.native, "probe_cuda", lambda index, stream: failure, raising=False)
        return entered

    monkeypatch.setattr(devices, "NATIVE", True)
    devices._has_kernels.cache_clear()
    yield make
    devices._has_kernels.cache_clear()


@pytest.mark.parametrize(
    ("gpus", "name", "expected"),
    [
        (0, "auto", "cpu"),
        (2, "auto", "cuda:1"),
        (2, "cpu", "cpu"),
        (2, "cuda", "cuda:1"),
        (2, torch.device("cuda:0"), "cuda:0"),
    ],
)
def test_names(machine, gpus, name, expected):
    machine(gpus)
    assert devices.resolve_device(name) == torch.device(expected)


@pytest.mark.parametrize(
    ("gpus", "name", "message"),
    [
        (1, "gpu", "must be auto, cpu, cuda, cuda:N, mps or xpu, not 'gpu'"),
        (1, "mps", "mps cannot be used: torch finds no such GPU"),
        (1, "cuda:-1", "must be auto"),
        (1, "", "must be auto"),
        (0, "cuda", "cuda cannot be used: torch"),
        (2, "cuda:256", "no cuda:256; the last GPU is cuda:1"),
    ],
)
def test_bad_names(machine, gpus, name, message):
    machine(gpus)
    with pytest.raises(InputError, match=message):
        devices.resolve_device(name)


def test_a_rank_makes_its_gpu_current_before_it_touches_any(machine, monkeypatch):
    machine(2)
    events = []
    monkeypatch.setattr(torch.accelerator, "set_device_index", lambda index: events.append(("current", index)))
    monkeypatch.setattr(torch.accelerator, "current_device_index", lambda: events.append("asked for the current one"))
    monkeypatch.setattr(extension.native, "probe_cuda", lambda index, _: events.append(("probed", index)))
    monkeypatch.setattr(torch.distributed, "init_process_group", lambda backend: sys.exit(backend))
    for name, value in {"RANK": "1", "LOCAL_RANK": "1", "WORLD_SIZE": "2"}.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(SystemExit, match="nccl"), joined("auto"):
        pass
    assert events == [("current", 1), ("probed", 1)]


def test_a_named_gpu_is_the_current_one_while_it_is_tested_and_while_a_run_or_a_search_lasts(machine, monkeypatch):
    entered, tested = machine(3), []
    monkeypatch.setattr(devices, "failing_kernel", lambda _, *place: tested.append((*place, entered.copy())))
    with joined("cuda:1"):
        assert entered == [1]
    model = SimpleNamespace(parameters=lambda: iter([SimpleNamespace(device=torch.device("cuda:1"))]))
    with computing_in("float32", model):
        assert entered == [1]
    assert (entered, tested) == ([], [(torch.device("cuda:1"), 101, [1])])


def test_an_expanded_mask_can_be_pinned(monkeypatch):
    """Pinning copies into a tensor of the same strides."""
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda x: torch.empty_strided(x.shape, x.stride()).copy_(x))
    monkeypatch.setattr(torch.Tensor, "to", lambda x, *_, **__: x)
    mask = torch.tensor([1.0, 0.0]).expand(3, 2)
    assert torch.equal(to_device(mask, torch.device("cuda")), mask)


def on_gpu(index):
    return SimpleNamespace(is_cuda=True, get_device=lambda: index)


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ({"built": ""}, "no CUDA kernels, as its nvcc was broken.*ESIB_FAST_CUDA=1 pip install"),
        ({"failure": ("driver", "cause")}, "driver is too old.*cause.*Update the driver"),
        ({"failure": ("architecture", "cause")}, "built for sm_80, compute_80.*cause.*TORCH_CUDA_ARCH_LIST=7.5"),
        ({"failure": ("other", "cause")}, "failed to launch.*cause"),
        ({"wrong": "pool"}, "the kernel pool does not give the CPU's results"),
        ({"hip": "7.0"}, "for NVIDIA GPUs"),
        ({"kind": "mps"}, "for NVIDIA GPUs"),
    ],
)
def test_an_accelerator_without_kernels_is_still_used_after_one_warning(machine, options, remedy):
    machine(1, **options)
    expected = torch.device(options.get("kind", "cuda"), 0)
    with pytest.warns(RuntimeWarning, match=f"{expected} runs on torch's own operators.*{remedy}") as warned:
        found = [devices.resolve_device(name) for name in ("auto", expected.type, expected)]
    assert (found, len(warned)) == ([expected] * 3, 1)
    assert (devices.is_native(expected), devices.is_native(torch.device("cpu"))) == (False, True)


def test_a_gpu_that_torch_itself_cannot_use_is_passed_over_or_refused(machine, monkeypatch):
    def ones(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available\nand advice on debugging")

    machine(1)
    monkeypatch.setattr(torch, "ones", ones)
    with pytest.warns(RuntimeWarning, match="using the CPU.*cannot compute on cuda:0.*no kernel image is available$"):
        assert devices.resolve_device("auto") == torch.device("cpu")
    with pytest.raises(InputError, match="cannot compute on cuda:0"):
        devices.resolve_device("cuda")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("switch", "expected"), [("", True), ("1", True), ("0", False)])
def test_the_switch_turns_the_kernels_off_everywhere_without_a_warning(machine, monkeypatch, cli, switch, expected):
    machine(1)
    monkeypatch.setenv("ESIB_FAST_NATIVE", switch)
    monkeypatch.setattr(devices, "NATIVE", devices._native_switch())
    facts = json.loads(cli("info", "--json")[1])
    assert (facts["device"], facts["native"], devices.is_native(torch.device("cpu"))) == ("cuda:0", expected, expected)


def test_the_switch_is_read_at_the_start_and_a_misspelt_one_is_refused(tmp_path):
    def info(switch):
        command, environment = [sys.executable, "-m", "esib_fast", "info", "--json"], {"ESIB_FAST_NATIVE": switch}
        return subprocess.run(command, cwd=tmp_path, env=os.environ | environment, capture_output=True, text=True)

    facts, refused = json.loads(info("0").stdout), info("off")
    assert (facts["native"], facts["cpu_products"]) == (False, "torch")
    assert (refused.returncode, "ESIB_FAST_NATIVE must be 1, 0 or unset, not 'off'" in refused.stderr) == (2, True)


def test_info_says_why_a_build_has_no_kernels(machine, cli):
    machine(0, built="")
    assert "its nvcc was broken" in cli("info")[1]


def test_a_call_takes_the_stream_of_its_tensors_gpu(machine):
    machine(3)
    assert [kernels._stream_of(first) for first in (on_gpu(1), [on_gpu(0)], [], torch.ones(1))] == [101, 100, 0, 0]


@pytest.mark.skipif(not devices.build_info()["cuda_built"], reason="needs a build with CUDA")
class TestTheRealRuntime:
    def test_a_probe_of_a_missing_gpu_reports_cudas_error(self):
        _, cause = extension.native.probe_cuda(10_000, 0)
        assert cause.startswith("cudaError")

    def test_loading_the_extension_needs_no_cuda_library(self):
        script = (
            "import ctypes, sys; library = ctypes.CDLL(sys.argv[1]);"
            "print(hasattr(library, 'cudaSetDevice'), 'libcuda' in open('/proc/self/maps').read())"
        )
        command = [sys.executable, "-c", script, extension.native.__file__]
        assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "False False\n"
