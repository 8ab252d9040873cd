"""Built-in augmentations of a problem's text. docs/research.md shows them at work.

An augmentation takes a problem and a seeded generator, and gives a problem whose equations give its answers if the
original's did, or whose label says that it has none. Where it cannot act safely, it gives the problem itself.
"""

import math
import random
from collections.abc import Callable, Sequence
from functools import partial

from esib_fast.data.augment.names import other_names
from esib_fast.data.augment.numbers import other_numbers
from esib_fast.data.augment.sentences import add_aside, add_distractor, question_first
from esib_fast.data.augment.unanswerable import unanswerable
from esib_fast.data.problem import Problem
from esib_fast.errors import InputError

Augmentation = Callable[[Problem, random.Random], Problem]

AUGMENTATIONS: dict[str, Augmentation] = {
    "numbers": other_numbers,
    "names": other_names,
    "question-first": question_first,
    "distractor": add_distractor,
    "aside": add_aside,
    "unanswerable": unanswerable,
}


def chances(names: str, default: float = 0.5) -> dict[str, float]:
    """Of each augmentation in a text such as `"numbers,aside:0.2"`."""
    found: dict[str, float] = {}
    for entry in names.split(","):
        name, colon, stated = map(str.strip, entry.partition(":"))
        if name not in AUGMENTATIONS:
            raise InputError(f"unknown augmentation {name!r}; the augmentations are {', '.join(AUGMENTATIONS)}")
        if name in found:
            raise InputError(f"the augmentation {name!r} is named twice")
        try:
            found[name] = float(stated) if colon else default
        except ValueError:
            found[name] = math.nan
        if not 0 <= found[name] <= 1:
            raise InputError(f"the chance of an augmentation must be between 0 and 1, not {stated or found[name]}")
    return found


def augmenter(names: str, chance: float = 0.5) -> Augmentation:
    """One function for names joined by commas, such as `"numbers,names"`. It can be pickled.

    Each augmentation is applied in turn with probability `chance`, or the one after its name as in `"names:0.2"`, so
    that a model also sees problems as people write them.
    """
    return partial(_apply_each, [(AUGMENTATIONS[name], own) for name, own in chances(names, chance).items()])


def _apply_each(augmentations: Sequence[tuple[Augmentation, float]], problem: Problem, rng: random.Random) -> Problem:
    for augment, chance in augmentations:
        if rng.random() < chance:
            problem = augment(problem, rng)
    return problem
