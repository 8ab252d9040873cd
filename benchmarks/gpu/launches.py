"""What a GPU would be asked to do, counted without one.

It counts operators, but for views and allocations, and the reads that make the host wait. An operator can be more than
one kernel. The two training steps have the papers' sizes and real batches, from ESIB_FAST_DATA or fetched; see
`step_cost.py` and `host_time.py`. The searches need
values, so they run on the CPU.
"""

import argparse
import json
from collections.abc import Callable
from typing import Any

import pointer_cases
import torch
from host_reads import Watch
from tree_cases import make_batch, make_decoder

from esib_fast.bench.meters import hardware
from esib_fast.decoders.arena import Beam
from esib_fast.decoders.pointer.arena import END
from esib_fast.decoders.pointer.layers import PointerLayers
from esib_fast.decoders.pointer.search import search
from esib_fast.runtime.transfer import HOST
from gpu.host_time import host_time
from gpu.paper_runs import PaperRun
from gpu.step_cost import step_cost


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


def tree_search(length: int) -> torch.Tensor:
    """Greedy, and it takes an operator wherever one fits."""
    batch, decoder = make_batch([1]), make_decoder().requires_grad_(False)
    decoder.operator_bias += 50
    return count("cpu", lambda: decoder.beam_search(*batch.inputs, 1, 1, length))


def pointer_search(length: int) -> torch.Tensor:
    torch.manual_seed(0)
    decoder, memory = PointerLayers(24, 2, 8, 6, 3), pointer_cases.make_memory([7], [3], width=24)
    decoder.operator_head.bias.data[END] -= 50
    return count("cpu", lambda: search(decoder, memory, Beam(1, 1, length)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    arguments = parser.parse_args()
    results: dict[str, Any] = {}
    for method in "esib", "ept":
        run = PaperRun.of(method)
        results[f"{method}_step"] = step_cost(run) | host_time(run)
    parts = {
        "tree_forward_and_backward_2_levels": tree_step([1, 0, 0]),
        "tree_further_level": tree_step([1, 0, 1, 0, 0]) - tree_step([1, 0, 0]),
        "tree_search_3_rounds": tree_search(3),
        "tree_search_2_further_rounds_and_a_merge": tree_search(5) - tree_search(3),
        "pointer_search_4_rounds": pointer_search(4),
        "pointer_search_further_round": pointer_search(5) - pointer_search(4),
    }
    results |= {name: {"operators": int(operators), "reads": int(reads)} for name, (operators, reads) in parts.items()}
    results |= {"host": hardware(HOST)}
    if arguments.json:
        print(json.dumps(results))
    else:
        print("\n".join(f"{name}: {json.dumps(figures)}" for name, figures in results.items()))
