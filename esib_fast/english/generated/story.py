"""A story: some quantities, the formulas between them, and ways to state each and to ask for it.

In `stories/*.toml`, a quantity is `name = [definition, statement, question]`. Either text may be empty.

- A definition is a kind of `amounts.py`, then a range such as `20..400/20` (in steps of 20) or a formula.
- In a text, `#` is the quantity's own value and `{name}` is another's. `wording.py` explains `(a|b)` and `<word>`.
- A fourth entry is said where the quantity matters but its value is not given. `~` is the statement with "some".
- `weight` is how often the story is told, `shuffle` lets its statements come in any order, and `words` adds word lists.

Any quantity with a question can be asked for, by solving the formulas for it, so one story gives many problems.
"""

from __future__ import annotations

import random
import re
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from esib_fast.algebra import Expression, Operation, Unknown, leaves, parse_equations

_MENTION = re.compile(r"\{(\w+)\}")
_UNDO = {"+": "-", "-": "+", "*": "/", "/": "*"}


@dataclass(frozen=True)
class Part:
    kind: str
    definition: str
    statement: str
    question: str
    vaguely: str = ""

    @property
    def is_drawn(self) -> bool:
        return ".." in self.definition or not self.definition


@dataclass(frozen=True)
class Story:
    topic: str
    parts: Mapping[str, Part]
    words: Mapping[str, str] = field(default_factory=dict)
    weight: float = 1
    shuffle: bool = False


@cache
def stories() -> list[Story]:
    found = []
    for path in sorted(Path(__file__).with_name("stories").glob("*.toml")):
        for table in tomllib.loads(path.read_text(encoding="utf-8"))["story"]:
            options = {key: value for key, value in table.items() if not isinstance(value, list)}
            parts = {name: _part(*entry) for name, entry in table.items() if name not in options}
            found.append(Story(path.stem, parts, **options))
    return found


def _part(kind_and_definition: str, *texts: str) -> Part:
    kind, _, definition = kind_and_definition.partition(" ")
    return Part(kind, definition, *texts)


def mentions(text: str) -> set[str]:
    """The quantities whose values a text gives, other than its own."""
    return set(_MENTION.findall(text))


@cache
def formula(text: str) -> Expression:
    return parse_equations(f"result = {text}")[0].right


def names(expression: Expression) -> list[str]:
    return [leaf.name for leaf in leaves(expression) if isinstance(leaf, Unknown)]


class Formulas:
    """Those of a story, by the name of the quantity that each defines."""

    def __init__(self, definitions: Mapping[str, Expression]) -> None:
        self.definitions = definitions
        self._names = {name: [name, *names(one)] for name, one in definitions.items()}

    def solved_for(self, name: str) -> dict[str, Expression]:
        """From each formula that holds it just once."""
        return {
            defined: self.definitions[name] if defined == name else _isolated(name, one, Unknown(defined))
            for defined, one in self.definitions.items()
            if self._names[defined].count(name) == 1
        }

    def determined_by(self, given: Collection[str]) -> set[str]:
        known, count = set(given), -1
        while count < (count := len(known)):
            for own in self._names.values():
                if len(set(own) - known) == 1:
                    known.update(own)
        return known

    def causes(self, name: str) -> set[str]:
        """All that its definition rests on."""
        direct = self._names.get(name, [])[1:]
        return set(direct).union(*map(self.causes, direct))

    def derive(
        self, target: str, stated: Collection[str], known: Collection[str], rng: random.Random
    ) -> tuple[Expression, set[str]] | None:
        """An expression for the target, and the quantities that it works out on the way. None at a dead end.

        Its leaves are `known` already, or are among those that can be `stated`.
        """
        used, worked_out = set(), set()

        def work_out(name: str, path: frozenset[str]) -> Expression:
            ways = {key: one for key, one in self.solved_for(name).items() if key not in used}
            ways = {key: one for key, one in ways.items() if path.isdisjoint(names(one))}
            if not ways:
                raise LookupError(name)
            # The way forward, as the story defines it, is the commonest in real problems.
            key = name if name in ways and rng.random() < 0.6 else rng.choice(list(ways))
            used.add(key)
            worked_out.add(name)
            return fill(ways[key], path | {name})

        def fill(node: Expression, path: frozenset[str]) -> Expression:
            if isinstance(node, Operation):
                return Operation(node.operator, fill(node.left, path), fill(node.right, path))
            if not isinstance(node, Unknown) or node.name in known:
                return node
            return node if node.name in stated and rng.random() < 0.8 else work_out(node.name, path)

        try:
            return work_out(target, frozenset([target])), worked_out
        except LookupError:
            return None


def _isolated(name: str, side: Expression, other: Expression) -> Expression:
    """What the name equals if side = other."""
    while isinstance(side, Operation):
        operator, left, right = side.operator, side.left, side.right
        if name in names(left):
            side, other = left, Operation(_UNDO[operator], other, right)
        elif operator in "+*":
            side, other = right, Operation(_UNDO[operator], other, left)
        else:
            side, other = right, Operation(operator, left, other)
    return other
