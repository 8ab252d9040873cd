"""MWPToolkit's EPT decoder, driven with our weights. It has ALBERT-base's sizes and no others."""

import contextlib
import io
from typing import NamedTuple

import torch
from torch import Tensor

from esib_fast.bench.baselines import BaselineDecoder, Best, Padded
from esib_fast.decoders.arena import Beam
from esib_fast.decoders.pointer.arena import END, EQUALS, Step
from esib_fast.decoders.pointer.layers import PointerLayers
from peers import mwptoolkit

_NAMES = {
    "operators": "operator_word_embedding.weight",
    "constants": "constant_word_embedding.weight",
    "sources": "operand_source_embedding.weight",
    "operator_scale": "operator_pos_factor",
    "source_scale": "operand_source_factor",
    "input": "embed_to_hidden",
    "operator_head": "operator_out",
    "feed_forward.expand": "shared_decoder_layer.lin_expand",
    "feed_forward.contract": "shared_decoder_layer.lin_collapse",
    "feed_forward.norm": "shared_decoder_layer.norm_out",
}
for _ours, _theirs in ("own", "attn"), ("cross", "mem"):
    _NAMES[f"{_ours}.norm"] = f"shared_decoder_layer.norm_{_theirs}"
    for _map, _name in {
        "query": "attn.linear_q",
        "key": "attn.linear_k",
        "value": "linear_v",
        "out": "linear_out",
    }.items():
        _NAMES[f"{_ours}.{_map}"] = f"shared_decoder_layer.{_theirs}.{_name}"
for _index, _ours in enumerate(("first", "second")):
    _NAMES |= {f"{_ours}_{_map}": f"operand_out.{_index}.0_attn.linear_{_map[0]}" for _map in ("query", "key")}


class PeerBatch(NamedTuple):
    """Inputs in the peer's layout, so that converting them is not timed."""

    tokens: Tensor
    token_padding: Tensor
    numbers: Tensor
    number_padding: Tensor


class Peer(BaselineDecoder):
    name = f"{mwptoolkit.NAME} EPT"
    batch_size = 40  # The authors' size. A batch runs until its last beam ends, so larger ones are slower on a CPU.

    def __init__(self, decoder: PointerLayers) -> None:
        super().__init__()
        config = {"decoder": "expr_ptr", "num_decoder_layers": decoder.depth, "num_pointer_heads": 1}
        operators = [*["-"] * EQUALS, "=", *["+"] * (len(decoder.operators) - EQUALS - 1)]  # It reads only arities.
        self.constants = len(decoder.constants)
        with contextlib.redirect_stdout(io.StringIO()):
            model = mwptoolkit.load("module.Decoder.ept_decoder").ExpressionPointerTransformer
            self.model = model(config, None, operators, None, range(self.constants))
        state = dict(self.model.named_buffers())
        for name, tensor in decoder.state_dict().items():
            module, dot, kind = name.rpartition(".") if "." in name else (name, "", "")
            state[_NAMES.get(module, module) + dot + kind] = tensor
        self.model.load_state_dict(state)
        self.model.to(decoder.constants.device).eval()

    def prepare(self, inputs: Padded) -> PeerBatch:
        return PeerBatch(inputs.tokens, ~inputs.token_mask, inputs.numbers, ~inputs.number_mask)

    @torch.no_grad()
    def search(self, batch: PeerBatch, beam: Beam) -> Tensor:
        """The best hypothesis of each problem in the peer's form, [B, T, 5], from BEGIN on."""
        return self.model(*batch, beam=beam.beam_size, max_len=beam.max_length + 1)[0][:, 0]

    @torch.no_grad()
    def read(self, batch: PeerBatch, found: Tensor) -> list[Best]:
        """As our search gives them; None for one that is unfinished at the length limit."""
        log_p, _ = self.model(*batch, equation=found.to(batch.tokens.device))
        results: list[Best] = []
        for b, (rows, slots) in enumerate(
            zip(found[:, 1:].tolist(), (~batch.number_padding).sum(1).tolist(), strict=True)
        ):
            own_starts = 0, self.constants, self.constants + slots
            padded_starts = 0, self.constants, self.constants + batch.numbers.shape[1]
            steps, score, result = [], 0.0, None
            for t, (operator, *parts) in enumerate(rows):
                operands = list(zip(parts[::2], parts[1::2], strict=True)) if operator >= EQUALS else []
                score += log_p["operator"][b, t, operator].item()
                for j, (source, index) in enumerate(operands):
                    score += log_p[f"operand_{j}"][b, t, padded_starts[source] + index].item()
                if operator == END:
                    result = tuple(steps), score
                    break
                steps.append(Step(operator, *(own_starts[source] + index for source, index in operands)))
            results.append(result)
        return results
