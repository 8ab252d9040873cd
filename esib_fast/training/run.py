"""A training run, in the order in which it happens: data, model, loop, scores."""

import os
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import msgspec
import torch

from esib_fast.data.augment import Augmentation
from esib_fast.errors import InputError
from esib_fast.recipes import load_recipe
from esib_fast.runtime.dtype import float32_default
from esib_fast.saved.files import write_json
from esib_fast.saved.run import CHECKPOINT, MANIFEST, RESULTS
from esib_fast.solving.budget import require_beam
from esib_fast.training.callbacks import Callback, Callbacks
from esib_fast.training.data.epochs import Epochs
from esib_fast.training.data.inputs import load_data
from esib_fast.training.data.sources import DataSets, Inputs, Sources
from esib_fast.training.loop.trainer import Loop
from esib_fast.training.model.building import memory_errors, new_model
from esib_fast.training.model.fine_tuning import inherited_recipe, load_start
from esib_fast.training.outputs.folder import Output, Stage, claimed, clear, remove
from esib_fast.training.outputs.manifest import add_machine, describe_run
from esib_fast.training.processes import joined
from esib_fast.training.resuming import finished_results, matmul_as_before, require_same_run, stopped_run
from esib_fast.training.scores import add_final_scores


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
    folder = Path(out)
    output = Output(folder, overwrite, resume, checkpoint_seconds, tensorboard)
    inputs = Inputs(data, train, valid, test, weights, fields, encoding, start_from)
    if augment is not None and not callable(augment):
        raise InputError(f"augment must be a function; built-in ones are named in settings={{'augment': {augment!r}}}")
    hooks = Callbacks(callbacks)
    chosen, start = load_recipe(recipe, {**(settings or {}), **inputs.settings()}), None
    if start_from is not None:
        start = load_start(start_from, folder)
        chosen = inherited_recipe(chosen, start.recipe, settings or {})

    with joined(device) as (world, target), ExitStack() as until_the_end, memory_errors(chosen):
        stage = world.on_rank_zero(lambda: until_the_end.enter_context(claimed(output)))

        # The data. With the recipe, it tells whether this is the run that the folder holds.
        problems = load_data(chosen, inputs)
        manifest = describe_run(chosen, problems, start)
        if world.size > 1:
            require_same_run(world.on_rank_zero(lambda: manifest), manifest, "the process of rank 0")
        if stage is Stage.FINISHED:
            return msgspec.to_builtins(world.on_rank_zero(lambda: finished_results(folder, manifest)))

        # The model.
        if stage is Stage.STARTED:
            model, manifest, state = stopped_run(folder, manifest)
            until_the_end.enter_context(matmul_as_before(manifest, target))
        else:
            model, state = new_model(chosen, problems.train, start, world, target), None
        require_beam(model, model.recipe.beam_size)
        model.to(target)

        # The loop. An earlier run's files are removed only once nothing can refuse this one.
        loop = Loop(model, Epochs(model, problems, augment), hooks, manifest, output, world)
        if state is None:
            world.on_rank_zero(lambda: clear(folder))
        else:
            loop.resume(state)
        add_machine(manifest, target, world.size, state.journal.steps if state else 0)
        del start, state  # Both are as large as the model.
        world.on_rank_zero(lambda: write_json(folder / MANIFEST, msgspec.to_builtins(manifest)))
        results = loop.fit()

        # The scores. The checkpoint stays until the results, which mark the run as finished, are written.
        def finish() -> dict[str, Any]:
            add_final_scores(results, model, problems, folder)
            write_json(folder / RESULTS, content := msgspec.to_builtins(results))
            remove(folder, CHECKPOINT)
            return content

        return world.on_rank_zero(finish)
