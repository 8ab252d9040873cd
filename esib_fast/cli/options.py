"""Options that several commands share."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from esib_fast.data.augment.perturbations import PERTURBATIONS
from esib_fast.data.formats.fields import check_fields
from esib_fast.errors import InputError

Model = Annotated[str, typer.Argument(metavar="MODEL", help="A model's folder, or owner/name on the Hugging Face Hub.")]
Device = Annotated[str, typer.Option(metavar="auto|cpu|cuda[:N]|mps|xpu", help="Where to run.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Network = Annotated[str | None, typer.Option(metavar="cn|ept|sn", help="Use only this one of a model's two networks.")]
BeamSize = Annotated[int | None, typer.Option(min=1, help="In place of the recipe's.")]
Int8 = Annotated[bool, typer.Option("--int8", help="Round the encoder and a tree decoder to 8 bits. CPU only.")]
Precision = Annotated[
    str, typer.Option(metavar="auto|float32|tf32|bfloat16|float16", help="auto is TF32 on a GPU that has it.")
]
Workers = Annotated[
    int, typer.Option(min=1, metavar="N", help="Processes for a large file, each with a copy of the model.")
]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace the folder's run, once the new one has finished.")
]
Data = Annotated[
    list[str] | None, typer.Option(metavar="NAME", help="A data set in place of the recipe's. May be repeated.")
]
Train = Annotated[list[Path] | None, typer.Option(metavar="FILE", help="Your own training problems. May be repeated.")]
Valid = Annotated[Path | None, typer.Option(metavar="FILE", help="Problems that choose the epoch to keep.")]
Encoding = Annotated[
    str | None, typer.Option("--encoding", metavar="NAME", help="That of the text files, such as utf-8 or gb18030.")
]
Perturb = Annotated[
    list[str] | None,
    typer.Option(metavar="all|NAME[,NAME]", help=f"Also score changed problems: {', '.join(PERTURBATIONS)}."),
]
Field = Annotated[
    list[str] | None,
    typer.Option(
        "--field",
        metavar="FIELD=NAME",
        help="Your file's name for text, equation, answer or id, such as text=Aufgabe. May be repeated.",
    ),
]


def parse_fields(options: list[str] | None) -> dict[str, str]:
    """The values of `Field` as the `fields` argument of the readers."""
    fields = {}
    for option in options or ():
        role, _, name = option.partition("=")
        if not name.strip():
            raise InputError(f"--field {option}: write FIELD=NAME, such as text=Aufgabe")
        fields[role.strip().lower()] = name.strip()
    check_fields(fields)
    return fields


def parse_weights(options: Iterable[str]) -> dict[str, float]:
    """`SOURCE=W` options. A file's name may hold an equals sign."""
    weights = {}
    for option in options:
        source, _, weight = (part.strip() for part in option.rpartition("="))
        try:
            weights[source] = float(weight if source else "")
        except ValueError:
            raise InputError(f"--weight {option}: write SOURCE=W, such as mine.csv=2") from None
    return weights
