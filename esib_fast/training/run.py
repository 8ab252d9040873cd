"""A training run, in the order in which it happens: data, model, loop, scores."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import torch

from esib_fast.data.augment import Augmentation
from esib_fast.errors import InputError
from esib_fast.recipes import Recipe
from esib_fast.runtime.allocator import reusing_memory
from esib_fast.runtime.dtype import float32_default
from esib_fast.saved.files import write_json
from esib_fast.saved.results import Results
from esib_fast.saved.run import CHECKPOINT, MANIFEST, MODEL_FILES, RESULTS
from esib_fast.solving.budget import require_beam
from esib_fast.solving.questions import mostly_ask_nothing
from esib_fast.training.callbacks import Callback, Callbacks
from esib_fast.training.command import Command
from esib_fast.training.data.epochs import Epochs
from esib_fast.training.data.inputs import RunData, load_data
from esib_fast.training.data.sources import DataSets, Inputs, Sources, named_sources
from esib_fast.training.loop.trainer import Loop
from esib_fast.training.model.building import memory_errors, new_model
from esib_fast.training.model.fine_tuning import load_start
from esib_fast.training.outputs.folder import Output, Stage, claimed, survey
from esib_fast.training.outputs.manifest import add_machine, describe_run, source_files
from esib_fast.training.outputs.ownership import remove, require_unread
from esib_fast.training.outputs.replacing import begin_replacement, complete_replacement
from esib_fast.training.processes import joined
from esib_fast.training.resuming.problems import hold_out_as_before
from esib_fast.training.resuming.settings import resumed_recipe
from esib_fast.training.resuming.stored import Stored, matmul_as_before, require_same_run, taken_up
from esib_fast.training.scores import add_final_scores, score_start

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Finished:
    results: Results
    folder: Path
    """Where the run is, even if it was moved meanwhile."""
    problems: RunData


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
        start_from: a saved model to fine-tune. It gives the shape, and the recipe all else. Its own scores on the
            run's problems come under "start".
        overwrite: whether to replace a run that `out` already holds. That stays until the new one has finished.
        resume: whether to continue such a run, which must have the same recipe and problems. A finished one only
            returns its results; without a checkpoint the run starts afresh.
        checkpoint_seconds: the time between checkpoints, beside those before each validation.
        tensorboard: whether to write the metrics for TensorBoard too.
        callbacks: called in order as the run goes. They may log, stop it, and add to its loss.
        augment: a function of a `Problem` and a `random.Random` that gives the problem to train on in its place. It is
            applied afresh in each epoch, to training problems only. With no other chance in it, resuming stays exact.
    """
    output = Output(Path(out), overwrite, resume, checkpoint_seconds, tensorboard)
    inputs = Inputs(data, train, valid, test, weights, fields, encoding, start_from)
    if augment is not None and not callable(augment):
        raise InputError(f"augment must be a function; built-in ones are named in settings={{'augment': {augment!r}}}")
    command = Command.of(recipe, {**(settings or {}), **inputs.settings()})
    return msgspec.to_builtins(carry_out(command, inputs, output, device, callbacks, augment).results)


@float32_default()
def carry_out(
    command: Command,
    inputs: Inputs,
    output: Output,
    device: str | torch.device,
    callbacks: Iterable[Callback] = (),
    augment: Augmentation | None = None,
) -> Finished:
    hooks, recipe, start = Callbacks(callbacks), command.recipe, None
    if inputs.start_from is not None:
        start = load_start(inputs.start_from, output.folder)
        recipe = command.recipe_after(start.model.recipe)

    with joined(device) as (world, target), claimed(output.folder, world) as home, ExitStack() as until_the_end:
        # The folder. A run that it holds has the last word on the settings, and so on how the data is read.
        read = [*_named_files(recipe, inputs, output)]
        stage, replaces = world.on_rank_zero(lambda: survey(home.path, output, read))
        folder = home.replacement if replaces else home
        stored = None if stage is Stage.NEW else Stored.read(folder, stage, world)
        if stored:
            recipe = resumed_recipe(stored.manifest, command, recipe, stored.title)
        until_the_end.enter_context(memory_errors(recipe))

        # The data.
        problems = load_data(recipe, inputs, hold_out_as_before(stored.manifest if stored else None))
        decided = {**command.stated, **(stored.manifest.recipe if stored else {})}  # Release 0.1.0 had no such setting.
        if "require_question" not in decided and stage is not Stage.FINISHED and mostly_ask_nothing(problems.train):
            _log.info("Most training texts have no question, so the model will not require one")
            recipe = replace(recipe, require_question=False)
        manifest = describe_run(command, recipe, inputs, problems, start.model if start else None)
        if world.size > 1:
            require_same_run(world.on_rank_zero(lambda: manifest), manifest, "the process of rank 0")
        if stored:
            world.on_rank_zero(partial(stored.require_inputs, manifest, problems))
            problems = replace(problems, seen_unknown=problems.seen_unknown or stored.had_other_problems(manifest))

        def conclude() -> None:
            """The checkpoint stays until the results, which mark the run as finished, are written."""
            remove(folder.path, CHECKPOINT)
            if replaces:
                complete_replacement(home)

        if stored and stage is Stage.FINISHED:
            results = world.on_rank_zero(partial(stored.results, manifest))
            world.on_rank_zero(conclude)
            return Finished(results, home.name, problems)
        world.on_rank_zero(lambda: require_unread(home.path, source_files(problems)))

        # The model.
        state, remeasures = None, False
        if stored and stored.checkpoint:
            state, remeasures = stored.checkpoint.state, stored.has_other_measure(manifest)
            model, manifest = taken_up(stored.checkpoint, manifest)
            until_the_end.enter_context(matmul_as_before(manifest, target))
        else:
            model = new_model(recipe, problems.train, start.model if start else None, world, target)
        require_beam(model, model.recipe.beam_size)
        model.to(target)

        # The loop. A resumed run keeps the length of its epochs, and with it its place in the schedule.
        epochs = Epochs(model, problems, augment, state.steps_per_epoch if state else None)
        loop = Loop(model, epochs, hooks, manifest, output, folder, world)
        if state:
            loop.resume(state, remeasures)
        elif replaces:
            world.on_rank_zero(lambda: begin_replacement(home))
        add_machine(manifest, target, world.size, state.journal.steps if state else 0)
        del stored, state  # They are as large as the model, as is `start`.
        world.on_rank_zero(lambda: write_json(folder.path / MANIFEST, msgspec.to_builtins(manifest)))
        # Now, since its folder may change while the run trains. A resumed run scores it again.
        start = replace(start, name=manifest.start_from or start.name) if start else None
        baseline = world.on_rank_zero(partial(score_start, start, problems, target)) if start else None
        del start
        with reusing_memory(target):
            results = loop.fit()

        # The scores.
        def finish() -> Results:
            add_final_scores(results, model, problems, folder.path, baseline)
            write_json(folder.path / RESULTS, msgspec.to_builtins(results))
            conclude()
            return results

        return Finished(world.on_rank_zero(finish), home.name, problems)


def _named_files(recipe: Recipe, inputs: Inputs, output: Output) -> Iterator[str | os.PathLike[str]]:
    """What the run is told to read. A checkpoint needs no encoder."""
    for given in inputs.train, inputs.valid, inputs.test:
        yield from (one for one in named_sources(given, "").values() if isinstance(one, str | os.PathLike))
    for model in inputs.start_from, None if output.resume else recipe.encoder:
        yield from (Path(model, name) for name in MODEL_FILES if model)
