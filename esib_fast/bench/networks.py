"""A workload's model and inputs in the forms that comparisons need."""

import random
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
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


def shuffled_batches(workload: Workload, count: int, size: int = BATCH_SIZE) -> list[list[Example]]:
    """Full batches of unambiguous examples in a fixed random order, which repeat if there are too few."""
    problems = random.Random(0).sample(list(workload.training), min(2 * count * size, len(workload.training)))
    plain = unambiguous([example for _, example in workload.usable(problems, labelled=True)])
    if not plain:
        raise InputError(f"every label of {workload.data} has an ambiguous number; choose other problems with --data")
    repeated = [plain[index % len(plain)] for index in range(count * size)]
    return cut(repeated, size)


def cut(examples: Sequence[Example], size: int) -> list[list[Example]]:
    return [list(examples[start : start + size]) for start in range(0, len(examples), size)]


def token_counts(batches: Sequence[Sequence[Example]]) -> np.ndarray:
    """[batches, 2]: the tokens of each, as it is and padded."""
    lengths = [[len(example.tokens.ids) for example in batch] for batch in batches]
    return np.array([(sum(own), len(own) * max(own)) for own in lengths])


def typical_batches(batches: Sequence[list[Example]], count: int) -> list[list[Example]]:
    """Those nearest to the mean in both counts of tokens. In a few random ones, chance would decide the padding."""
    counts = token_counts(batches)
    return [batches[index] for index in np.abs(counts / counts.mean(0) - 1).sum(1).argsort(kind="stable")[:count]]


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
