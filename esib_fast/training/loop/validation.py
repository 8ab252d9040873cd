"""The validations of a run: which of its epochs is kept, and when patience runs out."""

from collections.abc import Mapping
from typing import Any

from esib_fast.errors import InputError
from esib_fast.recipes import Recipe


def _accuracy(result: Mapping[str, Any]) -> float:
    """Of the first network."""
    return next(iter(result["valid"].values()))["answer_accuracy"]


class Validations:
    """A result has the `epoch`, and the `valid` scores if the run has such problems."""

    def __init__(self, recipe: Recipe, has_problems: bool) -> None:
        if recipe.patience and not has_problems:
            raise InputError("patience needs validation problems: give --valid, or set valid_share")
        self._recipe = recipe
        self._saved: dict[str, Any] = {}
        self._best: dict[str, Any] = {}
        self._without_gain = 0

    def add(self, result: dict[str, Any]) -> bool:
        """Returns whether its weights are the ones to keep. Of equally good ones, those are the later."""
        if "valid" in result:
            has_gained = not self._best or _accuracy(result) > _accuracy(self._best)
            self._without_gain = 0 if has_gained else self._without_gain + 1
            self._best = max(result, self._best or result, key=_accuracy)
        is_kept = result is self._best or "valid" not in result or self._recipe.keep == "last"
        if is_kept:
            self._saved = result
        return is_kept

    @property
    def is_out_of_patience(self) -> bool:
        return 0 < self._recipe.patience <= self._without_gain

    def results(self) -> dict[str, Any]:
        """The result that is kept, and the best one if that is another."""
        is_another = self._best and self._best["epoch"] != self._saved["epoch"]
        return self._saved | ({"best": self._best} if is_another else {})

    def state(self) -> dict[str, Any]:
        return {"saved": self._saved, "best": self._best, "without_gain": self._without_gain}

    def load_state(self, state: Mapping[str, Any]) -> None:
        self._saved, self._best, self._without_gain = state["saved"], state["best"], state.get("without_gain", 0)
