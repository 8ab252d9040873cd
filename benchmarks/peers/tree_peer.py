"""MWPToolkit's GTS decoder, driven with our weights."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from esib_fast import TreeDecoder
from esib_fast.bench.baselines import BaselineDecoder, Best, Padded
from esib_fast.decoders.arena import Beam
from peers import mwptoolkit

_MODULE = "model.Seq2Tree.gts"


class PeerBatch(NamedTuple):
    """Inputs in the peer's layout, so that converting them is not timed."""

    tokens: Tensor
    root: Tensor
    numbers: Tensor
    ambiguous: list[list[int]]
    token_padding: Tensor
    leaf_padding: Tensor


class Peer(BaselineDecoder):
    """The decoder of a `GTS` model, without the encoder and the data set that its constructor asks for."""

    name, batch_size, is_batched = mwptoolkit.NAME, 1, False

    def __init__(self, d: int, e: int, operators: int, constants: int, dropout: float, device: torch.device) -> None:
        super().__init__()
        module = mwptoolkit.load(_MODULE)
        self.gts = gts = module.GTS.__new__(module.GTS)
        nn.Module.__init__(gts)
        gts.decoder = module.Prediction(d, operators, constants, dropout)
        gts.node_generater = module.GenerateNode(d, operators, e, dropout)
        gts.merge = module.Merge(d, e, dropout)
        gts.hidden_size, gts.num_start, gts.unk_token = d, operators, -1
        gts.device, gts.USE_CUDA = device, device.type == "cuda"
        self.constants = constants
        self.to(device).eval()

    @staticmethod
    def like(decoder: TreeDecoder) -> "Peer":
        """With a copy of the decoder's weights."""
        sizes = decoder.hidden_size, decoder.embedding_size, decoder.operator_count, decoder.constant_count
        copy = Peer(*sizes, decoder.dropout, next(decoder.parameters()).device)
        for part, state in zip(
            (copy.gts.decoder, copy.gts.node_generater, copy.gts.merge), decoder.to_gts(), strict=True
        ):
            part.load_state_dict(state)
        return copy

    def state_dicts(self) -> list[dict[str, Any]]:
        """The arguments of `TreeDecoder.from_gts`."""
        return [part.state_dict() for part in (self.gts.decoder, self.gts.node_generater, self.gts.merge)]

    def prepare(self, inputs: Padded) -> PeerBatch:
        device = inputs.root.device
        leaf_padding = nn.functional.pad(~inputs.number_mask, (self.constants, 0)).to(device)
        tokens, no_stacks = inputs.tokens.transpose(0, 1).contiguous(), [[] for _ in inputs.root]
        return PeerBatch(tokens, inputs.root, inputs.numbers, no_stacks, ~inputs.token_mask.to(device), leaf_padding)

    def forward(self, batch: PeerBatch, targets: Sequence[Sequence[Any]]) -> tuple[Tensor, Tensor]:
        """The logits [B, T, V] and the cross-entropy, for targets without ambiguous leaves."""
        device = batch.root.device
        padded = nn.utils.rnn.pad_sequence([torch.tensor(target) for target in targets], batch_first=True).to(device)
        lengths = torch.tensor([len(target) for target in targets], device=device)
        logits, _, _ = self.gts.decoder_forward(*batch, padded)
        return logits, mwptoolkit.load(_MODULE).masked_cross_entropy(logits, padded, lengths)

    @torch.no_grad()
    def search(self, batch: PeerBatch, beam: Beam) -> tuple[list[int], Tensor]:
        """The best symbols of one problem, which is all that its search takes, and the logits at each."""
        self.gts.beam_size, self.gts.max_out_len = beam.beam_size, beam.max_length
        logits, symbols, _ = self.gts.decoder_forward(*batch)
        return symbols[0].tolist(), logits[0]

    def read(self, batch: PeerBatch, found: tuple[list[int], Tensor]) -> list[Best]:
        symbols, logits = found
        if 2 * sum(symbol < self.gts.num_start for symbol in symbols) + 1 != len(symbols):
            return [None]
        return [(symbols, logits.float().log_softmax(1)[range(len(symbols)), symbols].sum().item())]
