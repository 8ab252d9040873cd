"""The one notion of the same problem, and of the same wording."""

import unicodedata

import pytest

from esib_fast.data import load_dataset
from esib_fast.data.sameness import Wordings, fingerprint, wording_groups

STORY = "Zoë's 5-year-old has $1,200.50 (in cash), and spends 25%. How much is left?"


@pytest.mark.parametrize(
    ("text", "copy"),
    [
        (STORY, STORY.upper()),
        (STORY, unicodedata.normalize("NFD", STORY)),
        (STORY, "zoë 's five year old has $ 1200.5 in cash and spends 25 percent .  how much is left ?"),
        (STORY, "Ｚoës ５–year–old has $1,200.50 — in cash — and spends\u00a025％!\nHow mu\u00adch is left"),
        ("What is (3+4)*5?", "what is [ 3 + 4 ] × 5"),
        ("Take half of 8.", "Take 1/2 of ｅｉｇｈｔ"),
        ("小明有3个苹果，吃了1个。还剩几个？", "小明 有 三 个 苹果, 吃了１个. 还剩几个?"),
    ],
)
def test_copies_are_the_same_problem(text, copy):
    assert fingerprint(text)[:2] == fingerprint(copy)[:2]


def test_other_problems_are_not():
    formulas = (
        "3+4 3*4 3-4 3/4 3^4 34 3.4 3,4 -34 34% 8/2 12/3 (3+4)*5 3+4*5 12/(2*3) 12/2*3 3+-4 x-y x*y x=3 x<3 2² 22"
    )
    texts = [f"What is {formula}?" for formula in formulas.split()]
    texts += [f"12 cm {sign} 4 cm" for sign in "+-*/"] + ["कम 3", "काम 3", "🍎 and 3", "🍌 and 3", "1" * 500, "2" * 500]
    assert len({fingerprint(text).problem for text in texts}) == len(texts)


@pytest.mark.parametrize(
    ("text", "is_twin"),
    [
        ("Tom has 7.5 pears and eats two. How many has Tom now?", True),
        ("mary has 9 pears and eats 1/2 . how many has she now ?", True),
        ("Xiadani has 9 pears and eats 3. How many has Xiadani now?", True),
        ("Tom has 9 pears and buys 3. How many has Tom now?", False),
    ],
)
def test_a_wording_is_the_same_but_for_numbers_and_people(text, is_twin):
    first, other = fingerprint("Tom has 9 pears and eats 3. How many has Tom now?"), fingerprint(text)
    assert first.problem != other.problem
    assert (other in Wordings([first])) == is_twin
    assert wording_groups([first, other]) == [0, 0 if is_twin else 1]


@pytest.mark.parametrize(
    ("text", "twin"),
    [
        ("There is 1 red box with 1 penny.", "There are 3 red boxes with 20 pennies."),
        ("Cut an 8-inch cake in 4.", "Cut a 9-inch cake in 3."),
        ("Sie kauft 2,5 kg und isst 1.", "Sie kauft 7 kg und isst 3."),
    ],
)
def test_a_wording_is_the_same_with_the_forms_that_its_numbers_call_for(text, twin):
    assert fingerprint(twin) in Wordings([fingerprint(text)])


def test_twins_of_twins_are_one_group():
    texts = ["i owe xiadani 3", "Add 3", "I owe Quirin 4", "I owe Xiadani 5", "add 4"]
    assert wording_groups([fingerprint(text) for text in texts]) == [0, 1, 0, 0, 1]


def test_svamp_trains_on_copies_of_asdiv(data_folder):
    copies = {fingerprint(problem.text).problem for problem in load_dataset("svamp").train}
    assert sum(fingerprint(problem.text).problem in copies for problem in load_dataset("asdiv").test) == 250
