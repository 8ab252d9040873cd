"""Which of a run's validated epochs is kept, and when patience runs out."""

from esib_fast.errors import InputError
from esib_fast.evaluation.records import NetworkScores
from esib_fast.recipes import Recipe
from esib_fast.saved.results import Validation


def _accuracy(validation: Validation) -> float:
    """Of the first network."""
    return next(iter(validation.valid.values())).answer_accuracy


class ModelSelection:
    def __init__(self, recipe: Recipe, has_problems: bool) -> None:
        if recipe.patience and not has_problems:
            raise InputError("patience needs validation problems: give --valid, or set valid_share")
        self._recipe = recipe
        self.saved = self.best = Validation()
        self.without_gain = 0

    def add(self, new: Validation) -> bool:
        """Returns whether its weights are the ones to keep. Of equally good ones, those are the later."""
        if new.valid:
            to_beat = _accuracy(self.best) if self.best.valid else -1
            self.without_gain = 0 if _accuracy(new) > to_beat else self.without_gain + 1
            if _accuracy(new) >= to_beat:
                self.best = new
        is_kept = new is self.best or not new.valid or self._recipe.keep == "last"
        if is_kept:
            self.saved = new
        return is_kept

    def remeasure(self, valid: NetworkScores) -> None:
        """Later epochs must beat these scores of the saved model, as the stored ones are by another measure."""
        self.saved = self.best = Validation(self.saved.epoch, valid)

    @property
    def is_out_of_patience(self) -> bool:
        return 0 < self._recipe.patience <= self.without_gain
