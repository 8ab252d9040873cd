"""Whole networks as they are usually built: padded batches, the stock encoder, and a baseline's decoders.

They copy our weights and share none of our code, so they gain nothing from our kernels and pay nothing for our batches.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from esib_fast.bench.baselines import Padded, StockEncoder, stock_copy
from esib_fast.ept import network as ept
from esib_fast.esib import network as esib
from esib_fast.method import Example


class PaddedBatch(NamedTuple):
    """B texts, padded to S tokens and N numbers. A number may be written in several tokens, its pieces."""

    ids: Tensor
    """[B, S]"""
    token_mask: Tensor
    """[B, S]"""
    pieces: Tensor
    """The place of each piece among the B * S tokens."""
    owners: Tensor
    """The place of each piece's number among the B * N."""
    sizes: Tensor
    """[B, N]: the pieces of each number, and 0 in the padding."""

    @staticmethod
    def build(examples: Sequence[Example], device: torch.device) -> "PaddedBatch":
        texts = [example.tokens for example in examples]
        longest, most_numbers = max(len(text.ids) for text in texts), max(len(text.numbers) for text in texts)
        token_mask = np.arange(longest) < np.array([[len(text.ids)] for text in texts])
        ids, sizes = np.zeros(token_mask.shape, np.int64), np.zeros((len(texts), most_numbers), np.int64)
        pieces: list[int] = []
        for row, text in enumerate(texts):
            ids[row, : len(text.ids)] = text.ids
            sizes[row, : len(text.numbers)] = [len(places) for places in text.numbers]
            pieces += [row * longest + place for places in text.numbers for place in places]
        owners = np.repeat(np.arange(sizes.size), sizes.ravel())
        arrays = ids, token_mask, np.array(pieces), owners, sizes
        return PaddedBatch(*(torch.from_numpy(array).to(device, non_blocking=True) for array in arrays))

    def decoder_inputs(self, root: Tensor, states: Tensor) -> Padded:
        """`states` are the tokens', [B, S, d]. A number's state is the mean over its pieces."""
        pieces = states.flatten(0, 1)[self.pieces]
        totals = pieces.new_zeros(self.sizes.numel(), states.shape[2]).index_add(0, self.owners, pieces)
        numbers = totals.unflatten(0, self.sizes.shape) / self.sizes.clamp(min=1)[..., None]
        return Padded(root, states, self.token_mask, numbers, self.sizes > 0)


class PlainEsib(nn.Module):
    """One of ESIB's networks."""

    def __init__(self, network: esib.Network, decoder: Any, kl_weight: float = 1.0) -> None:
        super().__init__()
        self.encoder, self.projection = StockEncoder(network.encoder), stock_copy(network.projection)
        self.bottleneck = None if network.bottleneck is None else stock_copy(network.bottleneck)
        self.decoder, self.state_norm, self.kl_weight = decoder, network.state_norm, kl_weight
        self.to(network.projection.weight.device).eval()

    def encode(self, batch: PaddedBatch) -> tuple[Any, Tensor | float]:
        """What the decoder reads, and the bottleneck's KL divergence."""
        states = esib.project(self.projection, self.encoder(batch.ids, batch.token_mask), self.state_norm)
        root, kl = self._through_bottleneck(states[:, 0])
        return self.decoder.prepare(batch.decoder_inputs(root, states)), kl

    def _through_bottleneck(self, vectors: Tensor) -> tuple[Tensor, Tensor | float]:
        if self.bottleneck is None:
            return vectors, 0.0
        mean, log_variance = self.bottleneck.mean(vectors).float(), self.bottleneck.log_variance(vectors).float()
        latent = mean + (log_variance / 2).exp() * torch.randn_like(mean) if self.training else mean
        kl = (mean.square() + log_variance.exp() - 1 - log_variance).sum(1).mean() / 2
        return self.bottleneck.goal(latent), kl

    def forward(self, batch: PaddedBatch, targets: Sequence[Any]) -> tuple[Tensor, Tensor]:
        """The logits, and the cross-entropy plus that divergence."""
        inputs, kl = self.encode(batch)
        logits, cross_entropy = self.decoder(inputs, targets)
        return logits.float(), cross_entropy + self.kl_weight * kl


class PlainEpt(nn.Module):
    """EPT's encoder with its one or two decoders."""

    def __init__(self, network: ept.Network, decoders: Sequence[Any]) -> None:
        super().__init__()
        self.encoder, self.projection = StockEncoder(network.encoder), stock_copy(network.projection)
        self.decoders = nn.ModuleList(decoders)
        self.to(next(network.parameters()).device).eval()

    def forward(self, batch: PaddedBatch, targets: Sequence[Any]) -> Tensor:
        """The mean of the decoders' losses. A problem's target has a label for each decoder."""
        states = self.projection(self.encoder(batch.ids, batch.token_mask))
        inputs, losses = batch.decoder_inputs(states[:, 0], states), []
        for index, decoder in enumerate(self.decoders):
            _, loss = decoder(inputs, [labels[index] for labels in targets])
            losses.append(loss)
        return torch.stack(losses).mean()
