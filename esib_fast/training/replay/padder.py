"""From a run's batches to the padded ones that a recording reads."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from esib_fast.method import Example, Model
from esib_fast.training.replay.classes import SizeClasses


def _identity(examples: Sequence[Example]) -> tuple[int, ...]:
    return tuple(map(id, examples))


class Padder:
    """A batch that the `sample` has more than once, as EPT's are the same in every epoch, is padded only once."""

    def __init__(self, model: Model, sample: Sequence[Sequence[Example]], steps: int) -> None:
        recordings = 2 if model.recipe.accumulation > 1 else 1  # With and without the update.
        self._model, self.classes = model, SizeClasses([model.sizes(one) or {} for one in sample], steps, recordings)
        counts = Counter(map(_identity, sample))
        # The examples are held, so that no other can come to have their identity.
        self._repeated = {_identity(batch): tuple(batch) for batch in sample if counts[_identity(batch)] > 1}
        self._kept: dict[tuple[int, ...], tuple[int | None, Any]] = {}

    def pad(self, examples: Sequence[Example]) -> tuple[int | None, Any]:
        """The batch's size class and its padded form on the host; both None if no class holds it."""
        if (identity := _identity(examples)) in self._kept:
            return self._kept[identity]
        size_class = self.classes.find(self._model.sizes(examples) or {})
        result = size_class, None if size_class is None else self._model.padded(examples, self.classes[size_class])
        if identity in self._repeated:
            self._kept[identity] = result
        return result
