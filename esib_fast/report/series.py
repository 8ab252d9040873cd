"""The numbers behind the charts."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

from esib_fast.saved.predictions import PredictionLine

Records = Sequence[Mapping[str, Any]]
Predictions = Sequence[PredictionLine]
Points = list[tuple[float, float]]
Curves = dict[str, dict[str, Points]]
"""[what is measured][its network or decoder, or ""]: the value at each step."""

_MOST_BARS = 12
_COUNTERS = ("epoch", "step", "seconds")
_DECODER = re.compile(r"(\w+/)?decoder\d+")
_MEASURES = {
    "learning_rate": "Learning rate",
    "encoder_learning_rate": "Encoder's learning rate",
    "gradient_norm": "Gradient norm",
    "problems_per_s": "Problems a second",
    "peak_memory_mb": "Peak memory, MB",
}


class Bar(NamedTuple):
    label: str
    right: int
    problems: int


def _networks(metrics: Records) -> set[str]:
    """Those whose loss the first record of a step has."""
    for record in metrics:
        if names := {key.removesuffix("/loss") for key in record if key.endswith("/loss")}:
            return names
    return set()


def curves(metrics: Records) -> tuple[Curves, Curves]:
    """The loss with its terms, and every other number that was recorded, such as a callback's own.

    A term's key reads `owner/term`, where the owner is a network or a decoder, and it is recorded with a loss.
    """
    terms: Curves = defaultdict(lambda: defaultdict(list))
    measures: Curves = defaultdict(lambda: defaultdict(list))
    networks = _networks(metrics)
    for record in metrics:
        has_loss = any(f"{network}/loss" in record for network in networks)
        for key, value in record.items():
            if key in _COUNTERS or not isinstance(value, int | float) or not math.isfinite(value):
                continue
            owner, _, name = key.rpartition("/")
            is_owned = owner in networks or _DECODER.fullmatch(owner)
            if name in _MEASURES and (is_owned or not owner):
                line = measures[_MEASURES[name]][owner]
            elif is_owned and has_loss:
                line = terms[name][owner]
            else:
                line = measures[key][""]
            line.append((record["step"], value))
    return terms, measures


def accuracies(metrics: Records, score: str) -> dict[str, Points]:
    """[network]: that score at each validated epoch."""
    networks: dict[str, Points] = defaultdict(list)
    for record in metrics:
        for network, scores in record.get("valid", {}).items():
            if isinstance(scores.get(score), int | float):
                networks[network].append((record["epoch"], scores[score]))
    return networks


def by_size(predictions: Predictions) -> list[Bar]:
    """A bar for each size of gold label. The largest sizes share one if there are too many."""
    judged = sorted((one.size, one.right) for one in predictions if one.size is not None)
    sizes = sorted({size for size, _ in judged})
    verdicts: dict[str, list[bool]] = defaultdict(list)
    for size, right in judged:
        is_shared = len(sizes) > _MOST_BARS and size >= sizes[_MOST_BARS - 1]
        verdicts[f"{sizes[_MOST_BARS - 1]}+" if is_shared else str(size)].append(right)
    return [Bar(label, sum(own), len(own)) for label, own in verdicts.items()]


def by_coverage(predictions: Predictions) -> Points:
    """For each least confidence: the share of all problems that reach it, and the accuracy on those."""
    ranked = sorted(((one.confidence, one.right) for one in predictions if one.confidence is not None), reverse=True)
    points, answered, right = [], 0, 0
    for _, tied in groupby(ranked, itemgetter(0)):
        for _, is_right in tied:
            answered, right = answered + 1, right + is_right
        points.append((answered / len(predictions), right / answered))
    return points
