"""An experiment's summary, for JSON and as a Markdown table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Any

import msgspec

from esib_fast.data.augment.perturbations import NO_QUESTION
from esib_fast.evaluation.paired import PairedTest, Verdicts, paired_counts, paired_test
from esib_fast.evaluation.records import Perturbed
from esib_fast.experiments.grids import Row
from esib_fast.experiments.intervals import Estimate, Values, difference, estimate
from esib_fast.experiments.verdicts import paper_verdicts
from esib_fast.saved.results import Results
from esib_fast.saved.run import SCORED_SPLITS

ANSWER, UNSEEN, ABSOLUTE = "answer_accuracy", "unseen_answer_accuracy", "absolute_accuracy"
START, GAIN = "start_answer_accuracy", "gain"
TITLES = {
    ANSWER: "Answer",
    START: "Start",
    GAIN: "Gain",
    UNSEEN: "Unseen",
    "sn_answer_accuracy": "SN",
    "pooled_answer_accuracy": "Pooled",
    ABSOLUTE: "Absolute",
    "lenient_accuracy": "Lenient",
    "equation_accuracy": "Equation",
    "diversity": "Diversity",
}
_MEANINGS = {
    GAIN: "Start is Answer for the model that the runs started from, on the same problems. Gain is Answer less Start.",
    ABSOLUTE: "Absolute is Answer by the check of ESIB's paper, a difference below 0.0001.",
    "lenient_accuracy": "Lenient is Answer by the check of EPT's paper.",
}
_INTERVALS = {
    "folds": "With several folds, ± is a 95% t interval over them, each the mean of its seeds.",
    "seeds": "With several seeds of one fold, ± is a 95% t interval over seeds. It leaves out the choice of problems.",
    "problems": "With one run, [ ] is a 95% Wilson interval over the problems. It leaves out the effect of the seed.",
    None: "A difference without an interval may be noise: its runs have no predictions for the same problems.",
}


def perturbed_keys(name: str) -> tuple[str, str]:
    """Of the accuracy under that perturbation, and of its change from that on the same problems as written."""
    return f"perturbed/{name}/{ANSWER}", f"perturbed/{name}/change"


@dataclass(frozen=True)
class Outcome:
    """A finished run."""

    folder: str
    fold: str
    seed: int
    split: str
    seconds: float
    problems: int
    unseen_problems: int | None
    scores: dict[str, float]
    paired: dict[str, PairedTest] = field(default_factory=dict)
    """For each of the `scores` that is a difference on the same problems."""
    perturbed: dict[str, Perturbed] = field(default_factory=dict)

    @staticmethod
    def of(folder: Path, fold: str, seed: int, results: Results, split: str, with_unseen: bool) -> "Outcome":
        """A score without a prefix is the first network's."""
        (network, first), *others = results.scores(split).items()
        if split in results.pooled:
            others.append(("pooled", results.pooled[split]))
        found = msgspec.structs.asdict(first) | {f"{name}_{ANSWER}": own.answer_accuracy for name, own in others}
        unseen_problems = None
        is_older = first.absolute_accuracy is None  # Those releases took any text but the very same for unseen.
        if with_unseen and not is_older and (unseen := results.unseen_scores(split).get(network)):
            found[UNSEEN], unseen_problems = unseen.answer_accuracy, unseen.problems
        paired = {}
        if results.start and split in results.start.paired:
            paired[GAIN] = results.start.paired[split]
            found[START], found[GAIN] = results.start.scores(split)[network].answer_accuracy, paired[GAIN].difference
        scores = {key: found[key] for key in TITLES if found.get(key) is not None}
        outcome = Outcome(
            str(folder), fold, seed, split, results.seconds, first.problems, unseen_problems, scores, paired
        )
        return outcome.with_perturbed(results.perturbed(split))

    def with_perturbed(self, perturbed: Mapping[str, Perturbed]) -> "Outcome":
        """In place of those that it has. One that applies to no problem has no scores."""
        gone = {key for name in self.perturbed for key in perturbed_keys(name)}
        scores = {key: own for key, own in self.scores.items() if key not in gone}
        paired = {key: own for key, own in self.paired.items() if key not in gone}
        for name, own in perturbed.items():
            if own.answer_accuracy is not None:
                accuracy, change = perturbed_keys(name)
                paired[change] = paired_counts(own.problems, own.gained, own.lost)
                scores[accuracy], scores[change] = own.answer_accuracy, paired[change].difference
        return replace(self, scores=scores, paired=paired, perturbed=dict(perturbed))

    def alone(self, key: str) -> Estimate:
        """That score, with the interval over its problems."""
        if test := self.paired.get(key):
            return Estimate.of(test)
        fewer = {perturbed_keys(name)[0]: own.problems for name, own in self.perturbed.items()}
        problems = self.unseen_problems if key == UNSEEN else fewer.get(key, self.problems)
        return estimate({(self.fold, self.seed): self.scores[key]}, problems)


@dataclass
class RowSummary:
    name: str
    settings: dict[str, Any]
    scores: dict[str, Estimate]
    differences: dict[str, Estimate]
    """From the first row."""
    runs: list[Outcome]


@dataclass(frozen=True)
class FailedRun:
    folder: str
    error: str


@dataclass(frozen=True)
class Summary:
    recipe: str
    settings: dict[str, Any]
    split: str
    folds: list[str]
    seeds: list[int]
    rows: list[RowSummary]
    failures: list[FailedRun]
    start_from: str | None = None


def summarise(outcomes: Sequence[tuple[Row, list[Outcome]]]) -> list[RowSummary]:
    def values(runs: Sequence[Outcome], key: str) -> Values:
        return {(run.fold, run.seed): run.scores[key] for run in runs if key in run.scores}

    @cache
    def verdicts(folder: str, split: str) -> dict[str, Verdicts]:
        found = paper_verdicts(Path(folder), split)
        return {perturbed_keys(name)[0] if name else ANSWER: own for name, own in found.items()}

    def over_problems(runs: Sequence[Outcome], key: str) -> Estimate | None:
        """The difference of the one pair of runs that there is, if they have met the same problems."""
        for pair in product(outcomes[0][1], runs):
            if values(pair[:1], key).keys() & values(pair[1:], key).keys():
                before, after = (verdicts(run.folder, run.split).get(key, {}) for run in pair)
                if before.keys() == after.keys() and (test := paired_test([(before, after)])):
                    return Estimate.of(test)
        return None

    summaries = []
    for index, (row, runs) in enumerate(outcomes):
        scores, differences = {}, {}
        for key in dict.fromkeys([*TITLES, *(key for run in runs for key in run.scores)]):
            if own := values(runs, key):
                one = next(run for run in runs if key in run.scores)
                scores[key] = estimate(own) if len(own) > 1 else one.alone(key)
                if index and (paired := difference(own, values(outcomes[0][1], key))):
                    differences[key] = paired if paired.over else over_problems(runs, key) or paired
        summaries.append(RowSummary(row.name, row.settings, scores, differences, runs))
    return summaries


def _cell(found: Estimate | None, sign: str = "", brackets: bool = False) -> str:
    if found is None:
        return ""
    mean = f"{100 * found.mean:{sign}z.1f}"
    if found.low is None or found.high is None:
        return mean
    if found.over != "problems":
        return f"{mean} ± {100 * (found.high - found.mean):.1f}"
    return f"{mean} [{100 * found.low:{sign}z.1f}, {100 * found.high:{sign}z.1f}]" if brackets else mean


def _cells(row: RowSummary, planned: int) -> dict[str, str]:
    done = len(row.runs)
    return {
        "Settings": row.name,
        "Runs": str(done) if done == planned else f"{done} of {planned}",
        "Answer": _cell(row.scores.get(ANSWER), brackets=True),
        "Difference": _cell(row.differences.get(ANSWER), "+", brackets=True),
        "Start": _cell(row.scores.get(START)),
        "Gain": _cell(row.scores.get(GAIN), "+", brackets=True),
        **{title: _cell(row.scores.get(key)) for key, title in TITLES.items() if key not in (ANSWER, START, GAIN)},
        "Minutes": f"{fmean(run.seconds for run in row.runs) / 60:.1f}" if done else "",
    }


def _span(counts: set[int]) -> str:
    """Such as "384", or "383 to 384"."""
    return f"{min(counts)} to {max(counts)}" if len(counts) > 1 else str(min(counts))


def columns(rows: Sequence[RowSummary], planned: Sequence[int]) -> dict[str, list[str]]:
    """The cells under each title, without the empty columns. `planned` are the runs that each row is to have."""
    cells = [_cells(row, count) for row, count in zip(rows, planned, strict=True)]
    return {title: [row[title] for row in cells] for title in cells[0] if any(row[title] for row in cells)}


def notes(rows: Sequence[RowSummary]) -> list[str]:
    """How the rows' answers were judged, and what their intervals allow for."""
    lines = [note for key, note in _MEANINGS.items() if any(key in row.scores for row in rows)]
    if older := [row.name for row in rows if any(ABSOLUTE not in run.scores for run in row.runs)]:
        lines.append(f"An earlier release judged runs of {', '.join(older)}, by other tolerances.")
    kinds = {part[ANSWER].over for row in rows for part in (row.scores, row.differences) if ANSWER in part}
    lines += [note for kind, note in _INTERVALS.items() if kind in kinds]
    paired = (own for row in rows for own in (row.scores.get(GAIN), row.differences.get(ANSWER)))
    if any(own and own.over == "problems" for own in paired):
        lines.append(
            "After a figure with a sign, [ ] is the paired 95% interval, from the two verdicts on each problem."
        )
    return lines


def _perturbations(rows: Sequence[RowSummary]) -> list[str]:
    return list(dict.fromkeys(name for row in rows for run in row.runs for name in run.perturbed))


def _perturbed_cells(row: RowSummary, name: str) -> dict[str, str]:
    if not (found := [run.perturbed[name] for run in row.runs if name in run.perturbed]):
        return {}
    accuracy, change = perturbed_keys(name)
    answer, scored = _cell(row.scores.get(accuracy), brackets=True), sum(own.problems > 0 for own in found)
    problems = _span({own.problems for own in found if own.problems} or {0})
    return {
        "Problems": f"{problems} in {scored} of {len(row.runs)} runs" if 0 < scored < len(row.runs) else problems,
        "Answer": f"{answer} †" if answer and any(own.trained_with for own in found) else answer,
        "Change": _cell(row.scores.get(change), "+", brackets=True),
        "Difference": _cell(row.differences.get(accuracy), "+", brackets=True),
    }


def perturbed_columns(rows: Sequence[RowSummary]) -> dict[str, list[str]]:
    """A second table, with a column for each perturbation and a few lines for each row. Empty if there are none."""
    names, lines = _perturbations(rows), []
    counts = None
    for row in rows:
        cells, title = [_perturbed_cells(row, name) for name in names], row.name
        for figure in "Problems", "Answer", "Change", "Difference":
            line = [own.get(figure, "") for own in cells]
            if any(line) and not (figure == "Problems" and line == counts):  # Rows seldom differ in their problems.
                lines.append([title, figure, *line])
                title, counts = "", line if figure == "Problems" else counts
    titles = ["Settings", "Perturbed", *names] if names else []
    return {title: [line[place] for line in lines] for place, title in enumerate(titles)}


def perturbed_notes(rows: Sequence[RowSummary]) -> list[str]:
    if not (names := _perturbations(rows)):
        return []
    lines = [
        "Answer is on the problems of a run that a perturbation applies to. "
        "Change is that less the accuracy on the same problems as they were written."
    ]
    if any(perturbed_keys(name)[0] in row.differences for row in rows for name in names):
        lines.append("Difference is in this Answer from the first row's, between runs of the same fold and seed.")
    changes = (row.scores.get(perturbed_keys(name)[1]) for row in rows for name in names)
    if any(own and own.over == "problems" for own in changes):
        lines.append("[ ] is a 95% interval over the problems of one run; after a figure with a sign it is paired.")
    if NO_QUESTION in names:
        lines.append(f"Under {NO_QUESTION} lower is better: a right answer shows that the model ignores the question.")
    if any(own.trained_with and own.problems for row in rows for run in row.runs for own in run.perturbed.values()):
        lines.append("† The row was trained with this perturbation, so its score proves less.")
    return lines


def _markdown(table: Mapping[str, Sequence[str]]) -> list[str]:
    padded = []
    for title, cells in table.items():
        texts = [text.replace("|", r"\|") for text in (title, *cells)]
        width = max(map(len, texts))
        header, *body = (f" {text:<{width}} " for text in texts)
        padded.append([header, "-" * len(header), *body])
    return [f"|{'|'.join(line)}|" for line in zip(*padded, strict=True)]


def describe(summary: Summary) -> str:
    """The table, and what its figures mean."""
    rows, planned = summary.rows, len(summary.folds) * len(summary.seeds)
    lines = _markdown(columns(rows, [planned] * len(rows)))
    if not (runs := [run for row in rows for run in row.runs]):
        return "\n".join(lines)

    split, problems = SCORED_SPLITS[summary.split], {run.problems for run in runs}
    lines += ["", f"Percentages of {_span(problems)} {split} problems a run; minutes of training a run."]
    if unseen := {run.unseen_problems for run in runs if run.unseen_problems is not None}:
        lines.append(f"Unseen is the answer accuracy on the {_span(unseen)} whose wording does not occur in training.")
    if any(row.differences for row in rows):
        lines.append("Difference is in answer accuracy from the first row, between runs of the same fold and seed.")
    lines += notes(rows)
    if perturbed := perturbed_columns(rows):
        lines += ["", *_markdown(perturbed), "", *perturbed_notes(rows)]
    return "\n".join(lines)
