"""How long a run would take here, and in how much memory, from a rehearsal of each of its parts."""

import math
import random
import statistics
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

import torch

from esib_fast.bench.comparison import Figures
from esib_fast.bench.meters import machine, precision_name, timed
from esib_fast.ept.model import Ept
from esib_fast.esib.model import Esib
from esib_fast.method import Example, Model
from esib_fast.runtime.allocator import reusing_memory
from esib_fast.runtime.devices import as_current
from esib_fast.runtime.dtype import float32_default
from esib_fast.solver import Solver
from esib_fast.solving.budget import require_beam
from esib_fast.training.callbacks import Callbacks
from esib_fast.training.command import Command
from esib_fast.training.data.epochs import Epochs
from esib_fast.training.data.inputs import load_data
from esib_fast.training.data.sources import Inputs
from esib_fast.training.loop.rehearsal import Rehearsal
from esib_fast.training.model.building import memory_errors, new_model
from esib_fast.training.outputs.folder import Folder, Output
from esib_fast.training.outputs.manifest import describe_run
from esib_fast.training.processes import World

_STEP_SECONDS = 6  # For which steps are timed, unless the fewest take longer.
_FEWEST_STEPS, _FEWEST_SCORED = 3, 32

Batches = Sequence[Sequence[Example]]
Item = TypeVar("Item")


def _spread(items: Sequence[Item], count: int) -> list[Item]:
    """The middle one of each of so many equal stretches."""
    return [items[int((index + 0.5) * len(items) / count)] for index in range(count)]


def _step_seconds(loop: Rehearsal, model: Model, epoch: Batches) -> tuple[float, float, int]:
    """The mean time of a step, what warming up and recording add to the whole run, and how many steps were timed."""
    by_size = sorted(epoch, key=lambda batch: sum(len(example.tokens.ids) for example in batch))
    update = min(model.recipe.accumulation, len(epoch))
    most = min(len(epoch), loop.learner.total_steps // 4)  # The schedule must last for the rehearsal.

    def train(batches: Batches) -> float:
        return timed(lambda: loop.train(batches), model.device)[0]

    # The largest batch sets the peak of memory, but only once an update has made the optimisers' moments.
    first, largest = train(_spread(by_size, update)), train(by_size[-1:] * update)
    if is_replayed := loop.size_classes[1] > 0:
        largest = train(by_size[-1:] * update)
    count = update * math.ceil(max(_FEWEST_STEPS, min(most, _STEP_SECONDS * update / largest)) / update)
    sample = random.Random(0).sample(_spread(by_size, count), count)
    recording = train(sample) if is_replayed else 0
    seconds = train(sample)
    extra = max(0, first - seconds * update / count)
    if is_replayed:
        recorded, classes = loop.size_classes
        extra += max(0, recording - seconds) * classes / max(recorded, 1)
    return seconds / count, extra, count


def _scoring_seconds(model: Model, epochs: Epochs, count: int) -> float:
    """For one problem, by every network. Untrained weights may never end a search, so it is cut at a usual length."""
    if not (scored := [*epochs.data.valid, *epochs.data.test]):
        return 0.0
    if isinstance(model, Esib | Ept):
        usual = statistics.fmean(len(example.target[0]) for example in epochs.examples.values())
        model.max_length = min(model.max_length, math.ceil(usual) + 2)
    sample, solver = _spread(scored, min(len(scored), max(_FEWEST_SCORED, count))), Solver(model)
    return timed(lambda: solver.solve(sample, strategy="pooled", guess=True), model.device)[0] / len(sample)


@float32_default()
def estimate_run(command: Command, inputs: Inputs, device: torch.device, started: float) -> Figures:
    """Of `train` with these arguments, to its last step. `started` is when the program did, by `time.monotonic`.

    The rehearsal writes its checkpoint and model to a temporary folder.
    """
    recipe, world = command.recipe, World()
    with as_current(device), memory_errors(recipe), tempfile.TemporaryDirectory() as scratch:
        problems, output = load_data(recipe, inputs), Output(Path(scratch))
        manifest = describe_run(command, recipe, inputs, problems, None)
        model = new_model(recipe, problems.train, None, world, device).to(device)
        require_beam(model, recipe.beam_size)
        epochs, folder = Epochs(model, problems, None), Folder(output.folder, output.folder)
        loop = Rehearsal(model, epochs, Callbacks(), manifest, output, folder, world)
        with reusing_memory(device), loop.running():
            start = time.monotonic() - started
            epoch = epochs.batches(1)
            step, extra, count = _step_seconds(loop, model, epoch)
            batching, checkpoint = (timed(job, device)[0] for job in (lambda: epochs.batches(2), loop.checkpoint))
            saving = timed(loop.save, device)[0]
            batch_size = sum(map(len, epoch)) / epochs.steps
            scoring = _scoring_seconds(model, epochs, round(count * batch_size / 2))
        loading = timed(loop.load, device)[0]

    steps = loop.learner.total_steps
    last_epoch = math.ceil(steps / epochs.steps)
    validations = math.ceil(last_epoch / recipe.valid_every)
    checkpoints = validations * (1 + steps * step / validations // output.checkpoint_seconds)
    # The final scores encode their problems once more, for the report's vectors.
    scored = validations * len(problems.valid) + (1 + 1 / len(model.networks)) * len([*problems.valid, *problems.test])
    parts = {
        "start_seconds": start + extra,
        "training_seconds": steps * step + (last_epoch - 1) * batching,
        "saving_seconds": checkpoints * checkpoint + validations * saving + loading,
        "scoring_seconds": scored * scoring,
    }
    return {
        "run_seconds": sum(parts.values()),
        "peak_mb": loop.peak_mb,
        **parts,
        "step_seconds": step,
        "problems_per_s": batch_size / step,
        "timed_steps": count,
        "steps": steps,
        "epochs": last_epoch,
        "batch_size": round(batch_size),
        "precision": precision_name(loop.learner.dtype, loop.learner.rounding),
        "replayed_share": loop.replayed_share,
        **machine(device),
    }
