"""The user's own columns, and CSV in which text stays text."""

import csv
import io
import json
import os
import sys
from pathlib import Path

import openpyxl
import pytest

from esib_fast import Solver
from esib_fast.cli import main
from esib_fast.data import Problem
from esib_fast.solving.export import CsvWriter, with_own_columns

MODEL = Path(__file__).parents[1] / "saved" / "esib"
TEXT = "Ada has 31 pears and gives 4 away. How many are left?"


def written(*calls):
    writer = CsvWriter(stream := io.StringIO())
    for records in calls:
        writer.write(records)
    return stream.getvalue()


def rows(text):
    return list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"), newline="")))


@pytest.mark.parametrize("text", ["=1+2", "+1+2", "-1+2", "@SUM(A1)", "\t=1", "\r=1", "  =1", "＝1", "-x + 3 = 5", "-"])
def test_what_a_spreadsheet_would_run_gets_an_apostrophe(text):
    assert rows(written([{text: text, "equations": [text]}])) == [{f"'{text}": f"'{text}", "equations": f"'{text}"}]


@pytest.mark.parametrize("text", ["007", "12345678901234567890", "-5", "-0.25", "1e5", 'a, "b"\n=c', "小明", "x = 1"])
def test_other_text_is_quoted_and_unchanged(text):
    out = written([{"note": text}])
    assert rows(out) == [{"note": text}]
    assert out.startswith('"note"\r\n"')


def test_a_lone_answer_is_a_number_and_a_fraction_no_date():
    one = {"equations": ["x = 7 / 3"], "answers": [-2.5], "exact_answers": ["7/3"], "error": None}
    two = {"equations": ["x = 1", "y = 2"], "answers": [1, 2], "exact_answers": [], "error": "why"}
    assert written([one, two]).splitlines()[1:] == [
        '"x = 7 / 3",-2.5,"[""7/3""]",""',
        '"x = 1; y = 2","[1, 2]","[]","why"',
    ]


def test_the_first_records_decide_the_columns():
    assert written([], [{"a": 1}, {"b": 2}], [{"b": 3, "a": 4}]) == '"a","b"\r\n1,""\r\n"",2\r\n4,3\r\n'


@pytest.fixture
def late_column(tmp_path, monkeypatch):
    monkeypatch.setattr("esib_fast.cli.solve._CHUNK", 2)
    records = [{"text": TEXT, "pupil": "Ada"}] * 4 + [{"text": TEXT, "late": "kept", "error": "mine"}]
    (path := tmp_path / "mine.jsonl").write_text("".join(json.dumps(one) + "\n" for one in records))
    return path


def piped(path):
    """A pipe that holds the whole file and has ended."""
    reader, writer = os.pipe()
    os.write(writer, path.read_bytes())
    os.close(writer)
    return open(reader, encoding="utf-8")


@pytest.mark.parametrize("source", ["file", "pipe", "text and file"])
def test_a_column_that_appears_late_is_in_the_table(cli, late_column, monkeypatch, source):
    arguments = {"file": [late_column], "pipe": ["-"], "text and file": [late_column, TEXT]}[source]
    with piped(late_column) as pipe:
        monkeypatch.setattr(sys, "stdin", pipe)
        code, out, err = cli("solve", MODEL, "--csv", "--input", *arguments)
    table = rows(out)
    assert (code, err, list(table[0])[:4]) == (0, "", ["pupil", "late", "input_error", "text"])
    assert [(one["pupil"], one["late"], one["input_error"]) for one in table[-2:]] == [
        ("Ada", "", ""),
        ("", "kept", "mine"),
    ]
    assert "other_columns" not in table[0]


def test_a_pipe_that_goes_on_keeps_late_columns_in_a_last_one(cli, late_column, monkeypatch):
    monkeypatch.setattr("esib_fast.cli.solve._PIPE_AHEAD", 2)
    with piped(late_column) as pipe:
        monkeypatch.setattr(sys, "stdin", pipe)
        table = rows(cli("solve", MODEL, "--csv")[1])
    assert [one["other_columns"] for one in table] == [""] * 4 + ['{"late": "kept", "input_error": "mine"}']


def test_the_rows_before_a_fault_of_the_file_are_printed(cli, tmp_path):
    (path := tmp_path / "cut.json").write_text(json.dumps([{"text": TEXT}] * 3000)[:-20])
    code, out, err = cli("solve", MODEL, "--csv", "--input", path)
    assert (code, len(rows(out))) == (2, len(cli("solve", MODEL, "--input", path)[1].splitlines()))
    assert rows(out)
    assert "cut.json" in err


def test_no_own_column_hides_a_result_or_another_column():
    problem = Problem("7", TEXT, columns={"id": 7, "error": "mine", "input_error": "also mine", "pupil": "Ada"})
    assert with_own_columns({"id": "7", "error": None}, problem) == {
        "input_input_error": "mine",
        "input_error": "also mine",
        "pupil": "Ada",
        "id": "7",
        "error": None,
    }
    assert with_own_columns({"id": "other"}, problem)["input_id"] == 7


def test_solve_prints_one_table_however_many_chunks_it_takes(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("esib_fast.cli.solve._CHUNK", 2)
    (path := tmp_path / "mine.txt").write_text(f"{TEXT}\nWhy?\n{TEXT}\n")
    found = rows(cli("solve", MODEL, "--input", path, "--csv", "--steps")[1])
    assert [(one["equations"], one["answers"], one["error"]) for one in found] == [
        ("x = 31 - 4", "27", ""),
        ("", "", "the text has no numbers written in digits"),
        ("x = 31 - 4", "27", ""),
    ]
    assert json.loads(found[0]["steps"]) == ["31 - 4 = 27", "x = 27"]
    assert cli("solve", MODEL, TEXT, "--csv", "--json")[0] == 2


def test_a_redirected_table_is_marked_as_utf8_whatever_the_locale(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["esib-fast", "solve", str(MODEL), "--csv", "小明有3个", "小红有4个"])
    with (path := tmp_path / "out.csv").open("w", encoding="cp1252") as file, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", file)
        with pytest.raises(SystemExit, match="0"):
            main()
    content = path.read_bytes().decode()
    assert (content[0], content.count("\ufeff")) == ("\ufeff", 1)
    assert [one["text"] for one in rows(content)] == ["小明有3个", "小红有4个"]


def test_predictions_as_csv_replace_only_predictions(cli, tmp_path):
    (path := tmp_path / "mine.csv").write_text(f"text,answer\n{TEXT},27\n=小明 {TEXT},3\n", encoding="utf-8")
    for _ in range(2):
        assert cli("evaluate", MODEL, path, "--predictions", tmp_path / "out.CSV")[0] == 0
    content = (tmp_path / "out.CSV").read_bytes().decode()
    assert content[0] == "\ufeff"
    assert [(one["text"], one["gold_answers"], one["right"]) for one in rows(content)] == [
        (TEXT, "27", "True"),
        (f"'=小明 {TEXT}", "3", "False"),
    ]
    (other := tmp_path / "other.csv").write_text('"text","right"\n')
    assert "holds no predictions" in cli("evaluate", MODEL, path, "--predictions", other)[2]


OWN = [
    {"id": "007", "pupil": '=HYPERLINK("x")', "Aufgabe": TEXT, "answer": "27", "error": "late", "note": "a, b"},
    {"id": "12345678901234567890", "pupil": "小明", "Aufgabe": "Why?", "answer": "1", "error": "none", "note": ""},
]


def write_own(path):
    table = [list(OWN[0]), *(list(row.values()) for row in OWN)]
    if path.suffix == ".csv":
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(table)
    elif path.suffix == ".jsonl":
        path.write_text("\n".join(map(json.dumps, OWN)))
    elif path.suffix == ".xml":
        records = ("".join(f"<{name}>{cell}</{name}>" for name, cell in row.items()) for row in OWN)
        path.write_text(f"<all>{''.join(f'<one>{one}</one>' for one in records)}</all>", encoding="utf-8")
    else:
        book = openpyxl.Workbook()
        for row in table:
            book.active.append(row)
        book.save(path)
    return path


@pytest.mark.parametrize("name", ["mine.csv", "mine.jsonl", "mine.xml", "mine.xlsx"])
def test_own_columns_come_through_solve_and_evaluate(cli, tmp_path, name):
    path, options = write_own(tmp_path / name), ["--field", "text=Aufgabe"]
    expected = [(row["id"], row["pupil"], row["answer"], row["error"], row["note"], row["Aufgabe"]) for row in OWN]
    inert = [(first, pupil.replace("=", "'="), *rest) for first, pupil, *rest in expected]

    def own(records):
        return [tuple(one[key] for key in ("id", "pupil", "answer", "input_error", "note", "text")) for one in records]

    table = rows(cli("solve", MODEL, "--input", path, "--csv", *options)[1])
    assert list(table[0])[:7] == ["id", "pupil", "answer", "input_error", "note", "text", "equations"]
    assert (own(table), [one["answers"] for one in table]) == (inert, ["27", ""])
    assert own(map(json.loads, cli("solve", MODEL, "--input", path, "--json", *options)[1].splitlines())) == expected
    for out in "out.jsonl", "out.jsonl", "out.csv":
        assert cli("evaluate", MODEL, path, "--predictions", tmp_path / out, *options)[0] == 0
    assert own(map(json.loads, (tmp_path / "out.jsonl").read_text(encoding="utf-8").splitlines())) == expected
    assert own(rows((tmp_path / "out.csv").read_text(encoding="utf-8"))) == inert


def test_values_of_json_keep_their_types(cli, tmp_path):
    own = {"id": 12345678901234567890, "mark": 1.5, "code": "1", "tags": [1, {"a": None}], "late": False}
    (path := tmp_path / "mine.jsonl").write_text(json.dumps({"text": TEXT, **own}))
    assert cli("solve", MODEL, "--input", path, "--json")[1].startswith(json.dumps(own)[:-1])
    line = cli("solve", MODEL, "--input", path, "--csv")[1].splitlines()[1]
    assert line.startswith('"12345678901234567890",1.5,"1","[1, {""a"": null}]",False,')


def test_rows_in_memory_bring_their_texts_and_numbers(tmp_path):
    row = {"text": TEXT, "answer": 27, "grade": 3, "pupil": "Ada", "image": object()}
    Solver.from_pretrained(MODEL, "cpu").evaluate([row], predictions=tmp_path / "out.jsonl")
    line = json.loads((tmp_path / "out.jsonl").read_text())
    assert (line["grade"], line["pupil"], line["image"], line["right"]) == (3, "Ada", None, True)
