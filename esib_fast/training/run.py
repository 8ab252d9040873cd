"""A training run, from its arguments to its results."""

import logging
import os
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from esib_fast.data.augment import Augmentation
from esib_fast.errors import InputError
from esib_fast.method import Model
from esib_fast.ops import matmul
from esib_fast.recipes import load_recipe
from esib_fast.saved.checkpoint import load_checkpoint
from esib_fast.saved.files import loading, write_json
from esib_fast.saved.model import load_model, require_intact
from esib_fast.saved.run import CHECKPOINT, MANIFEST, RESULTS, read_manifest, read_results
from esib_fast.saved.settings import float32_default
from esib_fast.solving.budget import require_beam
from esib_fast.training.callbacks import Callback, Callbacks
from esib_fast.training.data.epochs import Epochs
from esib_fast.training.data.examples import LeftOut, usable_examples
from esib_fast.training.data.inputs import RunData, describe_sources, load_run_data, source_indices
from esib_fast.training.data.sources import DataSets, Sources, data_set_names
from esib_fast.training.loop.trainer import Loop
from esib_fast.training.model.building import memory_errors, new_model
from esib_fast.training.model.fine_tuning import inherited_recipe
from esib_fast.training.outputs.board import require_tensorboard
from esib_fast.training.outputs.folder import Stage, claimed, clear, remove
from esib_fast.training.outputs.manifest import describe_machine, describe_run, products_of, require_same_run
from esib_fast.training.processes import joined
from esib_fast.training.scores import assess

_log = logging.getLogger(__name__)


@float32_default()
def train(
    recipe: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    data: DataSets | None = None,
    train: Sources | None = None,
    valid: Sources | None = None,
    test: Sources | None = None,
    weights: Mapping[Any, float] | None = None,
    settings: Mapping[str, Any] | None = None,
    fields: Mapping[str, str] | None = None,
    encoding: str | None = None,
    start_from: str | os.PathLike[str] | None = None,
    device: str | torch.device = "auto",
    overwrite: bool = False,
    resume: bool = False,
    checkpoint_seconds: float = 300,
    tensorboard: bool = False,
    callbacks: Iterable[Callback] = (),
    augment: Augmentation | None = None,
) -> dict[str, Any]:
    """Trains a model into the folder `out` and returns what it also writes to `results.json` there.

    The saved model is that of the best validated epoch, or of the last one if the recipe keeps that or there are no
    validation problems. The test problems are scored once, with the saved model. Under `torchrun`, every process
    calls this with the same arguments and gets the same results.

    Args:
        recipe: a built-in recipe's name or a TOML file. `settings` change its keys.
        data: a data set's name or folder, or a list of them, in place of the recipe's.
        train, valid, test: each a file, a list of problems or dicts, a `datasets.Dataset`, or a list of such sources.
            With `train`, the recipe's data set is not read. All of `data` and `train` make one training set.
        weights: how many times an epoch a source counts, by its name in `data` or `train`; rows are "train[0]" and on.
        fields: their own names for "text", "equation", "answer" or "id".
        encoding: that of the text files, if it is not to be detected.
        start_from: a saved model to fine-tune. It gives the shape, and the recipe all else.
        overwrite: whether to replace a run that `out` already holds.
        resume: whether to continue such a run, which must have the same recipe and problems. A finished one only
            returns its results; without a checkpoint the run starts afresh.
        checkpoint_seconds: the time between checkpoints, beside those before each validation.
        tensorboard: whether to write the metrics for TensorBoard too.
        callbacks: called in order as the run goes. They may log, stop it, and add to its loss.
        augment: a function of a `Problem` and a `random.Random` that gives the problem to train on in its place. It is
            applied afresh in each epoch, to training problems only. With no other chance in it, resuming stays exact.
    """
    if resume and overwrite:
        raise InputError("give either --resume or --overwrite, not both")
    if not checkpoint_seconds >= 0:
        raise InputError(f"checkpoint_seconds must be at least 0, not {checkpoint_seconds}")
    if tensorboard:
        require_tensorboard()
    if augment is not None and not callable(augment):
        raise InputError(f"augment must be a function; built-in ones are named in settings={{'augment': {augment!r}}}")
    data_sets, hooks = data_set_names(data), Callbacks(callbacks)
    own_data = {"data": next(iter(data_sets), "")} if data is not None or train is not None else {}
    chosen, folder, start = load_recipe(recipe, {**(settings or {}), **own_data}), Path(out), None
    if start_from is not None:
        if Path(start_from).resolve() == folder.resolve():
            raise InputError(f"{folder} holds the model to start from; give the new run a folder of its own")
        start = load_model(Path(start_from))
        chosen = inherited_recipe(chosen, start.recipe, settings or {})

    with joined(device) as (world, target), ExitStack() as claim, memory_errors(chosen):
        stage = world.on_rank_zero(lambda: claim.enter_context(claimed(folder, resume, overwrite)))
        problems = load_run_data(chosen, train, valid, test, fields, data=data_sets, weights=weights, encoding=encoding)
        asked = describe_run(chosen, problems, start)
        if world.size > 1:
            require_same_run(world.on_rank_zero(lambda: asked), asked, "the process of rank 0")
        if stage is Stage.FINISHED:
            return world.on_rank_zero(lambda: _finished_results(folder, asked))

        if stage is Stage.STARTED:
            checkpoint = load_checkpoint(folder / CHECKPOINT)
            model, manifest, state = checkpoint.model, checkpoint.manifest, checkpoint.state
            require_same_run(manifest, asked, str(folder / CHECKPOINT))
            free = {key: getattr(chosen, key) for key in chosen.FREE_ON_RESUME}
            model.recipe, manifest["recipe"] = replace(model.recipe, **free), manifest["recipe"] | free
            claim.enter_context(matmul.as_before(products_of(manifest["machines"], target)))
            del checkpoint
        else:
            model = new_model(chosen, problems.train, start, world, target)
            manifest, state = asked | {"machines": []}, {}
        require_beam(model, model.recipe.beam_size)
        usable, left_out = usable_examples(model.to(target), problems.train)
        sources = describe_sources(problems, usable)
        epochs = Epochs(model, problems, usable, augment)
        loop = Loop(model, problems, epochs, hooks, folder, manifest, world, checkpoint_seconds, tensorboard)
        if stage is Stage.STARTED:
            with loading(folder / CHECKPOINT):
                step = loop.load_state(state)
            _log.info("Resuming after step %d", step)
        else:
            step = 0
            world.on_rank_zero(lambda: clear(folder))
        del start, state  # Both are as large as the model.
        _note_machine(manifest["machines"], describe_machine(target, world.size), step)
        world.on_rank_zero(lambda: write_json(folder / MANIFEST, manifest))

        given = [split for split, own in {"train": train, "valid": valid, "test": test}.items() if own is not None]
        origin: dict[str, Any] = {"own_splits": given, "fine_tuned": start_from is not None}
        if sources:
            origin |= {"data_sets": data_sets or list(filter(None, [chosen.data])), "sources": sources}
        results = {"training_problems": len(usable), **origin, **loop.fit()}
        return world.on_rank_zero(lambda: _finish(model, folder, problems, results, problems.left_out + left_out))


def _note_machine(machines: list[dict[str, Any]], machine: dict[str, Any], step: int) -> None:
    """`machines` has an entry for each start of the run."""
    if machines and (changed := [key for key, value in machine.items() if machines[-1].get(key, value) != value]):
        _log.warning("The run will not repeat bit for bit, since these have changed: %s", ", ".join(changed))
    machines.append({"from_step": step, **machine})


def _finish(
    model: Model, folder: Path, problems: RunData, results: dict[str, Any], left_out: LeftOut
) -> dict[str, Any]:
    """The checkpoint stays until the results, which mark the run as finished, are written."""
    subsets = {split: source_indices(problems, split) for split in ("valid", "test")}
    found = assess(model, folder, problems.valid, problems.test, problems.train, subsets)
    for name, scores in found.pop("sources", {}).items():
        results["sources"][name] |= scores
    results = results | found | {"left_out": left_out}
    write_json(folder / RESULTS, results)
    remove(folder, CHECKPOINT)
    return results


def _finished_results(folder: Path, asked: Mapping[str, Any]) -> dict[str, Any]:
    require_same_run(read_manifest(folder), asked, str(folder / MANIFEST))
    results = read_results(folder)
    if not {"epoch", "seconds", "left_out"} <= results.keys():
        raise InputError(f"{folder / RESULTS} is damaged: it lacks a run's epoch, seconds or left_out")
    try:
        require_intact(folder)
    except InputError as error:
        raise InputError(
            f"the run in {folder} is finished, but its model is lost; pass --overwrite to train it again. {error}"
        ) from error
    if (folder / CHECKPOINT).exists():
        remove(folder, CHECKPOINT)
    _log.info("The run in %s is already finished", folder)
    return results
