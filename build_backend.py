"""Setuptools' build backend, which also finds nvcc, and asks for NVIDIA's wheels of it where the machine has none.

ESIB_FAST_CUDA decides: 1 needs an nvcc that works, 0 wants none, and unset builds without kernels if none works.
"""

import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from setuptools import build_meta
from setuptools.build_meta import *  # noqa: F403

# Through this name, the parts come from one release. Those before 13.2 do not compile against glibc 2.42 or later.
NVCC_WHEELS = "cuda-toolkit[nvcc,cccl,cudart,crt,nvvm]==13.2.2"

# It fails for a toolkit before CUDA 12, one that lacks headers or libraries, and a host compiler that nvcc rejects.
_TRIAL = "#include <concepts>\n#include <cuda_bf16.h>\nint main() { return cudaGetLastError(); }\n"


def _failure(command: list[str], environment: dict[str, str], folder: str | None = None) -> str | None:
    """Runs the command. If it fails: the start of its first error, as one line."""
    pipes: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "errors": "replace"}
    try:
        done = subprocess.run(command, cwd=folder, env=environment, **pipes)
    except OSError as error:
        return f"it cannot be started ({error.strerror})"
    print(done.stdout, end="")
    if not done.returncode:
        return None
    first_error = re.search(r"^.*\b(error|fatal)\b", done.stdout, re.IGNORECASE | re.MULTILINE)
    words = done.stdout[first_error.start() if first_error else 0 :].split()
    return " ".join(words)[:400] or f"exit status {done.returncode}"


@dataclass(frozen=True)
class Nvcc:
    path: Path

    @property
    def environment(self) -> dict[str, str]:
        """NVIDIA's wheels have their libraries in lib/, while their nvcc looks in lib64/."""
        libraries = self.path.resolve().parents[1] / "lib"
        if not (libraries / "libcudart_static.a").exists():
            return dict(os.environ)
        folders = filter(None, [str(libraries), os.environ.get("LIBRARY_PATH")])
        return os.environ | {"LIBRARY_PATH": os.pathsep.join(folders)}

    def fault(self) -> str | None:
        """Why it cannot compile and link a program, if it cannot."""
        host = [f"-ccbin={name}"] if (name := os.environ.get("CUDAHOSTCXX")) else []
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "trial.cu").write_text(_TRIAL)
            cause = _failure([str(self.path), *host, "-std=c++20", "trial.cu"], self.environment, folder)
        return cause and f"{self.path} cannot build a trial program: {cause}"


def _candidates() -> list[Nvcc]:
    """The one that CUDACXX names. Or else the machine's, and then those of wheels on this Python's path."""
    if named := os.environ.get("CUDACXX"):
        return [Nvcc(Path(shutil.which(named) or named).absolute())]
    homes = [f"{home}/bin" for name in ("CUDA_HOME", "CUDA_PATH") if (home := os.environ.get(name))]
    wheels = [str(folder) for entry in sys.path for folder in Path(entry).glob("nvidia/cu[0-9]*/bin")]
    found = (shutil.which("nvcc", path=one) for one in (*homes, os.environ.get("PATH"), "/usr/local/cuda/bin", *wheels))
    return [Nvcc(Path(path).absolute()) for path in dict.fromkeys(found) if path]


def _switch() -> str:
    if (switch := os.environ.get("ESIB_FAST_CUDA", "")) not in ("", "0", "1"):
        sys.exit(f"ESIB_FAST_CUDA must be 1, 0 or unset, not {switch!r}")
    return switch


def _first_that_works() -> Nvcc | str:
    faults = []
    for nvcc in _candidates():
        if (fault := nvcc.fault()) is None:
            return nvcc
        faults.append(fault)
    return "; ".join(faults) or "the build found no nvcc"


def _build_with_kernels(configure: list[str], compile: list[str]) -> str | None:
    """Returns why that was not possible, if it was not."""
    if isinstance(nvcc := _first_that_works(), str):
        return nvcc
    configure, environment = [*configure, f"-DCMAKE_CUDA_COMPILER={nvcc.path}"], nvcc.environment
    cause = _failure(configure, environment) or _failure(compile, environment)
    return cause and f"their build with {nvcc.path} failed: {cause}"


def build(configure: list[str], compile: list[str]) -> None:
    """Runs CMake's two commands, with the CUDA kernels if they can be had, and else with the reason why not."""
    switch = _switch()
    reason = "it was built with ESIB_FAST_CUDA=0" if switch == "0" else _build_with_kernels(configure, compile)
    if reason and switch == "1":
        sys.exit(
            f"ESIB_FAST_CUDA=1, but there are no kernels, as {reason}\nThey need CUDA 12 or later, and a host compiler "
            "that it supports (CUDAHOSTCXX names one). Set ESIB_FAST_CUDA=0 to build without them."
        )
    if reason:
        subprocess.run([*configure, f"-DNO_CUDA_REASON={reason}"], check=True)
        subprocess.run(compile, check=True)


def _has_wheels() -> bool:
    """Whether NVIDIA publishes them for this system."""
    return platform.machine() in ("x86_64", "aarch64") and platform.libc_ver()[0] == "glibc"


def nvcc_requirements() -> list[str]:
    if _switch() == "0" or os.environ.get("CUDACXX") or not _has_wheels():
        return []
    return [] if isinstance(_first_that_works(), Nvcc) else [NVCC_WHEELS]


def get_requires_for_build_wheel(config_settings: Any = None) -> list[str]:
    return build_meta.get_requires_for_build_wheel(config_settings) + nvcc_requirements()


def get_requires_for_build_editable(config_settings: Any = None) -> list[str]:
    return build_meta.get_requires_for_build_editable(config_settings) + nvcc_requirements()
