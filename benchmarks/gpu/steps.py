"""The steps of `gpu_check.py` after the build, the most telling first."""

import os
import shutil
import sys
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from gpu.journal import Step

ROOT = Path(__file__).resolve().parents[2]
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


def _find_sanitizer() -> str | None:
    """On PATH, or wherever the build looks for nvcc."""
    compilers = filter(None, [os.environ.get("CUDACXX"), shutil.which("nvcc")])
    homes = filter(None, [os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH"), "/usr/local/cuda"])
    folders = [*(os.path.dirname(os.path.realpath(nvcc)) for nvcc in compilers), *(f"{home}/bin" for home in homes)]
    return shutil.which("compute-sanitizer", path=os.pathsep.join([os.environ.get("PATH", ""), *folders]))


def _has_data() -> bool:
    folder = os.environ.get("ESIB_FAST_DATA")
    return folder is not None and all((Path(folder) / name).is_dir() for name in ("math23k", "draw1k"))


def _in_parallel() -> list[str]:
    """The tests are small, so several processes can share the card."""
    workers = min(8, len(os.sched_getaffinity(0)) // 2)
    return ["-n", str(workers), "--dist", "worksteal"] if workers > 1 and find_spec("xdist") else []


def _sanitizer(small_case: list[Any], rehearse: bool) -> Step:
    """Without torch's caching allocator, an access past a tensor's end is one past an allocation's."""
    program = _find_sanitizer()
    command = ["env", "PYTORCH_NO_CUDA_MEMORY_CACHING=1", program, "--error-exitcode=1", "--kernel-name=kns=esib"]
    lacks = None if program else "compute-sanitizer"
    purpose = "the small case under compute-sanitizer"
    return Step("sanitizer", purpose, [*command, *small_case], "a GPU" if rehearse else lacks)


def planned_steps(rehearse: bool) -> list[Step]:
    options = ["--device", "cpu", "--tiny"] if rehearse else ["--device", "cuda"]
    if not _has_data():
        options.append("--synthetic")

    def script(file: str, *arguments: str) -> list[Any]:
        return [sys.executable, ROOT / "benchmarks" / file, *arguments, *options]

    def probe(name: str, purpose: str) -> Step:
        return Step(name, purpose, script("run.py", "gpu.probes", name.replace("-", "_")))

    def tests(name: str, purpose: str, folders: list[str], in_rehearsal: list[str], *more: str) -> Step:
        command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider", *more]
        command += in_rehearsal if rehearse else ["-m", "cuda", *_in_parallel()]
        missing = [module for module in ("pytest", "filelock", "hypothesis") if not find_spec(module)]
        return Step(name, purpose, [*command, *(ROOT / "tests" / one for one in folders)], ", ".join(missing) or None)

    def comparison(name: str) -> Step:
        offline = ["--synthetic"] if name == "solve" else []  # Its real encoder is a download.
        return Step(name, f"compare.py {name}", script("compare.py", name, "--json", *offline), uses_peer=True)

    compiled = Step("train-step", "compare.py train-step", script("compare.py", "train-step", "--json"), limit=900)
    comparisons = [compiled, *map(comparison, BENCHMARKS)]
    if rehearse:  # In one process, since starting one takes longer than a tiny comparison.
        command = script("compare.py", "train-step", *BENCHMARKS, "--json")
        comparisons = [Step("comparisons", "every benchmark of compare.py", command, uses_peer=True)]

    one_kernel, listing = ["-k", "test_gate and portable"], ["-m", "cuda", "--collect-only"]
    no_replay = f"--ignore={ROOT / 'tests/training/replay'}"
    rates = "training steps a second, eager, replayed and for the peer, with the card's busy share"
    small_case = probe("small-case", "every kernel once in each float type, at awkward sizes")
    further = [
        probe("learning", "a short run learns as it does on the CPU"),
        probe("throughput", "problems a second of a beam search over 8,192"),
        Step(
            "paths",
            "the kernels against torch's path",
            script("run.py", "gpu.paths", "tree-train", "ept-decode", "tree-decode"),
        ),
        *comparisons,
    ]
    return [
        probe("info", "the card, and that the kernels pass their test at first use"),
        tests("kernels", "the kernels equal the reference", ["ops", "tree", "ept", "encoder"], one_kernel),
        tests("replay", "a replayed training step equals an eager one", ["training/replay"], ["-k", "rehearsal"]),
        Step("step-rate", rates, script("run.py", "gpu.replay_rate", "--json"), uses_peer=True),
        Step("ept-step-rate", "the same for EPT", script("run.py", "gpu.replay_rate", "--json", "--method", "ept")),
        tests("tests", "the other tests that need a GPU", ["esib", "training", "solving"], listing, no_replay),
        small_case,
        _sanitizer(list(small_case.command), rehearse),
        *(replace(step, is_further=True) for step in further),
    ]
