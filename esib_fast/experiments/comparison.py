"""Sets runs and files of predictions side by side: finds them, and compares each group with the first."""

import os
import re
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple, TypedDict

from esib_fast.errors import InputError
from esib_fast.evaluation.paired import PairedTest, Verdicts, mean_verdicts, paired_test
from esib_fast.experiments.differences import Settings, differing, run_settings, short_names, title
from esib_fast.experiments.grids import BASE, Row
from esib_fast.experiments.table import Outcome, columns, notes, perturbed_columns, perturbed_notes, summarise
from esib_fast.saved.manifest import read_manifest
from esib_fast.saved.predictions import PredictionLine, choose_split, read_predictions, read_predictions_file
from esib_fast.saved.results import Results, read_results
from esib_fast.saved.run import METRICS, RESULTS, SCORED_SPLITS, require_split

_RUN_NAME = re.compile(r"(?P<fold>.+)-seed(?P<seed>\d+)")
_DEFAULT = "each run's own"
"""In place of a strategy's name: the one by which a run answers unless it is told otherwise."""
_REPEATS = "folds", "seeds"


class Contrast(NamedTuple):
    """The accuracies of two groups on the problems that they share."""

    first: float
    second: float
    test: PairedTest


class Comparison(TypedDict):
    """All that a page needs but the curves."""

    name: str
    split: str
    groups: dict[str, list[Path]]
    """The folders of their runs. A file has none."""
    files: dict[str, list[bool]]
    """The verdicts of each."""
    problems: list[int]
    columns: dict[str, list[str]]
    """Of the groups of runs, each on its own problems."""
    notes: list[str]
    perturbed_columns: dict[str, list[str]]
    perturbed_notes: list[str]
    same_problems: bool
    tests: dict[str, dict[str, Contrast] | str]
    """Of each later group against the first, by strategy, or why there is none."""
    mixes_strategies: bool
    predictions: dict[str, list[PredictionLine]]
    """Of the first group, and of those that have a test against it. Empty if all of those tests are lacking."""
    has_seeds: bool
    """Whether one of those has answered its problems several times."""
    settings: dict[str, list[list[Any]]]


@dataclass(frozen=True)
class _Run:
    """`fold` is empty for a run that was named by itself, and not as part of an experiment."""

    path: Path
    """Its folder, or else a file of predictions, which is all that is known of its run."""
    fold: str = ""
    seed: int = 0
    is_file: bool = False
    any_split: bool = False
    """Whether its other split may stand in for one that it lacks: one run may validate on what another tests on."""

    @cached_property
    def results(self) -> Results | None:
        return None if self.is_file else read_results(self.path)

    @cached_property
    def _lines(self) -> list[PredictionLine]:
        lines = read_predictions_file(self.path) if self.is_file else self.results and read_predictions(self.path)
        for line in lines or ():
            line.vector = None  # Those of a whole experiment would fill the memory.
        return lines or []

    def own_split(self, split: str) -> str:
        names = (split, *SCORED_SPLITS) if self.any_split else ()
        return next((name for name in names if self.results and self.results.scores(name)), split)

    def predictions(self, split: str) -> list[PredictionLine]:
        """`evaluate` calls the problems of any file test problems, so a file's need not have this split's name."""
        if self.is_file:
            return choose_split(self._lines, split)
        split = self.own_split(split)
        return [one for one in self._lines if one.split == split]

    def outcome(self, split: str) -> Outcome | None:
        split = self.own_split(split)
        if self.results is None or not self.results.scores(split):
            return None
        return Outcome.of(self.path, self.fold, self.seed, self.results, split, with_unseen=True)

    def pairs_with(self, other: "_Run") -> bool:
        return not self.fold or not other.fold or (self.fold, self.seed) == (other.fold, other.seed)

    def verdicts(self, split: str) -> dict[str, Verdicts]:
        """By decoding strategy."""
        found: dict[str, list[tuple[Hashable, bool]]] = defaultdict(list)
        for one in self.predictions(split):
            for strategy, right in (one.verdicts | {_DEFAULT: one.right}).items():
                found[strategy].append((one.problem, right))
        return {strategy: mean_verdicts(own) for strategy, own in found.items()}

    def settings(self) -> list[Settings]:
        """Empty if none were recorded."""
        if self.is_file:
            return [{"model": (model, model)} for model in dict.fromkeys(one.model for one in self._lines) if model]
        return [run_settings(manifest)] if (manifest := read_manifest(self.path)) else []


def is_file(path: Path) -> bool:
    """A pipe is one too."""
    return os.path.exists(path) and not os.path.isdir(path)


def is_run(folder: Path) -> bool:
    return os.path.exists(folder / METRICS) or os.path.exists(folder / RESULTS)


def _runs_in(row: Path) -> list[_Run]:
    names = (_RUN_NAME.fullmatch(path.name) for path in row.glob("*") if is_run(path))
    runs = [_Run(row / name[0], name["fold"], int(name["seed"])) for name in names if name]
    return sorted(runs, key=lambda run: (run.seed, run.fold))


def _find_groups(folders: Sequence[Path], any_split: bool) -> dict[Path, list[_Run]]:
    """A run or a file is a group by itself, and so is each row of an experiment."""
    groups: dict[Path, list[_Run]] = {}
    for folder in folders:
        if is_run(folder) or is_file(folder):
            found = {folder: [_Run(folder, is_file=is_file(folder), any_split=any_split)]}
        else:
            rows = sorted(folder.glob("*"), key=lambda row: (row.name != BASE, row.name))
            found = {row: runs for row in (folder, *rows) if (runs := _runs_in(row))}
        if not found:
            cause = "it has neither metrics nor results yet" if folder.is_dir() else "there is no such folder or file"
            raise InputError(f"{folder} is not a training run, an experiment or a file of predictions: {cause}")
        for path, runs in found.items():
            groups.setdefault(Path(os.path.abspath(path)), runs)
    return groups


def _choose_split(runs: Sequence[_Run], split: str | None) -> str:
    """By default the one that shares most problems with the files, and then the one that most runs have."""
    require_split(split)
    files, trained = [run for run in runs if run.is_file], [run for run in runs if not run.is_file]
    counts = {name: sum(bool(run.results and run.results.scores(name)) for run in trained) for name in SCORED_SPLITS}
    if split and trained and not counts[split]:
        raise InputError(f"none of the runs has scores for {SCORED_SPLITS[split]} problems")

    def shared(name: str) -> int:
        return len(_problems(files, name) & _problems(trained, name)) if files else 0

    return split or max(counts, key=lambda name: (shared(name), counts[name]))


def _problems(runs: Sequence[_Run], split: str) -> set[Hashable]:
    return {one.problem for run in runs for one in run.predictions(split)}


def _contrast(pairs: Sequence[tuple[Verdicts, Verdicts]]) -> Contrast | None:
    test = paired_test(pairs)
    if test is None:
        return None
    shared = ((problem, first[problem]) for first, second in pairs for problem in first.keys() & second.keys())
    accuracy = fmean(mean_verdicts(shared).values())
    return Contrast(accuracy, max(accuracy + test.difference, 0), test)


def _tests(
    first: Sequence[_Run], second: Sequence[_Run], verdicts: Mapping[_Run, dict[str, Verdicts]]
) -> dict[str, Contrast] | str:
    """One for each strategy that all paired runs have recorded. Where there can be none, the reason."""
    finished = [pair for pair in product(first, second) if all(verdicts[run] for run in pair)]
    pairs = [(verdicts[one], verdicts[other]) for one, other in finished if one.pairs_with(other)]
    if not pairs:
        lack = "finished runs of the same fold and seed" if finished else "finished runs with predictions on both sides"
        return f"there are no {lack}"
    strategies = set.intersection(*(set(one) for pair in pairs for one in pair)) - {_DEFAULT}
    tests = {}
    for strategy in sorted(strategies) or [_DEFAULT]:
        test = _contrast([(one[strategy], other[strategy]) for one, other in pairs])
        if test is None:
            return "they share no problems"
        tests[strategy] = test
    return tests


def compare(paths: Sequence[Path], split: str | None) -> Comparison:
    """Each path is a run, an experiment, one of its rows, or a file of predictions."""
    found = _find_groups(paths, any_split=split is None)
    groups = dict(zip(short_names(list(found)), found.values(), strict=True))
    first, *later = groups
    runs = [run for own in groups.values() for run in own]
    split = _choose_split(runs, split)
    trained = {name: own for name, own in groups.items() if not own[0].is_file}
    outcomes = {name: [outcome for run in own if (outcome := run.outcome(split))] for name, own in trained.items()}
    rows = summarise([(Row(name, {}, name), own) for name, own in outcomes.items()])
    verdicts = {run: run.verdicts(split) for run in runs}
    tests = {name: _tests(groups[first], groups[name], verdicts) for name in later}
    perturbed, about_perturbed = perturbed_columns(rows), perturbed_notes(rows)
    for row in rows[1:]:  # The paired tests give the difference. This one adds only its spread over folds or seeds.
        is_paired = first in trained and not isinstance(tests[row.name], str)
        row.differences = {key: own for key, own in row.differences.items() if is_paired and own.over in _REPEATS}
    problems = {name: frozenset(_problems(own, split)) for name, own in groups.items()}
    shown = {run.own_split(split) for run in runs if run.outcome(split)}
    tested = [name for name in later if not isinstance(tests[name], str)]
    paired = [first, *tested] if problems[first] and (tested or not later) else []
    return {
        "name": Path(os.path.abspath(paths[0])).name if len(paths) == 1 else title(list(groups)),
        "split": " or ".join(SCORED_SPLITS[name] for name in SCORED_SPLITS if name in shown),
        "groups": {name: [run.path for run in trained.get(name, ())] for name in groups},
        "files": {
            name: [one.right for one in own[0].predictions(split)] for name, own in groups.items() if own[0].is_file
        },
        "problems": sorted({run.problems for row in rows for run in row.runs}),
        "columns": columns(rows, [len(own) for own in trained.values()]) if rows else {},
        "notes": notes(rows),
        "perturbed_columns": perturbed,
        "perturbed_notes": about_perturbed,
        "same_problems": len({own for name, own in problems.items() if own or outcomes.get(name)}) <= 1,
        "tests": tests,
        "mixes_strategies": any(not isinstance(own, str) and _DEFAULT in own for own in tests.values()),
        "predictions": {name: [one for run in groups[name] for one in run.predictions(split)] for name in paired},
        "has_seeds": any(len({run.seed for run in groups[name]}) > 1 for name in paired),
        "settings": differing(
            [[one for run in own for one in run.settings()] for own in groups.values()],
            [name in trained for name in groups],
        ),
    }
