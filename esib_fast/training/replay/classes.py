"""Size classes: a few fixed sizes, chosen from a run's own batches, to which its batches are padded."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from esib_fast.method import Sizes

MOST_CLASSES = 16  # Batches that are sorted by length differ so much that 8 leave a quarter of padding.

# A rough cost of a step, in which the tokens of a mean batch count 1. It only has to rank the ways to split.
_COST_OF_A_NAME = 0.03  # Each size that is not 0, such as one more wave, brings operators of its own.
_COST_OF_THE_REST = 0.2  # Of all other sizes together, at their largest.
# Recording and checking a class take so long as some hundred replayed steps. It is not timed, since a resumed run must
# choose the same classes.
_COST_OF_A_RECORDING = 100


class SizeClasses:
    """Starts with one class for all the `sample`, and splits a class for as long as that pays for its recording.

    A class is the largest of each size among its batches. The class of all stays, for batches that the sample lacked.
    The sample stands for a run of so many `steps`, which records each class so many `times`.
    """

    def __init__(self, sample: Sequence[Sizes], steps: int, times: int = 1) -> None:
        self._names = sorted({name for sizes in sample for name in sizes})
        table = np.array([self._vector(sizes) for sizes in sample])
        tokens = self._names.index("later_tokens")
        self._prices = _COST_OF_THE_REST / len(self._names) / table.max(0).clip(1)
        self._prices[tokens] = 1 / table[:, tokens].mean()

        groups = [table]
        while len(groups) < MOST_CLASSES - 1:
            splits = [self._best_split(group) for group in groups]
            best = max(range(len(groups)), key=lambda index: splits[index][0])
            saving, *halves = splits[best]
            if saving * steps / len(sample) <= times * _COST_OF_A_RECORDING:
                break
            groups[best : best + 1] = halves
        limits = np.unique([group.max(0) for group in (table, *groups)], axis=0)
        self._limits = limits[np.argsort(self._cost(limits), kind="stable")]
        self._classes = [dict(zip(self._names, row, strict=True)) for row in self._limits.tolist()]
        self.commonest = Counter(map(self.find, sample)).most_common(1)[0][0]

    def __len__(self) -> int:
        return len(self._classes)

    def __getitem__(self, index: int) -> Sizes:
        return self._classes[index]

    def find(self, sizes: Sizes) -> int | None:
        """The cheapest class that holds a batch of these sizes, if there is one."""
        if not sizes.keys() <= self._classes[0].keys():
            return None
        holds = (self._limits >= self._vector(sizes)).all(1)
        return int(holds.argmax()) if holds.any() else None

    def _vector(self, sizes: Sizes) -> list[int]:
        return [sizes.get(name, 0) for name in self._names]

    def _cost(self, limits: np.ndarray) -> np.ndarray:
        """Of each row. The sum is NumPy's own, so the classes do not depend on a BLAS or its threads."""
        return (limits * self._prices + _COST_OF_A_NAME * (limits > 0)).sum(-1)

    def _best_split(self, group: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """The saving and the two halves, over all cuts of the batches in the order of one size."""
        best, counts = (0.0, group, group), np.arange(1, len(group))
        whole = len(group) * self._cost(group.max(0))
        for column in range(group.shape[1] if len(group) > 1 else 0):
            ordered = group[np.argsort(group[:, column], kind="stable")]
            below = self._cost(np.maximum.accumulate(ordered))[:-1]
            above = self._cost(np.maximum.accumulate(ordered[::-1]))[-2::-1]
            savings = whole - counts * below - counts[::-1] * above
            savings[np.diff(ordered[:, column]) == 0] = 0  # A later batch could not tell on which side it belongs.
            if savings[cut := savings.argmax()] > best[0]:
                best = float(savings[cut]), ordered[: cut + 1], ordered[cut + 1 :]
        return best
