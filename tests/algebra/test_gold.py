"""The judge, on gold answers as files write them."""

import copy
import pickle
from fractions import Fraction

import pytest

from esib_fast.algebra import gold_agrees, is_right, parse_equations, parse_number
from esib_fast.algebra.gold import written_form
from esib_fast.data import make_problem, read_problems

# A gold answer, what it takes, and what it does not.
VERDICTS = [
    ("2026", "2026 2026.002", "2024 2026.003 2026.4"),
    ("0", "0", "0.00009"),
    ("0.00009", "0.00009 0.000094", "0 0.0001"),
    ("9e-05", "0.000094", "0"),
    ("33.33", "100/3 33.325 33.339", "33.3249 33.34 -100/3"),
    ("66.66", "200/3", "66.67"),
    ("66.67", "200/3", "66.66"),
    ("-66.66", "-200/3 -66.655", "-66.67 -66.654 200/3"),
    ("33.3", "33.3", "100/3 33.301"),
    ("33.30", "33.304", "100/3"),
    ("5.0", "5", "5.04"),
    ("5.00", "5 5.004", "5.4 5.01"),
    ("0.00", "0.004 -0.004", "0.01 -0.01"),
    ("x1 = $1,202.50", "1202.504", "1202.51"),
    ("2.50 kg", "2.504", "2.54"),
    ("1/4", "0.25", "0.254 25"),
    ("0.5/2", "0.25", "0.254"),
    ("25%", "0.25 25", "0.254 25.4 2.5 2500"),
    (r"25\%", "0.25 25", "0.254"),
    ("25 percent", "0.25 25", "0.254"),
    ("百分之二十五", "0.25 25", "0.254"),
    ("33.33%", "1/3 100/3", "0.3334 33.34"),
    ("33.3%", "1/3 100/3", "0.334"),
    ("33 1/3%", "1/3 100/3", "0.3333"),
    ("0.25", "0.254", "25"),
    ("0.022099999999999998", "0.02214", "0.0222"),
    ("0.250000000000", "0.25", "0.254"),
]


def gold(stated):
    (value,) = make_problem("How many?", answer=stated).answers
    return value


@pytest.mark.parametrize(("stated", "right", "wrong"), VERDICTS)
def test_a_gold_value_is_judged_as_it_was_written(stated, right, wrong):
    value = gold(stated)
    copies = pickle.loads(pickle.dumps(value)), copy.copy(value), copy.deepcopy(value), gold(value)
    for one in value, gold(written_form(value)), *copies:
        assert isinstance(one, Fraction)
        assert (one, hash(one), one < 1e9) == (Fraction(value), hash(Fraction(value)), True)
        assert [text for text in f"{right} {wrong}".split() if is_right(parse_number(text), one)] == right.split()


def test_a_json_number_keeps_its_decimals(tmp_path):
    (path := tmp_path / "two.jsonl").write_text('{"text": "1?", "answer": 33.30}\n{"text": "2?", "answer": [33.3]}\n')
    assert [is_right(Fraction("33.304"), one.answers[0]) for one in read_problems(path)] == [True, False]


@pytest.mark.parametrize(
    ("label", "stated", "agrees"),
    [("x=25; y=3", "25%; 3", True), ("x=0.25; y=25", "25%; 0.25", True), ("x=25; y=3", "25%; 25", False)],
)
def test_each_gold_value_needs_a_value_of_its_own(label, stated, agrees):
    assert gold_agrees(parse_equations(label), (), make_problem("How many?", answer=stated).answers) is agrees
