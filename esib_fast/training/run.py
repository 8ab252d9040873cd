"""The training loop."""

import logging
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from esib_fast.data import Problem
from esib_fast.errors import InputError
from esib_fast.method import Example, Model
from esib_fast.ops.devices import resolve_device
from esib_fast.recipes import load_recipe
from esib_fast.storage import DESCRIPTION, METHODS, TOKENIZER, WEIGHTS, save_model, write_json
from esib_fast.training.assessment import assess, score_networks
from esib_fast.training.batches import epoch_batches, prefetched
from esib_fast.training.inputs import Source, load_run_data, training_examples
from esib_fast.training.journal import METRICS, Journal
from esib_fast.training.learner import Optimizers

_log = logging.getLogger(__name__)

RESULTS = "results.json"
_RUN_FILES = (DESCRIPTION, TOKENIZER, WEIGHTS, METRICS, RESULTS)


def train(
    recipe: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    data: str | None = None,
    train: Source | None = None,
    valid: Source | None = None,
    test: Source | None = None,
    settings: Mapping[str, Any] | None = None,
    fields: Mapping[str, str] | None = None,
    device: str | torch.device = "auto",
    overwrite: bool = False,
) -> dict[str, Any]:
    """Trains a model into the folder `out` and returns what it also writes to `results.json` there.

    The saved model is that of the best validated epoch, or of the last one if the recipe keeps that or there are no
    validation problems. The test problems are scored once, with the saved model.

    Args:
        recipe: a built-in recipe's name or a TOML file. `settings` change its keys.
        data: a data set's name or folder, in place of the recipe's.
        train, valid, test: each a file or a list of problems. With `train`, no data set is read.
        fields: the files' own names for "text", "equation", "answer" or "id".
        overwrite: whether to replace a run that `out` already holds.
    """
    if data is not None and train is not None:
        raise InputError("give either a data set or a training file, not both")
    source = {"data": ""} if train is not None else {} if data is None else {"data": os.fspath(data)}
    chosen = load_recipe(recipe, {**(settings or {}), **source})
    folder, target = Path(out), resolve_device(device)
    if not overwrite and (found := next((name for name in _RUN_FILES if (folder / name).exists()), None)):
        raise InputError(f"{folder} already holds a run ({found}); choose another folder, or pass --overwrite")

    problems = load_run_data(chosen, train, valid, test, fields)
    torch.manual_seed(chosen.seed)
    model = METHODS[chosen.method].build(chosen, problems.train).to(target)
    examples, left_out = training_examples(model, problems.train)
    _clear(folder)

    results = {"training_problems": len(examples), **_fit(model, examples, problems.valid, folder)}
    results |= assess(model, folder, problems.valid, problems.test)
    results["left_out"] = left_out
    write_json(folder / RESULTS, results)
    return results


def _clear(folder: Path) -> None:
    """Removes only the files that a run writes."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name in _RUN_FILES:
            (folder / name).unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{folder} cannot be used for the run: {error.strerror}") from error


def _fit(model: Model, examples: Sequence[Example], valid: Sequence[Problem], folder: Path) -> dict[str, Any]:
    recipe = model.recipe
    steps = len(epoch_batches(model, examples, 1))
    learner = Optimizers(model, steps)
    _log.info("Training on %s in %s", model.device, str(learner.dtype).removeprefix("torch."))
    saved: dict[str, Any] = {}
    best: dict[str, Any] = {}
    with Journal(folder, recipe.epochs, steps * recipe.epochs) as journal:
        for epoch in range(1, recipe.epochs + 1):
            model.train()
            for step, batch in enumerate(prefetched(model, epoch_batches(model, examples, epoch)), 1):
                journal.add_step(epoch, model.step(batch, learner), ends_epoch=step == steps)
            if epoch % recipe.valid_every and epoch < recipe.epochs:
                continue
            result: dict[str, Any] = {"epoch": epoch}
            if valid:
                result["valid"] = score_networks(model, valid, "validation")
                journal.record(epoch, {"valid": result["valid"]})
                best = max(result, best or result, key=_accuracy)
            if result is best or not valid or recipe.keep == "last":
                save_model(model, folder)
                saved = result
        return {"seconds": round(journal.seconds, 1), **saved, **({"best": best} if best and best is not saved else {})}


def _accuracy(result: dict[str, Any]) -> float:
    """Of the first network."""
    return next(iter(result["valid"].values()))["answer_accuracy"]
