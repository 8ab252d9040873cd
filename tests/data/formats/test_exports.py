"""Files as other programs and data sets write them: pandas, XML, tables without a header, MathQA and Dolphin."""

import gzip
import json
import tracemalloc

import openpyxl
import pytest

from esib_fast.data import canonical_record, iter_problems, load_dataset, read_problems, read_rows
from esib_fast.data.formats.json_scanner import Scanner
from esib_fast.errors import InputError

NAMES = ["text", "equation", "answer"]
ROWS = [["Mia has 14 stamps, and sells 6. How many now?", "14-6", 8], ["What is half of 5 kg?", "5/2", 2.5]]
OBJECTS = [dict(zip(NAMES, row, strict=True)) for row in ROWS]
EXPECTED = [canonical_record(problem) for problem in read_rows(OBJECTS)]
ORIENTS = {
    "columns": {name: {str(index): row[name] for index, row in enumerate(OBJECTS)} for name in NAMES},
    "text last": {name: {str(index): row[name] for index, row in enumerate(OBJECTS)} for name in NAMES[::-1]},
    "lists": {name: [row[name] for row in OBJECTS] for name in NAMES},
    "index": dict(enumerate(OBJECTS)),
    "split": {"columns": NAMES, "index": [0, 1], "data": ROWS},
    "split without index": {"columns": NAMES, "data": ROWS},
    "table": {"schema": {"fields": [{"name": name} for name in NAMES], "pandas_version": "1.4.0"}, "data": OBJECTS},
    "values": ROWS,
    "values with header": [NAMES, *ROWS],
}


def records(problems):
    return [canonical_record(problem) for problem in problems]


@pytest.mark.parametrize("orient", ORIENTS)
@pytest.mark.parametrize("indent", [None, 2])
def test_each_orient_of_pandas(read, monkeypatch, orient, indent):
    content = json.dumps(ORIENTS[orient], indent=indent)
    assert records(read(content)) == EXPECTED
    # Now the whole is past the limit for one record, and comes in small pieces.
    monkeypatch.setattr("esib_fast.data.formats.decoding.CHUNK", 7)
    monkeypatch.setattr("esib_fast.data.formats.files.CHUNK", 20)
    monkeypatch.setattr("esib_fast.data.formats.json_scanner.MAX_RECORD_LENGTH", 150)
    assert records(read(content)) == EXPECTED


def test_labels_are_ids_and_gaps_stay_in_their_row(read):
    problems = read('{"q": {"a": "Add 1.", "b": "Add 2."}, "answer": {"b": 2, "a": null}}', fields={"text": "q"})
    assert [(problem.id, problem.answers) for problem in problems] == [("a", ()), ("b", (2,))]
    assert [problem.id for problem in read('{"p7": {"text": "Add 1."}, "p9": {"text": "Add 2."}}')] == ["p7", "p9"]
    without_answer, without_text = read('{"text": {"0": "Add 1."}, "answer": {"1": 2}}')
    assert (without_answer.answers, without_text.error) == ((), "the text is empty")
    assert [problem.values for problem in read('{"0": "Add 1.", "1": "Add 2."}')] == [(1,), (2,)]


def test_columns_have_a_limit(read, monkeypatch):
    monkeypatch.setattr("esib_fast.data.formats.json_tables.MAX_COLUMN_CELLS", 5)
    assert len(read(json.dumps(dict(enumerate(OBJECTS * 9))))) == 18
    with pytest.raises(InputError, match="past the limit of 5 cells"):
        read(json.dumps(ORIENTS["columns"]))


@pytest.mark.parametrize(
    "row",
    ["{0}\t{1}\t{2}\n", '"{0}",{1},{2}\n', "{0};{1};{2}\n", "{0} | {1} | {2}\n", "{0}\t{2}\t{1}\n"],
)
def test_a_table_without_a_header(read, caplog, row):
    assert records(read("".join(row.format(*cells) for cells in ROWS))) == EXPECTED
    assert "has no header; took its columns as text, " in caplog.text


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("Add 1 and 2\t3\nAdd 2000 and 125\t2,125\n", [("1", (1, 2), (3,)), ("2", (2000, 125), (2125,))]),
        ("小华有14张邮票，送出6张，还剩多少张？\t8\n", [("1", (14, 6), (8,))]),
        ('What is 1 + 2?,3\n"And 3, plus 4?",7\n', [("1", (1, 2), (3,)), ("2", (3, 4), (7,))]),
        ("7\tWhat is 1 + 2?\t3\n8\tWhat is 3 + 4?\t7\n", [("7", (1, 2), (3,)), ("8", (3, 4), (7,))]),
        ("Week 2\nWhat is 1 + 2?\t3\nWhat is 3 + 4?\t7\n", [("1", (1, 2), (3,)), ("2", (3, 4), (7,))]),
        ('"Add 1\nand 2"\t3e0\nWhat is 3 + 4?\t7\n', [("1", (1, 2), (3,)), ("2", (3, 4), (7,))]),
        (
            "Square 2\t4\nWhat is 3 + 4?\t7\nAdd 1 and 2\t3",
            [("1", (2,), (4,)), ("2", (3, 4), (7,)), ("3", (1, 2), (3,))],
        ),
        ("What is 5?\nWhat is 2?\t2\nWhat is 3?\t3\n", [("1", (5,), ()), ("2", (2,), (2,)), ("3", (3,), (3,))]),
    ],
)
def test_texts_and_answers_without_a_header(read, content, expected):
    assert [(problem.id, problem.values, problem.answers) for problem in read(content)] == expected


def test_a_translated_text_does_not_decide_the_answers_comma(read):
    first, second = read("Was kosten 2 kg zu 2,50 €?\t5\nWie viel ist 2000 und 125?\t2,125\n")
    assert (first.values, first.answers) == ((2, 2.5), (5,))
    assert "2,125 may mean 2125 or 2.1250" in second.error


def test_a_workbook_without_a_header(tmp_path):
    book = openpyxl.Workbook()
    for row in ROWS:
        book.active.append(row)
    book.save(tmp_path / "book.xlsx")
    assert records(read_problems(tmp_path / "book.xlsx")) == EXPECTED


XML = """<?xml version="1.0" encoding="UTF-8" ?>
<Corpus><Title>Samples</Title><ProblemSet>
  <Problem ID="1" Grade="2">
    <Body>Mia has 14 stamps,
      and sells <b>6</b>.</Body>
    <Question>How many now?</Question>
    <Solution-Type>Subtraction</Solution-Type>
    <Answer>8 (stamps)</Answer>
    <Formula>14-6=8</Formula>
  </Problem>
  <!-- halving -->
  <Problem><Body/><Question><![CDATA[What is half]]> of &#53; kg?</Question><Formula>5/2=2.5</Formula></Problem>
</ProblemSet></Corpus>
"""
ATTRIBUTES = "".join('<row text="{}" equation="{}" answer="{}"/>'.format(*row) for row in ROWS)


@pytest.mark.parametrize("content", [XML, "\n" + XML, XML.partition("\n")[2], f"<data>{ATTRIBUTES}</data>"])
def test_xml(read, monkeypatch, content):
    assert records(read(content)) == EXPECTED
    monkeypatch.setattr("esib_fast.data.formats.decoding.CHUNK", 7)
    monkeypatch.setattr("esib_fast.data.formats.files.CHUNK", 60)
    assert records(read(content.encode("utf-16"))) == EXPECTED


def test_a_faulty_xml_record_costs_only_itself(read):
    good, long = "<p1><text>Add 1</text></p1>", f"<p1><text>{'a' * 1_100_000}</text></p1>"
    problems = read("\n".join(["<set>", good, "<p1><txet>Add 2</txet></p1>", long, good, "</set>"]))
    assert [(problem.line, bool(problem.error)) for problem in problems] == [
        (2, False),
        (3, True),
        (4, True),
        (5, False),
    ]
    assert "no field holds the text" in problems[1].error
    assert "limit of 1,000,000" in problems[2].error
    assert [bool(problem.error) for problem in read(f"<set><p1><txet>Add 2</txet></p1>{good}</set>")] == [True, False]


def test_xml_is_streamed(write):
    record = f"<Problem><Question>{'x' * 4000}</Question></Problem>\n"
    read_problems(write(f"<Set>{record}</Set>"))  # imports the parser
    path = write(f"<Set>{record * 1000}</Set>")
    tracemalloc.start()
    try:
        assert sum(1 for _ in iter_problems(path, words=False)) == 1000
        assert tracemalloc.get_traced_memory()[1] < 500 * len(record)
    finally:
        tracemalloc.stop()


def test_xml_may_not_read_another_file(read, write):
    other = write("Add 3 and 4.", "other.txt")
    with pytest.raises(InputError, match="declares entities or refers to another file"):
        read(f'<!DOCTYPE a [<!ENTITY e SYSTEM "{other.as_uri()}">]><a><b><text>&e;</text></b></a>')


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('<!DOCTYPE a [<!ENTITY e "1"><!ENTITY f "&e;&e;">]><a><b><text>&f;</text></b></a>', "declares entities"),
        (XML[:-12], "line 13: invalid XML"),
        (XML.replace("stamps,", "stamps & pens,"), "line 4: invalid XML"),
        ("<a><b><Aufgabe>Nimm 3</Aufgabe><Wert>3</Wert></b></a>", "no field holds the text .*'Aufgabe'"),
        ("<a>" * 1000, "nested too deeply"),
        (gzip.compress(b'<a><b c="' + b"x" * 3_000_000), "limit of 1,000,000"),
        ('{"Aufgabe": {"0": "Nimm 3"}}', "no field holds the text .*'Aufgabe'"),
        ('{"text": ["Add 1", "Add 2"], "answer": [1]}', "'text' and 'answer' differ in length"),
        ('{"data": [["Add 1", 1]]}', "have no names"),
        ('{"text": {"0": "Add 1", "1": "Add 2"', "line 1: invalid JSON"),
        ("What is 1 + 2?\t3\t1\nWhat is 3 + 4?\t7\t2\n", "the table has no header"),
        ('[["x = 1 + 2"], ["x = 3 + 4"]]', "the table has no header"),
    ],
    ids=lambda value: "bytes" if isinstance(value, bytes) else value[:25],
)
def test_refusals(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_two_parallel_lists(write, tmp_path):
    write(json.dumps([row[0] for row in ROWS]), "mwp.json")
    write(json.dumps([[f"x = {row[1]}"] for row in ROWS], indent=4), "eqs.json")
    assert records(read_problems(tmp_path)) == [record | {"answers": []} for record in EXPECTED]
    assert load_dataset(tmp_path).train == read_problems(tmp_path)
    write('[["x = 14 - 6"]]', "eqs.json")
    with pytest.raises(InputError, match=r"eqs\.json ends after 1 entries, and mwp\.json goes on"):
        read_problems(tmp_path)


@pytest.mark.parametrize(
    "record",
    [
        {"text": "add temp_a and temp_b .", "original_text": "add 3 and 4 ."},
        {"Problem": "add 3 and 4 .", "text": "add  temp_a  and  temp_b  .", "problem": "add 3 and 4 ."},
        {"original_text": "add NUM and NUM .", "question": "add 3 and 4 ."},
        {"original_text": "", "text": "add 3 and 4 ."},
        {"original_text": "pls help, 10 points!! add 3 and 4", "text": "add 3 and 4 .", "sources": []},
    ],
)
def test_the_text_that_has_its_numbers_is_taken(read, record):
    table = "\t".join(record) + "\n" + "\t".join(map(str, record.values()))
    for problems in read(json.dumps([record])), read(table), read_rows([record]):
        assert [problem.text for problem in problems] == ["add 3 and 4 ."]


@pytest.mark.parametrize(
    "options",
    ["a ) 6 , b ) 7 , c ) none of these", "a ) rs . 6 , b ) rs . 7", "['a ) 6 %', 'b ) 7 %']", ["A)6", "B)7 days"]],
)
def test_the_fields_of_mathqa(read, options):
    record = {"Problem": "add 3 and 4 .", "options": options, "correct": "b", "annotated_formula": "3 + 4"}
    [problem] = records(read(json.dumps(record)))
    assert (problem["equations"], problem["answers"]) == (["x = 3 + 4"], [7])


@pytest.mark.parametrize("rows", [1001, 1002, 3000])
def test_long_columns_keep_their_cells_and_lines(read, rows):
    texts = [f'Add {number}, "and" [4], \\' for number in range(rows)]
    columns = {"text": dict(enumerate(texts)), "answer": [[1, row] for row in range(rows)], "more": [[[0]]] * rows}
    problems = read(json.dumps(columns, indent=1))
    assert [(problem.line, problem.text) for problem in problems] == list(enumerate(texts, 3))
    assert [problem.answers for problem in problems] == [(1, row) for row in range(rows)]
    split = {"columns": ["text"], "index": list(range(5, rows + 5)), "data": [[text] for text in texts]}
    assert read(json.dumps(split))[-1].id == str(rows + 4)


def test_columns_past_the_limit_are_refused_without_being_parsed(read, monkeypatch):
    monkeypatch.setattr("esib_fast.data.formats.json_tables.MAX_COLUMN_CELLS", 59_000)
    parsed, value = [], Scanner.value
    monkeypatch.setattr(Scanner, "value", lambda *args, **options: parsed.append(1) or value(*args, **options))
    with pytest.raises(InputError, match="past the limit of 59,000 cells"):
        read(json.dumps({"text": dict.fromkeys(range(30_000), "Add 1, 2"), "answer": [[3]] * 30_000}))
    assert len(parsed) < 4000
