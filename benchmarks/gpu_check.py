"""Checks and times this checkout on a GPU, offline: python benchmarks/gpu_check.py [--steps kernels,replay]

Builds for the card, then runs the steps that --list shows, the most telling first. The build is kept for the next call.
Those that it marks as further ones need `--steps all`, or their names.
Each step is saved to one JSON file as it ends. A step that fails does not stop the others; the exit status is then 1.
One that lacks a tool is skipped, one that lacks time is not run, and neither is a failure.

It needs nvcc, and the package's dependencies with its `test` extra. Without Math23K and DRAW-1K in ESIB_FAST_DATA it
uses synthetic problems. The comparisons need MWPToolkit: bring its wheel (`pip download --no-deps mwptoolkit==0.0.6`)
and point PIP_FIND_LINKS at that folder.
"""

import argparse
import hashlib
import importlib
import math
import os
import re
import shutil
import sys
import tempfile
import tomllib
from collections.abc import Sequence
from datetime import date
from pathlib import Path

from gpu.journal import FAILED, NOT_RUN, PASSED, Journal, Step
from gpu.steps import ROOT, planned_steps

_NATIVE_SOURCES = ("csrc", "CMakeLists.txt", "setup.py", "build_backend.py")
_SOURCES = (*_NATIVE_SOURCES, "esib_fast", "LICENSE", "MANIFEST.in", "README.md", "pyproject.toml")
_BUILT = shutil.ignore_patterns("*.so", "__pycache__")
_SECONDS = 540


def _checksum(names: Sequence[str], *settings: object) -> str:
    """Of those files and folders of the checkout."""
    digest = hashlib.sha256(repr(settings).encode())
    for name in names:
        for path in sorted([ROOT / name, *(ROOT / name).rglob("*")]):
            if path.is_file() and path.suffix not in (".so", ".pyc"):
                digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def missing_packages(builds: bool) -> list[str]:
    """Of those that the package needs, and its build."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    needed = project["project"]["dependencies"] + (project["build-system"]["requires"] if builds else [])
    missing = []
    for requirement in needed:
        name = re.split(r"[^\w-]", requirement)[0]
        try:
            importlib.import_module("sklearn" if name == "scikit-learn" else name.replace("-", "_"))
        except ImportError:
            missing.append(requirement)
    return missing


def _build_settings(rehearse: bool) -> dict[str, str]:
    if rehearse:
        return {"ESIB_FAST_CUDA": "0", "OMP_NUM_THREADS": "1"}  # On a busy machine, threads only wait for each other.
    import torch

    if not torch.cuda.is_available():
        print("error: torch finds no GPU; --rehearse runs the same steps on the CPU", file=sys.stderr)
        sys.exit(2)
    return {"ESIB_FAST_CUDA": "1", "TORCH_CUDA_ARCH_LIST": "{}.{}".format(*torch.cuda.get_device_capability())}


def _environment(settings: dict[str, str], site: Path) -> dict[str, str]:
    """That of the steps, which run in another folder. With `CI` set, a test that lacks a tool would fail."""
    environment = os.environ | settings | {"HF_HUB_OFFLINE": "1", "PIP_NO_INDEX": "1"}
    environment.pop("CI", None)
    for name, first in ("PYTHONPATH", site), ("PATH", Path(sys.executable).parent):
        others = [os.path.abspath(entry) for entry in os.environ.get(name, "").split(os.pathsep) if entry]
        environment[name] = os.pathsep.join([str(first), *others])
    for name in "ESIB_FAST_DATA", "ESIB_FAST_BENCH_CACHE", "PIP_FIND_LINKS":
        if os.path.exists(environment.get(name, "")):
            environment[name] = os.path.abspath(environment[name])
    return environment


def build(journal: Journal, site: Path, kept: Path) -> bool:
    """Installs the checkout into `site`. Its compiled extension is taken from the folder `kept`, or else put there."""
    if extension := next(kept.glob("*.so"), None):
        shutil.copytree(ROOT / "esib_fast", site / "esib_fast", ignore=_BUILT)
        shutil.copy(extension, site / "esib_fast")
        journal.note("build", PASSED, summary=f"kept in {kept}")
        return True

    source = site.with_name("source")
    source.mkdir()
    for name in _SOURCES:
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, source / name, ignore=_BUILT)
        else:
            shutil.copy(ROOT / name, source)
    install = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--target", site, source]
    if not journal.run(Step("build", "compiles the extension", install)):
        return False
    extension = next((site / "esib_fast").glob("_native*.so"))
    kept.mkdir(parents=True, exist_ok=True)
    Path(shutil.copy(extension, kept / "partial")).replace(kept / extension.name)
    return True


def check(journal: Journal, steps: Sequence[Step], is_built: bool) -> None:
    """The first step shows whether the others can run at all."""
    first, *rest = steps
    if is_built and journal.run(first):
        for step in rest:
            journal.run(step)
    for step in steps:
        if step.name not in journal.records:
            journal.note(step.name, NOT_RUN, summary=f"{first.name if is_built else 'build'} did not pass")


def _parse() -> tuple[argparse.Namespace, list[Step]]:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--steps", metavar="A,B", help="only these, in this order, after build and info; or all")
    parser.add_argument("--list", action="store_true", help="show the steps, and run none")
    parser.add_argument("--out", type=Path, default=Path("gpu_check.json"), help="the results file")
    parser.add_argument("--seconds", type=float, help=f"the time for all steps; {_SECONDS}, or no limit to rehearse")
    parser.add_argument("--builds", type=Path, default=ROOT / "build" / "gpu_check", help="where builds are kept")
    parser.add_argument("--no-build", action="store_true", help="use the package that is installed")
    parser.add_argument("--rehearse", action="store_true", help="run tiny models on the CPU; the times mean nothing")
    options = parser.parse_args()
    if options.seconds is None:
        options.seconds = math.inf if options.rehearse else _SECONDS

    steps = {step.name: step for step in planned_steps(options.rehearse)}
    names = [name for name, step in steps.items() if not step.is_further]
    if options.steps == "all" or (options.steps is None and (options.list or options.rehearse)):
        names = list(steps)
    elif options.steps is not None:
        names = [name.strip() for name in options.steps.split(",")]
    if unknown := [name for name in names if name not in ("build", *steps)]:
        parser.error(f"there is no step {unknown[0]!r}; there are build, {', '.join(steps)}")
    return options, [steps[name] for name in dict.fromkeys(["info", *names]) if name != "build"]


def main() -> None:
    options, steps = _parse()
    if options.list:
        print(f"{'build':<14}compiles the extension for this card, unless an earlier call has")
        print("\n".join(f"{step.name:<14}{'further: ' if step.is_further else ''}{step.purpose}" for step in steps))
        return
    if missing := missing_packages(builds=not options.no_build):
        print(f"error: these cannot be imported; install them first: {' '.join(missing)}", file=sys.stderr)
        sys.exit(2)
    settings = _build_settings(options.rehearse)
    header = {"date": date.today().isoformat(), "rehearsal": options.rehearse, "sources": _checksum(_SOURCES, settings)}
    kept = options.builds / _checksum(_NATIVE_SOURCES, settings, sys.version)
    options.out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        site = Path(scratch) / "site"
        journal = Journal(Path(scratch), _environment(settings, site), options.seconds, options.out, header)
        check(journal, steps, options.no_build or build(journal, site, kept))
    for name in journal.named(FAILED):
        print(f"--- {name} failed ---\n{journal.tail(name)}\n")
    print(journal.table())
    if not_run := journal.named(NOT_RUN):
        print(f"To run what is left: --steps {','.join(not_run)}")
    sys.exit(1 if journal.named(FAILED) else 0)


if __name__ == "__main__":
    main()
