"""The bookkeeping of `benchmarks/gpu_check.py`. CI also rehearses the whole script."""

import json
import os
import shutil
import sys
from pathlib import Path

import compare
import gpu_check
import pytest
from gpu import steps as gpu_steps
from gpu.journal import PEER_MISSING, Journal, Step


def program(name, source="", **options):
    return Step(name, "", [sys.executable, "-c", source], **options)


def statuses(out):
    return {name: record["status"] for name, record in json.loads(Path(out).read_text())["steps"].items()}


@pytest.fixture
def script(monkeypatch, tmp_path, capsys):
    """Runs the script on these steps in place of its own, and returns its exit status and what it printed."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(gpu_steps.ROOT / "pyproject.toml", tmp_path)

    def run(steps, *arguments):
        monkeypatch.setattr(gpu_check, "planned_steps", lambda _: steps)
        monkeypatch.setattr("sys.argv", ["gpu_check.py", "--rehearse", *arguments])
        with pytest.raises(SystemExit) as stop:
            gpu_check.main()
        return stop.value.code, "".join(capsys.readouterr())

    return run


def test_the_most_telling_steps_come_first_and_every_benchmark_is_one(monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["gpu_check.py", "--list"])
    gpu_check.main()
    names = [line.split()[0] for line in capsys.readouterr().out.splitlines()]
    assert names[:5] == ["build", "info", "kernels", "replay", "step-rate"]
    assert set(gpu_steps.BENCHMARKS) == set(compare.BENCHMARKS) < set(names)


def test_failures_disagreement_and_overruns_are_recorded(tmp_path):
    journal = Journal(tmp_path, dict(os.environ), 60, tmp_path / "out.json", {})
    cases = [
        ("passed", program("good", """print('{"name": "good", "agreement": 1.0, "ratio": 2.5}')""")),
        ("failed", program("disagrees", """print('{"agreement": 0.5}')""")),
        ("failed", program("crashes", "raise RuntimeError('the cause')")),
        ("failed", program("hangs", "import time; time.sleep(100)", limit=0.2)),
        ("skipped", program("no peer", f"raise SystemExit({PEER_MISSING})", uses_peer=True)),
        ("failed", program("pytest breaks", f"raise SystemExit({PEER_MISSING})")),
        ("skipped", program("no tool", "raise RuntimeError", lacks="a tool")),
        ("passed", program("some tests skip", "print('3 passed, 2 skipped in 1.0s')")),
        ("skipped", program("all tests skip", "print('5 skipped, 9 deselected in 1.0s')")),
    ]
    for expected, step in cases:
        assert journal.run(step) == (expected == "passed")
        assert statuses(tmp_path / "out.json")[step.name] == expected
    assert "the cause" in journal.records["crashes"]["output"]
    assert "ratio 2.5" in journal.table()


def test_a_skip_and_a_lack_of_time_are_no_failures_and_a_later_call_adds_the_rest(script, monkeypatch):
    monkeypatch.setenv("CI", "true")
    info = program("info", "import os; assert 'CI' not in os.environ")
    steps = [info, program("a", lacks="a tool"), program("slow", "import time; time.sleep(100)"), program("b")]
    status, printed = script(steps, "--no-build", "--seconds", "1.5")
    assert (status, "--steps slow,b" in printed) == (0, True)
    assert statuses("gpu_check.json") == {"info": "passed", "a": "skipped", "slow": "not run", "b": "not run"}
    assert script(steps, "--no-build", "--steps", "b")[0] == 0
    assert script(steps, "--no-build", "--steps", "b", "--seconds", "0")[0] == 0
    assert statuses("gpu_check.json") == {"info": "passed", "a": "skipped", "slow": "not run", "b": "passed"}


def test_only_a_card_that_cannot_be_used_stops_the_other_steps(script):
    assert script([program("info"), program("a", "1 / 0"), program("b")], "--no-build")[0] == 1
    assert statuses("gpu_check.json") == {"info": "passed", "a": "failed", "b": "passed"}
    assert script([program("info", "1 / 0"), program("b")], "--no-build", "--out", "other.json")[0] == 1
    assert statuses("other.json") == {"info": "failed", "b": "not run"}
    status, printed = script([program("info")], "--steps", "kernel")
    assert (status, "there is no step 'kernel'" in printed) == (2, True)


def test_a_missing_package_is_named_before_anything_is_built(script, monkeypatch):
    monkeypatch.setitem(sys.modules, "msgspec", None)
    monkeypatch.setitem(sys.modules, "sklearn", None)
    monkeypatch.setattr(gpu_check, "build", None)
    status, printed = script([program("info")])
    assert (status, "msgspec scikit-learn" in printed) == (2, True)


def test_the_end_of_each_failure_is_printed(script):
    steps = [program(name, f"print('{name} ' * 99 + 'far right'); print('last line'); exit(1)") for name in "ab"]
    _, printed = script([program("info"), *steps], "--no-build")
    assert (printed.count("a far right\nlast line"), printed.count("b far right\nlast line")) == (1, 1)


@pytest.mark.parametrize(
    ("arguments", "has_further"), [([], False), (["--steps", "all"], True), (["--rehearse"], True)]
)
def test_further_steps_run_only_when_asked_for(monkeypatch, arguments, has_further):
    monkeypatch.setattr("sys.argv", ["gpu_check.py", *arguments])
    names = {step.name for step in gpu_check._parse()[1]}
    assert ({"kernels", "step-rate"} < names, "learning" in names) == (True, has_further)


def test_a_build_is_kept_until_a_native_source_changes(script, monkeypatch, tmp_path):
    """A stand-in for pip copies the package, and makes its extension of the native source."""
    for name in "csrc", "esib_fast", "tools":
        (tmp_path / name).mkdir()
    (tmp_path / "tools/pip.py").write_text(
        "import shutil, sys\n"
        "site, source = sys.argv[-2:]\n"
        "shutil.copytree(f'{source}/esib_fast', f'{site}/esib_fast')\n"
        "shutil.copy(f'{source}/csrc/a.cpp', f'{site}/esib_fast/_native.so')\n"
        "print('compiled')"
    )
    monkeypatch.setenv("PYTHONPATH", "tools")
    for name, value in ("ROOT", tmp_path), ("_SOURCES", ["csrc", "esib_fast"]), ("_NATIVE_SOURCES", ["csrc"]):
        monkeypatch.setattr(gpu_check, name, value)
    info = program("info", "import esib_fast as e; print(e.__doc__, open(e.__path__[0] + '/_native.so').read())")
    for python, native, is_compiled in ("p1", "n1", True), ("p2", "n1", False), ("p2", "n2", True):
        (tmp_path / "esib_fast/__init__.py").write_text(repr(python))
        (tmp_path / "csrc/a.cpp").write_text(native)
        status, printed = script([info])
        assert (status, "compiled" in printed) == (0, is_compiled)
        assert f"{python} {native}" in printed
