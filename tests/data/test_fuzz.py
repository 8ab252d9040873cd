"""Seeded fuzzing: any text or file gives a result or an `InputError`, never another exception."""

import json
import random
from fractions import Fraction
from itertools import pairwise

import pytest

from esib_fast.data import canonical_record, find_quantities, make_problem, read_problems
from esib_fast.data.check import check_problems
from esib_fast.errors import InputError

PIECES = [
    *"0123456789.,/-()%‰½²$€' \u00a0\n:^e*０．％٣①İ零〇一二两三十百千万亿点半折成又负个第倍a",
    *[
        "000",
        "12",
        "分之",
        "零下",
        "千米",
        " and ",
        " a ",
        "one ",
        "twenty",
        "-five",
        " hundred ",
        " million",
        " third",
    ],
    *["half ", " quarters ", "dozen", " point ", "percent", "negative ", "minus ", "twice", "once ", "zero ", "m", "x"],
]
SEEDS = [
    b'id,text,equation,answer\n1,"Add 1, 2",x=1+2,3\n2,Halve 1.5,"x+y=1;x=y",0.5\n',
    "text;equation;answer\n有2,5个;1,250*2;2,5\nAdd 1.250;;1.250\n".encode("gb18030"),
    "Question\tNumbers\tEquation\nAdd number0 % number1\t3 4\t/ number0 * number1 0.01\n".encode("utf-16"),
    b'[{"text": "Add 1", "equation": ["x=1"], "ans": [1.5, "2/3"]},\n {"question": "b", "body": "a", "id": 4}]',
    b'{"text": {"0": "Add 1", "1": "b"}, "ans": [1, 2]}{"columns": ["text"], "data": [["a"]]}',
    b'<?xml version="1.0"?><a><p id="1"><Body>Add 1</Body><Question>Sum?</Question></p></a>',
    b"Week 2\n1. Ann has 3 and\n  buys 4. How many?\nAnswer: 7\n\n2.\nAdd 5.\n",
    b"What is 1 + 2?\t3\n7\tWhat is 3 + 4?\t7\n",
    b'{"data": [{"text": "Add 1"}], "n": 1}',
    b'{"text": "a 5 b", "numbers": [{"token": [1], "value": "5"}], "expr": [[0, "X_0 N_0 C_2 * ="]]}\n{"text": "c"}\n',
]


def test_spans_are_ordered_and_inside_the_text():
    generator = random.Random(0)
    for _ in range(15_000):
        text = "".join(generator.choices(PIECES, k=generator.randint(1, 10)))
        for words in (False, True):
            quantities = find_quantities(text, words)
            assert all(type(found.value) is Fraction for found in quantities), text
            assert all(0 <= found.start < found.end <= len(text) for found in quantities), text
            assert all(left.end <= right.start for left, right in pairwise(quantities)), text


@pytest.mark.parametrize(
    "piece", ["1,", "1,000", "1.", "1 000", "1/", "(", "一", "十分之", "1万", "one ", "a-", "a1", "-", "²"]
)
def test_the_longest_texts_of_one_piece(piece):
    problem = make_problem((piece * 10_000)[:10_000])
    assert problem.error is None or "limit" in problem.error


def spell(number):
    units = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
    for size, name in (10**6, "million"), (1000, "thousand"), (100, "hundred"):
        if number >= size:
            rest = number % size
            return f"{spell(number // size)} {name}" + (f"{' and' * (rest < 100)} {spell(rest)}" if rest else "")
    if number < 20:
        return f"{units} seventeen eighteen nineteen".split()[number]
    tens = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"][number // 10 - 2]
    return f"{tens}-{spell(number % 10)}" if number % 10 else tens


def spell_chinese(number):
    for size, name in (10**8, "亿"), (10**4, "万"), (1000, "千"), (100, "百"), (10, "十"):
        if number >= size:
            rest = number % size
            return (
                spell_chinese(number // size)
                + name
                + ("零" * (rest < size // 10) + spell_chinese(rest) if rest else "")
            )
    return "零一二三四五六七八九"[number]


def test_any_whole_number_is_read_in_every_spelling():
    generator = random.Random(1)
    for _ in range(1000):
        number = 2 + int("".join(generator.choices("0001234567890", k=generator.randint(1, 9))))
        for text in f"Buy {number:,} pens", f"Buy {spell(number)} pens", f"买{spell_chinese(number)}个":
            assert [found.value for found in find_quantities(text)] == [number], text


def test_damaged_files(write):
    generator = random.Random(2)
    read = 0
    for _ in range(1500):
        content = bytearray(generator.choice(SEEDS))
        for _ in range(generator.randint(1, 4)):
            at, other = generator.randrange(len(content)), generator.randrange(len(content))
            inserted = [
                b"",
                content[other : other + 6],
                generator.randbytes(1),
                generator.choice(b'",;\n[]{}0').to_bytes(),
            ]
            content[at : at + generator.randint(0, 3)] = generator.choice(inserted)
        try:
            problems = read_problems(write(bytes(content)))
        except InputError:
            continue
        read += 1
        assert check_problems(problems).records == len(problems)
        assert json.dumps([canonical_record(problem) for problem in problems], ensure_ascii=False).encode()
    assert read > 300
