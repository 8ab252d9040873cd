"""Words with two readings: the record decides between them, or names them."""

import json
import random
from fractions import Fraction

import pytest

from esib_fast.algebra import solve_equations
from esib_fast.algebra.gold import written_form
from esib_fast.data import canonical_record, make_problem, read_rows, reread

# A text, the doubtful words, and the numbers of each reading.
TWO_READINGS = [
    ("Mia scored 72 140 and 65 points.", "72 140", "72 140 65", "72140 65"),
    ("Mia scored 65 or 72 140.", "72 140", "65 72 140", "65 72140"),
    ("The jars hold 120,340,560 and 780.", "120,340,560", "120 340 560 780", "120340560 780"),
    ("In room 12 300 chairs stand in 6 rows.", "12 300", "12 300 6", "12300 6"),
    ("Un camión cuesta 36.500 euros y se paga en 5 plazos.", "36.500", "36500 5", "36.5 5"),
    ("Мешок весит 1,125 кг, а всего мешков 8.", "1,125", "1125 8", "1.125 8"),
    ("A van costs €21.750, paid in 6 parts.", "21.750", "21750 6", "21.75 6"),
    ("Die Zahl ist 6,5. Nimm sie 4 Mal.", "6,5", "6.5 4", "6 5 4"),
    ("a tank has 7 , 250 litres for 5 farms .", "7 , 250", "7250 5", "7 250 5"),
    ("Leo has seven quarters and spends 2.", "seven quarters", "7 2", "7/4 2"),
    ("Sam had 30 cards -8 got wet.", "-8", "30 8", "30 -8"),
    ("it is - 6 outside and rises by 9 .", "- 6", "-6 9", "6 9"),
    ("Bo saws 9 1/2-foot boards.", "9 1/2", "9 1/2", "19/2"),
    ("He holds three thousand-euro notes.", "three thousand", "3 1000", "3000"),
    ("Work out 30(2/5).", "30(2/5)", "30 2/5", "152/5"),
    ("Compare 7 and 1/4.", "7 and 1/4", "7 1/4", "29/4"),
    ("Joe had nine big figs -4 were bad.", "-4", "9 4", "9 -4"),
    ("The weights are 120,135,150. Add them.", "120,135,150", "120 135 150", "120135150"),
    ("Of 2O5 pens, 7 are red.", "2O5", "205 7", "2 5 7"),
    ("She has 8k and gives away 300.", "8k", "8000 300", "8 300"),
    ("车价5万元，已付8000元，还差多少元？", "5万", "50000 8000", "5 8000"),
    ("Ann has 40 120 marbles.", "40 120", "40 120", "40120"),
    ("Add 7 to 3 hundreds.", "3 hundreds", "7 300", "7 3"),
    ("He won 5 grand yesterday and spent 200.", "5 grand", "5000 200", "5 200"),
    ("鸡蛋有3打，吃了5个。", "3打", "36 5", "3 5"),
    ("Tiene 2 docenas y come 5.", "2 docenas", "24 5", "2 5"),
    ("30분의 2배", "30분의 2", "30 2", "1/15"),
    ("3만 원으로 4명이 나눕니다.", "3만", "30000 4", "3 4"),
]


def values(listing):
    return tuple(map(Fraction, listing.split()))


@pytest.mark.parametrize(("text", "words", "first", "second"), TWO_READINGS)
def test_a_text_alone_names_the_words(text, words, first, second):
    problem = make_problem(text)
    assert problem.values in (values(first), values(second))
    assert [doubt.partition(" is read as")[0] for doubt in problem.doubts] == [repr(words)]


@pytest.mark.parametrize(("text", "words", "first", "second"), TWO_READINGS)
def test_the_equation_or_the_stated_numbers_decide(text, words, first, second):
    for listing in first, second:
        equation = "x = " + " + ".join(f"({number})" for number in listing.split())
        for problem in make_problem(text, equation), *read_rows([{"text": text, "numbers": listing.split()}]):
            assert (problem.values, problem.doubts) == (values(listing), ())
            assert reread(problem, words=True) == problem


@pytest.mark.parametrize(
    ("answer", "numbers", "doubts"), [(277, "72 140 65", 0), (72075, "72140 65", 0), (1, "72140 65", 1)]
)
def test_the_answer_decides_if_one_reading_gives_it(answer, numbers, doubts):
    problem = make_problem("Mia scored 72 140 and 65 points.", answer=answer)
    assert (problem.values, len(problem.doubts)) == (values(numbers), doubts)


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ("It costs 5 grand less than 9000.", "5000 9000"),
        ("He has 5 grand children and 2 grand pianos.", "5 2"),
        ("사과 12개의 3분의 2는?", "12 2/3"),
        ("原价300打八五折", "300 0.85"),
        ("有3打铅笔，每打12支", "3 12"),
    ],
)
def test_words_whose_neighbours_leave_no_doubt(text, numbers):
    problem = make_problem(text)
    assert (problem.values, problem.doubts) == (values(numbers), ())


@pytest.mark.parametrize("answer", ["3 Dutzend", "2 docenas", "4 phi", "5 sqrt"])
def test_an_answer_keeps_no_number_without_its_factor(answer):
    assert "may change the value" in make_problem("Add 3.", answer=answer).error


def test_a_number_that_begins_with_a_letter():
    assert make_problem("Of l20 pens, 7 are red.").doubts == ("'l20' is read as no number, but may mean 120",)
    assert make_problem("Of l20 pens, 7 are red.", answer=113).values == (120, 7)


def test_the_record_overrules_a_sure_reading_but_not_by_chance():
    assert make_problem("She earns $45k for 3 years.", "45 * 3").values == (45, 3)
    assert make_problem("Of 12 450 eggs, 3 dozen", "3 * 12").values == (12450, 36)
    assert make_problem("She earns $45k at 45.", "45 + 1").values == (45000, 45)


@pytest.mark.parametrize(
    "text",
    [
        "A city of 31 200 people lost 450, and between 1 200 and 1 500 came.",
        "He had 1,250 and 300 more, then $120,500 and 400, then 2,000,000 and 5.",
        "It weighs 3.125 kg at $2.499 for the 5 of them, in a 10k race.",
        "Use a 2 1/2-inch nail, three quarters of a cup, and two and three quarters more.",
        "It went from 4 to -3, and 6 times -2 is -12. If 2k + 3 = 9, what is k?",
        "Sie kauft 2,5 kg für 3,20 €.",
        "产值80万元，增加了12万元，现在是多少万元？",
        "原有4万吨，运走1万吨，运走百分之几？",
    ],
)
def test_clean_text_raises_none(text):
    assert make_problem(text).doubts == ()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("He has 7 million stamps and sells 900.", "7 million"),
        ("Buy 4 dozen and eat 5.", "4 dozen"),
        ("Of 1.5 Billion, 20 go.", "1.5 Billion"),
        ("Half a thousand come in 4 buses, 2 at a time.", "Half a thousand"),
        ("She adds twenty to 6 and 3.", "twenty"),
        ("有三万个，用去20个和30个。", "三万"),
        ("有2万5千个，用去20个。", "2万5千"),
    ],
)
def test_digits_alone_name_what_they_miss(text, words):
    digits = make_problem(text, words=False)
    assert digits.doubts == (f"{words!r} is not read in full without number words",)
    assert reread(digits, words=True) == make_problem(text)
    assert reread(digits, words=False) == digits
    again = reread(make_problem(text), words=False)
    assert again.doubts or again.values == make_problem(text).values


def test_digits_alone_follow_the_label():
    text = "He has 7 million stamps and sells 900."
    for equation, numbers in ("7000000 - 900", "7e6 900"), ("7 * 1000000 - 900", "7 900"):
        problem = make_problem(text, equation, words=False)
        assert (problem.values, problem.doubts) == (values(numbers), ())
    assert make_problem("The three boys have 4 and 5.", "4 + 5", words=False).doubts == ()
    assert make_problem("The three boys have 4 each.", "3 * 4", words=False).doubts


@pytest.mark.parametrize(
    ("text", "equation", "answer", "value", "doubtful"),
    [
        ("Some.", "30(2/5)", None, "152/5", True),
        ("Some.", "30(2/5)", 12, "12", False),
        ("Some.", "30(2/5)", 30.4, "152/5", False),
        ("Some.", "30(2/5)=12", None, "12", False),
        ("Take 2/5 of 30.", "30(2/5)", None, "12", False),
        ("It is 30 2/5 m.", "30(2/5)", None, "152/5", False),
        ("Some.", "1(2/5)", None, "7/5", False),
        ("Some.", "4(3/2)", 6, "6", False),
        ("Some.", "0.1(6)*6", 1, "1", False),
        ("Take 0.5 of 8.", "0.5(8)", None, "4", False),
        ("Some.", "1/2/1/8", None, "1/16", True),
        ("Divide 1/2 by 1/8.", "1/2/1/8", None, "4", False),
        ("Some.", "8 / 4/2", 1, "1", False),
        ("Some.", "3:12+5:20", 0.5, "1/2", False),
    ],
)
def test_equations_with_two_readings(text, equation, answer, value, doubtful):
    problem = make_problem(text, equation, answer)
    assert solve_equations(problem.equations, problem.values).answers == (Fraction(value),)
    assert bool(problem.doubts) == doubtful


def test_a_converted_record_reads_back_the_same(read):
    problems = [make_problem(text, id="a") for text, *_ in TWO_READINGS]
    problems += [make_problem("Some 5.", "30(2/5)", id="a"), make_problem(TWO_READINGS[0][0], "72+140+65", id="a")]
    records = list(map(canonical_record, problems))
    assert ["doubts" in record for record in records] == [True] * (len(records) - 1) + [False]
    assert list(map(canonical_record, read("\n".join(map(json.dumps, records))))) == records
    assert list(map(canonical_record, read_rows(records))) == records


@pytest.mark.parametrize(
    ("equation", "answer"), [(None, "25%"), (None, "33.30"), (None, "1/4"), ("99.91/3 = 33.30", None)]
)
def test_a_converted_answer_keeps_its_spelling(read, equation, answer):
    [problem] = read(json.dumps(canonical_record(make_problem("Some 5.", equation, answer))))
    assert written_form(problem.answers[0]) == (answer or "33.30")


def test_rewritten_words_keep_their_places():
    pieces = [
        *"01259" * 2,
        *" ,.-/()^%klO万千割⁻²½\u200b⏨⟦;",
        "10",
        "250",
        " and ",
        "five ",
        " quarters",
        " mıl",
        " млн",
    ]
    pieces += ["-inch nails", " million", "&#49;", "×", " is ", "das ist ", "$", "元"]
    rng = random.Random(0)
    for _ in range(4000):
        text, equation = ("".join(rng.choices(pieces, k=rng.randint(1, count))) for count in (10, 5))
        problem = make_problem(text, equation, rng.choice([None, 10]), words=rng.random() < 0.5)
        ends = [end for quantity in problem.quantities for end in (quantity.start, quantity.end)]
        assert ends == sorted(ends), text
        assert all(0 <= quantity.start < quantity.end <= len(text) for quantity in problem.quantities), text
