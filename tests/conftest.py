import logging
import os
import runpy
import shutil
import sys
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

WORKERS = 2
EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config):
    """The whole suite runs in two processes of one thread each; a chosen part of it, or `-n0`, in this one.

    A file's tests stay together, so that its fixtures are built once.
    """
    option = config.option
    if not config.pluginmanager.hasplugin("xdist") or hasattr(config, "workerinput"):
        return
    chosen = option.file_or_dir or option.keyword or option.markexpr or option.usepdb or option.capture == "no"
    if option.numprocesses is None and not chosen and (os.cpu_count() or 1) >= WORKERS:
        option.numprocesses = WORKERS
    if option.numprocesses:
        option.dist = "loadfile" if option.dist == "no" else option.dist
        os.environ["OMP_NUM_THREADS"] = "1"


@pytest.fixture(scope="session", autouse=True)
def _native_products_at_any_size():
    """Asked for by name, the extension's products serve the tests' small matrices too, which else go to torch."""
    with pytest.MonkeyPatch.context() as patch:
        if os.environ.get("ESIB_FAST_PRODUCTS") == "native":
            patch.setattr("esib_fast.ops.matmul._SMALL", 1)
        yield


@pytest.fixture(scope="session")
def shared_folder(request, tmp_path_factory):
    """A temporary folder that all processes of this session see."""
    own = tmp_path_factory.getbasetemp()
    return own.parent if hasattr(request.config, "workerinput") else own


@pytest.fixture
def cli(monkeypatch, capsys):
    """Runs `esib-fast` in this process and returns its exit status, standard output and standard error."""
    from esib_fast.cli import main

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["esib-fast", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def run_example(tmp_path, monkeypatch, capsys):
    """Runs a copy of a script of `examples/` in this process and a temporary folder, and returns what it printed."""

    def output(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(shutil.copy(EXAMPLES / name, tmp_path)), run_name="__main__")
        return capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(logging.root, "handlers", logging.root.handlers.copy())
    return output


@pytest.fixture(scope="session")
def data_folder():
    folder = os.environ.get("ESIB_FAST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs the public data sets: set ESIB_FAST_DATA to their folder")
    return Path(folder).resolve()


CPU_KERNELS = ["portable", "avx2", "avx512"]
GPU_PATHS = [pytest.param(name, marks=pytest.mark.cuda) for name in ("cuda", "cuda-stream", "cuda-formulas")]


@pytest.fixture(scope="session")
def peer_installed(shared_folder):
    from peers import mwptoolkit

    try:
        with FileLock(shared_folder / "peer.lock"):
            mwptoolkit.load("module")
    except mwptoolkit.PeerMissingError as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(error))


def pytest_generate_tests(metafunc):
    if "device" in metafunc.fixturenames:
        emulated = ["emulated"] if metafunc.definition.get_closest_marker("emulated") else []
        metafunc.parametrize("device", [*CPU_KERNELS, "formulas", *emulated, *GPU_PATHS], indirect=True)


@pytest.fixture(scope="session")
def emulated_module(shared_folder):
    import toolchain

    with FileLock(shared_folder / "emulated.lock"):
        return toolchain.emulated_module(shared_folder / "emulated")


@pytest.fixture
def gpu():
    """The current GPU, with float32 products in full precision. One that this build cannot use is a failure."""
    import torch

    from esib_fast.runtime.devices import NATIVE, is_native, resolve_device

    if not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    assert is_native(resolve_device("cuda")) == NATIVE
    before = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("highest")
    yield resolve_device("cuda")
    torch.set_float32_matmul_precision(before)
    torch.cuda.synchronize()


@pytest.fixture
def without_kernels(monkeypatch):
    """As in a process that was started with ESIB_FAST_NATIVE=0."""
    from esib_fast.ops import matmul
    from esib_fast.runtime import devices

    for module in devices, matmul:
        monkeypatch.setattr(module, "NATIVE", False)


@pytest.fixture
def device(request, monkeypatch):
    """The device for a test's tensors. The test runs once for each back end.

    "cuda-stream" is a GPU with a stream other than the default. "emulated", for tests with that mark, sends CPU
    tensors to the CUDA kernels built for the host. "formulas" is the path of a device without kernels.
    """
    import torch

    from esib_fast.runtime import extension

    native, name = extension.native, request.param
    if name.endswith("formulas"):
        request.getfixturevalue("without_kernels")
        yield request.getfixturevalue("gpu") if name.startswith("cuda") else torch.device("cpu")
    elif name == "cuda":
        yield request.getfixturevalue("gpu")
    elif name == "cuda-stream":
        gpu = request.getfixturevalue("gpu")
        with torch.cuda.stream(torch.cuda.Stream()):
            yield gpu
    elif name == "emulated":
        monkeypatch.setattr(extension, "native", request.getfixturevalue("emulated_module"))
        yield torch.device("cpu")
    elif name in native.supported_cpu_kernels():
        before = native.cpu_kernels()
        native.use_cpu_kernels(name)
        yield torch.device("cpu")
        native.use_cpu_kernels(before)
    else:
        pytest.skip(f"this processor cannot run the {name} kernels")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def torch_device(request):
    """The CPU with its usual kernels, then the GPU."""
    import torch

    return request.getfixturevalue("gpu") if request.param == "cuda" else torch.device("cpu")
