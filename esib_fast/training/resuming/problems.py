"""Whether a run is given the problems that it had. Another release may read the same files into other problems."""

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from esib_fast.data import DATASET_NAMES, Problem, data_folder
from esib_fast.data.public.catalogue import MIXTURE_NAMES
from esib_fast.encoder import ProblemTokenizer
from esib_fast.english.mixtures import OWN_SOURCES
from esib_fast.errors import InputError
from esib_fast.saved.manifest import Manifest, SourceWeight, SplitSummary, text_key
from esib_fast.saved.migrations import first_validation_share
from esib_fast.training.data.inputs import HoldOut, RunData
from esib_fast.training.outputs.manifest import is_of_other_release

_SPLITS = {"train": "training", "valid": "validation", "test": "test"}
_COUNT_TOLERANCE = 0.1  # Another reading finds or loses a header, or a few items of a worksheet.
_FEW_OTHER_WORDS, _MOST_OTHER_WORDS = 0.1, 0.5


def hold_out_as_before(recorded: Manifest | None) -> HoldOut | None:
    """The split of this release would validate on problems that the run has trained on. None if it is the run's."""
    if recorded is None or not is_of_other_release(recorded):
        return None
    keys = set(recorded.data.valid.texts.split())

    def hold_out(problems: list[Problem]) -> list[Problem]:
        if recorded.origin is not None:
            return [problem for problem in problems if text_key(problem.text) in keys]
        chosen = first_validation_share([problem.text for problem in problems], recorded.recipe["valid_share"])
        return [problem for problem, is_chosen in zip(problems, chosen, strict=True) if is_chosen]

    return hold_out


def changed_splits(recorded: Manifest, asked: Manifest) -> dict[str, str]:
    """Each with a description of the change."""
    pairs = {split: (getattr(recorded.data, split), getattr(asked.data, split)) for split in _SPLITS}
    return {
        split: f"its {_SPLITS[split]} problems ({_named(old)}) differ from these ({_named(new)})"
        for split, (old, new) in pairs.items()
        if old.sha256 != new.sha256
    }


def require_same_inputs(recorded: Manifest, asked: Manifest, whose: Path | str, may_differ: bool = False) -> None:
    """`may_differ` lets the problems differ, but not their sources' weights or the model to start from."""
    changes = [] if may_differ else [*changed_splits(recorded, asked).values()]
    old, new = ([(may_differ or own.problems, own.weight) for own in one.weights] for one in (recorded, asked))
    if old != new and not (may_differ and _share_a_mixture(recorded, asked)):
        changes.append(f"its sources' weights are {_listed(recorded.weights)}, not {_listed(asked.weights)}")
    if recorded.start_sha256 != asked.start_sha256:
        changes.append(f"it started from {'another' if recorded.start_sha256 else 'no'} saved model (--start-from)")
    if changes:
        raise InputError(f"{whose} is of another run: {'; '.join(changes)}")


def signs_of_other_data(
    recorded: Manifest, asked: Manifest, data: RunData, learnt: ProblemTokenizer | None
) -> Iterator[str]:
    """What no change in a release's reading would explain. `learnt` is a vocabulary of the run's training texts."""
    yield from (f"{name} has changed" for name, own in asked.files.items() if recorded.files.get(name, own) != own)
    if recorded.origin and asked.origin and recorded.origin.fields != asked.origin.fields:
        yield "it read other fields"
    if _share_a_mixture(recorded, asked) or (recorded.files and [*recorded.files.values()] == [*asked.files.values()]):
        return
    old, new = recorded.recipe["data"], asked.recipe["data"]
    if old != new and (old in DATASET_NAMES or new in DATASET_NAMES):
        yield f"it has data = {old!r}, not {new!r}"
    yield from _other_sources(recorded, asked, data)
    if learnt is not None and not _has_its_words(learnt, data):
        yield "its texts had other words"


def _share_a_mixture(recorded: Manifest, asked: Manifest) -> bool:
    """With the same files of the user's beside it. What a mixture's sources and weights are is for a release to say."""

    def own(manifest: Manifest) -> tuple[list[tuple[str, float]], list[str]]:
        trained = (one for one in manifest.weights if one.source not in (*OWN_SOURCES, *DATASET_NAMES))
        files = (Path(name) for name in (manifest.files if recorded.files else ()))
        names = [path.name for path in files if not path.is_relative_to(data_folder())]
        return [(Path(one.source).name, one.weight) for one in trained], names

    return recorded.recipe["data"] == asked.recipe["data"] in MIXTURE_NAMES and own(recorded) == own(asked)


def _other_sources(recorded: Manifest, asked: Manifest, data: RunData) -> Iterator[str]:
    """By their names and sizes. Which files of a folder are read is for a release to say."""
    folders = {Path(name) for sources in data.sources.values() for name in sources if os.path.isdir(name)}
    left_out, has_folder = {one.source for one in data.left_out}, False
    for split, title in _SPLITS.items():
        old, new = (getattr(one.data, split).sources for one in (recorded, asked))
        added = [name for name in new if not any(_is_same_file(own, name) for own in old)]
        gone = [own for own in old if not any(_is_same_file(own, name) for name in (*new, *left_out))]
        has_folder |= any(Path(name).parent in folders for name in added + gone)
        yield from (f"it had no {title} problems of {name}" for name in added if Path(name).parent not in folders)
        yield from (f"it had {title} problems of {name}" for name in gone if Path(name).parent not in folders)
        if not old and bool(getattr(recorded.data, split).problems) != bool(getattr(data, split)) and not new:
            yield f"only one of the two has {title} problems"

    counts = [
        (recorded.data.train.problems + recorded.data.valid.problems, len(data.train) + len(data.valid), data.left_out),
        (recorded.data.test.problems, len(data.test), []),
    ]
    for had, kept, dropped in counts:
        slack = 1 + _COUNT_TOLERANCE * had
        if not has_folder and not kept - slack <= had <= kept + len(dropped) + slack:
            yield "their numbers are far apart"


def _is_same_file(old: str, new: str) -> bool:
    """A file may have moved. Those of the named data sets differ only in their folders."""
    path = Path(new)
    parts = path.relative_to(data_folder()).parts if path.is_relative_to(data_folder()) else path.parts[-1:]
    return Path(old).parts[-len(parts) :] == parts


def _has_its_words(learnt: ProblemTokenizer, data: RunData) -> bool:
    """Leaving problems out loses known words, and reading more of them brings new ones. Other texts do both."""
    known = _words(learnt)
    frequent = _words(ProblemTokenizer.from_problems(data.train))
    present = _words(ProblemTokenizer.from_problems([*data.train, *data.valid, *data.test] * 2))  # Each word twice.
    lost, gained = len(known - present) / max(1, len(known)), len(frequent - known) / max(1, len(frequent))
    return max(lost, gained) <= _MOST_OTHER_WORDS and min(lost, gained) <= _FEW_OTHER_WORDS


def _words(tokenizer: ProblemTokenizer) -> set[str]:
    return {word for word in json.loads(tokenizer.to_json())["model"]["vocab"] if word.isalpha()}


def _named(split: SplitSummary) -> str:
    return f"{split.problems} in {', '.join(split.sources)}" if split.sources else str(split.problems)


def _listed(weights: Sequence[SourceWeight]) -> str:
    return ", ".join(f"{one.source}={one.weight:g}" for one in weights) or "all 1"
