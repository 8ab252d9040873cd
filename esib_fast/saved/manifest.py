"""`run.json`: what a run was given, and where it ran. Needs no torch."""

import hashlib
from pathlib import Path
from typing import Any

from msgspec import Struct

from esib_fast.saved.migrations import migrate_manifest, without_spaces
from esib_fast.saved.run import MANIFEST, convert, read_object


class SplitSummary(Struct, omit_defaults=True):
    sources: list[str]
    problems: int
    sha256: str
    """Of the problems as read, in their order. A file may move or change its format."""
    texts: str = ""
    """The `text_key` of each, if this release chose them, so that a later one can hold out the same."""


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


class Origin(Struct):
    """What lets a later release tell its own changes from the user's."""

    code: str
    """The SHA-256 of the package that started the run. Its version may stay when its behaviour does not."""
    base: str
    """The built-in recipe, or else the method, that gave the settings which the user did not state."""
    defaults: dict[str, Any]
    """Its values for those that the user did state."""
    fields: dict[str, str]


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
    origin: Origin | None = None
    """None for a run of release 0.1.0."""
    files: dict[str, str] = {}
    """The SHA-256 of each file that problems came from."""
    problems_changed_at: int | None = None
    """The step after which a later release went on with other problems. `data` describes those."""
    start_from: str | None = None
    """The name by which the model of `start_sha256` was given, if the release recorded that."""


def text_key(text: str) -> str:
    return hashlib.sha256(without_spaces(text).encode(errors="backslashreplace")).hexdigest()[:12]


def read_manifest(folder: Path) -> Manifest | None:
    content = read_object(folder / MANIFEST)
    return None if content is None else convert(migrate_manifest(content), Manifest, folder / MANIFEST)
