"""Runs a script of the folders here: python benchmarks/run.py studies.scaling [its arguments]

A script's own --help says what it does. As with `compare.py`, it runs the package that is installed.
"""

import argparse
import importlib
import sys
from pathlib import Path

_HERE = Path(__file__).resolve().parent
SCRIPTS = sorted(
    f"{path.parent.name}.{path.stem}"
    for path in _HERE.glob("*/*.py")
    if "\ndef main(" in path.read_text(encoding="utf-8")
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("script", metavar="SCRIPT", choices=SCRIPTS, help=", ".join(SCRIPTS))
    script = parser.parse_args(sys.argv[1:2]).script
    sys.argv[:2] = [f"run.py {script}"]
    sys.path.append(str(_HERE.parent / "tests"))  # As under pytest: the counts of operators use the tests' cases.
    importlib.import_module(script).main()


if __name__ == "__main__":
    main()
