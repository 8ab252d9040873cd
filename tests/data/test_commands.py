"""`esib-fast data check`, `convert` and `list`."""

import json
import os
import subprocess
import sys
from dataclasses import replace

import pytest

from esib_fast.data import DATASET_NAMES, make_problem

PROBLEMS = """id,text,equation,answer
right,Add 3 and 4.,3+4,7
wrong,A circle of radius 2 [bold]is[/bold]?,3.14*2*2,12
broken,Add 5 and 6!,5+,11
bare,What is 8?,,8
again,Add 3 and 4.,3+4,
system,"Sum 9, difference 1",a+b=9;a-b=1,4;5
endless,Sum 9,a+b=9,4
"""


def test_check(cli, write):
    other = write("Add 3  and 4.\nwhat is 10\n", "other.txt")
    status, out, _ = cli("data", "check", write(PROBLEMS), "--against", other, "--json")
    report = json.loads(out)
    assert status == 0
    assert [report[key] for key in ("records", "usable", "gold_agree", "gold_disagree")] == [7, 5, 2, 2]
    issues = {issue["id"]: (issue["line"], issue["reason"]) for issue in report["issues"]}
    assert list(issues) == ["wrong", "broken", "bare", "endless"]
    assert issues["wrong"] == (3, "the equation gives 12.56, but the answer is 12")
    assert issues["bare"] == (5, "no equation")
    assert "infinitely many" in issues["endless"][1]
    assert report["constants"] == {"3.14": 1}
    assert report["lengths"]["numbers"] == {"median": 2, "p99": 2, "max": 2}
    assert report["lengths"]["equation_symbols"]["max"] == 10
    assert report["duplicates"] == {
        "same_text": 1,
        "same_wording": 2,
        "records": [{"id": "again", "line": 6, "same_as": "right"}],
    }
    assert (report["overlap"]["same_text"], report["overlap"]["same_wording"]) == (2, 4)


def test_check_for_people(cli, write):
    status, out, _ = cli("data", "check", write("id,text,equation\n[/red],Add 1,1+\nb,Add 2,2\n"))
    assert status == 0
    assert "usable       1\n" in out
    assert "line 2 (id [/red]): equation: expected a number" in out


def test_check_finds_copies_that_differ_in_case_and_punctuation(cli, write):
    report = json.loads(cli("data", "check", write("Add 3, and 4.\nadd 3 and four\nAdd 3 and 5.\n"), "--json")[1])
    assert (report["duplicates"]["same_text"], report["duplicates"]["same_wording"]) == (1, 2)


def test_check_lists_doubts(cli, monkeypatch):
    problems = [make_problem("Add 1."), replace(make_problem("Add 85 100.", id="b"), doubts=("'85 100' may be one",))]
    monkeypatch.setattr("esib_fast.cli.data.iter_problems", lambda *_, **__: problems)
    assert "doubts       1 can be read in two ways\n  , line 0 (id b): '85 100'" in cli("data", "check", "f")[1]
    assert [doubt["id"] for doubt in json.loads(cli("data", "check", "f", "--json")[1])["doubts"]] == ["b"]


@pytest.mark.parametrize("command", ["data check", "data convert", "augment --rule 3"])
def test_no_escape_code_reaches_the_terminal(cli, write, command):
    records = [{"id": "\x1b]0;a\x07", "text": "Add \x9b2J 3.", "equation": label} for label in ("3+\x1b[2J", "3+1")]
    _, out, err = cli(*command.split(), write(json.dumps(records), "\x1b[2Jname"))
    assert "\\u001b" in out
    assert not {"\x1b", "\x07", "\x9b"} & set(out + err)


def test_bare_texts_are_usable(cli, write):
    report = json.loads(cli("data", "check", write("Add 1 and 2\nAdd 3\n"), "--json")[1])
    assert (report["usable"], report["labelled"], report["issues"]) == (2, 0, [])


def test_convert_keeps_every_record_and_reads_back(cli, write):
    status, out, err = cli("data", "convert", write(PROBLEMS))
    records = [json.loads(line) for line in out.splitlines()]
    assert (status, len(records)) == (0, 7)
    assert records[0] == {
        "id": "right",
        "text": "Add 3 and 4.",
        "numbers": ["3", "4"],
        "equations": ["x = 3 + 4"],
        "answers": [7],
    }
    assert "line 4: equation: " in err
    assert "1 of 7 records are faulty" in err
    assert cli("data", "convert", write(out, "again"))[1] == out


def test_converting_again_changes_nothing(cli, write):
    out = cli("data", "convert", write("text,equation,answer\nTwice 1 1/3,x=2*1(1/3)-1(1/6),2(2/3)\n"))[1]
    assert json.loads(out)["equations"] == ["x = 2 * (4 / 3) - 7 / 6"]
    assert cli("data", "convert", write(out, "again"))[1] == out


def test_options(cli, write):
    out = cli("data", "convert", write("Aufgabe\nAdd two and 3\n"), "--field", "text=aufgabe", "--no-words")[1]
    assert json.loads(out)["numbers"] == ["3"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["check", "missing.csv"], "missing.csv: No such file"),
        (["check", os.devnull], "has no problems"),
        (["convert", os.devnull], "has no problems"),
        (["convert", "missing.csv", "--field", "text"], "write FIELD=NAME"),
        (["fetch", "math24k"], "unknown data set 'math24k'; the data sets are math23k"),
    ],
)
def test_a_mistake_exits_2_with_one_message(cli, arguments, message):
    status, out, err = cli("data", *arguments)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_list(cli, monkeypatch, write):
    monkeypatch.setenv("ESIB_FAST_DATA", str(write("[]", "hmwp/hmwp.json").parents[1]))
    status, out, _ = cli("data", "list")
    states = {line.split()[0]: line.split()[1] for line in out.splitlines() if line.startswith("  ")}
    assert status == 0
    assert states == dict.fromkeys(DATASET_NAMES, "not") | {"hmwp": "present"}
    assert "Wang, Liu and Shi" in out
    assert "licence: MIT" in out


@pytest.mark.parametrize("command", ["--help", "data list", "data check -", "data convert -"])
def test_torch_is_never_imported(command):
    arguments = [sys.executable, "-X", "importtime", "-m", "esib_fast", *command.split()]
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    problems = "id,text,equation\n甲,有3个,3+\n".encode()
    run = subprocess.run(arguments, input=problems, capture_output=True, check=True, env=environment)
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.decode().splitlines()}
    assert "esib_fast.data" in imported
    assert imported.isdisjoint(["torch", "transformers", "sympy", "openpyxl", "pyarrow"])
