"""Reads predictions: a run's own, and the files of `evaluate --predictions`, JSON lines or CSV. Needs no torch."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec

from esib_fast.algebra.gaps import GAPS
from esib_fast.data.sameness import fingerprint
from esib_fast.errors import InputError
from esib_fast.saved.run import PREDICTIONS, SCORED_SPLITS, convert, parse_object, read_bytes, read_lines


class PerturbedAnswer(msgspec.Struct):
    text: str
    equations: list[str]
    answers: list[int | float | str]
    right: bool


class PredictionLine(msgspec.Struct):
    """What reports and comparisons read of a line."""

    split: str
    id: str
    text: str
    gold_equations: list[str]
    gold_answers: list[int | float | str]
    equations: list[str]
    answers: list[int | float | str]
    right: bool
    confidence: float | None
    calibrated: bool
    strategy: str
    error: str | None
    template: str | None
    size: int | None
    unsure: bool = False
    doubts: list[str] = []
    gold_error: str | None = None
    vector: list[float] | None = None
    right_by_strategy: dict[str, bool] = {}
    start_right_by_strategy: dict[str, bool] = {}
    model: str | None = None
    perturbed: dict[str, PerturbedAnswer] = {}
    trained_with: list[str] = []
    columns: dict[str, str] = {}
    """The user's own, without the empty ones. In a file they stand among the other fields."""

    @property
    def is_unanswerable(self) -> bool:
        """Whether its label says so."""
        has_gap = any(gap.name in equation for equation in self.gold_equations for gap in GAPS)
        return has_gap and not self.gold_answers and not self.gold_error

    @property
    def problem(self) -> Hashable:
        """Its text, up to copies, and its gold answers: ids differ by file."""
        return _problem(self.text), tuple(self.gold_answers)

    @property
    def verdicts(self) -> dict[str, bool]:
        """By strategy, its own first."""
        return {self.strategy: self.right} | self.right_by_strategy | {self.strategy: self.right}


_OCCASIONAL = {"vector", "seen_in_training", "right_by_strategy", "start_right_by_strategy"}
_OCCASIONAL |= {"model", "perturbed", "trained_with"}
_FIELDS = {*PredictionLine.__struct_fields__, "exact_answers", *_OCCASIONAL} - {"columns"}
_TELLING_FIELDS = {"gold_answers", "right", "strategy"}
_MADE_INERT = re.compile(r"\A'(?=[\t\r\n]|\s*[=+\-@＝＋－＠])")


@lru_cache(maxsize=1 << 16)  # The runs of an experiment share their texts.
def _problem(text: str) -> str:
    return fingerprint(text).problem


def read_predictions(folder: Path) -> list[PredictionLine]:
    """Those of a run."""
    return [_line(*_divide(record), at) for record, at in read_lines(folder / PREDICTIONS)]


def read_predictions_file(path: Path) -> list[PredictionLine]:
    """A line for each problem. If the file has one for each strategy, the later ones add only their verdicts."""
    content = (read_bytes(path) or b"").removeprefix(b"\xef\xbb\xbf")
    lines = list((_json_lines if content.lstrip().startswith(b"{") else _csv_lines)(content, path))
    if not lines:
        raise InputError(f"{path} holds no predictions; `esib-fast evaluate --predictions FILE` writes them")
    merged: dict[Hashable, PredictionLine] = {}
    copies: Counter[Hashable] = Counter()
    for line in sorted(lines, key=lambda line: line.strategy):
        record = line.split, line.id, line.text, line.model
        copies[record, line.strategy] += 1
        first = merged.setdefault((record, copies[record, line.strategy]), line)
        first.right_by_strategy = first.right_by_strategy | {line.strategy: line.right}
    return list(merged.values())


def choose_split(lines: Sequence[PredictionLine], split: str | None) -> list[PredictionLine]:
    """The lines of that split, or else of the first that there is among the test, the validation and any other."""
    present = dict.fromkeys(line.split for line in lines)
    chosen = next((name for name in (split, *SCORED_SPLITS, *present) if name in present), None)
    return [line for line in lines if line.split == chosen]


def _json_lines(content: bytes, path: Path) -> Iterator[PredictionLine]:
    lines = [(text, f"{path}, line {number}") for number, text in enumerate(content.split(b"\n"), 1) if text.strip()]
    if all(json.dumps(name).encode() in lines[0][0] for name in _TELLING_FIELDS):
        for text, at in lines:
            yield _line(*_divide(parse_object(text, at)), at)


def _csv_lines(content: bytes, path: Path) -> Iterator[PredictionLine]:
    if not all(name.encode() in content.partition(b"\n")[0] for name in _TELLING_FIELDS):
        return
    try:
        text = content.decode()
    except UnicodeDecodeError:
        raise InputError(f"{path} is not in UTF-8; save it as that") from None
    delimiter = max(",;\t", key=text.partition("\n")[0].count)  # A spreadsheet may have saved it anew.
    rows = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)
    try:
        names = [_MADE_INERT.sub("", name) for name in next(rows)]
        for row in filter(any, rows):
            at = f"{path}, line {rows.line_num}"
            if len(row) != len(names):
                raise InputError(f"{at} has {len(row)} cells under {len(names)} names")
            fields, columns = _divide({name: _MADE_INERT.sub("", cell) for name, cell in zip(names, row, strict=True)})
            optional = _OCCASIONAL | {"unsure", "doubts"}
            values = {name: _value(name, cell) for name, cell in fields.items() if cell or name not in optional}
            yield _line(values, columns, at)
    except csv.Error as error:
        raise InputError(f"{path}, line {rows.line_num} is not CSV: {error}") from None


def _value(name: str, cell: str) -> Any:
    """What a cell was written from. One that makes no sense stays a text, which `convert` then names."""
    if name in ("split", "id", "text", "strategy"):
        return cell
    if name in ("equations", "gold_equations"):
        return cell.split("; ") if cell else []
    if name in ("error", "gold_error", "template", "model"):
        return cell or None
    value: Any = cell or None
    with suppress(ValueError, RecursionError):
        value = json.loads(cell.lower() if cell.isalpha() else cell)
    if name in ("answers", "gold_answers") and not isinstance(value, list):
        return [] if value is None else [value]
    return value


def _divide(record: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Our fields, and the user's. Ours begin with `split`, so what precedes that may have a rare one's name."""
    names = list(record)
    taken = _OCCASIONAL.intersection(names[: names.index("split")] if "split" in record else ())
    fields = {name: value for name, value in record.items() if name in _FIELDS and name not in taken}
    return fields, {name: value for name, value in record.items() if name not in fields}


def _line(fields: Mapping[str, Any], columns: Mapping[str, Any], at: str) -> PredictionLine:
    line = convert(fields, PredictionLine, at)
    line.columns = {name: text for name, value in columns.items() if (text := _text(value))}
    return line


def _text(value: Any) -> str:
    """As in a cell of CSV, so that both formats give the same groups."""
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False)
    return "" if value is None else str(value).strip()
