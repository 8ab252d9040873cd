"""`esib-fast report` on the files of `evaluate --predictions`."""

import csv
import shutil
from pathlib import Path

import pytest
from report_pages import MARKUP, prediction

from esib_fast import Solver
from esib_fast.data import read_problems
from esib_fast.saved.predictions import read_predictions_file
from esib_fast.solving.predictions_file import write_predictions

RELEASE = Path(__file__).parents[1] / "saved/2fa7a71"


def write(name, lines):
    write_predictions(Path(name), [{key: value for key, value in one.items() if key != "vector"} for one in lines])
    return name


def topics(right, **changes):
    """Ten problems of chapter 10, and then ten of chapter 2."""
    lines = (prediction(id=str(i), text=f"Problem {i}.", right=i in right, **changes) for i in range(20))
    return [{"chapter": 10 if i < 10 else 2, "page": i, "answer": 7 + i % 2} | one for i, one in enumerate(lines)]


def test_what_evaluate_writes_reads_alike_in_both_formats(report):
    solver = Solver.from_pretrained(RELEASE / "esib", "cpu")
    rows = [{"question": one.text, "answer": "41"} for one in read_problems(RELEASE / "valid.jsonl")[:6]]
    rows += [{"question": "=Why?", "answer": "-2.5"}, {"question": "Add 1 and 2.", "answer": "3:45"}]
    rows = [row | {"topic": ["-a", "b;\n"][i % 2], "size": i, "right": True} for i, row in enumerate(rows)]
    for name in "a.jsonl", "a.csv":
        scores = solver.evaluate(rows, strategy="both", perturb="all", predictions=name)
    from_json, from_csv = (read_predictions_file(Path(name)) for name in ("a.jsonl", "a.csv"))
    for line in from_json:
        line.vector = None
    assert from_json == from_csv
    assert [*from_csv[0].columns] == ["answer", "topic", "input_size", "input_right"]
    words = report("a.csv").words
    assert Path("a.html").exists()
    assert "Predictions of esib for 8 problems" in words
    for strategy, own in ("paper", scores), ("pooled", scores["pooled"]):
        assert f"{strategy} 8 {round(8 * own['answer_accuracy'])} {own['answer_accuracy']:.1%}" in words
    own = scores["perturbed"]["distractor"]
    shares = "{accuracy_before:.1%} {answer_accuracy:.1%} {low:.1%} to {high:.1%}".format(**own)
    assert f"distractor {own['problems']} {shares} {own['flipped']} {own['lost']} {own['gained']}" in words


def test_two_models_are_compared_on_one_file_and_by_topic(report):
    old = [{key: value for key, value in one.items() if key != "chapter"} for one in topics(range(10), model="old")]
    page = report(write("a.jsonl", old), write("b.csv", topics(range(1, 20), model="new")[::-1]))
    assert page.title == "a.jsonl vs b.csv"
    assert page.headings[1:] == ["By chapter", "Wrong answers", "Settings that differ"]
    assert "b.csv paper 20 50.0% 95.0% 10 1 +45.0" in page.words
    assert page.words.index(" 2 10 0.0% 100.0% +100.0") < page.words.index(" 10 10 100.0% 90.0% -10.0")
    assert "Lost by b.csv 1 Problem Gold Predicted Confidence 0 Problem 0. page: 0 chapter: 10" in page.words
    assert "Gained by b.csv 10" in page.words
    assert page.words.endswith("model old new")


def test_by_names_the_columns(report, cli):
    page = report(write("a.jsonl", topics(range(5))), "--by", "page", "--by", "size")
    assert "By page, size" in page.headings
    assert "size Problems Right 95% interval 1 20 25.0% 11.2% to 46.9%" in page.words
    assert "no column 'topic'; there are chapter, page, answer, size" in cli("report", "a.jsonl", "--by", "topic")[2]


def test_a_topic_is_one_however_it_is_typed(report):
    typed = ["Take away", "Take away", "take  away", "Money", "MONEY"] * 4
    lines = [one | {"chapter": topic} for one, topic in zip(topics(range(10)), typed, strict=True)]
    words = report(write("a.jsonl", lines)).words
    assert "Money 8 50.0%" in words
    assert "Take away 12 50.0%" in words


def test_only_what_both_have_met_is_compared_under_a_perturbation(report):
    def side(right, other_text):
        lines = topics(range(20))
        for i, one in enumerate(lines[:11]):
            text = other_text if i == 10 else f"Changed {i}."
            one["perturbed"] = {"names": {"text": text, "equations": [], "answers": [], "right": i < right}}
        return lines

    assert "names 10 20.0% 70.0% +50.0" in report(write("a.csv", side(2, "A")), write("b.csv", side(7, "B"))).words


def test_sure_wrong_answers_come_first(report):
    cases = {
        "No key.": {"confidence": 0.99, "gold_answers": [], "gold_error": "answer: unreadable"},
        "In doubt.": {"confidence": 0.98, "unsure": True},
        "Refused.": {"confidence": None, "answers": [], "error": "the text has no numbers"},
        "Sure.": {"confidence": 0.85},
        "Misprint.": {"confidence": 0.9, "equations": ["x = 3 + 4"], "answers": [7], "gold_answers": [17]},
    }
    lines = [prediction(text=text, **changes) for text, changes in cases.items()]
    words = report(write("a.jsonl", lines)).words
    order = ["is sure 2", "Misprint.", "the key's own equation", "Sure.", "is unsure 1", "In doubt."]
    order += ["no answer 1", "Refused.", "to compare with 1", "No key."]
    assert sorted(order, key=words.index) == order

    lines[3]["answers"] = [13]
    words = report("a.jsonl", write("b.jsonl", lines)).words
    order = ["sure of the same answer 1", "Misprint.", "all have wrong 3", "In doubt.", "Sure.", "Refused.", "No key."]
    assert sorted(order, key=words.index) == order


def test_a_table_that_a_spreadsheet_has_saved_with_a_new_column(report):
    with open(write("a.csv", topics(range(5))), encoding="utf-8-sig", newline="") as file:
        names, *rows = csv.reader(file)
    rows = [[*(cell.upper() if cell.isalpha() and cell != "test" else cell for cell in row), "x"] for row in rows]
    rows[0][-1] = ""
    with open("a.csv", "w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=";").writerows([[*names, "unit"], *rows, [""] * 3])
    words = report("a.csv").words
    assert " x 19 21.1%" in words
    assert "(none) 1 100.0%" in words


def test_a_column_may_have_the_name_of_a_rare_field(report):
    lines = [{"perturbed": "yes" if i % 2 else "no"} | one for i, one in enumerate(topics(range(5)))]
    assert "By perturbed, chapter" in report(write("a.jsonl", lines)).headings


def test_columns_stay_text(report):
    changed = {MARKUP: {"text": MARKUP, "equations": [MARKUP], "answers": [MARKUP], "right": False}}
    lines = topics(range(10), model=MARKUP, doubts=[MARKUP], perturbed=changed)
    lines = [{MARKUP: MARKUP + "ab"[i % 2]} | one for i, one in enumerate(lines)]
    first = write(MARKUP.replace("/", "") + ".jsonl", lines)
    for page in (report(*files, "--by", MARKUP) for files in ([first], [first, write("b.jsonl", topics(range(20)))])):
        assert f"By {MARKUP}" in page.headings
        assert f"{MARKUP}: {MARKUP}a" in page.text
        assert not page.all("script")
        assert all(image["src"].startswith("data:") for image in page.all("img"))


def test_an_earlier_release_is_compared_with_its_own_predictions(report):
    shutil.copy(RELEASE / "esib/predictions.jsonl", "old.jsonl")
    assert "with 0 gained and 0 lost" in report(RELEASE / "esib", "old.jsonl", "--split", "valid").words
    assert "for 28 problems" in report("old.jsonl", "--split", "valid").words


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("a.jsonl", lambda _: b"", "a.jsonl holds no predictions; `esib-fast evaluate --predictions"),
        ("a.jsonl", lambda _: b'{"text": "Add 3 and 4.", "answer": 7}\n', "holds no predictions"),
        ("a.csv", lambda _: b"\x89PNG\xff\x00", "holds no predictions"),
        ("a.jsonl", lambda old: old[:-20], "a.jsonl, line 20 is not JSON"),
        ("a.csv", lambda old: old + b"1,2\n", "a.csv, line 22 has 2 cells"),
        ("a.csv", lambda old: old.replace(b"True", b"yes"), "a.csv, line 2 is damaged"),
        ("a.csv", lambda old: old.replace(b"Problem", b"\xe9"), "not in UTF-8"),
    ],
    ids=["empty", "problems", "binary", "cut", "cells", "verdict", "encoding"],
)
def test_another_file_is_refused(cli, tmp_path, name, change, message):
    path = write(tmp_path / name, topics(range(5)))
    path.write_bytes(change(path.read_bytes()))
    status, _, errors = cli("report", path)
    assert (status, message in errors) == (2, True), errors
    assert list(tmp_path.iterdir()) == [path]
