"""Records whose labels round, or take a remainder or a common divisor."""

import random
from collections import Counter

import openpyxl
import pytest

from esib_fast.algebra import Operation, gold_agrees, system_nodes, to_infix
from esib_fast.data import canonical_record, make_problem, read_problems
from esib_fast.data.augment.numbers import other_numbers

STORY = "Put 56 eggs into boxes of 9. "


def label(problem):
    assert problem.error is None
    assert gold_agrees(problem.equations, problem.values, problem.answers)
    return "; ".join(to_infix(equation, problem.values) for equation in problem.equations)


@pytest.mark.parametrize(
    "equation",
    [
        *(
            "56/9=6 r2",
            "56 ÷ 9 = 6 R 2",
            "56/9 = 6r2",
            "x = 56/9 = 6 remainder 2",
            "56/9=6 rem. 2",
            "56:9=6, remainder 2",
        ),
        *(
            "56/9 = 6 with a remainder of 2",
            "56/9 = 6 with 2 left over",
            "56 (eggs)/9 = 6 boxes r 2 eggs",
            "56/9=6 (r2)",
        ),
        *("56÷9＝6……2", "56÷9=6(盒)余2(个)", r"56 \div 9 = 6 R2"),
    ],
)
def test_the_answer_says_which_result_is_meant(equation):
    labels = [label(make_problem(STORY, equation, answer)) for answer in ("6", "7 (boxes)", "2", "6 r2", "7; 2")]
    assert labels == [
        *("x = floor(56 / 9)", "x = ceil(56 / 9)", "x = 56 mod 9"),
        *("x = floor(56 / 9); y = 56 mod 9", "x = ceil(56 / 9); y = 56 mod 9"),
    ]


@pytest.mark.parametrize(
    ("text", "equation", "answer", "written"),
    [
        ("40 pens, 7 boys. Some are left. How many does each get?", "40/7=5 r5", "5", "x = floor(40 / 7)"),
        ("40 pens, 7 boys. How many are left?", "40/7=5 r5", "5", "x = 40 mod 7"),
        ("40支笔，分给7人，还剩几支？", "40/7=5 r5", "5", "x = 40 mod 7"),
        ("40 pens, 7 boys", "40/7=5 r5", "5; 5", "x = floor(40 / 7); y = 40 mod 7"),
        ("17 people, 7 a car. How many cars?", "17/7=2 r3", "3", "x = ceil(17 / 7)"),
        ("15 and 3", "15/3=5 r0", "5", "x = 15 / 3"),
        ("15 and 3", "15/3=5 r0", "0", "x = 15 mod 3"),
        ("14 and 4", "14/4=3 r2; 4-2=2", "2", "x = 4 - 14 mod 4"),
        ("26 and 5", "26/5=5 r1; 5-1=4", "4", "x = 5 - 26 mod 5"),
        ("13 and 4", "13/4=3 r1; 3+1=4", "4", "x = floor(13 / 4) + 1"),
        ("130, 40 and 50", "130/40=3 r10; 4*50=200", "200", "x = ceil(130 / 40) * 50"),
        ("17 and 5", "17/5=3 r2; 3*4=12", None, "x = floor(17 / 5) * 4"),
        ("4, 32 and 6", "4*32=128; 128/6=21 r2", "2", "x = 4 * 32 mod 6"),
        (STORY, "56/9", "6 remainder 2", "x = floor(56 / 9); y = 56 mod 9"),
        ("72 and 24", "GCD(72;24)=24; 72/24=3", "3", "x = 72 / gcd(72, 24)"),
        ("12 and 15", "LCM[12,15]=60 seconds", None, "x = lcm(12, 15)"),
        (STORY, "56 eggs mod 9 = 2; 2*3=6", "6", "x = 56 mod 9 * 3"),
        (STORY, "=ROUNDUP(56/9;0)", "7", "x = ceil(56 / 9)"),
        (STORY, "= INT(56/9)", "6", "x = floor(56 / 9)"),
        (STORY, ["mod", "56", "9"], "2", "x = 56 mod 9"),
        (STORY, "floor(divide(n0, n1))", "6", "x = floor(56 / 9)"),
        (STORY, "reminder(n0,n1)|max(#0,const_1)|", "2", "x = max(56 mod 9, 1)"),
        (STORY, "56%(4+5)", "2", "x = 56 mod (4 + 5)"),
        ("12 and 15", "LCM of 12 and 15 = 60", "60", "x = lcm(12, 15)"),
        ("20% of 50", "20%50", "10", "x = 0.2 * 50"),
        ("20% of 30 and 20", "20%(30+20)", "10", "x = 0.2 * (30 + 20)"),
    ],
)
def test_labels(text, equation, answer, written):
    problem = make_problem(text, equation, answer)
    assert (label(problem), problem.doubts) == (written, ())
    record = canonical_record(problem)
    assert label(make_problem(text, record["equations"], record["answers"])) == written


@pytest.mark.parametrize(
    ("equation", "answer", "cause"),
    [
        ("56/9=6 r2", None, "state the answer, or write floor, ceil or mod"),
        ("56/9=6 r2", "5", "none of its steps gives the answer"),
        ("56/9=6 r3", "6", "'56/9' is 6 r2, not 6 r3"),
        ("56/9=5 r11", "5", "is 6 r2, not 5 r11"),
        ("56/0=6 r2", "6", "division by zero"),
        ("56/9", "6 r3", "a quotient with a remainder"),
    ],
)
def test_faults(equation, answer, cause):
    assert cause in make_problem(STORY, equation, answer).error


def test_tables(read, tmp_path):
    rows = 'text;equation;answer\n1,5 und 2;LCM[12,15];60\n7,5 und 2;"=MOD(7,5;2)";1,5\n16 und 12;GCD(16,12);4\n'
    assert [*map(label, read(rows))] == ["x = lcm(12, 15)", "x = 7.5 mod 2", "x = gcd(16, 12)"]
    rows = "Question,Numbers,Equation,Answer\nAdd number0 and number1,56 9,+ mod number0 number1 1,3\n"
    assert [*map(label, read(rows))] == ["x = 56 mod 9 + 1"]
    book = openpyxl.Workbook()
    for row in ["text", "equation", "answer"], [STORY, "=ROUNDUP(56/9,0)", 7], [STORY, "=_xlfn.FLOOR.MATH(56/9)", 6]:
        book.active.append(row)
    book.save(tmp_path / "book.xlsx")
    assert [*map(label, read_problems(tmp_path / "book.xlsx"))] == ["x = ceil(56 / 9)", "x = floor(56 / 9)"]


def test_other_numbers_keep_the_point_of_a_problem():
    buses, groups = make_problem("134 go by buses of 41", "ceil(134/41)", 4), make_problem("84, 56", "gcd(84,56)", 28)
    drawn = [[other_numbers(one, random.Random(seed)) for seed in range(150)] for one in (buses, groups)]
    assert all(label(one) for own in drawn for one in own)
    assert min(len({one.text for one in own}) for own in drawn) > 100
    assert all(one.values[0] % one.values[1] for one in drawn[0])
    assert all(one.answers[0] > 1 for one in drawn[1])


def test_asdiv(data_folder):
    problems = read_problems(data_folder / "asdiv/ASDiv.xml")
    agreeing = [one for one in problems if not one.error and gold_agrees(one.equations, one.values, one.answers)]
    assert len(agreeing) >= 2050
    kinds = {"Floor-Division": "floor", "Ceil-Division": "ceil", "Surplus": "mod", "GCD": "gcd", "LCM": "lcm"}
    misread = Counter(
        (one.id, kind)
        for one in agreeing
        if (kind := kinds.get(one.columns["Solution-Type"]))
        and kind not in {node.operator for node in system_nodes(one.equations) if isinstance(node, Operation)}
    )
    assert not misread
