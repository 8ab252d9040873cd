"""Which nvcc the build takes, and when it asks for NVIDIA's wheels. CI also builds with those wheels."""

import importlib.util
import shutil
import sys

import pytest
from toolchain import CSRC


@pytest.fixture
def backend(monkeypatch, tmp_path):
    """On a machine whose only compilers are those below `tmp_path`."""
    pytest.importorskip("setuptools")
    spec = importlib.util.spec_from_file_location("build_backend", CSRC.parent / "build_backend.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    which = shutil.which
    monkeypatch.setattr(shutil, "which", lambda name, path="": str(tmp_path) in (path or "") and which(name, path=path))
    monkeypatch.setattr(module, "_has_wheels", lambda: True)
    for name in "ESIB_FAST_CUDA", "CUDACXX", "CUDA_HOME", "CUDA_PATH", "LIBRARY_PATH":
        monkeypatch.delenv(name, raising=False)
    return module


def fake_nvcc(home, script="exit 0"):
    path = home / "bin/nvcc"
    path.parent.mkdir(parents=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


def install_wheels(site, monkeypatch):
    """Like theirs, this nvcc links only if it is told of lib/."""
    nvcc = fake_nvcc(site / "nvidia/cu13", 'test -f "$LIBRARY_PATH/libcudart_static.a"')
    (site / "nvidia/cu13/lib").mkdir()
    (site / "nvidia/cu13/lib/libcudart_static.a").touch()
    monkeypatch.setattr(sys, "path", [*sys.path, str(site)])
    return nvcc


@pytest.fixture
def build(backend, tmp_path):
    """Returns the option that the last configuration was given. Compiling `fails` if that is a compiler."""

    def run(fails=False):
        kept = tmp_path / "option"
        configure = ["/bin/sh", "-c", f'echo "$0" > {kept}']
        complaint = f"if grep -q COMPILER {kept}; then echo ninja; echo 'a.cu: error: no sm_70'; exit 1; fi"
        backend.build(configure, ["/bin/sh", "-c", complaint if fails else ""])
        return kept.read_text().strip()

    return run


BROKEN = "echo In file included from trial.cu; echo error: unsupported GNU version; exit 1"


@pytest.mark.parametrize("switch", ["", "1"])
def test_a_toolkit_that_works_is_used_and_nothing_is_downloaded(backend, build, monkeypatch, tmp_path, switch):
    nvcc = fake_nvcc(tmp_path)
    monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    monkeypatch.setenv("ESIB_FAST_CUDA", switch)
    assert (backend.nvcc_requirements(), build()) == ([], f"-DCMAKE_CUDA_COMPILER={nvcc}")


@pytest.mark.parametrize("has_old_toolkit", [False, True])
def test_without_one_the_wheels_are_asked_for_and_used(backend, build, monkeypatch, tmp_path, has_old_toolkit):
    if has_old_toolkit:
        monkeypatch.setenv("PATH", str(fake_nvcc(tmp_path, BROKEN).parent))
    assert backend.nvcc_requirements() == [backend.NVCC_WHEELS]
    nvcc = install_wheels(tmp_path / "site", monkeypatch)
    assert build() == f"-DCMAKE_CUDA_COMPILER={nvcc}"


def test_the_switch_skips_the_download_and_any_toolkit(backend, build, monkeypatch, tmp_path):
    monkeypatch.setenv("ESIB_FAST_CUDA", "0")
    assert backend.nvcc_requirements() == []
    install_wheels(tmp_path, monkeypatch)
    assert build() == "-DNO_CUDA_REASON=it was built with ESIB_FAST_CUDA=0"


def test_a_system_without_wheels_builds_without_kernels(backend, build, monkeypatch):
    monkeypatch.setattr(backend, "_has_wheels", lambda: False)
    assert (backend.nvcc_requirements(), build()) == ([], "-DNO_CUDA_REASON=the build found no nvcc")


@pytest.mark.parametrize(("script", "cause"), [(BROKEN, "error: unsupported GNU version"), (None, "cannot be started")])
def test_an_nvcc_that_cannot_work_gives_its_reason_and_stops_only_a_build_that_demands_kernels(
    backend, build, monkeypatch, tmp_path, script, cause
):
    monkeypatch.setenv("CUDACXX", str(fake_nvcc(tmp_path, script) if script else tmp_path / "missing"))
    assert cause in build()
    monkeypatch.setenv("ESIB_FAST_CUDA", "1")
    with pytest.raises(SystemExit, match=f"(?s){cause}.*ESIB_FAST_CUDA=0"):
        build()


def test_kernels_that_fail_to_compile_after_the_trial_are_left_out_with_the_cause(build, monkeypatch, tmp_path):
    monkeypatch.setenv("CUDACXX", str(nvcc := fake_nvcc(tmp_path)))
    assert build(fails=True) == f"-DNO_CUDA_REASON=their build with {nvcc} failed: a.cu: error: no sm_70"
    monkeypatch.setenv("ESIB_FAST_CUDA", "1")
    with pytest.raises(SystemExit, match="no sm_70"):
        build(fails=True)


def test_a_misspelt_switch_is_refused(backend, monkeypatch):
    monkeypatch.setenv("ESIB_FAST_CUDA", "yes")
    with pytest.raises(SystemExit, match="must be 1, 0 or unset"):
        backend.nvcc_requirements()
