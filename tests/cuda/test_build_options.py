"""How the build reads TORCH_CUDA_ARCH_LIST."""

import os

import pytest
from toolchain import CSRC, run, tool

CUDA_13 = "sm_75;sm_80;sm_86;sm_87;sm_89;sm_90;sm_100;sm_110;sm_103;sm_120;sm_121"
CUDA_12_4 = "sm_60;sm_70;sm_75;sm_80;sm_86;sm_87;sm_89;sm_90"


@pytest.fixture
def cmake(tmp_path):
    def evaluate(function, arguments="", **variables):
        """The exit status, and the value that the function chose or its error message."""
        script = tmp_path / "script.cmake"
        includes = "".join(f'include("{path}")\n' for path in CSRC.glob("cmake/*.cmake"))
        script.write_text(
            f'cmake_minimum_required(VERSION 3.26)\n{includes}{function}(out {arguments})\nmessage("${{out}}")'
        )
        environment = {name: value for name, value in os.environ.items() if "CUDA" not in name} | variables
        result = run(tool("cmake"), "-P", script, env=environment, cwd=tmp_path)
        return result.returncode, " ".join(result.stderr.replace(";", " ").split())

    return evaluate


@pytest.mark.parametrize(
    ("known", "wanted", "expected"),
    [
        (CUDA_13, "", "sm_75 sm_80 sm_86 sm_90 sm_100 sm_120 compute_120"),
        (CUDA_12_4, " ", "sm_75 sm_80 sm_86 sm_90 compute_90"),
        (CUDA_13, "8.0 8.6+PTX", "sm_80 sm_86 compute_86"),
        (CUDA_13, "9.0a;10.0f;12.0a+PTX", "sm_90a sm_100f sm_120a compute_120a"),
        (CUDA_13, "Ampere;8.0,Ampere+Tegra", "sm_80 sm_86 compute_86 sm_87"),
        (CUDA_12_4, "Volta", "sm_70 compute_70"),
    ],
)
def test_architectures(cmake, known, wanted, expected):
    assert cmake("choose_cuda_architectures", f'"{known}" "{wanted}"') == (0, expected)


@pytest.mark.parametrize(("wanted", "advice"), [("7.0", "builds only: sm_75"), ("sm_90", "like 8.0"), ("8", "like")])
def test_an_impossible_architecture_is_named(cmake, wanted, advice):
    status, message = cmake("choose_cuda_architectures", f'"{CUDA_13}" "9.0 {wanted}"')
    assert status != 0
    assert f"TORCH_CUDA_ARCH_LIST holds '{wanted}'" in message
    assert advice in message
