"""Changes to a scored problem, which show what a model's answers rest on. docs/training.md shows what each does.

They are the augmentations and two more. Unlike those they need no equation, and they act on Chinese too.
"""

import random
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial

from esib_fast.algebra import fill_slots
from esib_fast.data.augment.editing import is_english
from esib_fast.data.augment.perturbations import chinese, english
from esib_fast.data.augment.perturbations.numbers import with_other_numbers
from esib_fast.data.characters import is_chinese
from esib_fast.data.formats.records import reread
from esib_fast.data.numbers.quantities import find_quantities
from esib_fast.data.problem import Problem, Quantity
from esib_fast.errors import InputError

Perturbation = Callable[[Problem, random.Random], Problem | str | None]
"""Gives another problem, or another text with the same answers, or None where it does not apply."""
_One = str | Perturbation | Mapping[str, Perturbation]
Choice = _One | Iterable[_One] | None

NO_QUESTION = "no-question"


def _by_language(
    for_english: Perturbation, for_chinese: Perturbation, problem: Problem, rng: random.Random
) -> Problem | str | None:
    if is_english(problem.text):
        return for_english(problem, rng)
    return for_chinese(problem, rng) if is_chinese(problem.text) else None


PERTURBATIONS: dict[str, Perturbation] = {
    NO_QUESTION: partial(_by_language, english.without_question, chinese.without_question),
    "distractor": partial(_by_language, english.with_distractor, chinese.with_distractor),
    "question-first": partial(_by_language, english.with_question_first, chinese.with_question_first),
    "reorder": partial(_by_language, english.reordered, chinese.reordered),
    "names": partial(_by_language, english.with_other_names, chinese.renamed),
    "numbers": with_other_numbers,
}


def choose_perturbations(choice: Choice) -> dict[str, Perturbation]:
    """From "all", names joined by commas, a function, a dict that names functions, or a list of these."""
    chosen: dict[str, Perturbation] = {}
    for name, function in _named(choice) if choice is not None else ():
        if not (callable(function) and isinstance(name, str)):
            raise InputError(f"a perturbation of your own is a function of a Problem and a Random, not {function!r}")
        if chosen.setdefault(name, function) is not function or PERTURBATIONS.get(name, function) is not function:
            raise InputError(f"two perturbations are called {name!r}; name yours in a dict, as in {{'mine': function}}")
    return chosen


def _named(choice: object) -> Iterable[tuple[str, object]]:
    if isinstance(choice, str):
        return _built_in(choice)
    if isinstance(choice, Mapping):
        return choice.items()
    if isinstance(choice, Iterable):
        return [pair for one in choice for pair in _named(one)]
    return [(getattr(choice, "__name__", "own"), choice)]


def _built_in(names: str) -> list[tuple[str, Perturbation]]:
    found: list[tuple[str, Perturbation]] = []
    for name in map(str.strip, names.split(",")):
        if name != "all" and name not in PERTURBATIONS:
            raise InputError(f"unknown perturbation {name!r}; give all, or some of {', '.join(PERTURBATIONS)}")
        found += PERTURBATIONS.items() if name == "all" else [(name, PERTURBATIONS[name])]
    return found


def perturb(problem: Problem, perturbations: Mapping[str, Perturbation], seed: int, words: bool) -> dict[str, Problem]:
    """What each perturbation that applies makes of the problem, with its numbers read under this `words` setting.

    The new text depends on neither `words` nor the other problems, so the scores of any two models can be paired.
    """
    if problem.text_error or (plain := _for_any_model(problem)).text_error:
        return {}
    has_idioms = find_quantities(problem.text, words) != problem.quantities == _idioms(problem.text, words)
    found = {}
    for name, function in perturbations.items():
        new = function(plain, random.Random(f"{seed}/{name}/{problem.text}"))
        if isinstance(new, str):
            new = replace(plain, text=new)
        if not isinstance(new, Problem | None):
            raise InputError(
                f"the perturbation {name!r} must return a text, a Problem or None, but gave {type(new).__name__} "
                f"for {problem.place}"
            )
        if new is None or new.text == problem.text or (new := reread(new, words)).text_error:
            continue
        if has_idioms:  # Its numbers are read as the original's were.
            new = replace(new, quantities=_idioms(new.text, words), equations=fill_slots(new.equations, new.values))
        found[name] = new
    return found


def _idioms(text: str, words: bool) -> tuple[Quantity, ...]:
    return find_quantities(text, words, idioms=True)


def _for_any_model(problem: Problem) -> Problem:
    """With its number words read. If a model may have read it otherwise, its slots are given up."""
    try:
        if _idioms(problem.text, False) == _idioms(problem.text, True) == problem.quantities:
            return reread(problem, True)
    except InputError as error:
        return replace(problem, text_error=str(error))
    return reread(replace(problem, quantities=(), equations=fill_slots(problem.equations, problem.values)), True)
