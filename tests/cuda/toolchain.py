"""Builds the CUDA kernel sources for the host, against the stand-in headers in `emulator/`.

Each CUDA thread is a real thread, and there is one multiprocessor, so that small cases stride over the grid. That
cannot show speed, a fault in nvcc's machine code, the driver's streams and graphs, or the rounding of the GPU's `tanhf`
and `expf`. Nor does it show a race between blocks of a warp or more, which run in turn, or one that a shuffle hides.
"""

import importlib.util
import os
import shutil
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
CSRC = HERE.parents[1] / "csrc"
CXX = os.environ.get("CXX", "c++")


def unavailable(reason):
    """Skips the test, except in CI on a machine with nvcc, where every proof must run."""
    if os.environ.get("CI") and shutil.which("nvcc"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def tool(name):
    """Also looks beside this Python, whose folder need not be on PATH."""
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])
    return shutil.which(name, path=path) or unavailable(f"needs {name}")


def run(*command, **options):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=600, **options)


def output_of(*command):
    result = run(*command)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout + result.stderr


def compile_all(folder, flags, units, csrc=CSRC):
    """An object file for each unit: a list of sources, compiled as one so that their headers are parsed once."""
    includes = f"-I{HERE / 'emulator'}", f"-I{csrc}"
    common = "-std=c++20", "-pthread", "-fPIC", "-fno-strict-aliasing", "-DESIB_WIDTH=4", *includes

    def compile_one(name):
        source = folder / f"{name}.cpp"
        source.write_text("".join(f'#include "{path}"\n' for path in units[name]))
        output_of(tool(CXX), *common, *flags, "-c", source, "-o", source.with_suffix(".o"))
        return source.with_suffix(".o")

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return dict(zip(units, pool.map(compile_one, units), strict=True))


def _back_end(csrc=CSRC):
    return [csrc / "cuda_backend.cpp", HERE / "emulator/runtime.cpp", HERE / "emulator/threads.cpp"]


def _build_emulated(library, csrc):
    if importlib.util.find_spec("pybind11") is None:
        unavailable("needs pybind11")
    import pybind11

    flags = "-fvisibility=hidden", f"-I{pybind11.get_include()}", f"-I{sysconfig.get_path('include')}"
    units = {
        "bindings": [*sorted(csrc.glob("bindings/*.cpp")), csrc / "tree/schedule.cpp"],
        "kernels": [csrc / "cuda_kernels.cu", HERE / "emulator/cpu_stand_in.cpp", *_back_end(csrc)],
    }
    folder, partial = library.parent, library.with_suffix(".partial")
    folder.mkdir(exist_ok=True)
    linking = ["-undefined", "dynamic_lookup"] if sys.platform == "darwin" else []
    objects = compile_all(folder, flags, units, csrc).values()
    output_of(tool(CXX), "-shared", "-pthread", *linking, *objects, "-o", partial)
    partial.rename(library)


def mutated_sources(folder, file, old, new):
    """A copy of `csrc` with one change."""
    csrc = shutil.copytree(CSRC, folder / "csrc")
    text = (csrc / file).read_text()
    assert text.count(old) == 1, f"{file} must hold {old!r} once"
    (csrc / file).write_text(text.replace(old, new))
    return csrc


def emulated_module(folder, csrc=CSRC):
    """The extension, from its own binding sources, with the emulated CUDA kernels in place of the CPU's.

    It is built unless `folder` has it.
    """
    library = folder / "_native.so"
    if not library.exists():
        _build_emulated(library, csrc)
    spec = importlib.util.spec_from_file_location(f"{folder.name}._native", library)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


class Sanitized:
    """The program in `native/`, built with `-fsanitize=SANITIZERS`."""

    def __init__(self, folder, sanitizers):
        self.folder = folder
        self.flags = f"-fsanitize={sanitizers}", "-fno-sanitize-recover=all", "-g1", "-pthread"
        self.prefix = self._working_prefix(sanitizers)
        units = {
            "kernels": [CSRC / "cuda_kernels.cu"],
            "cpu": [CSRC / "cpu_kernels.cpp"],
            "cases": [*sorted(HERE.glob("native/*.cpp")), *_back_end()],
        }
        self.objects = compile_all(folder, self.flags, units)
        self.program = self._link(folder, self.objects)

    def _working_prefix(self, sanitizers):
        """Some kernels randomise addresses more than a sanitizer can bear; `setarch -R` turns that off."""
        source, program = self.folder / "trial.cpp", self.folder / "trial"
        source.write_text("int main() {}\n")
        if run(tool(CXX), *self.flags, source, "-o", program).returncode == 0:
            for prefix in ["setarch", "-R"], ["env"]:
                if shutil.which(prefix[0]) and run(*prefix, program).returncode == 0:
                    return prefix
        return unavailable(f"-fsanitize={sanitizers} does not work here")

    def _link(self, folder, objects):
        output_of(tool(CXX), *self.flags, *objects.values(), "-o", folder / "program")
        return folder / "program"

    def mutated(self, folder, file, old, new):
        """The program, with one change in a copy of the kernels' sources."""
        csrc = mutated_sources(folder, file, old, new)
        kernels = compile_all(folder, self.flags, {"kernels": [csrc / "cuda_kernels.cu"]}, csrc)
        return self._link(folder, self.objects | kernels)

    def run(self, part, program=None):
        options = {"TSAN_OPTIONS": "halt_on_error=1:atexit_sleep_ms=0", "ASAN_OPTIONS": "detect_leaks=0"}
        return run(*self.prefix, program or self.program, part, env=os.environ | options)
