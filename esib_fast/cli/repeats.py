"""Refusing an option that is given twice with different values. The parser alone would keep the last, silently."""

from collections.abc import Callable, Iterable
from copy import copy
from typing import Any

from typer.core import TyperCommand, TyperOption

from esib_fast.cli.options import parse_fields, parse_weights
from esib_fast.errors import InputError
from esib_fast.recipes import parse_settings

# Options that repeat with a key each time, and how one use reads as {key: value}.
_KEYED: dict[str, Callable[[str], dict[str, Any]]] = {
    "--field": lambda option: parse_fields([option]),
    "--set": lambda option: parse_settings([option]),
    "--weight": lambda option: parse_weights([option]),
}


def _require_agreement(name: str, uses: Iterable[tuple[Any, Any, Any]]) -> None:
    """Each use is (key, value, as it was typed)."""
    first: dict[Any, tuple[Any, Any]] = {}
    for key, value, typed in uses:
        if key in first and first[key][0] != value:
            values = "" if isinstance(typed, bool) else f", as {first[key][1]} and as {typed}"
            raise InputError(f"{name} is given twice{values}; give it once")
        first[key] = value, typed


class NoRepeats(TyperCommand):
    """An option that takes a list may still repeat."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        typed = list(args)
        rest = super().parse_args(ctx, args)
        options = [param for param in self.params if isinstance(param, TyperOption) and not param.count]
        parser = self.make_parser(ctx)
        for option in options:
            collecting = copy(option)
            collecting.multiple = True
            collecting.add_to_parser(parser, ctx)
        given, _, _ = parser.parse_args(typed)
        for option in options:
            name, values = "/".join(option.opts + option.secondary_opts), given.get(option.name or "", ())
            if name in _KEYED:
                _require_agreement(name, [(*item, one) for one in values for item in _KEYED[name](one).items()])
            elif len(values) > 1 and not option.multiple:
                _require_agreement(name, [(None, option.process_value(ctx, one), one) for one in values])
        return rest
