"""A faulty record is kept with its cause; a faulty file raises an error that names the place and the cause."""

import gzip
import io
import json
import os
import sys
import tracemalloc
import zipfile

import pytest

from esib_fast.data import iter_problems, read_problems
from esib_fast.errors import InputError

GOOD_ROW, GOOD_LINE = "Add 1 and 2,1+2,3\n", '{"text": "Add 1 and 2"}\n'


def archive(name):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as file:
        file.writestr(name, "not XML")
    return out.getvalue()


@pytest.mark.parametrize(
    ("row", "cause", "text_is_usable"),
    [
        ("Add 1, then 2,1+2,3", "4 cells and the header 3", False),
        ('"Add 1 and 2,1+2,3', "quote is not closed", False),
        (",1+2,3", "text is empty", False),
        ("a" * 20_000 + ",1+2,3", "limit is 10,000", False),
        ('"' + "a" * 200_000 + '",1+2,3', "limit of 10,000", False),
        ("a" * 2_000_000, "limit of 1,000,000", False),
        ("Add 1 and 2,1+*2,3", "equation: expected a number", True),
        ("Add 1 and 2,9^9^9^9,3", "equation: a result needs more than", True),
        ("Add 1 and 2," + "(" * 100_000 + ",3", "equation: the equation has 100,000 characters", True),
        ("Add 1 and 2,1+2,#DIV/0!", "answer: unexpected '#'", True),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_faulty_row_costs_only_itself(read, row, cause, text_is_usable):
    problems = read(f'text,equation,answer\n{GOOD_ROW}{row}\n{GOOD_ROW}"Add 1, 2",1+2,3\n')
    assert [(problem.line, bool(problem.error)) for problem in problems] == [
        (2, False),
        (3, True),
        (4, False),
        (5, False),
    ]
    assert cause in problems[1].error
    assert (problems[1].text_error is None) == text_is_usable


def test_two_stray_quotes_do_not_swallow_the_rows_between(read):
    problems = read(f'text,equation,answer\n"Add 1 and 2,1+2,3\n{GOOD_ROW}A nail of 5",5,5\n')
    assert [problem.line for problem in problems] == [2, 3, 4]
    assert problems[1].error is None


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"text": "Add 1', "invalid JSON"),
        ("[1, 2]", "neither a JSON object nor a string"),
        ('{"txet": "Add 1"}', "no field holds the text"),
        ('{"text": "Add temp_a and temp_b"}', "masks such as temp_a"),
        ('{"text": null}', "text is empty"),
        ('{"text": ["Add 1"]}', "text is a list"),
        ('{"text": "caf\\ud800"}', "wrong encoding"),
        ('{"text": "Add 1", "equation": {"x": 1}}', "equation: expected a string"),
        ('{"text": "Add 1", "answer": true}', "answer: expected a number"),
        ('{"text": "Add 1", "answer": 1e999999}', "digits"),
        ('{"text": "Add 1", "answer": ' + "9" * 9000 + "}", "digits"),
        ('{"text": ' + "[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: value[:30],
)
def test_a_faulty_json_line_costs_only_itself(read, line, cause):
    first, faulty, last = read(GOOD_LINE + line + "\n" + GOOD_LINE)
    assert (first.error, faulty.line, last.error) == (None, 2, None)
    assert cause in faulty.error


def test_a_broken_first_json_line(read):
    assert [bool(problem.error) for problem in read('{"text": "Add\n' + GOOD_LINE)] == [True, False]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "has no problems"),
        ("text,equation\n", "has no problems"),
        ("[]", "has no problems"),
        ("17\r\n2048\r\n33\r\n", "list of ids"),
        ("Aufgabe;Rechnung\nNimm 3 und 4;3+4\n", "line 1: no field holds the text .*'Aufgabe'.*--field text=NAME"),
        ("Titel\nAufgabe\tErgebnis\nNimm 3 und 4\t7\n", "line 2: no field holds the text"),
        ("Add 1 and 2,1+2,3,4\n" * 2, "line 1: the table has no header"),
        ("Add 1 and 2\tthen stop\nAdd 3 and 4\tand go on\n", "line 1: the table has no header"),
        ("text  equation\nAdd 1 and 2  1+2\n", "set apart by spaces"),
        ("text,text\na,b\n", "two columns are named 'text'"),
        ('{"Aufgabe": "Nimm 3"}', "line 1: no field holds the text"),
        ('[\n{"text": "Add 1"},\n{"text": "Add 2"}\n', "line 4: the file ends before its list is closed"),
        ('[\n{"text": "Add 1"}\n{"text": "Add 2"}]', "line 3: invalid JSON: expected ','"),
        ("[\n{'text': 'Add 1'}]", "line 2: invalid JSON: Expecting property name"),
        ('[{"text": ' + "[" * 100_000, "nested too deeply"),
        ('{"train": [{"text": "a"}], "test": [{"text": "b"}]}', "'test' is a second list"),
        ("<html><table>", "this is HTML"),
        (b"%PDF-1.7", "a PDF"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", r"old \(.xls\)"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not a text file|not utf-8"),
        (archive("problems.csv"), "zip archive but no .xlsx"),
        (archive("xl/workbook.xml"), "workbook is damaged"),
        (gzip.compress(GOOD_LINE.encode() * 50)[:-9], "gzip data is damaged or cut short"),
        (b"\x89\x01\x02\x03", "not a text file in UTF-8.*--encoding"),
    ],
    ids=lambda value: "bytes" if isinstance(value, bytes) else ascii(value[:30]),  # An archive's hold its time.
)
def test_a_faulty_file_is_refused(write, content, message):
    path = write(content)
    with pytest.raises(InputError, match=message) as refusal:
        read_problems(path)
    assert str(path) in str(refusal.value)


def test_missing_files_and_unknown_fields(tmp_path):
    with pytest.raises(InputError, match=r"nothing\.csv: No such file"):
        read_problems(tmp_path / "nothing.csv")
    with pytest.raises(InputError, match="folder without splits"):
        read_problems(tmp_path)
    with pytest.raises(InputError, match="unknown field 'question'"):
        read_problems(tmp_path, fields={"question": "q"})


def peak_memory(function):
    tracemalloc.start()
    try:
        return function(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("start", ["", "text,equation\n", GOOD_LINE + '{"text": "', '{"text": "', '[{"text": "'])
def test_a_huge_line_is_refused_in_bounded_memory(write, start):
    path = write(gzip.compress(start.encode() + b"1 " * 25_000_000, compresslevel=1))

    def last_error():
        try:
            return read_problems(path)[-1].error
        except InputError as error:
            return str(error)

    error, peak = peak_memory(last_error)
    assert "limit of 1,000,000 characters" in error
    assert peak < 10_000_000


@pytest.mark.parametrize("form", ["text", "csv", "lines", "list"])
def test_memory_does_not_grow_with_the_file(write, form):
    text = "x" * 4000
    record = json.dumps({"text": text})
    content = {
        "text": f"{text}\n" * 1000,
        "csv": "text,equation\n" + f"{text},1+2\n" * 1000,
        "lines": f"{record}\n" * 1000,
        "list": f"[{','.join([record] * 1000)}]",
    }[form]
    path = write(content)
    count, peak = peak_memory(lambda: sum(1 for _ in iter_problems(path, words=False)))
    assert count == 1000
    assert peak < len(content) / 2


@pytest.mark.parametrize(
    "lines",
    [["Zoë has 1\n", "Add 2\n"], ['{"text": "有1个"}\n', '{"text": "Add 2"}\n'], ["text,ans\nAdd 1,1\n", "Add 2,2\n"]],
    ids=["text", "json", "csv"],
)
def test_standard_input_yields_each_line_as_it_arrives(monkeypatch, lines):
    reading, writing = os.pipe()
    os.set_blocking(reading, False)  # reading ahead now ends the stream, where it would hang
    with open(reading) as source, open(writing, "wb", buffering=0) as sink:
        monkeypatch.setattr(sys, "stdin", source)
        problems = iter_problems("-")
        for number, line in enumerate(lines, 1):
            sink.write(line.encode())
            assert next(problems).values == (number,)
