"""`esib-fast data`: check, convert and fetch problems."""

import json
import sys
from collections.abc import Iterator
from typing import Annotated

import msgspec
import typer

from esib_fast.cli import options
from esib_fast.cli.output import print_json
from esib_fast.cli.terminal import on_one_line
from esib_fast.data import canonical_record, data_folder, fetch_dataset, iter_problems
from esib_fast.data.check import Issue, Matches, Report, check_problems
from esib_fast.data.formats.files import no_problems
from esib_fast.data.public.catalogue import DATASETS
from esib_fast.data.public.datasets import licences
from esib_fast.english.mixtures import MIXTURES

_SHOWN_ISSUES = 50

FileArgument = Annotated[
    str,
    typer.Argument(
        metavar="FILE",
        help="CSV, TSV, Excel, JSON, JSON lines, Parquet, XML or plain text; a folder of splits; - for standard input.",
    ),
]
WordsOption = Annotated[bool, typer.Option("--words/--no-words", help="Read number words, not only digits.")]
SplitOption = Annotated[
    str | None, typer.Option(metavar="train|valid|test", help="Read only this split of a folder, not all of them.")
]


def check(
    file: FileArgument,
    against: Annotated[
        str | None, typer.Option(metavar="FILE", help="Also report the overlap with this file, such as a training set.")
    ] = None,
    field: options.Field = None,
    words: WordsOption = True,
    encoding: options.Encoding = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the whole report as JSON.")] = False,
    split: SplitOption = None,
) -> None:
    """Report faults, doubts, equations that disagree with their answers, constants, lengths and duplicates."""
    fields = options.parse_fields(field)
    others = None if against is None else iter_problems(against, words=words, fields=fields, encoding=encoding)
    report = check_problems(iter_problems(file, words=words, fields=fields, encoding=encoding, split=split), others)
    if not report.records:
        raise no_problems(file)
    lines = map(on_one_line, _describe(report, against))
    print(json.dumps(msgspec.to_builtins(report)) if as_json else "\n".join(lines))


def convert(
    file: FileArgument,
    field: options.Field = None,
    words: WordsOption = True,
    encoding: options.Encoding = None,
    split: SplitOption = None,
) -> None:
    """Write the problems as JSON lines, with the numbers found in each text. A faulty record gets an "error"."""
    records = faulty = 0
    for problem in iter_problems(file, words=words, fields=options.parse_fields(field), encoding=encoding, split=split):
        print_json(canonical_record(problem), flush=file == "-")
        records, faulty = records + 1, faulty + bool(problem.error)
        if problem.error and faulty <= _SHOWN_ISSUES:
            print(on_one_line(f"{problem.place}: {problem.error}"), file=sys.stderr)
    if not records:
        raise no_problems(file)
    if faulty:
        print(f'{faulty:,} of {records:,} records are faulty and were written with an "error"', file=sys.stderr)


def fetch(name: Annotated[str, typer.Argument(metavar="NAME", help="A name from `data list`.")]) -> None:
    """Download a public data set into the data folder (ESIB_FAST_DATA), from GitHub or ESIB_FAST_MIRROR."""
    for path in fetch_dataset(name):
        print(path)


def list_datasets() -> None:
    """List the public data sets, with their train / valid / test sizes, licences and makers."""
    folder = data_folder()
    print(f"Data folder: {folder}")
    previous = None

    def state(*names: str) -> str:
        present = [(folder / file).is_file() for name in names for file in DATASETS[name].files]
        return "present" if all(present) else "in part" if any(present) else "not fetched"

    for name, dataset in DATASETS.items():
        if dataset.credit != previous:
            print(f"\n{dataset.credit}")
            for repository, licence in licences(dataset).items():
                print(f"From {repository}, licence: {licence}")
        print(f"  {name:<16} {state(name):<12} {dataset.summary}")
        previous = dataset.credit
    print("\nMixtures of those with this package's model-written problems")
    for name, mixture in MIXTURES.items():
        print(f"  {name:<16} {state(*mixture.data_sets):<12} {mixture.summary}")


def _describe(report: Report, against: str | None) -> Iterator[str]:
    compared = report.gold_agree + report.gold_disagree
    yield f"records      {report.records:,}"
    unlabelled = " for solving; none has an equation (--field equation=NAME names its column)"
    yield f"usable       {report.usable:,}" + (unlabelled if report.usable > report.labelled else "")
    if compared:
        yield f"gold agrees  {report.gold_agree:,} of the {compared:,} with an equation and an answer"
    if report.constants:
        yield "constants    " + ", ".join(f"{value} ({count:,})" for value, count in report.constants.items())
    for name, spread in report.lengths.items():
        yield f"length       {name.replace('_', ' ')}: " + ", ".join(f"{key} {size:,}" for key, size in spread.items())
    yield f"duplicates   {_describe_matches(report.duplicates)}"
    if report.overlap is not None:
        yield f"overlap      with {against}: {_describe_matches(report.overlap)}"
    if report.doubts:
        yield f"doubts       {len(report.doubts):,} can be read in two ways"
        yield from _describe_issues(report.doubts)
    yield f"issues       {len(report.issues):,}"
    yield from _describe_issues(report.issues)


def _describe_issues(issues: list[Issue]) -> Iterator[str]:
    for issue in issues[:_SHOWN_ISSUES]:
        yield f"  {issue.file}, line {issue.line} (id {issue.id}): {issue.reason}"
    if len(issues) > _SHOWN_ISSUES:
        yield f"  and {len(issues) - _SHOWN_ISSUES:,} more; --json lists them all"


def _describe_matches(matches: Matches) -> str:
    examples = ", ".join(f"{pair.id} = {pair.same_as}" for pair in matches.records[:3])
    same_text = f"{matches.same_text:,} with the same text" + (f" (such as ids {examples})" if examples else "")
    return f"{same_text}, {matches.same_wording:,} with the same wording"
