"""The quick ways to read a number give what the general ones do."""

import random
import re

from esib_fast.data.numbers import digits, spellings
from esib_fast.data.numbers.quantities import find_quantities

PIECES = [*"0123456789" * 2, *" .,'/()-%$eEx^:", " ", " and ", " half", " million", "kg", "rd", "000", "1/2", "one "]


def texts(extra=()):
    rng = random.Random(0)
    return ["".join(rng.choices([*PIECES, *extra], k=rng.randint(1, 9))) for _ in range(3000)]


def outcome(text):
    try:
        return find_quantities(text)
    except ValueError as error:
        return str(error)


def test_whole_numbers_are_read_as_without_their_shortcut(monkeypatch):
    cases = texts("½又’个\u00a0")
    quick = list(map(outcome, cases))
    monkeypatch.setattr(digits, "_INTEGER", re.compile("(?!)"))
    assert quick == list(map(outcome, cases))


def test_an_ascii_text_is_read_as_one_that_needs_folding():
    assert [outcome(f"{text} so cafe") for text in texts()] == [outcome(f"{text} so café") for text in texts()]


def test_spellings_are_found_as_without_the_quick_search(monkeypatch):
    cases = texts(
        ["k", "万", "½", " five", " hundred", " quarters", "-inch nails", "O", "l", "10", " is ", "sum of ", "250"]
    )
    quick = list(map(spellings.find_spellings, cases))
    monkeypatch.setattr(spellings, "_SIGN", re.compile(""))
    assert any(quick)
    assert quick == list(map(spellings.find_spellings, cases))
