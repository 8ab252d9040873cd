"""Which symbols make a tree a system of equations. `csrc/tree/grammar.h` says where each may stand."""

from collections.abc import Sequence
from operator import index

from esib_fast.decoders.tree.schedule import Target

PLAIN, EQUALS_SIGN, SEPARATOR, UNKNOWN = range(4)

Roles = tuple[int, ...]
"""Of each operator and each constant; empty if all are plain."""


def symbol_roles(
    operators: int, constants: int, equals: int | None, separator: int | None, unknowns: Sequence[int]
) -> Roles:
    if equals is None:
        if separator is not None or len(unknowns):
            raise ValueError("separator and unknowns need equals, the symbol of the equals sign")
        return ()
    roles = [PLAIN] * (operators + constants)
    signs, leaves = range(operators), range(operators, len(roles))
    named = [("equals", equals, EQUALS_SIGN, signs), *(("unknowns", one, UNKNOWN, leaves) for one in unknowns)]
    if separator is not None:
        named.append(("separator", separator, SEPARATOR, signs))
    for name, symbol, role, among in named:
        if index(symbol) not in among or roles[symbol] != PLAIN:
            kind = "a constant" if among is leaves else "an operator"
            raise ValueError(
                f"{name} has {symbol}, but needs the symbol of {kind} with no other role: {among.start} or more, "
                f"and below {among.stop}"
            )
        roles[symbol] = role
    return tuple(roles)


def require_well_formed(targets: Sequence[Target], roles: Roles, operators: int) -> None:
    """Refuses a tree that the search could never write. Each target is a whole tree."""
    for b, target in enumerate(targets if roles else ()):
        places: list[tuple[int, ...]] = [(PLAIN, EQUALS_SIGN, SEPARATOR)]  # The roles that each open one admits.
        for j, symbol in enumerate(target):
            admitted = places.pop()
            first = index(symbol[0] if isinstance(symbol, Sequence) else symbol)
            role = roles[first] if first < len(roles) else PLAIN
            if role not in admitted:
                raise ValueError(
                    f"targets[{b}][{j}] cannot be {first}: a tree is an expression without unknowns, an equation "
                    "`= e e`, or `; equation rest`, where the rest is an equation or such a system"
                )
            if role == SEPARATOR:
                places += (EQUALS_SIGN, SEPARATOR), (EQUALS_SIGN,)
            elif first < operators:
                places += [(PLAIN, UNKNOWN) if role == EQUALS_SIGN or UNKNOWN in admitted else (PLAIN,)] * 2
