"""The numbers behind the charts."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

Records = Sequence[Mapping[str, Any]]
Points = list[tuple[float, float]]

_MOST_BARS = 12


class Bar(NamedTuple):
    label: str
    right: int
    problems: int


def losses(metrics: Records) -> dict[str, dict[str, Points]]:
    """[term][network or decoder]: the mean at each step. Their keys read `owner/term`."""
    terms: dict[str, dict[str, Points]] = defaultdict(lambda: defaultdict(list))
    for record in metrics:
        for key, value in record.items():
            owner, _, term = key.rpartition("/")
            if owner and isinstance(value, int | float):
                terms[term][owner].append((record["step"], value))
    return terms


def accuracies(metrics: Records, score: str) -> dict[str, Points]:
    """[network]: that score at each validated epoch."""
    networks: dict[str, Points] = defaultdict(list)
    for record in metrics:
        for network, scores in record.get("valid", {}).items():
            if isinstance(scores.get(score), int | float):
                networks[network].append((record["epoch"], scores[score]))
    return networks


def by_size(predictions: Records) -> list[Bar]:
    """A bar for each size of gold label. The largest sizes share one if there are too many."""
    sizes = sorted({one["size"] for one in predictions} - {None})
    verdicts: dict[str, list[bool]] = defaultdict(list)
    for one in sorted((one for one in predictions if one["size"] is not None), key=itemgetter("size")):
        pooled = len(sizes) > _MOST_BARS and one["size"] >= sizes[_MOST_BARS - 1]
        verdicts[f"{sizes[_MOST_BARS - 1]}+" if pooled else str(one["size"])].append(one["right"])
    return [Bar(label, sum(own), len(own)) for label, own in verdicts.items()]


def by_coverage(predictions: Records) -> Points:
    """For each least confidence: the share of all problems that reach it, and the accuracy on those."""
    confidence = itemgetter("confidence")
    ranked = sorted((one for one in predictions if confidence(one) is not None), key=confidence, reverse=True)
    points, answered, right = [], 0, 0
    for _, tied in groupby(ranked, confidence):
        for one in tied:
            answered, right = answered + 1, right + one["right"]
        points.append((answered / len(predictions), right / answered))
    return points
