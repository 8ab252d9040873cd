"""The rows of an experiment: the settings that each changes, and the folder of its runs."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import product
from typing import Any

from esib_fast.errors import InputError
from esib_fast.recipes import Recipe, make_recipe, parse_settings

Grid = dict[str, dict[str, Any]]

_FULL = {"mutual_learning": True, "bottleneck": True, "distillation_weight": 0.0}
_RULES: Grid = {f"rule {rule}" if rule else "no rule": {"rule": rule, "decoders": 2} for rule in range(6)}
GRIDS: dict[str, Grid] = {
    "esib-ablations": {
        "full": _FULL,
        "without mutual learning": _FULL | {"mutual_learning": False},
        "without the bottleneck": _FULL | {"bottleneck": False},
        "without both": _FULL | {"mutual_learning": False, "bottleneck": False},
        "with self-distillation": _FULL | {"distillation_weight": 0.005},
    },
    "ept-ablations": {name: _RULES[name] for name in ("no rule", "rule 4", "rule 5")}
    | {"rule 5, one decoder": {"rule": 5, "decoders": 1}},
    "ept-rules": _RULES,
}
_FIXED = {
    "seed": "use --seeds",
    "data": "use --folds, or an experiment for each",
    "method": "run an experiment for each",
}


@dataclass(frozen=True)
class Row:
    name: str
    settings: dict[str, Any]
    folder: str
    """Named for what differs from the recipe, so that grids share the runs that they have in common."""


def plan_rows(recipe: Recipe, options: Sequence[str], fixed: Mapping[str, Any]) -> list[Row]:
    """Every combination of the grids, each a name or `KEY=a,b,c`. `fixed` holds the keys that the user has set."""
    grids = [_grid(option, recipe) for option in options]
    taken = _FIXED | dict.fromkeys(fixed, "--set has fixed it")
    for option, grid in zip(options, grids, strict=True):
        for key in next(iter(grid.values())):
            if key in taken:
                raise InputError(f"--grid {option} cannot vary {key}: {taken[key]}")
            taken[key] = f"--grid {option} already does"

    rows: dict[str, Row] = {}
    for cells in product(*(grid.items() for grid in grids)):
        settings = {key: value for _, own in cells for key, value in own.items()}
        changed = asdict(make_recipe(asdict(recipe) | settings))
        folder = _folder_name({key: changed[key] for key in sorted(settings) if changed[key] != getattr(recipe, key)})
        row = Row(", ".join(name for name, _ in cells) or "the recipe", settings, folder)
        if rows.setdefault(folder, row) is not row:
            raise InputError(f"{rows[folder].name} and {row.name} are the same settings")
    return list(rows.values())


def _grid(option: str, recipe: Recipe) -> Grid:
    if option in GRIDS:
        if not option.startswith(f"{recipe.method}-"):
            raise InputError(f"--grid {option} does not suit a recipe with method = {recipe.method!r}")
        return GRIDS[option]
    key, _, listed = (part.strip() for part in option.partition("="))
    values = [value.strip() for value in listed.split(",")]
    if not key or not all(values):
        raise InputError(f"--grid {option}: write KEY=a,b,c, such as dropout=0.1,0.5, or one of {', '.join(GRIDS)}")
    return {f"{key}={value}": parse_settings([f"{key}={value}"]) for value in values}


def _folder_name(changes: Mapping[str, Any]) -> str:
    name = ",".join(f"{key}={str(value).lower() if type(value) is bool else value}" for key, value in changes.items())
    safe = re.sub(r"[^\w.,=+-]", "_", name, flags=re.ASCII)[:120]
    return (name or "base") if safe == name else f"{safe}-{hashlib.sha256(ascii(name).encode()).hexdigest()[:8]}"
