"""Which device to use, and whether our kernels can run on it."""

import os
import platform
import re
import warnings
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

import torch
from torch.utils._python_dispatch import _disable_current_modes

from esib_fast.errors import InputError
from esib_fast.runtime import extension
from esib_fast.runtime.self_test import failing_kernel
from esib_fast.runtime.uncompiled import uncompiled

_REBUILD = "run `ESIB_FAST_CUDA=1 pip install --force-reinstall --no-deps --no-cache-dir .` in the source folder"


def _native_switch() -> bool:
    if (switch := os.environ.get("ESIB_FAST_NATIVE", "")) not in ("", "0", "1"):
        raise InputError(f"ESIB_FAST_NATIVE must be 1, 0 or unset, not {switch!r}")
    return switch != "0"


NATIVE = _native_switch()


def build_info() -> dict[str, Any]:
    """What was compiled in and what this machine offers. It starts no work on a GPU."""
    native = extension.native
    architectures = native.CUDA_ARCHITECTURES.split()
    return {
        "cpu_kernels": native.cpu_kernels(),
        "supported_cpu_kernels": native.supported_cpu_kernels(),
        "threaded": native.THREADED,
        "cuda_built": bool(architectures),
        "cuda_architectures": architectures,
        "cuda_runtime": native.CUDA_RUNTIME,
        "no_cuda_reason": native.NO_CUDA_REASON,
        "cuda_available": torch.cuda.is_available(),
    }


def _autocasts(kind: str) -> bool:
    return torch.amp.is_autocast_available(kind) and torch.is_autocast_enabled(kind)


def matmul_dtype(weight: torch.Tensor) -> torch.dtype:
    """The float type of matmuls with this weight: autocast's if that is on, else the weight's own."""
    kind = weight.device.type
    if _autocasts(kind):
        return torch.get_autocast_dtype(kind)
    if weight.dtype not in (torch.float32, torch.bfloat16, torch.float16):
        raise TypeError(f"the decoder's weights must be float32, bfloat16 or float16, not {weight.dtype}")
    return weight.dtype


def is_emulated(dtype: torch.dtype, device: torch.device) -> bool:
    """Whether it is a 16-bit type on a CPU that has no instructions for its products, or none that torch uses."""
    if device.type != "cpu" or dtype.itemsize != 2:
        return False
    if not torch.backends.mkldnn.is_available():
        return True
    if dtype == torch.float16:
        return not torch.ops.mkldnn._is_mkldnn_fp16_supported()
    lacks_them = platform.machine() == "x86_64" and not extension.native.cpu_has_bfloat16()
    return lacks_them or not torch.ops.mkldnn._is_mkldnn_bf16_supported()  # oneDNN itself emulates them in AVX-512.


def without_autocast(kind: str) -> AbstractContextManager[Any]:
    return torch.autocast(kind, enabled=False) if _autocasts(kind) else nullcontext()


def current_stream(index: int) -> int:
    """What `torch.cuda.current_stream(index).cuda_stream` returns, without building a Stream for every launch."""
    return torch._C._cuda_getCurrentRawStream(index)


def _launch_failure(index: int) -> str | None:
    """Why no kernel can be launched on this NVIDIA GPU, with the remedy."""
    info = build_info()
    if not info["cuda_built"]:
        return f"this install has no CUDA kernels, as {info['no_cuda_reason']}. To get them, {_REBUILD}"
    if (failure := extension.native.probe_cuda(index, current_stream(index))) is None:
        return None
    kind, cause = failure
    if kind == "driver":
        return (
            f"the driver is too old for CUDA {info['cuda_runtime']}, with which esib_fast was built ({cause}). Update "
            f"the driver, or put an older nvcc on PATH (torch uses CUDA {torch.version.cuda}) and {_REBUILD}"
        )
    if kind == "architecture":
        capability = "{}.{}".format(*torch.cuda.get_device_capability(index))
        return (
            f"it has compute capability {capability}, and esib_fast was built for "
            f"{', '.join(info['cuda_architectures'])} ({cause}). Set TORCH_CUDA_ARCH_LIST={capability}, with an nvcc "
            f"on PATH that knows it, and {_REBUILD}"
        )
    return f"an empty kernel failed to launch ({cause}). Check the driver with nvidia-smi"


@uncompiled
def _obstacle(device: torch.device) -> str | None:
    """Why the kernels must not run on this accelerator."""
    if not is_nvidia(device):
        return "the kernels are for NVIDIA GPUs and CPUs. Set ESIB_FAST_NATIVE=0 to silence this warning"
    with as_current(device), _disable_current_modes():
        if failure := _launch_failure(device.index):
            return failure
        kernel = failing_kernel(extension.native, device, current_stream(device.index))
    return kernel and f"the kernel {kernel} does not give the CPU's results there. Please report that, and {_REBUILD}"


def is_nvidia(device: torch.device) -> bool:
    """Torch calls AMD's GPUs "cuda" too."""
    return device.type == "cuda" and not torch.version.hip


def is_native(device: torch.device) -> bool:
    """Whether our kernels run on this device. If not, torch's operators do their work there.

    The first call for a GPU tests each kernel on it, and warns if they cannot be used.
    """
    return NATIVE and _has_kernels(device)


@cache
def _has_kernels(device: torch.device) -> bool:
    obstacle = None if device.type in ("cpu", "meta") else _obstacle(device)
    if obstacle:
        warnings.warn(f"{device} runs on torch's own operators, which is slower: {obstacle}", RuntimeWarning, 3)
    return not obstacle


def accelerator() -> str | None:
    """The kind that torch drives on this machine, such as "cuda" or "mps"."""
    found = torch.accelerator.current_accelerator(check_available=True)
    return None if found is None else found.type


def _torch_failure(device: torch.device) -> str | None:
    """Torch also finds a GPU that is too old for its own kernels, or that another process has to itself."""
    try:
        with as_current(device):
            torch.ones(1, device=device).item()
    except RuntimeError as error:
        return f"torch {torch.__version__} cannot compute on {device}: {str(error).strip().splitlines()[0]}"
    return None


def resolve_device(name: str | torch.device, make_current: bool = False) -> torch.device:
    """The device for "auto", "cpu", or an accelerator's name such as "cuda", "cuda:1" or "mps".

    "auto" is the current accelerator if torch can use one, else the CPU. `make_current` comes before the first work on
    it, so that a process opens no other.
    """
    if (match := re.fullmatch(r"auto|cpu|(cuda|mps|xpu)(?::([0-9]{1,9}))?", str(name))) is None:
        raise InputError(f"device must be auto, cpu, cuda, cuda:N, mps or xpu, not {str(name)!r}")
    kind = accelerator() if match[0] == "auto" else match[1]
    if kind is None:
        return torch.device("cpu")
    if kind != accelerator():
        lacks_cuda = kind == "cuda" and not (torch.version.cuda or torch.version.hip)
        cause = f"torch {torch.__version__} is a build without CUDA" if lacks_cuda else "torch finds no such GPU"
        raise InputError(f"{kind} cannot be used: {cause}")
    index = torch.accelerator.current_device_index() if match[2] is None else int(match[2])
    if index >= (count := torch.accelerator.device_count()):
        raise InputError(f"there is no {kind}:{index}; the last GPU is {kind}:{count - 1}")
    if make_current:
        torch.accelerator.set_device_index(index)
    device = torch.device(kind, index)
    if (failure := _torch_failure(device)) is None:
        is_native(device)
        return device
    if match[0] != "auto":
        raise InputError(failure)
    warnings.warn(f"using the CPU, since {failure}", RuntimeWarning, stacklevel=2)
    return torch.device("cpu")


def device_name(device: torch.device) -> str:
    """An accelerator's, as its maker gives it."""
    return getattr(torch.get_device_module(device), "get_device_name", str)(device)


@cache
def side_stream(gpu: torch.device, purpose: str) -> torch.cuda.Stream:
    """Always the same one for a purpose, since torch's allocator keeps memory for each stream that it has served."""
    return torch.cuda.Stream(gpu)


def as_current(device: torch.device) -> AbstractContextManager[Any]:
    """Pinned memory, autocast and graph capture all go by the current GPU, whichever one the tensors are on."""
    return torch.cuda.device(device) if device.type == "cuda" else nullcontext()
