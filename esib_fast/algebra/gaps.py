"""Labels that say why a text cannot be answered: `x = missing - 3`, or just `x = missing` or `x = unasked`.

A *gap* stands where the text has nothing to put. A decoder writes it like any other leaf, so it learns to refuse from
the same search for a quantity by which it learns to answer.
"""

from collections.abc import Sequence

from esib_fast.algebra.expression import Equation, Unknown, leaves

MISSING, UNASKED = Unknown("missing"), Unknown("unasked")

GAPS = {MISSING: "the text does not give all that the question needs", UNASKED: "the text asks for no number"}
"""What a user is told of each."""


def gap_of(label: Sequence[Equation]) -> Unknown | None:
    """None for any label that can have an answer, so `missing + 3 = 7` still has an unknown of that name."""
    if len(label) != 1 or not isinstance(label[0].left, Unknown) or label[0].left in GAPS:
        return None
    found = [leaf for leaf in leaves(label[0].right) if isinstance(leaf, Unknown)]
    return found[0] if found and all(one in GAPS for one in found) else None
