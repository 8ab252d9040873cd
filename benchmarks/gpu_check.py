"""Checks and times this checkout on a GPU, offline: python benchmarks/gpu_check.py

Builds for the card into a temporary folder, runs the CUDA tests, compares a short training run with the CPU's, runs
compute-sanitizer on a small case, and times every benchmark. Writes one JSON file and prints a table. A step that fails
does not stop the others; the exit status is then 1.

It needs nvcc, and the package's dependencies with its `test` extra. Without Math23K and DRAW-1K in ESIB_FAST_DATA it
uses synthetic problems. The comparisons need MWPToolkit: bring its wheel (`pip download --no-deps mwptoolkit==0.0.6`)
and point PIP_FIND_LINKS at that folder.
"""

import argparse
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
BENCHMARKS = (
    "tree-decode",
    "tree-train",
    "esib-step",
    "tree-latency",
    "ept-decode",
    "ept-step",
    "solve",
    "answer-check",
)
PEER_MISSING = 3  # The exit status of compare.py.
_SOURCES = ("csrc", "esib_fast", "CMakeLists.txt", "LICENSE", "MANIFEST.in", "README.md", "pyproject.toml", "setup.py")
_SHOWN = ("hardware", "accuracy", "cpu_accuracy", "ratio", "agreement", "ours_s", "baseline_s", "summary")


class Steps:
    """Runs commands within one time limit for all, and keeps a record of each in the results file."""

    def __init__(
        self, folder: Path, environment: dict[str, str], seconds: float, out: Path, header: dict[str, Any]
    ) -> None:
        self._folder, self._environment, self._deadline = folder, environment, time.monotonic() + seconds
        self._out, self._header = out, header
        self.records: dict[str, dict[str, Any]] = {}

    def note(self, name: str, status: str, /, **details: Any) -> None:
        self.records[name] = {"status": status, **details}
        self._out.write_text(json.dumps({**self._header, "steps": self.records}, indent=2) + "\n", encoding="utf-8")

    def run(self, name: str, command: Sequence[Any], limit: float) -> bool:
        start = time.monotonic()
        if (limit := min(limit, self._deadline - start)) <= 0:
            self.note(name, "failed", summary="no time was left")
            return False
        print(f"{name} ...", file=sys.stderr)
        pipes: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(
            list(map(str, command)), cwd=self._folder, env=self._environment, start_new_session=True, **pipes
        ) as process:
            try:
                out, errors = process.communicate(timeout=limit)
            except (subprocess.TimeoutExpired, KeyboardInterrupt) as stop:
                os.killpg(process.pid, signal.SIGKILL)  # With its compilers and workers.
                if isinstance(stop, KeyboardInterrupt):
                    raise
                out, errors = process.communicate()
                out += f"\nstopped after {limit:.0f} s"
        results = [line for line in out.splitlines() if line.startswith('{"')]
        details = json.loads(results[-1]) if results else {"summary": (out.strip() or errors.strip()).split("\n")[-1]}
        # A search may differ at a near-tie or at the length limit, but not on most problems.
        agrees = not details.get("different") and details.get("agreement", 1) >= (
            0.5 if "different" in details else 0.99
        )
        status = "passed" if process.returncode == 0 and agrees else "failed"
        if name in BENCHMARKS and process.returncode == PEER_MISSING:
            status = "skipped"
        if status != "passed":
            details["output"] = out[-8000:] + errors[-8000:]
        self.note(name, status, seconds=round(time.monotonic() - start, 1), **details)
        return status == "passed"

    def table(self) -> str:
        lines = []
        for name, record in self.records.items():
            shown = {key: value for key, value in record.items() if key in _SHOWN or key.startswith("problems_per_s")}
            cells = (
                f"{key} {value:.4g}" if isinstance(value, float) else str(value)[:100] for key, value in shown.items()
            )
            lines.append(f"{name:<14}{record['status']:<9}{record.get('seconds', 0):>5.0f} s  {', '.join(cells)}")
        return "\n".join(lines)


def _build_settings(rehearse: bool) -> dict[str, str]:
    if rehearse:
        return {"ESIB_FAST_CUDA": "0", "OMP_NUM_THREADS": "1"}  # On a busy machine, threads only wait for each other.
    import torch

    if not torch.cuda.is_available():
        print("error: torch finds no GPU; --rehearse runs the same steps on the CPU", file=sys.stderr)
        sys.exit(2)
    return {"ESIB_FAST_CUDA": "1", "TORCH_CUDA_ARCH_LIST": "{}.{}".format(*torch.cuda.get_device_capability())}


def _find_sanitizer() -> str | None:
    """On PATH, or wherever the build looks for nvcc."""
    compilers = filter(None, [os.environ.get("CUDACXX"), shutil.which("nvcc")])
    homes = filter(None, [os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH"), "/usr/local/cuda"])
    folders = [*(os.path.dirname(os.path.realpath(nvcc)) for nvcc in compilers), *(f"{home}/bin" for home in homes)]
    return shutil.which("compute-sanitizer", path=os.pathsep.join([os.environ.get("PATH", ""), *folders]))


def _has_data() -> bool:
    folder = os.environ.get("ESIB_FAST_DATA")
    return folder is not None and all((Path(folder) / name).is_dir() for name in ("math23k", "draw1k"))


def check(steps: Steps, folder: Path, rehearse: bool) -> None:
    python, probes = sys.executable, ROOT / "benchmarks" / "gpu_probes.py"
    options = ["--device", "cpu", "--tiny"] if rehearse else ["--device", "cuda"]
    options += [] if _has_data() else ["--synthetic"]

    (source := folder / "source").mkdir()
    for name in _SOURCES:
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("*.so", "__pycache__"))
        else:
            shutil.copy(ROOT / name, source)
    install = [python, "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--target", folder / "site", source]
    if not (steps.run("build", install, 240) and steps.run("info", [python, probes, "info", *options], 60)):
        return

    tests: list[Any] = [ROOT / "tests" / name for name in ("ops", "tree", "cuda", "encoder", "esib", "ept", "training")]
    tests += ["-k", "portable"] if rehearse else ["-m", "cuda"]
    steps.run("tests", [python, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider", *tests], 150)
    steps.run("learning", [python, probes, "learning", *options], 120)
    small_case = [python, probes, "small_case", *options]
    steps.run("small-case", small_case, 60)
    sanitizer = _find_sanitizer()
    if rehearse or not sanitizer:
        steps.note("sanitizer", "skipped", summary="needs a GPU" if rehearse else "compute-sanitizer is not installed")
    else:  # Without torch's caching allocator, an access past a tensor's end is one past an allocation's.
        uncached = ["env", "PYTORCH_NO_CUDA_MEMORY_CACHING=1"]
        steps.run("sanitizer", [*uncached, sanitizer, "--error-exitcode=1", "--kernel-name=kns=esib", *small_case], 90)
    steps.run("throughput", [python, probes, "throughput", *options], 120)
    for name in BENCHMARKS:
        offline = ["--synthetic"] if name == "solve" and not rehearse else []  # Its real encoder is a download.
        steps.run(name, [python, ROOT / "benchmarks" / "compare.py", name, "--json", *options, *offline], 120)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=Path, default=Path("gpu_check.json"), help="the results file")
    parser.add_argument("--seconds", type=float, help="the time limit of all steps together; 470, or 900 to rehearse")
    parser.add_argument(
        "--rehearse", action="store_true", help="run on the CPU with tiny models; the times mean nothing"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        environment = os.environ | _build_settings(options.rehearse) | {"HF_HUB_OFFLINE": "1", "PIP_NO_INDEX": "1"}
        for name, first in ("PYTHONPATH", folder / "site"), ("PATH", Path(sys.executable).parent):
            others = [os.path.abspath(entry) for entry in os.environ.get(name, "").split(os.pathsep) if entry]
            environment[name] = os.pathsep.join([str(first), *others])
        for name in "ESIB_FAST_DATA", "ESIB_FAST_BENCH_CACHE", "PIP_FIND_LINKS":  # The steps run in another folder.
            if os.path.exists(environment.get(name, "")):
                environment[name] = os.path.abspath(environment[name])
        header = {"date": date.today().isoformat(), "rehearsal": options.rehearse}
        steps = Steps(folder, environment, options.seconds or (900 if options.rehearse else 470), options.out, header)
        check(steps, folder, options.rehearse)
    print(steps.table())
    sys.exit(any(record["status"] == "failed" for record in steps.records.values()))


if __name__ == "__main__":
    main()
