"""Built-in augmentations of a problem's text. docs/research.md shows them at work.

An augmentation takes a problem and a seeded generator, and gives a problem whose equations give its answers if the
original's did. Where it cannot act safely, it gives the problem itself.
"""

import random
from collections.abc import Callable, Sequence
from functools import partial

from esib_fast.data.augment.names import other_names
from esib_fast.data.augment.numbers import other_numbers
from esib_fast.data.augment.sentences import add_distractor, question_first
from esib_fast.data.problem import Problem
from esib_fast.errors import InputError

Augmentation = Callable[[Problem, random.Random], Problem]

AUGMENTATIONS: dict[str, Augmentation] = {
    "numbers": other_numbers,
    "names": other_names,
    "question-first": question_first,
    "distractor": add_distractor,
}


def augmenter(names: str, chance: float = 0.5) -> Augmentation:
    """One function for names joined by commas, such as `"numbers,names"`. It can be pickled.

    Each augmentation is applied in turn with probability `chance`, so that a model also sees problems as people
    write them.
    """
    chosen = [name.strip() for name in names.split(",")]
    for name in chosen:
        if name not in AUGMENTATIONS:
            raise InputError(f"unknown augmentation {name!r}; the augmentations are {', '.join(AUGMENTATIONS)}")
        if chosen.count(name) > 1:
            raise InputError(f"the augmentation {name!r} is named twice")
    if not 0 <= chance <= 1:
        raise InputError(f"the chance of an augmentation must be between 0 and 1, not {chance}")
    return partial(_apply_each, [AUGMENTATIONS[name] for name in chosen], chance)


def _apply_each(augmentations: Sequence[Augmentation], chance: float, problem: Problem, rng: random.Random) -> Problem:
    for augment in augmentations:
        if rng.random() < chance:
            problem = augment(problem, rng)
    return problem
