"""`esib-fast augment`: rewrite the labels of a file by one of the five rules."""

import sys
from typing import Annotated

import typer

from esib_fast.algebra import RULES, apply_rule, bind_slots, to_infix
from esib_fast.cli import options
from esib_fast.cli.output import print_json
from esib_fast.data import canonical_record, iter_problems
from esib_fast.data.formats.files import no_problems

_RULE_HELP = ", ".join(f"{number} {name}" for number, name in RULES.items()) + "."


def augment(
    file: Annotated[
        str, typer.Argument(help="A file with equations, a folder for its train split, or - for standard input.")
    ],
    rule: Annotated[int, typer.Option(min=min(RULES), max=max(RULES), help=_RULE_HELP)],
    field: options.Field = None,
    encoding: options.Encoding = None,
) -> None:
    """Rewrite each problem's equations into others with the same solutions, as JSON lines."""
    records = changed = unlabelled = 0
    for problem in iter_problems(file, fields=options.parse_fields(field), encoding=encoding, split="train"):
        values = problem.values
        label = bind_slots(problem.equations, values)
        rewritten = apply_rule(rule, label, values)
        applied = rewritten != label
        written = [to_infix(equation, values) for equation in (rewritten if applied else problem.equations)]
        record = canonical_record(problem) | {"augmented": written, "applied": applied}
        print_json(record, flush=file == "-")
        records, changed, unlabelled = records + 1, changed + applied, unlabelled + (not label)
    if not records:
        raise no_problems(file)
    note = f"; {unlabelled:,} had no readable equation" if unlabelled else ""
    print(f"rule {rule} ({RULES[rule]}) changed {changed:,} of {records:,} labels{note}", file=sys.stderr)
