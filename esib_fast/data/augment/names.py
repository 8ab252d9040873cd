"""Other people and other things in the same story."""

import random
import re

from esib_fast.data.augment.editing import edited, is_english, is_labelled
from esib_fast.data.problem import Problem

# A name gives way to one of its own list, so that `she` and `he` stay right.
# Bill and May, also words, are left out.
_WOMEN = """Ada Alice Alyssa Amanda Amy Angela Ann Anna Anne Barbara Betty Bianca Brenda Carla Carol Chloe Christine
    Connie Debby Diana Diane Elena Elizabeth Ellen Emily Emma Fatima Gwen Haley Hannah Helen Ines Isabel Jane Janet
    Jennifer Jenny Jessica Jill Joan Julia Julie Karen Kate Katie Kelly Laura Linda Lisa Lucy Maria Marie Martha Mary
    Megan Melanie Melissa Michelle Nancy Nina Olivia Paige Priya Rachel Rebecca Sally Sandra Sandy Sara Sarah Sharon
    Sophie Susan Tiffany Vanessa Wendy Yuki Zoe"""
_MEN = """Aaron Adam Ahmed Alan Andrew Ben Benny Billy Bob Bobby Brian Bryan Carl Carlos Charles Cody Dan Daniel Danny
    Dave David Edward Eric Farid Fred Gary George Greg Harry Henry Hugo Ivan Jack Jake James Jason Jeff Jerry Jim Joe
    John Jose Josh Joshua Juan Kaleb Keith Ken Kevin Larry Luis Luke Marco Matthew Michael Mike Ned Oliver Omar Paco
    Paul Peter Ravi Richard Robert Roger Ryan Steve Steven Thomas Tim Todd Tom Tommy Tony Victor William Zach"""
PEOPLE = (_WOMEN.split(), _MEN.split())

# Things that can stand in for each other, in the plural. None has a size or a worth that a problem could rely on.
THINGS = tuple(
    group.split()
    for group in (
        "apples apricots oranges bananas lemons mangoes peaches pears plums",
        "carrots cucumbers potatoes pumpkins radishes tomatoes turnips",
        "biscuits brownies cakes cookies cupcakes doughnuts muffins pies",
        "crayons markers pencils pens",
        "balloons beads buttons marbles pebbles seashells stickers",
        "books comics magazines novels",
        "daisies lilies orchids roses tulips",
        "hats jackets scarves shirts sweaters",
    )
)
_IRREGULAR = {"daisies": "daisy", "lilies": "lily", "scarves": "scarf"}
_OTHER_MEANING = frozenset(["orange", "rose", "book", "comic", "novel", "marble"])  # in the singular
_WORD = re.compile(r"[^\W\d_]+")


def other_names(problem: Problem, rng: random.Random) -> Problem:
    """Replace each known first name and everyday thing, everywhere, by one that the text does not have."""
    return renamed(problem, rng) if is_labelled(problem) and is_english(problem.text) else problem


def renamed(problem: Problem, rng: random.Random) -> Problem:
    """`other_names` for an English text, with or without a label."""
    found = list(_WORD.finditer(problem.text))
    present = {match[0].lower() for match in found}
    # Where a text has capitals, a name has one: `sandy` is then a beach.
    plain = set() if problem.text.islower() else {match[0] for match in found}
    swaps = {old: new for old, new in _people(present, rng).items() if old not in plain} | _things(present, rng)
    edits = [(*match.span(), _cased(swaps[word], match[0])) for match in found if (word := match[0].lower()) in swaps]
    if not edits or any(own.start <= start < own.end for own in problem.quantities for start, _, _ in edits):
        return problem
    return edited(problem, edits)


def _people(present: set[str], rng: random.Random) -> dict[str, str]:
    swaps: dict[str, str] = {}
    for group in PEOPLE:
        names = [name.lower() for name in group]
        old = [name for name in names if name in present]
        free = [name for name in names if name not in present]
        if len(old) <= len(free):
            swaps.update(zip(old, rng.sample(free, len(old)), strict=True))
    return swaps


def _things(present: set[str], rng: random.Random) -> dict[str, str]:
    swaps: dict[str, str] = {}
    for group in THINGS:
        for old in (plural for plural in group if plural in present):
            singular = _singular(old)
            if singular in present and singular in _OTHER_MEANING:
                continue
            free = [new for new in group if {new, _singular(new)}.isdisjoint([*present, *swaps.values()])]
            if singular in present:  # `a` or `an` before it must stay right
                free = [new for new in free if (new[0] in "aeiou") == (old[0] in "aeiou")]
            if free:
                swaps[old] = rng.choice(free)
                swaps[singular] = _singular(swaps[old])
    return swaps


def _singular(plural: str) -> str:
    return _IRREGULAR.get(plural) or plural[: -2 if plural.endswith(("oes", "hes")) else -1]


def _cased(word: str, like: str) -> str:
    return word.upper() if like.isupper() else word.capitalize() if like[0].isupper() else word
