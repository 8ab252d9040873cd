"""What a GPU would be asked to do, counted without one: python benchmarks/launches.py

It counts operators, but for views and allocations, and the reads that make the host wait. Training runs on the `meta`
device, which takes a GPU's path through our code, with torch's fused attention. A search and an optimiser need values,
so they run on the CPU. An operator can be more than one kernel.
"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest.mock import patch

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

import pointer_cases
import torch
from host_reads import Watch
from small_models import PROBLEMS, SYSTEMS, BackwardOnly, small_ept, small_model
from tree_cases import make_batch, make_decoder

from esib_fast.encoder import Encoder
from esib_fast.ept.layers import PointerDecoder
from esib_fast.ept.search import search
from esib_fast.method import Model
from esib_fast.ops.arena import Beam
from esib_fast.ops.pointer_arena import END
from esib_fast.training.lamb import Lamb

_LAYERS = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 12, "num_attention_heads": 2}


def count(device: str, job: Callable[[], Any]) -> torch.Tensor:
    with Watch(device) as watch:
        job()
    return torch.tensor([watch.launches.total(), sum(read != "numpy" for read in watch.reads)])


def tree_step(target: list[int]) -> torch.Tensor:
    batch, decoder = make_batch([3], ambiguous=0), make_decoder(dropout=0.5).to("meta")
    root, tokens, numbers = batch.to("meta").floats
    symbols = [0 if symbol else decoder.operator_count for symbol in target]
    masks = batch.token_mask, torch.ones_like(batch.number_mask)
    return count("meta", lambda: decoder(root, tokens, masks[0], numbers, masks[1], [symbols]).loss.backward())


def _fused_attention(q: Any, k: Any, v: Any, mask: Any, p: float, *, is_causal: bool = False, scale: float) -> Any:
    bias = None if mask is None else torch.where(mask, 0.0, -torch.inf).expand(*q.shape[:3], k.shape[2])
    return torch.ops.aten._scaled_dot_product_efficient_attention(q, k, v, bias, True, p, is_causal, scale=scale)[0]


def lamb_update() -> torch.Tensor:
    weights = list(small_ept().parameters())
    for weight in weights:
        weight.grad = torch.ones_like(weight)
    (optimizer := Lamb(weights)).step()
    return count("cpu", optimizer.step)


def whole_step(model: Model, problems: Any) -> torch.Tensor:
    batch = model.to("meta").train().collate(model.examples(problems, labelled=True))
    with patch("torch.nn.functional.scaled_dot_product_attention", _fused_attention):
        return count("meta", lambda: model.step(batch, BackwardOnly()))


def albert_step() -> torch.Tensor:
    model = small_ept(depth=6)
    model.network.encoder = Encoder.from_config({"model_type": "albert", "vocab_size": 100} | _LAYERS)
    return whole_step(model, SYSTEMS[:3])


def tree_search(length: int) -> torch.Tensor:
    """Greedy, and it takes an operator wherever one fits."""
    batch, decoder = make_batch([1]), make_decoder().requires_grad_(False)
    decoder.operator_bias += 50
    return count("cpu", lambda: decoder.beam_search(*batch.inputs, 1, 1, length))


def pointer_search(length: int) -> torch.Tensor:
    torch.manual_seed(0)
    decoder, memory = PointerDecoder(24, 2, 8, 6, 3), pointer_cases.make_memory([7], [3], width=24)
    decoder.operator_head.bias.data[END] -= 50
    return count("cpu", lambda: search(decoder, memory, Beam(1, 1, length)))


def main() -> None:
    rows = {
        "tree decoder, forward and backward, 2 levels": tree_step([1, 0, 0]),
        "  each further level": tree_step([1, 0, 1, 0, 0]) - tree_step([1, 0, 0]),
        "ESIB forward and backward, 12 layers, 3 passes": whole_step(
            small_model(encoder_layers=12, dropout=0.5), PROBLEMS[:1]
        ),
        "EPT forward and backward, 12 ALBERT layers, 2 decoders": albert_step(),
        "LAMB update": lamb_update(),
        "tree search, 3 rounds": tree_search(3),
        "  two further rounds and a merge": tree_search(5) - tree_search(3),
        "pointer search, 4 rounds": pointer_search(4),
        "  each further round": pointer_search(5) - pointer_search(4),
    }
    for name, (operators, reads) in rows.items():
        print(f"{name:<56}{operators:>6} operators{reads:>3} reads")


if __name__ == "__main__":
    main()
