"""The batches of an epoch, each process's part of them, and the chance in a step."""

import random
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise
from typing import Any

import torch

from esib_fast.method import Example, Model
from esib_fast.runtime.devices import accelerator
from esib_fast.training.processes import World


def epoch_batches(model: Model, examples: Sequence[Example], epoch: int) -> list[list[Example]]:
    """Depends only on the seed and the epoch."""
    rng = random.Random(f"{model.recipe.seed}/{epoch}")
    batches = model.batches(examples, rng)
    rng.shuffle(batches)
    return batches


def own_part(model: Model, batch: Sequence[Example], world: World) -> tuple[Sequence[Example], dict[str, float] | None]:
    """This process's examples, and the shares that make all processes' loss terms add up to the whole batch's.

    A process without an example must still join in the backward pass, so it takes one that counts for nothing.
    """
    if world.size == 1:
        return batch, None
    own, whole = batch[world.rank :: world.size], model.divisors(batch)
    if not own:
        return batch[:1], dict.fromkeys(whole, 0.0)
    return own, {name: divisor / whole[name] for name, divisor in model.divisors(own).items()}


def seed_step(model: Model, step: int, world: World) -> None:
    """Dropout and noise depend only on the seed, the step and the rank, so no generator's state needs saving."""
    seed_generators(model.device, random.Random(model.recipe.seed).getrandbits(62) + step * world.size + world.rank)


def seed_generators(device: torch.device, seed: int) -> None:
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.default_generators[device.index].manual_seed(seed)
    elif device.type == accelerator():
        torch.get_device_module(device).manual_seed(seed)


def prefetched(model: Model, batches: Iterable[Sequence[Example]]) -> Iterator[Any]:
    """Starts each batch's transfer before the step on the one before. One stream serves both, so they need no event."""
    return (ready for ready, _ in pairwise(chain(map(model.collate, batches), [None])))
