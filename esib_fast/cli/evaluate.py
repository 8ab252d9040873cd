"""`esib-fast evaluate`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from esib_fast.cli import options
from esib_fast.cli.loading import load_solver
from esib_fast.cli.problems import read_source, require_source
from esib_fast.data import Splits
from esib_fast.errors import InputError

_NOTES = {
    "refused": "refused",
    "without_answer": "without an answer",
    "without_equation": "without an equation",
    "gold_disagrees": "whose gold equation does not give the stated answer",
    "no_solution": "with no solution",
    "infinitely_many": "with infinitely many",
    "timed_out": "timed out",
    "invalid": "that cannot be evaluated",
}
_SHARES = (
    "answer_accuracy",
    "absolute_accuracy",
    "lenient_accuracy",
    "equation_accuracy",
    "diversity",
    "wins",
    "coverage",
    "covered_accuracy",
)


def describe_shares(scores: dict[str, Any]) -> str:
    return ", ".join(f"{key.replace('_', ' ')} {scores[key]:.1%}" for key in _SHARES if scores.get(key) is not None)


def describe_scores(scores: dict[str, Any]) -> str:
    line = f"{scores['problems']} problems: {describe_shares(scores)}"
    if notes := "; ".join(f"{scores[key]} {note}" for key, note in _NOTES.items() if scores.get(key)):
        line += f" ({notes})"
    decoders = (f"  decoder {i}: {describe_shares(own)}" for i, own in enumerate(scores.get("decoders", ()), 1))
    return "\n".join([line, *decoders])


def _describe_evaluation(scores: dict[str, Any]) -> str:
    lines = [describe_scores(scores)]
    if (error := scores["calibration_error"]) is not None:
        lines.append(f"  expected calibration error {error:.3f}" + ("" if scores["calibrated"] else " (uncalibrated)"))
    if pooled := scores.get("pooled"):
        lines[0] = f"paper: {lines[0]}"
        lines.append(f"pooled: {_describe_evaluation(pooled)}")
        lines.append(f"  gains {pooled['gained']} problems and loses {pooled['lost']}")
    return "\n".join(lines)


def evaluate(
    model: options.Model,
    source: Annotated[str, typer.Argument(metavar="FILE_OR_NAME", help="A file, or a data set's name or folder.")],
    split: Annotated[str, typer.Option(metavar="train|valid|test", help="Which part of a data set.")] = "test",
    strategy: Annotated[str, typer.Option(metavar="paper|pooled|both", help="How to choose an answer.")] = "paper",
    min_confidence: Annotated[
        float | None, typer.Option(min=0, max=1, metavar="P", help="Also score the answers that are at least so sure.")
    ] = None,
    predictions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a line for each problem: JSON, or CSV for a .csv file.")
    ] = None,
    network: options.Network = None,
    beam_size: options.BeamSize = None,
    field: options.Field = None,
    device: options.Device = "auto",
    int8: options.Int8 = False,
    as_json: options.Json = False,
    encoding: options.Encoding = None,
    precision: options.Precision = "auto",
    workers: options.Workers = 1,
) -> None:
    """Score a model on problems with known answers. Every record counts."""
    fields = options.parse_fields(field)
    if split not in ("train", "valid", "test"):
        raise InputError(f"--split must be train, valid or test, not {split!r}")
    require_source(source)
    solver = load_solver(model, device, int8, precision)
    found = read_source(source, words=solver.reads_number_words, fields=fields, encoding=encoding)
    problems = getattr(found, split) if isinstance(found, Splits) else found
    if not problems:
        raise InputError(f"{source} has no {split} split; choose another with --split")
    scores = solver.evaluate(
        problems,
        strategy=strategy,
        network=network,
        beam_size=beam_size,
        min_confidence=min_confidence,
        predictions=predictions,
        split=split,
        workers=workers,
    )
    print(json.dumps(scores) if as_json else _describe_evaluation(scores))
