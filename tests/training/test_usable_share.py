"""A run that can use under half of its problems stops, and says what would take them."""

import pytest
from small_models import PROBLEMS
from small_runs import run

from esib_fast import InputError
from esib_fast.data import make_problem

FEW = PROBLEMS[:2]


def rows(text, equation, answer=None):
    return [make_problem(text.format(n), equation.format(n, n + 70), answer) for n in (3, 4, 5)]


@pytest.mark.parametrize(
    ("method", "others", "settings", "remedy", "mended"),
    [
        ("esib", rows("Take {} crates.", "{}*{}"), {}, "lower constant_min_count", {"constant_min_count": 1}),
        ("ept", rows("Add {}, 1, 2 and 6.", "{}+9"), {"max_numbers": 3}, "raise max_numbers", {"max_numbers": 4}),
        ("ept", rows("Take {}" + " more" * 70, "{}"), {}, "raise max_tokens", {"max_tokens": 99}),
        (
            "esib",
            rows("Take {}" + " more" * 40, "{}"),
            {"max_training_tokens": 30},
            "raise max_training_tokens",
            {"max_training_tokens": 0},
        ),
        (
            "esib",
            rows("Cube {}.", "{0}*{0}*{0}"),
            {"max_training_symbols": 3},
            "raise max_training_symbols",
            {"max_training_symbols": 5},
        ),
    ],
)
def test_the_named_setting_takes_the_problems(tmp_path, method, others, settings, remedy, mended):
    data, settings = {"train": [*FEW, *others], "valid": None, "test": None}, settings | {"epochs": 1}
    with pytest.raises(InputError, match=rf"only 2 of the 5 training problems can be used\n  3: .*them, {remedy}"):
        run(method, tmp_path, settings, **data)
    assert run(method, tmp_path, settings | mended, **data)["training_problems"] == 5


def test_wrong_labels_count_and_the_share_can_be_lowered(tmp_path):
    data = {"train": [*FEW, *rows("Add {} and 2.", "{}+2", 99)], "valid": None, "test": None}
    with pytest.raises(InputError, match=r"(?s)only 2 of the 5.*3: its label contradicts.*min_usable_share=0"):
        run("esib", tmp_path, **data)
    assert run("esib", tmp_path, {"min_usable_share": 0, "epochs": 1}, **data)["training_problems"] == 2


def test_half_is_enough(tmp_path):
    problems = [*FEW, *rows("Add {} and 2.", "")[:2]]
    assert run("esib", tmp_path, {"epochs": 1}, train=problems, valid=None, test=None)["training_problems"] == 2
