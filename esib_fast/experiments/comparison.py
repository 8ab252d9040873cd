"""Sets runs side by side: finds them in their folders, and compares each group with the first."""

import os
import re
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Any, TypedDict

from esib_fast.data.sameness import fingerprint
from esib_fast.errors import InputError
from esib_fast.evaluation.paired import PairedTest, Verdicts, paired_test
from esib_fast.experiments.grids import BASE, Row
from esib_fast.experiments.table import Outcome, columns, notes, summarise
from esib_fast.saved.manifest import read_manifest
from esib_fast.saved.results import Results, read_results
from esib_fast.saved.run import METRICS, RESULTS, SCORED_SPLITS, read_predictions, require_split

_RUN_NAME = re.compile(r"(?P<fold>.+)-seed(?P<seed>\d+)")
_DEFAULT = "each run's own"
"""In place of a strategy's name: the one by which a run answers unless it is told otherwise."""


class Comparison(TypedDict):
    """All that a page needs but the curves."""

    name: str
    split: str
    groups: dict[str, list[Path]]
    problems: list[int]
    columns: dict[str, list[str]]
    notes: list[str]
    tests: dict[str, dict[str, PairedTest] | str]
    """Of each later group against the first, by strategy, or why there is none."""
    mixes_strategies: bool
    settings: dict[str, list[list[Any]]]


@dataclass(frozen=True)
class _Run:
    """`fold` is empty for a run that was named by itself, and not as part of an experiment."""

    folder: Path
    fold: str = ""
    seed: int = 0

    @cached_property
    def results(self) -> Results | None:
        return read_results(self.folder)

    def outcome(self, split: str) -> Outcome | None:
        if self.results is None or not self.results.scores(split):
            return None
        return Outcome.of(self.folder, self.fold, self.seed, self.results, split, with_unseen=True)

    def pairs_with(self, other: "_Run") -> bool:
        return not self.fold or not other.fold or (self.fold, self.seed) == (other.fold, other.seed)

    def verdicts(self, split: str) -> dict[str, Verdicts]:
        """By decoding strategy. A problem is its text, up to copies, and its gold answers: ids differ by file."""
        found: dict[str, dict[Hashable, list[bool]]] = defaultdict(lambda: defaultdict(list))
        for one in read_predictions(self.folder):
            if one.split == split:
                problem = _problem(one.text), tuple(one.gold_answers)
                by_strategy = one.right_by_strategy | {one.strategy: one.right, _DEFAULT: one.right}
                for strategy, right in by_strategy.items():
                    found[strategy][problem].append(right)
        return {strategy: {key: fmean(own) for key, own in problems.items()} for strategy, problems in found.items()}


@lru_cache(maxsize=1 << 16)  # The runs of an experiment share their texts.
def _problem(text: str) -> str:
    return fingerprint(text).problem


def is_run(folder: Path) -> bool:
    return os.path.exists(folder / METRICS) or os.path.exists(folder / RESULTS)


def _runs_in(row: Path) -> list[_Run]:
    names = (_RUN_NAME.fullmatch(path.name) for path in row.glob("*") if is_run(path))
    runs = [_Run(row / name[0], name["fold"], int(name["seed"])) for name in names if name]
    return sorted(runs, key=lambda run: (run.seed, run.fold))


def _find_groups(folders: Sequence[Path]) -> dict[Path, list[_Run]]:
    """A run is a group by itself, and so is each row of an experiment."""
    groups: dict[Path, list[_Run]] = {}
    for folder in folders:
        if is_run(folder):
            found = {folder: [_Run(folder)]}
        else:
            rows = sorted(folder.glob("*"), key=lambda row: (row.name != BASE, row.name))
            found = {row: runs for row in (folder, *rows) if (runs := _runs_in(row))}
        if not found:
            cause = "it has neither metrics nor results yet" if folder.is_dir() else "there is no such folder"
            raise InputError(f"{folder} is not a training run or an experiment: {cause}")
        for path, runs in found.items():
            groups.setdefault(Path(os.path.abspath(path)), runs)
    return groups


def _choose_split(runs: Sequence[_Run], split: str | None) -> str:
    """By default the one that most runs have."""
    require_split(split)
    counts = {name: sum(run.outcome(name) is not None for run in runs) for name in SCORED_SPLITS}
    if split and not counts[split]:
        raise InputError(f"none of the runs has scores for {SCORED_SPLITS[split]} problems")
    return split or max(counts, key=counts.__getitem__)


def _tests(
    first: Sequence[_Run], second: Sequence[_Run], verdicts: Mapping[_Run, dict[str, Verdicts]]
) -> dict[str, PairedTest] | str:
    """One for each strategy that all paired runs have recorded. Where there can be none, the reason."""
    finished = [pair for pair in product(first, second) if all(verdicts[run] for run in pair)]
    pairs = [(verdicts[one], verdicts[other]) for one, other in finished if one.pairs_with(other)]
    if not pairs:
        lack = "finished runs of the same fold and seed" if finished else "finished runs with predictions on both sides"
        return f"there are no {lack}"
    strategies = set.intersection(*(set(one) for pair in pairs for one in pair)) - {_DEFAULT}
    tests = {}
    for strategy in sorted(strategies) or [_DEFAULT]:
        test = paired_test([(one[strategy], other[strategy]) for one, other in pairs])
        if test is None:
            return "the runs share no problems"
        tests[strategy] = test
    return tests


def _differing_settings(groups: Sequence[Sequence[_Run]]) -> dict[str, list[list[Any]]]:
    """[key][group]: its values among that group's runs."""
    recipes = [[one.recipe for run in runs if (one := read_manifest(run.folder))] for runs in groups]
    keys = dict.fromkeys(key for own in recipes for recipe in own for key in recipe)
    settings = {key: [list(dict.fromkeys(one[key] for one in own if key in one)) for own in recipes] for key in keys}
    return {key: values for key, values in settings.items() if any(own != values[0] for own in values)}


def compare(folders: Sequence[Path], split: str | None) -> Comparison:
    """Each folder is a run, an experiment or one of its rows."""
    found = _find_groups(folders)
    root = Path(os.path.commonpath([path.parent for path in found]))
    names, groups = [str(path.relative_to(root)) for path in found], list(found.values())
    runs = [run for own in groups for run in own]
    split = _choose_split(runs, split)
    outcomes = [[outcome for run in own if (outcome := run.outcome(split))] for own in groups]
    rows = summarise([(Row(name, {}, name), own) for name, own in zip(names, outcomes, strict=True)])
    verdicts = {run: run.verdicts(split) if run.results else {} for run in runs}
    tests = {name: _tests(groups[0], own, verdicts) for name, own in zip(names[1:], groups[1:], strict=True)}
    for row in rows[1:]:  # The paired tests give the difference. This one adds only its spread over folds or seeds.
        is_paired = not isinstance(tests[row.name], str)
        row.differences = {key: own for key, own in row.differences.items() if is_paired and own.over}
    return {
        "name": root.name,
        "split": SCORED_SPLITS[split],
        "groups": {name: [run.folder for run in own] for name, own in zip(names, groups, strict=True)},
        "problems": sorted({run.problems for row in rows for run in row.runs}),
        "columns": columns(rows, [len(own) for own in groups]),
        "notes": notes(rows),
        "tests": tests,
        "mixes_strategies": any(not isinstance(own, str) and _DEFAULT in own for own in tests.values()),
        "settings": _differing_settings(groups),
    }
