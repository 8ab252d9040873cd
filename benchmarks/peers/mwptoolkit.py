"""MWPToolkit, the peer of the benchmarks and parity tests. Its own code runs, unchanged."""

import importlib
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path
from types import ModuleType

from esib_fast.bench.workload import cache_folder

VERSION = "0.0.6"
NAME = f"MWPToolkit {VERSION}"


class PeerMissingError(RuntimeError):
    pass


def _install() -> Path:
    """Into a folder of its own and without its dependencies, which the decoder does not need."""
    folder = cache_folder() / f"mwptoolkit-{VERSION}"
    if not folder.is_dir():
        folder.parent.mkdir(parents=True, exist_ok=True)
        print(f"Installing {NAME} into {folder}", file=sys.stderr)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            target = Path(scratch) / "site"
            options = ["--quiet", "--no-deps", "--retries=1", "--timeout=15", f"--target={target}"]
            command = [sys.executable, "-m", "pip", "install", *options, f"mwptoolkit=={VERSION}"]
            done = subprocess.run(command, capture_output=True, text=True)
            if done.returncode:
                raise PeerMissingError(f"{NAME} is not in {folder}, and pip cannot install it: {done.stderr[-300:]}")
            target.rename(folder)
    return folder / "mwptoolkit"


@cache
def _bypass_packages() -> None:
    """Its packages' `__init__` files import heavy libraries, so empty packages stand in for them."""
    root = _install()
    for init in root.rglob("__init__.py"):
        package = ModuleType(".".join(init.parent.relative_to(root.parent).parts))
        package.__path__ = [str(init.parent)]
        sys.modules[package.__name__] = package


def load(module: str) -> ModuleType:
    _bypass_packages()
    return importlib.import_module(f"mwptoolkit.{module}")
