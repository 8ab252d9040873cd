"""Cuts any number of problems into batches whose search fits a memory budget."""

import os
from bisect import bisect_right
from collections.abc import Iterator, Mapping

import torch

from esib_fast.errors import InputError
from esib_fast.method import Example, Model

_CPU_BYTES = 1 << 30
_GPU_SHARE = 0.25
_CPU_TOKENS = 4096  # A larger batch is no faster there.

# Both the memory and the time of a search grow with the square of the beam size, so a bound on one bounds the other.
_LARGEST_SEARCH_BYTES = 16 << 30
_ALWAYS_ALLOWED_BEAM, _LARGEST_BEAM = 100, 10_000


def _free_bytes(gpu: torch.device) -> int:
    return torch.cuda.mem_get_info(gpu)[0] + torch.cuda.memory_reserved(gpu) - torch.cuda.memory_allocated(gpu)


def _budget(device: torch.device) -> float:
    if not (setting := os.environ.get("ESIB_FAST_BATCH_MB")):
        return _GPU_SHARE * _free_bytes(device) if device.type == "cuda" else _CPU_BYTES
    if not (setting.isascii() and setting.isdigit() and len(setting) < 10 and int(setting)):
        raise InputError(f"ESIB_FAST_BATCH_MB must be a whole number of megabytes, not {setting!r}")
    return int(setting) * 1e6


def require_beam(model: Model, beam_size: int) -> int:
    """Refuses a beam whose search of a single problem could take hours, or all memory."""
    if not isinstance(beam_size, int):
        raise InputError(f"beam_size must be a whole number, not {beam_size!r}")
    if beam_size < 1:
        raise InputError(f"beam_size must be at least 1, not {beam_size}")
    if beam_size <= _ALWAYS_ALLOWED_BEAM:
        return beam_size
    wider = range(_ALWAYS_ALLOWED_BEAM + 1, _LARGEST_BEAM + 1)
    fitting = bisect_right(wider, _LARGEST_SEARCH_BYTES, key=lambda size: model.search_bytes(1, size))
    if beam_size > (largest := _ALWAYS_ALLOWED_BEAM + fitting):
        raise InputError(
            f"beam_size must be at most {largest} for this model, not {beam_size}: "
            "a search's time and memory grow with the square of it"
        )
    return beam_size


def search_batches(model: Model, examples: Mapping[int, Example], beam_size: int) -> Iterator[list[int]]:
    """The keys of each batch. Texts of like length go together, and a problem that is over budget goes alone."""
    budget, on_cpu = _budget(model.device), model.device.type == "cpu"
    batch: list[int] = []
    for index in sorted(examples, key=lambda index: len(examples[index].tokens.ids)):
        size, tokens = len(batch) + 1, len(examples[index].tokens.ids)
        if batch and (
            size * model.search_bytes(tokens, beam_size) > budget or (on_cpu and size * tokens > _CPU_TOKENS)
        ):
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch
