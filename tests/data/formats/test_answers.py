"""Stated answers among words, markup and other scripts."""

from fractions import Fraction

import pytest

from esib_fast.data import make_problem

VALUES = {
    "2500000": ["2 , 500,000", "2, 500, 000", "rs . 25,00,000", r"2,\! 500,\! 000", "2 500 000 people", "٢٬٥٠٠٬٠٠٠"],
    "150000": ["1,50,000", "₹1,50,000", "1,50,000 rupees", "१,५०,०००"],
    "120 150": ["120, 150", "120 , 150", "١٢٠، ١٥٠", r"\boxed{120} and \boxed{150}", "The answers are 120 and 150."],
    "45": [
        *("45 cm 2", "45 cm2", "45 m 3", "45cm²", "45 cm^2", "45 square feet", "45 meters squared", "45 sq. ft."),
        *("45 रुपये", "45रुपये", "45 рублей", "45 ريال", "45円", "45개", "45 บาท", "45 Äpfel", "45 €", "४५", "４５"),
        *("45p", "45¢", "45°C", "45 °F", "45 pairs of socks", "45 fifth graders", "45 more apples", "45 times"),
        "45 five-dollar bills",
        *("**45**", "*45*", "__45__", "`45`", "**45** apples", "**Answer:** 45", "The answer is **45**."),
        *(
            "The answer is 45.",
            "5 * 9 = 45.\nThe answer is: 45",
            "So the final answer is $45$.",
            "答案是45。",
            "答：45个",
        ),
        *(r"It is \boxed{45}. So the answer is \boxed{45}.", "3**2*5", "3 ** 2 * 5", "x = 9 * 5"),
    ],
    "11/2": ["5元5角"],
    "6 -6": [r"k = \pm 6", "±6", "x = +/-6", r"$\pm 6$"],
    "5 1": ["3 ± 2", "5 dimes, 1 nickel", "5 hours; 1 minute", "5 hours, 1 hour", "5 km, 1 hour"],
    "1/4": ["٢٥٪", "25％", "٠٫٢٥", "25% of them"],
}
FAULTS = {
    "a time": ["11 am", "11am", "5 P.M.", "5 p . m .", "7 o'clock", "12 noon"],
    "several units": ["2 hours, 15 minutes", "3 feet, 4 inches", "5 dollars, 20 cents", "3小时，20分"],
    "may change the value": [
        *("16 pi", "16 pi cm", "5 squared", "3 million dollars", "2 times pi", "2 root three", "5 dollars fifty"),
        *("3 xy", "4 or more", "2 sin x", "3 millones de pesos", "7 tens", "12 feet below sea level"),
    ],
    "several boxed": [r"There are \boxed{12} hens and \boxed{8} goats."],
    "": [
        "16π",
        "16 π",
        "3 𝜋",
        "8折",
        "2 लाख रुपये",
        "the answer is",
        r"16\pi",
        "16 (pi)",
        "3 e",
        "2i",
        "5!",
        "0.(3)",
        r"0.\overline{3}",
        "The answer is not 5.",
    ],
}


@pytest.mark.parametrize(("stated", "values"), [(one, values) for values, own in VALUES.items() for one in own])
def test_values(stated, values):
    problem = make_problem("How many?", answer=stated)
    assert (problem.error, problem.answers) == (None, tuple(map(Fraction, values.split())))


@pytest.mark.parametrize(("stated", "cause"), [(one, cause) for cause, own in FAULTS.items() for one in own])
def test_no_value_is_better_than_a_wrong_one(stated, cause):
    problem = make_problem("How many?", answer=stated)
    assert problem.answers == ()
    assert problem.error.startswith("answer: ")
    assert cause in problem.error


def test_the_equation_decides_what_is_doubtful():
    assert make_problem("It starts at 8 and takes 3 hours. When does it end?", "8+3", "11 am").answers == (11,)
    assert make_problem("How long, and how long?", "x=2; y=15", "2 hours, 15 minutes").answers == (2, 15)
