"""The names of a run's files, and readers that need no torch. A file that is not there yet reads as empty."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from esib_fast.errors import InputError

T = TypeVar("T")

MODEL_FILES = DESCRIPTION, TOKENIZER, WEIGHTS = "model.json", "tokenizer.json", "model.safetensors"
MANIFEST, METRICS, PREDICTIONS, RESULTS = "run.json", "metrics.jsonl", "predictions.jsonl", "results.json"
CHECKPOINT, BOARD, CARD = "checkpoint.safetensors", "tensorboard", "README.md"
REPORT, REPORT_MARK = "report.html", b'<meta name="generator" content="esib-fast report">'

SCORED_SPLITS = {"test": "test", "valid": "validation"}
"""With their titles. A summary shows the first that a run has."""


class _SavedRecipe(msgspec.Struct):
    recipe: dict[str, Any]


class _MetricsLine(msgspec.Struct):
    epoch: int
    step: int
    valid: dict[str, dict[str, Any]] = {}


def require_split(split: str | None) -> None:
    if split not in (None, *SCORED_SPLITS):
        raise InputError(f"--split must be valid or test, not {split!r}")


def read_recipe(folder: Path) -> dict[str, Any]:
    """That of the saved model."""
    path = folder / DESCRIPTION
    description = read_object(path)
    return convert(description, _SavedRecipe, path).recipe if description else {}


def read_metrics(folder: Path) -> list[dict[str, Any]]:
    """Their keys are open, since methods and callbacks log what they like."""
    lines = list(read_lines(folder / METRICS))
    for record, at in lines:
        convert(record, _MetricsLine, at)
    return [record for record, _ in lines]


def read_bytes(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from error


def parse_object(content: bytes, at: str) -> dict[str, Any]:
    try:
        record = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{at} is not JSON: {error}") from None
    if not isinstance(record, dict):
        raise InputError(f"{at} is not a JSON object")
    return record


def read_object(path: Path) -> dict[str, Any] | None:
    content = read_bytes(path)
    return None if content is None else parse_object(content, str(path))


def convert(content: Mapping[str, Any], kind: type[T], at: Path | str) -> T:
    try:
        return msgspec.convert(content, kind)
    except msgspec.ValidationError as error:
        raise InputError(f"{at} is damaged or from a newer release: {error}") from None


def read_lines(path: Path) -> Iterator[tuple[dict[str, Any], str]]:
    lines = (read_bytes(path) or b"").split(b"\n")
    for number, line in enumerate(lines, 1):
        at = f"{path}, line {number}"
        try:
            if line.strip():
                yield parse_object(line, at), at
        except InputError:
            if number < len(lines):  # A last line without its end is still being written.
                raise
