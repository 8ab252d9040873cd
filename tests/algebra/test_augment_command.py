import json
import subprocess
import sys

import pytest

ROWS = """text,equation,answer
Hens and rabbits have 20 heads and 50 legs. How many of each?,x+y=20;2x+4y=50,15;5
A square has area 49. How long is a side?,x^2=49,7
Sam has 3 pens.,x=3+*,3
"""


def augment(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "esib_fast", "augment", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def test_every_record_is_written(tmp_path):
    (tmp_path / "problems.csv").write_text(ROWS)
    done = augment(tmp_path / "problems.csv", "--rule", 5)
    linear, square, faulty = map(json.loads, done.stdout.splitlines())
    assert linear["equations"] == ["x + y = 20", "2 * x + 4 * y = 50"]
    assert linear["augmented"] == ["x = (4 * 20 - 50) / (4 - 2)", "y = (50 - 2 * 20) / (4 - 2)"]
    assert square["augmented"] == square["equations"]
    assert [record["applied"] for record in (linear, square, faulty)] == [True, False, False]
    assert "expected a number" in faulty["error"]
    assert "changed 1 of 3 labels; 1 had no readable equation" in done.stderr
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "esib_fast.algebra" in imported
    assert not imported & {"torch", "sympy"}


@pytest.mark.parametrize(("file", "rule", "message"), [("empty.csv", 6, "--rule"), ("empty.csv", 1, "no problems")])
def test_mistakes_exit_with_2(tmp_path, file, rule, message):
    (tmp_path / file).touch()
    done = augment(tmp_path / file, "--rule", rule)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
    assert "Traceback" not in done.stderr
