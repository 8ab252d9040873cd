"""Which field holds what: copies with masks, a story and its question, and names that are vague or unknown."""

import csv
import io
import json

import pytest

from esib_fast.algebra import gold_agrees
from esib_fast.data import canonical_record, read_problems, read_rows
from esib_fast.data.check import check_problems
from esib_fast.errors import InputError

TEXT = "Ann has 3 pears and buys 4. How many now?"


@pytest.fixture(params=["json", "csv", "rows", "xml"])
def one(request, read):
    """Reads a single record, in each format."""

    def read_one(record):
        if request.param == "rows":
            return read_rows([record])[0]
        table = io.StringIO()
        csv.writer(table).writerows([record, record.values()])
        elements = "".join(f"<{name}>{value}</{name}>" for name, value in record.items())
        forms = {"json": json.dumps(record), "csv": table.getvalue(), "xml": f"<set><row>{elements}</row></set>"}
        [problem] = read(forms[request.param])
        return problem

    return read_one


@pytest.mark.parametrize(
    "record",
    [
        {"input": TEXT, "golden": "7"},
        {"query": TEXT, "response": "3 + 4 = 7\n#### 7"},
        {"input": TEXT, "target": 7.0},
        {"instruction": TEXT, "input": "", "output": "7"},
        {"prompt": "Be brief.", "question": TEXT, "answer": 7, "response": "No idea"},
        {"Question": "1", "Problem": TEXT, "Answer": 7},
        {"Question": "Q1.", "Problem": TEXT, "Answer": 7},
        {"Question": "1(a)", "Problem": TEXT, "Answer": 7},
        {"text": "Ann has 3 pears and buys 4.", "question": "How many now?", "answer": 7},
        {"question": "How many now?", "problem": "Ann has 3 pears and buys 4.", "answer": 7},
        {"text": TEXT, "question": "How many now?", "answer": 7},
        {"question": TEXT, "problem": "Ann has 3 pears and buys 4.", "answer": 7},
        {"question": TEXT, "problem": "Addition", "answer": 7},
        {"text": "Ann has temp_a pears and buys temp_b.", "Question": "number0", "question": TEXT, "answer": 7},
    ],
)
def test_the_text_and_the_answer(one, record):
    problem = one(record)
    assert (problem.text, problem.answers, problem.error) == (TEXT, (7,), None)


def test_a_models_response_beside_a_label_is_no_answer(one):
    problem = one({"question": TEXT, "equation": "3+4", "response": "No idea"})
    assert (problem.answers, problem.error) == ((), None)


def test_a_short_text_is_no_item_number(one):
    assert (
        one({"original_text": "化为分数：5.25=．", "segmented_text": "化为 分数 ： 5.25 = ．"}).text
        == "化为分数：5.25=．"
    )


def test_a_prompt_for_all_the_records(read):
    assert [one.text for one in read(json.dumps({"prompt": "Solve.", "items": [{"question": TEXT}]}))] == [TEXT]


def test_a_column_of_item_numbers_is_kept(one):
    assert list(one({"Question": "1", "Problem": TEXT}).columns) == ["Question"]


@pytest.mark.parametrize(
    "record",
    [
        {"Question": "add number0 and number1", "Equation": "+ number0 number1", "text": "temp_a and temp_b"},
        {"question": "add 14 and 9", "equation": "+ 14 9", "text": "temp_a and temp_b"},
        {"Question": "add N_00 and N_01", "Equation": "N_00 + N_01"},
    ],
)
def test_masks_with_their_numbers_listed(one, record):
    problem = one(record | {"Numbers": "14 9"})
    assert problem.text == "add 14 and 9"
    assert gold_agrees(problem.equations, problem.values, (23,))


@pytest.mark.parametrize("text", ["temp_a goats eat", "add number0 and 2", "add NUM and NUM", "add N_00", "有temp_a个"])
def test_a_masked_text_is_not_usable(one, read, text):
    assert "masks such as" in one({"text": text, "equation": "1+2"}).text_error
    assert "masks such as" in read(text)[0].text_error


@pytest.mark.parametrize("text", ["Ade has N500 and spends N200.", "If number1 is 3, what is twice number1?"])
def test_what_only_looks_like_a_mask(one, text):
    assert one({"text": text, "answer": 1}).error is None


@pytest.mark.parametrize(
    ("file", "records", "labelled"), [("deductive/testset_nodup.json", 1000, 1000), ("cmath/cmath_dev.jsonl", 600, 0)]
)
def test_public_files(data_folder, file, records, labelled):
    if not (data_folder / file).is_file():
        pytest.skip(f"{file} is not in the data folder")
    problems = read_problems(data_folder / file)
    report = check_problems(problems)
    assert (report.usable, report.gold_agree) == (records, labelled)
    assert all(problem.answers and "temp_" not in problem.text for problem in problems)


@pytest.mark.parametrize(
    "header",
    ["Topic,Story,Key,Level 1", "Thema,Aufgabe 1,Lösung_2024,3", "c1,c2,c3,c4", "Year 3 topic,Task,2023,Level"],
)
@pytest.mark.parametrize("name", ["sheet.csv", "sheet"])
@pytest.mark.parametrize("delimiter", ",;\t")
def test_a_header_of_unknown_names(read, header, name, delimiter):
    rows = [f"Minus,A shelf has {count} jars and 4 break. How many are whole?,{count - 4},2" for count in (37, 52)]
    content = "\n".join([header, *rows]).replace(",", delimiter)
    with pytest.raises(InputError, match="name it with --field text=NAME"):
        read(content, name)
    fields = {"text": header.split(",")[1]}
    assert [problem.values for problem in read(content, name, fields=fields)] == [(37, 4), (52, 4)]


@pytest.mark.parametrize("header", ["Aufgabe,2024", "Year 3 word task,Key", "Task 1,Key 1"])
def test_unknown_names_above_texts_and_answers(read, header):
    with pytest.raises(InputError, match="name it with --field text=NAME"):
        read(f"{header}\n{TEXT},7\n{TEXT},7\n")


@pytest.mark.parametrize(
    "lines", [["Add 3, 4, 5 and 6", "Add 7, 8, 9 and 1. What is it?"], ["Add 3, then stop", "Add 5, then stop"]]
)
def test_commas_in_sentences_make_no_table(read, lines):
    assert [problem.text for problem in read("\n".join(lines))] == lines


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize(
    ("equation", "read_as"),
    [
        ("add(8,4)", "x = 8 + 4"),
        ("x = multiply(add(8,4),2)", "x = (8 + 4) * 2"),
        ("divide(1.5,250)", "x = 1.5 / 250"),
        ("add(n0,n1)|multiply(#0,2)", "x = (8 + 4) * 2"),
        ("add(2,5, 3)", "x = 2.5 + 3"),
        ("2*(1,5+3)", "x = 2 * (1.5 + 3)"),
    ],
)
def test_the_commas_of_a_call(read, delimiter, equation, read_as):
    [problem] = read(f'text{delimiter}equation\nTake 8 and 4.{delimiter}"{equation}"\n')
    assert canonical_record(problem)["equations"] == [read_as]


def test_a_call_shows_no_habit_of_decimal_commas(read):
    first, second = read('text,equation,answer\nTake 8.,"add(8,4)",12\n"Split 1,250.","1,250/2",\n')
    assert (first.error, second.values) == (None, (1250,))


@pytest.mark.parametrize("rule", "12345")
def test_the_output_of_augment_has_the_rewritten_labels(cli, write, rule):
    out = cli("augment", write("text,equation\nTake 20 and 50.,x+y=20; 2x+4y=50\n"), "--rule", rule)[1]
    written = json.loads(out)
    [problem] = read_problems(write(out, "augmented.jsonl"))
    assert canonical_record(problem)["equations"] == written["augmented"] != written["equations"]
