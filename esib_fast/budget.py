"""Cuts any number of problems into batches whose search fits a memory budget."""

from collections.abc import Iterator, Mapping

from esib_fast.method import Example, Model

_BATCH_TOKENS = {"cpu": 4096, "cuda": 65536}


def search_batches(model: Model, examples: Mapping[int, Example], beam_size: int) -> Iterator[list[int]]:
    """The keys of each batch. Texts of like length go together."""
    batch: list[int] = []
    for index in sorted(examples, key=lambda index: len(examples[index].tokens.ids)):
        if batch and (len(batch) + 1) * len(examples[index].tokens.ids) > _BATCH_TOKENS[model.device.type]:
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch
