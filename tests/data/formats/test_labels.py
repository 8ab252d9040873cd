"""Stated answers that are no numbers, and labels as GSM8K, ASDiv, Dolphin and MathQA write them."""

import json
import time
from fractions import Fraction

import pytest

from esib_fast.algebra import gold_agrees, to_infix
from esib_fast.data import make_problem, read_problems


def label(problem):
    assert problem.error is None
    return "; ".join(to_infix(equation, problem.values) for equation in problem.equations)


@pytest.mark.parametrize(
    ("stated", "answers"),
    [
        (r"\frac{3}{4}", "3/4"),
        (r"$\boxed{18}$", "18"),
        (r"\(-2\dfrac{1}{2}\)", "-5/2"),
        (r"\boxed{\$1{,}200}", "1200"),
        (r"12 \text{ apples}", "12"),
        (r"25\%", "1/4"),
        (r"x = \frac12, y = 3", "1/2 3"),
        (r"\{2, 3\}", "2 3"),
        (r"Half of $3$ is $\boxed{\frac{3}{2}}$, as claimed.", "3/2"),
        ("She has 3, then 4.\n#### 1,200", "1200"),
        ("12 (quarters)", "12"),
        ("5 (dozens)", "5"),
        ("4 (third graders); 2 ( half-gallons)", "4 2"),
        ("8 (km/hour); 128 (sq. ft); 3 (6-packs)", "8 128 3"),
        ("47; 48; 49", "47 48 49"),
        ("{26; 38}", "26 38"),
        ("(26, 38)", "26 38"),
        ("24; 26 or -26; -24", "24 26 -26 -24"),
        ("{1/2; 3} or {-3; -1/2}", "1/2 3 -3 -1/2"),
        ("1/3|0.333", "1/3"),
        ("6th", "6"),
        ("$45k", "45000"),
        ("2 lakh", "200000"),
        ("6 degrees below zero", "-6"),
        ("三块五", "7/2"),
        ("5:6", "5/6"),
        ("120:45", "8/3"),
        ("808-432", "376"),
        ("-4", "-4"),
        ("1e-05", "1/100000"),
        ("2 and 3", "2 3"),
        ("Rs 50", "50"),
    ],
)
def test_answers(stated, answers):
    problem = make_problem("How many?", answer=stated)
    assert (problem.error, problem.answers) == (None, tuple(map(Fraction, answers.split())))


NO_NUMBERS = {
    "a number with a letter": "2.5M | 45k",
    "a time": "3:45 | 03:05 | 10:30 am | 10.30 P.M. | 1:05:30 | 3：45 | 2:30 hours | 3点45分 | x = 3:45 | 5; 3:45",
    "a range": "4-6 | 10-12 days | 4 – 6 | $4-$6 | 10%-12% | 1.5-2 kg | 4 to 6 | between 4 and 6 | 5cm-7cm | 4到6个",
    "a date": "12/25/2020 | 2021-03-04 | 3/4/21 | 25.12.2020 | 5-Dec | 5 March | March 5, 2021 | 3rd of May | 3月4日",
    "a range,": "4-6 (days) | 4~6 | 1/2-3/4 | 3 1/2-4 | -5--3 | 1,000-1,500",
    "a range of": "1990-95 | 2021-03 | 9:00-10:30",
    "a remainder": "3 r2 | 7 R 1 | 7 remainder 1 | 3……2 | 3余2",
    "a name": "Mrs. Hilt | Yes | Vendor 2 | B",
    "a mixed number": "1-1/2",
    "different numbers": "3|4",
    "too wide": "########",
}


@pytest.mark.parametrize(
    ("stated", "cause"), [(stated, cause) for cause, listed in NO_NUMBERS.items() for stated in listed.split(" | ")]
)
def test_answers_that_are_no_numbers(stated, cause):
    problem = make_problem("Add 1 and 2", "1+2=3", stated)
    assert problem.error.startswith("answer: ")
    assert cause in problem.error
    assert problem.answers == ()


@pytest.mark.parametrize(
    ("text", "equation", "stated", "answer"),
    [
        ("Find the ratio.", None, "7:12", "7/12"),
        ("Find it.", "14:24=7:12", "7:12", "7/12"),
        ("Find", "2-5", "2-5", "-3"),
    ],
)
def test_a_doubtful_answer_stands_where_the_record_confirms_it(text, equation, stated, answer):
    problem = make_problem(text, equation, stated)
    assert (problem.error, problem.answers) == (None, (Fraction(answer),))


@pytest.mark.parametrize(
    ("text", "solution", "written"),
    [
        ("48 and half", "48/2 = <<48/2=24>>24\n<<48+24=72>>72 in all\n#### 72", "x = 48 + 48 / 2"),
        ("5, 3, 2", "<<5*3=15>>, <<15=15>>, <<15-2=13>>, <<13+15=28>>\n#### 28", "x = 5 * 3 - 2 + 5 * 3"),
        ("2, 3 and 6", "<<2*3=6>>\n<<6+6=12>>\n#### 12", "x = 2 * 3 + 6"),
        ("$1,200, 15, 4", "She has $1,200 + $15 = $1,215\n1215 cans x 4 = 4860.\n#### 4,860", "x = (1200 + 15) * 4"),
        ("20% of 50", "<<50*20*.01=10>>\n#### 10", "x = 50 * 0.2"),
        ("10 by 3, 6", "<<10/3=3.33>>\n<<3.33*6=19.98>>\n#### 19.98", "x = 3.33 * 6"),
        ("9, 4, 2", "<<9-4=5>>\nCheck: <<5+4=9>>\n#### 5", "x = 9 - 4"),
        ("9, 4", "<<9//4=2>>\n#### 2", "x = floor(9 / 4)"),
        ("9, 4", "<<9/4=2.25>>, so three\n#### 3", ""),
        ("9, 4", "2x = 10, so x = <<5=5>>5\n#### 5", ""),
        ("9, 4", "<<9-4=6>>\n#### 6", ""),
        ("1", "".join(f"<<{2**n}+{2**n}={2 ** (n + 1)}>>" for n in range(60)) + f"#### {2**60}", ""),
    ],
    ids=lambda value: value[:20],
)
def test_worked_solutions(text, solution, written):
    problem = make_problem(text, answer=solution)
    assert label(problem) == written
    assert problem.answers == (Fraction(solution.split()[-1].replace(",", "")),)


@pytest.mark.parametrize(
    ("equation", "answer", "written"),
    [
        ("9+9+5=23; 23-7=16", "16 (dollars)", "x = 9 + 9 + 5 - 7"),
        ("9+5=14\n14*2=28", None, "x = (9 + 5) * 2"),
        ("9+5=14; 14:7", "2", "x = (9 + 5) / 7"),
        ("9 (kg)*1000 (g/kg) = 9000 (g); 9000/5 = 1800 g", "1800", "x = 9 * 1000 / 5"),
        ("9:5=36:20", "20", "x = 5 * 36 / 9"),
        ("9:5=36:20", "36", "x = 9 * 20 / 5"),
        ("j:Jack's age; (j+5)+j=9", "2", "j + 5 + j = 9"),
        ("x:One number; y:The other; x+y=14; x:y=9:5", "9; 5", "x + y = 14; x / y = 9 / 5"),
        ("2(w)=10", "5", "2 * w = 10"),
        ("unkn: x,y\r\nequ: x+y=9\r\nequ: x-y=5", "{7; 2}", "x + y = 9; x - y = 5"),
        ("unkn: x,y equ: x+y=9 equ: x-y=5", "7; 2", "x + y = 9; x - y = 5"),
        (["unkn: m, n", "equ: m*n=624", "equ: n=m+2"], "24; 26 or -26; -24", "m * n = 624; n = m + 2"),
        (["-", "9", "5"], 4, "x = 9 - 5"),
        ("= + x 5 9", 4, "x + 5 = 9"),
        ("divide(add(n0, 3), const_100)", 0.12, "x = (9 + 3) / 100"),
        ("multiply(n2,n3)|divide(#0,const_100)|add(#1,n1)|", 21, "x = 0.2 * 80 + 5"),
        ("- N0 N1", 4, "x = 9 - 5"),
        ("n1+n2=9; n1=5", "5; 4", "n1 + n2 = 9; n1 = 5"),
    ],
    ids=str,
)
def test_labels(equation, answer, written):
    problem = make_problem("Two boys have 9 and 5, and 20 % of 80", equation, answer)
    assert label(problem) == written
    assert gold_agrees(problem.equations, problem.values, problem.answers)


def test_numbered_operands_take_the_listed_numbers(read):
    [problem] = read(json.dumps({"text": "Take four from 9", "numbers": [4, 9], "equation": "subtract(n1, n0)"}))
    assert label(problem) == "x = 9 - 4"


@pytest.mark.parametrize(
    ("equation", "cause"),
    [
        ("1, 2, 3", "a sequence"),
        ("2*2=4(Ann) > 3(Bo)", "a comparison"),
        ("1+1=2; 2+2=4", "none of its steps gives the answer"),
        ("add(n0, n7)", "number 7, which is not in the text"),
    ],
)
def test_a_label_that_is_no_equation_keeps_its_answer(equation, cause):
    problem = make_problem("Of 27 and 4", equation, "3 (pens)")
    assert cause in problem.error
    assert (problem.text_error, problem.answers) == (None, (3,))


@pytest.mark.parametrize(
    "piece",
    [
        "1",
        "1 ",
        " ",
        "1/",
        "1=",
        "1 (a",
        "a:b",
        "<<",
        "{",
        "{1},",
        r"\boxed{",
        "1 a",
        "add(",
        "&#",
        "1 234 ",
        "1.",
        "gcd(1,",
        "1 mod",
        "1%",
        "/1=1 r1;",
    ],
)
def test_long_runs_of_one_piece_are_read_quickly(piece):
    run = (piece * 9900)[:9900]
    start = time.process_time()
    make_problem(run, run, run)
    make_problem("Add 1", f"1{run}=1", f"1{run}=1\n#### 1")
    assert time.process_time() - start < 1


def test_gsm8k(data_folder):
    problems = read_problems(data_folder / "gsm8k/test.jsonl")
    assert all(len(problem.answers) == 1 and not problem.error for problem in problems)
    labelled = [problem for problem in problems if problem.equations]
    assert all(gold_agrees(problem.equations, problem.values, problem.answers) for problem in labelled)
    assert len(labelled) >= 1250
