"""Problem vectors on a plane, by t-SNE, grouped by equation template."""

import random
from collections import Counter

import numpy as np
from sklearn.manifold import TSNE

from esib_fast.report.series import Predictions
from esib_fast.saved.predictions import PredictionLine

_MOST_POINTS, FEWEST_POINTS = 2000, 5

Groups = dict[str | None, list[tuple[float, float, PredictionLine]]]
"""[template, or None for all the rarer ones]: x and y in 0..1, and the prediction."""


def scatter(predictions: Predictions, templates: int) -> Groups:
    """The commonest `templates`, then the rest. Empty if there are too few different vectors to place."""
    widths = Counter(len(one.vector) for one in predictions if one.vector)
    width = max(widths, key=widths.__getitem__, default=0)
    placed = [one for one in predictions if one.vector and len(one.vector) == width and np.isfinite(one.vector).all()]
    if len(placed) > _MOST_POINTS:
        placed = random.Random(0).sample(placed, _MOST_POINTS)
    vectors, rows = np.unique(np.array([one.vector for one in placed]), axis=0, return_inverse=True)
    if len(vectors) < FEWEST_POINTS or width < 2:
        return {}
    plane = TSNE(perplexity=min(30, (len(vectors) - 1) / 3), random_state=0).fit_transform(vectors.astype(float))
    plane = (plane - plane.min(0)) / np.maximum(np.ptp(plane, axis=0), 1e-12)

    counts = Counter(one.template for one in placed if one.template is not None)
    groups: Groups = {name: [] for name in [*dict(counts.most_common(templates)), None]}
    for one, (x, y) in zip(placed, plane[rows.ravel()].tolist(), strict=True):
        groups.get(one.template, groups[None]).append((x, y, one))
    return {template: points for template, points in groups.items() if points}
