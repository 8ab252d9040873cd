"""`esib-fast evaluate`."""

import json
import unicodedata
from pathlib import Path
from typing import Annotated, Any

import typer

from esib_fast.cli import options
from esib_fast.cli.loading import load_solver
from esib_fast.data.augment.perturbations import NO_QUESTION, choose_perturbations
from esib_fast.data.public.naming import require_source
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


def _table(rows: list[list[str]]) -> list[str]:
    """The first column is set to the left and the others to the right. A Chinese character takes two cells."""

    def width(cell: str) -> int:
        return sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in cell)

    widths = [max(map(width, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        gaps = [" " * (most - width(cell)) for cell, most in zip(row, widths, strict=True)]
        lines.append("  ".join(["", row[0] + gaps[0], *map(str.__add__, gaps[1:], row[1:])]).rstrip())
    return lines


def _accuracy(scores: dict[str, Any]) -> list[str]:
    return [f"{scores['answer_accuracy']:.1%}", f"{scores['low']:.1%} to {scores['high']:.1%}"]


def _describe_groups(groups: dict[str, Any], by: str) -> list[str]:
    rows = [[name, str(own["problems"]), *_accuracy(own)] for name, own in groups.items()]
    return _table([[by, "problems", "accuracy", "95% interval"], *rows])


def _describe_perturbed(perturbed: dict[str, Any]) -> list[str]:
    rows = [["perturbation", "problems", "before", "after", "95% interval", "flipped", "to wrong", "to right"]]
    for name, own in perturbed.items():
        cells = ["-"] * 6
        if own["problems"]:
            counts = (str(own[key]) for key in ("flipped", "lost", "gained"))
            cells = [f"{own['accuracy_before']:.1%}", *_accuracy(own), *counts]
        rows.append([name, str(own["problems"]), *cells])
    lines = _table(rows)
    if NO_QUESTION in perturbed:
        lines.append(f"  For {NO_QUESTION}, lower is better: what stays right was answered without being asked.")
    if trained := [name for name, own in perturbed.items() if own["trained_with"]]:
        lines.append(f"  The model was trained with {', '.join(trained)}, so a good score there proves less.")
    return lines


def _describe_evaluation(scores: dict[str, Any], by: str | None) -> str:
    lines = [describe_scores(scores)]
    if (error := scores["calibration_error"]) is not None:
        lines.append(f"  expected calibration error {error:.3f}" + ("" if scores["calibrated"] else " (uncalibrated)"))
    if by is not None:
        lines += ["", *_describe_groups(scores["by"], by)]
    if "perturbed" in scores:
        lines += ["", *_describe_perturbed(scores["perturbed"])]
    if pooled := scores.get("pooled"):
        lines[0] = f"paper: {lines[0]}"
        own, *tables = _describe_evaluation(pooled, by).split("\n\n")
        lines += [""] if tables else []
        lines += [f"pooled: {own}", f"  gains {pooled['gained']} problems and loses {pooled['lost']}"]
        lines += [f"\n{table}" for table in tables]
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
    perturb: options.Perturb = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Of the perturbations.")] = 0,
    by: Annotated[
        str | None, typer.Option(metavar="COLUMN|size", help="Also score each value of a column, or size of equation.")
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
    perturbations = choose_perturbations(perturb)
    solver = load_solver(model, device, int8, precision)
    scores = solver.evaluate(
        source,
        fields=fields,
        encoding=encoding,
        strategy=strategy,
        network=network,
        beam_size=beam_size,
        min_confidence=min_confidence,
        predictions=predictions,
        split=split,
        workers=workers,
        perturb=perturbations,
        by=by,
        seed=seed,
    )
    print(json.dumps(scores) if as_json else _describe_evaluation(scores, by))
