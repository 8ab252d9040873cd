"""`run.json`: what a run was given, and where it ran. Needs no torch."""

from pathlib import Path
from typing import Any

from msgspec import Struct

from esib_fast.saved.migrations import migrate_manifest
from esib_fast.saved.run import MANIFEST, convert, read_object


class SplitSummary(Struct):
    sources: list[str]
    problems: int
    sha256: str
    """Of the problems as read, in their order. A file may move or change its format."""


class Splits(Struct):
    train: SplitSummary
    valid: SplitSummary
    test: SplitSummary


class SourceWeight(Struct):
    source: str
    problems: int
    weight: float


class Machine(Struct, kw_only=True, omit_defaults=True):
    """What one start of a run had to compute with. None stands for what its release did not record."""

    from_step: int
    esib_fast: str
    python: str
    torch: str
    transformers: str
    tokenizers: str
    device: str
    native: bool | None = None
    products: str | None = None
    """Whose matrix products: "native" or "torch"."""
    threads: int
    processes: int


class Manifest(Struct):
    recipe: dict[str, Any]
    """Its keys depend on the method."""
    seed: int
    data: Splits
    weights: list[SourceWeight]
    """Empty if every source counts once."""
    start_sha256: str | None
    """Of the weights that were fine-tuned."""
    machines: list[Machine]


def read_manifest(folder: Path) -> Manifest | None:
    content = read_object(folder / MANIFEST)
    return None if content is None else convert(migrate_manifest(content), Manifest, folder / MANIFEST)
