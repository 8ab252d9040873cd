"""A workload's model and inputs in the forms that comparisons need."""

import random
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from esib_fast.bench.baselines import Padded
from esib_fast.bench.workload import Workload
from esib_fast.decoders.pointer.layers import Memory
from esib_fast.ept.model import Ept
from esib_fast.errors import InputError
from esib_fast.esib.model import Esib
from esib_fast.esib.network import Network
from esib_fast.method import Example

BATCH_SIZE = 16


def esib_of(workload: Workload) -> Esib:
    if not isinstance(workload.model, Esib):
        raise InputError(f"{workload.folder} is an EPT model; its benchmarks are ept-decode, ept-step and solve")
    return workload.model


def ept_of(workload: Workload) -> Ept:
    if not isinstance(workload.model, Ept):
        raise InputError(f"{workload.folder} is an ESIB model, and this benchmark is for EPT")
    return workload.model


def first_network(model: Esib) -> Network:
    network = model.networks["cn"]
    assert isinstance(network, Network)
    return network


def unambiguous(examples: Sequence[Example]) -> list[Example]:
    """With their gold labels alone, and without an ambiguous number, which other decoders treat differently."""
    plain = (one for one in examples if all(isinstance(symbol, int) for symbol in one.target[0]))
    return [replace(one, target=one.target[:1]) for one in plain]


def shuffled_batches(workload: Workload, count: int) -> list[list[Example]]:
    """Full batches of unambiguous examples in a fixed random order, which repeat if there are too few."""
    problems = random.Random(0).sample(list(workload.training), min(2 * count * BATCH_SIZE, len(workload.training)))
    plain = unambiguous([example for _, example in workload.usable(problems, labelled=True)])
    if not plain:
        raise InputError(f"every label of {workload.data} has an ambiguous number; choose other problems with --data")
    repeated = [plain[index % len(plain)] for index in range(count * BATCH_SIZE)]
    return [repeated[start : start + BATCH_SIZE] for start in range(0, len(repeated), BATCH_SIZE)]


def _pad_numbers(numbers: Tensor, mask: Tensor) -> Tensor:
    """[Q, d] to [B, N, d]."""
    return numbers.new_zeros(*mask.shape, numbers.shape[1]).masked_scatter(mask[..., None], numbers)


@torch.no_grad()
def encode(model: Esib, examples: Sequence[Example]) -> Padded:
    """The encoder's output, as a user of `TreeDecoder` would have it."""
    batch = model.collate(examples)
    encoded, _ = first_network(model).encode(batch, sample=False)
    tokens, numbers = batch.tokens.pad(encoded.tokens), _pad_numbers(encoded.numbers, batch.number_mask)
    return Padded(encoded.root, tokens, batch.tokens.mask.cpu(), numbers, batch.number_mask.cpu())


def pointer_inputs(memory: Memory) -> Padded:
    """The encoder's output, as the baselines of the pointer decoder take it."""
    tokens, slots = memory.packing.pad(memory.tokens), torch.from_numpy(memory.slots)
    mask = (torch.arange(int(slots.max())) < slots[:, None]).to(tokens.device)
    return Padded(tokens[:, 0], tokens, memory.packing.mask, _pad_numbers(memory.numbers, mask), mask)
