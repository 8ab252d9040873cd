"""Trains only the word embeddings that the training texts use.

The others get no gradient, so AdamW would leave them as they are. Yet it would read and write them all at each step,
and they can be most of an encoder's weights.
"""

from collections.abc import Collection, Mapping

import torch
from torch import Tensor, nn

from esib_fast.encoder import Encoder
from esib_fast.recipes import Recipe
from esib_fast.runtime.memory import Embedding

_UNSEEN_DECAY = 2**-25  # One minus anything smaller is 1 in float32.


def leaves_unused_rows_alone(recipe: Recipe) -> bool:
    return recipe.optimizer == "adamw" and recipe.encoder_learning_rate * recipe.weight_decay < _UNSEEN_DECAY


class UsedRows:
    """From now on, the encoder reads `rows` in training mode. They stand in for `table` in the optimiser."""

    def __init__(self, encoder: Encoder, tokens: Collection[int]) -> None:
        embedding = encoder.model.get_input_embeddings()
        self.table: Tensor = embedding.weight
        ids = sorted({*tokens, encoder.model.config.pad_token_id or 0})
        self._ids = torch.tensor(ids)
        self._places = torch.full((len(self.table),), -1).index_copy_(0, self._ids, torch.arange(len(ids)))
        self._padding = ids.index(embedding.padding_idx) if embedding.padding_idx in ids else None
        self.rows = nn.Parameter(self.table.detach()[self._ids])
        embedding.register_forward_hook(self._look_up)

    @staticmethod
    def suit(encoder: Encoder) -> bool:
        """Not a GPU, where the whole table costs little; nor an embedding that does more than look rows up."""
        embedding = encoder.model.get_input_embeddings()
        return isinstance(embedding, Embedding) and embedding.weight.is_cpu and embedding.weight.requires_grad

    def _look_up(self, embedding: nn.Module, inputs: tuple[Tensor], found: Tensor) -> Tensor:
        return (
            nn.functional.embedding(self._places[inputs[0]], self.rows, self._padding) if embedding.training else found
        )

    @torch.no_grad()
    def write_back(self) -> None:
        self.table.index_copy_(0, self._ids, self.rows)

    def widen(self, moments: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """The optimiser's state of `rows`, as that of the table."""
        return {
            name: torch.zeros_like(self.table).index_copy_(0, self._ids, own) if own.dim() else own
            for name, own in moments.items()
        }

    def narrow(self, moments: Mapping[str, Tensor]) -> dict[str, Tensor]:
        return {name: own[self._ids] if own.dim() else own for name, own in moments.items()}
