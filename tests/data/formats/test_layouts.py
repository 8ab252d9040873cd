"""Worksheets in columns or with sub-questions, and lines that look like headings or markers but are problems."""

import os
import sys
from fractions import Fraction

import pytest

from esib_fast.data import iter_problems

ADA = "Ada has 12 pears and eats 5. How many are left?"
BEN = "Ben has 3 bags of 4 figs. How many figs?"


@pytest.mark.parametrize(
    ("line", "values"),
    [
        ("15% of 80", (Fraction(3, 20), 80)),
        ("Twelve divided by four", (12, 4)),
        ("Half of ninety", (Fraction(1, 2), 90)),
        ("2/3 of 60", (Fraction(2, 3), 60)),
        ("Nine squared", (9,)),
        ("The sum of eight and six", (8, 6)),
        ("7 less than 20", (7, 20)),
        ("Area of a 7 by 9 rectangle", (7, 9)),
        ("十二除以四", (12, 4)),
    ],
)
@pytest.mark.parametrize("place", [0, 1, 2])
def test_a_short_problem_is_no_heading_and_no_start_of_the_next(read, line, values, place):
    lines, expected = [ADA, BEN], [(12, 5), (3, 4)]
    lines.insert(place, line)
    expected.insert(place, values)
    assert [problem.values for problem in read("\n".join(lines))] == expected


@pytest.mark.parametrize(
    "text",
    ["{} - 3 is what?", "{} - 1 equals how much, if 2 more are taken?", "{} – 3 ist was?", "{}: 8 is what ratio?"],
)
@pytest.mark.parametrize("header", ["", "text\n"])
def test_a_drill_that_counts_up_has_no_markers(read, text, header):
    texts = [text.format(number) for number in (5, 6, 7)]
    assert [problem.text for problem in read(header + "\n".join(texts))] == texts


def test_markers_before_stories_that_open_with_a_number(read):
    page = "1 - 12 boys share 36 figs. How many each?\n2 - 5 girls share 10 figs. How many each?"
    assert [problem.values for problem in read(page)] == [(12, 36), (5, 10)]


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ("1. What is 3 plus 4?    2. What is 5 plus 6?\n3. What is 7 plus 1?", {"1": (3, 4), "2": (5, 6), "3": (7, 1)}),
        (
            "1) Add 3 and 4.\t3) Add 5 and 6.\n2) Add 7 and 1.\t4) Add 9 and 2.",
            {"1": (3, 4), "3": (5, 6), "2": (7, 1), "4": (9, 2)},
        ),
        ("1. 3 + 4 = ___   2. 5 + 6 = ___   3. 7 + 1 = ___", {"1": (3, 4), "2": (5, 6), "3": (7, 1)}),
        ("1. What is 3 plus 4? 2. What is 5 plus 6?", {"1": (3, 4), "2": (5, 6)}),
        (
            "1. Ada has 12 pears and     2. Ben has 3 bags\n"
            "   eats 5. How many now?       of 4 figs. How\n"
            "                               many figs?\n"
            "3. Add 7 and 1.",
            {"1": (12, 5), "2": (3, 4), "3": (7, 1)},
        ),
        ("1. Al has 3 and Bo has  2. How many?\n2. Let y = 3. What is y + 4?", {"1": (3, 2), "2": (3, 4)}),
        (
            "1. Ada has 12 pears.\na) She eats 5. How many are left?\nb) She buys 3. How many has she?\n2. " + BEN,
            {"1a": (12, 5), "1b": (12, 3), "2": (3, 4)},
        ),
        (
            "1. Ada has 12 pears.\n\n   (i) She eats 5. How many\n   are left?\n\n   (ii) She buys 3. How many now?",
            {"1i": (12, 5), "1ii": (12, 3)},
        ),
        ("Ada has 12 pears.\na. She eats 5. How many now?\nb. She buys 3. How many now?", {"1": (12, 5), "2": (12, 3)}),
        ("4. Ada has 12 pears. (a) How many after 5 go? (b) How many with 3 more?", {"4a": (12, 5), "4b": (12, 3)}),
        ("1. Work out:\na) 3 + 4\nb) 5 + 6\n2. " + BEN, {"1a": (3, 4), "1b": (5, 6), "2": (3, 4)}),
        ("1. a) What is 3 plus 4?\n   b) What is 5 plus 6?", {"1a": (3, 4), "1b": (5, 6)}),
        ("1. Find 3 times each of these:\na) 50\nb) 80", {"1a": (3, 50), "1b": (3, 80)}),
        ("1、小明有12个梨。\n（1）吃了5个，还剩几个？\n（2）又买3个，共几个？", {"1(1)": (12, 5), "1(2)": (12, 3)}),
        ("1. Ada buys:\na) 3 pears\nb) 4 figs\nHow many fruits?\n2. " + BEN, {"1": (3, 4), "2": (3, 4)}),
        (f"Worksheet 3\na) {ADA}\nb) {BEN}", {"a": (12, 5), "b": (3, 4)}),
        ("Ada has 12 pears. (1) How many after 5 go? (2) How many now?", {"1": (12, 1, 5, 2)}),
    ],
)
def test_several_problems_to_a_line_or_a_story(read, page, expected):
    assert {problem.id: problem.values for problem in read(page)} == expected


@pytest.mark.parametrize("labels", ["A) B)", "(A) (B)", "4a) 4b)", "4(a) 4(b)", "4.1 4.2", "- -", "(1) (2)", "① ②"])
def test_other_labels_of_parts(read, labels):
    first, second = labels.split()
    lines = ["4. Ada has 12 pears.", f"{first} She eats 5. How many now?", f"{second} She buys 3. How many now?"]
    assert [problem.values for problem in read("\n".join([*lines, f"5. {BEN}"]))] == [(12, 5), (12, 3), (3, 4)]
    assert [problem.values for problem in read("\n".join(lines[:2]))] == [(12, 5)]


def test_lettered_columns(read):
    page = "a) What is 3 plus 4?     b) What is 5 plus 6?\nc) What is 7 plus 1?"
    assert {problem.id: problem.values for problem in read(page)} == {"a": (3, 4), "b": (5, 6), "c": (7, 1)}


def test_each_part_has_its_own_answer(read):
    page = "1. Ada has 12 pears.\na) She eats 5. How many now?\n{}b) She buys 3. How many now?\nAnswer: {}\n"
    assert [problem.answers for problem in read(page.format("Answer: 7\n", 15))] == [(7,), (15,)]
    assert [problem.answers for problem in read(page.format("", "7, 15"))] == [(), ()]


def test_columns_on_a_pipe_are_read_as_they_arrive(monkeypatch):
    reading, writing = os.pipe()
    with open(reading) as source, open(writing, "wb", buffering=0) as sink:
        monkeypatch.setattr(sys, "stdin", source)
        problems = iter_problems("-")
        sink.write(b"1. What is 3 plus 4?    2. What is 5 plus 6?\n")
        assert [next(problems).values, next(problems).values] == [(3, 4), (5, 6)]
