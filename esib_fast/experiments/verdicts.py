"""Which problems a run has right, from its predictions, so that two runs can be paired."""

from collections import defaultdict
from collections.abc import Hashable
from pathlib import Path

import msgspec

from esib_fast.evaluation.paired import Verdicts
from esib_fast.saved.run import PREDICTIONS, convert, read_lines


class _Answer(msgspec.Struct):
    """A line, or what it tells of a perturbation."""

    text: str
    right: bool
    right_by_strategy: dict[str, bool] = {}
    strategy: str = ""
    perturbed: dict[str, "_Answer"] = {}


def paper_verdicts(folder: Path, split: str) -> dict[str | None, Verdicts]:
    """By the paper's strategy, as the table's scores are: under each perturbation, and under None as written.

    Every record counts. Those are empty of which the run has recorded only another strategy's.
    """
    found: dict[str | None, dict[Hashable, float]] = defaultdict(dict)
    lines = (convert(line, _Answer, at) for line, at in read_lines(folder / PREDICTIONS) if line.get("split") == split)
    for place, line in enumerate(lines):
        for name, one in [(None, line), *line.perturbed.items()]:
            own, rights = found[name], {line.strategy: one.right} | one.right_by_strategy
            if "paper" in rights:
                own[place, one.text] = rights["paper"]
    return dict(found)
