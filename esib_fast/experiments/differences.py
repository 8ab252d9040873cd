"""What sets the sides of a comparison apart, in their names and in what they were given."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from esib_fast.saved.manifest import Manifest, SplitSummary

Settings = dict[str, tuple[Any, Any]]
"""For each, what decides whether two are the same, and what a reader is shown. A file's path decides nothing."""

_SPLITS = {"train": "training data", "valid": "validation data", "test": "test data"}
_MOST_NAMES = 3


def short_names(paths: Sequence[Path]) -> list[str]:
    """The shortest end of each path that no other has."""

    def name(path: Path) -> str:
        for count in range(1, len(path.parts)):
            if sum(other.parts[-count:] == path.parts[-count:] for other in paths) == 1:
                return str(Path(*path.parts[-count:]))
        return str(path)

    return [name(path) for path in paths]


def title(names: Sequence[str]) -> str:
    if len(names) > _MOST_NAMES:
        return f"{' vs '.join(names[:2])} and {len(names) - 2} more"
    return " vs ".join(names)


def _data(split: SplitSummary) -> tuple[str, str]:
    """With some of the checksum, as a file may have changed under its name."""
    if not split.problems:
        return "", "none"
    return split.sha256, f"{', '.join(split.sources)} ({split.problems:,} problems, {split.sha256[:8]})".lstrip()


def run_settings(manifest: Manifest) -> Settings:
    start = manifest.start_sha256
    weights = ", ".join(f"{one.source}: {one.weight:g}" for one in manifest.weights) or "none"
    return {
        "starting model": (start, f"{manifest.start_from or 'a saved model'} ({start[:8]})" if start else "none"),
        **{name: _data(getattr(manifest.data, split)) for split, name in _SPLITS.items()},
        "weights of sources": (tuple(one.weight for one in manifest.weights), weights),
        **{key: (value, value) for key, value in manifest.recipe.items()},
    }


def differing(groups: Sequence[Sequence[Settings]], kinds: Sequence[bool]) -> dict[str, list[list[Any]]]:
    """[key][group]: its values among that group's runs. Only groups of one kind are compared: a file has no recipe."""
    found = {}
    for key in dict.fromkeys(key for group in groups for settings in group for key in settings):
        values = [dict(settings[key] for settings in group if key in settings) for group in groups]
        known = {(kind, frozenset(own)) for kind, group, own in zip(kinds, groups, values, strict=True) if group}
        if len(known) > len({kind for kind, _ in known}):
            found[key] = [list(own.values()) for own in values]
    return found
