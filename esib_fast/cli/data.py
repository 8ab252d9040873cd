"""`esib-fast data`: check, convert and fetch problems."""

from typing import Annotated

import typer

from esib_fast.data.fields import check_fields
from esib_fast.errors import InputError

FieldOption = Annotated[
    list[str] | None,
    typer.Option(
        "--field",
        metavar="FIELD=NAME",
        help="Your file's name for text, equation, answer or id, such as text=Aufgabe. May be repeated.",
    ),
]


def parse_fields(options: list[str] | None) -> dict[str, str]:
    """The values of `FieldOption` as the `fields` argument of the readers."""
    fields = {}
    for option in options or ():
        role, _, name = option.partition("=")
        if not name.strip():
            raise InputError(f"--field {option}: write FIELD=NAME, such as text=Aufgabe")
        fields[role.strip().lower()] = name.strip()
    check_fields(fields)
    return fields
