"""The steps of `gpu_check.py` that are neither tests nor comparisons. Each prints one JSON object."""

import argparse
import json
import statistics
import sys
import tempfile
from typing import Any

import numpy as np
import torch
from options import Options

from esib_fast import TreeDecoder, train
from esib_fast.bench.meters import hardware, timed
from esib_fast.bench.networks import encode, esib_of, first_network
from esib_fast.data.synthetic import synthetic_problems
from esib_fast.decoders.arena import Beam
from esib_fast.decoders.pointer.layers import Memory, PointerLayers
from esib_fast.decoders.pointer.search import search
from esib_fast.encoder import PackedTokens
from esib_fast.runtime.devices import build_info, is_native


def info(options: Options) -> dict[str, Any]:
    """It fails if the kernels do not pass their test at first use, as all later steps would then run without them."""
    facts = {"hardware": hardware(options.device), "torch": torch.__version__, **build_info()}
    return facts | {"ok": is_native(options.device)}


def learning(options: Options) -> dict[str, Any]:
    """The demo's recipe on this device, in its default precision, and on the CPU. They draw different noise."""
    problems = synthetic_problems(800 if options.tiny else 4000)
    settings = {"mutual_learning": not options.tiny, "batch_size": 16 if options.tiny else 32}
    accuracies = {}
    for device in dict.fromkeys([str(options.device), "cpu"]):
        with tempfile.TemporaryDirectory() as folder:
            results = train(
                "esib-demo", folder, train=problems[200:], test=problems[:200], settings=settings, device=device
            )
        accuracies[device] = results["test"]["cn"]["answer_accuracy"]
    own, on_cpu = accuracies[str(options.device)], accuracies["cpu"]
    return {"accuracy": own, "cpu_accuracy": on_cpu, "ok": on_cpu > 0.25 and abs(own - on_cpu) <= 0.03}


def small_case(options: Options) -> dict[str, Any]:
    """Every kernel once in each float type, at awkward sizes: short enough for compute-sanitizer."""
    torch.manual_seed(0)
    device, d, finite = options.device, 37, []
    decoder = TreeDecoder(d, operators=3, constants=2, embedding_size=11).to(device)
    with torch.no_grad():
        decoder.get_parameter("operator_bias").add_(4)  # Untrained weights would stop before the first merge.
    root, tokens, numbers = (
        torch.randn(*shape, d, device=device, requires_grad=True) for shape in ((2,), (2, 35), (2, 3))
    )
    token_mask, number_mask = (torch.arange(n) < torch.tensor([[n], [1]]) for n in (35, 3))
    inputs = root, tokens, token_mask, numbers, number_mask
    pointer, texts = PointerLayers(39, 3, 8, operators=5, constants=2, depth=1).to(device), [[0] * 35, [0]]
    states = (torch.randn(rows, 39, device=device) for rows in (36, 4))
    memory = Memory(next(states), PackedTokens.build(texts, device), next(states), np.array([3, 1]))
    for dtype in torch.float32, torch.bfloat16, torch.float16:
        with torch.autocast(device.type, dtype, enabled=dtype != torch.float32):
            loss = decoder(*inputs, [[0, 1, 2, (5, 7), 3, 6, 4], [5]]).loss
            found = decoder.beam_search(*inputs, beam_size=3, n_best=2, max_length=7)
            found += search(pointer, memory, Beam(3, 2, 4)).hypotheses
        loss.backward()
        finite += [all(p.grad is not None and p.grad.isfinite().all() for p in decoder.parameters()), all(found)]
    return {"ok": all(finite)}


def throughput(options: Options) -> dict[str, Any]:
    """Beam search on a batch large enough to fill a GPU, decoder only. It needs no peer."""
    workload = options.workload("tree")
    model, examples = esib_of(workload), workload.examples(8192)
    decoder, inputs, problems = first_network(model).decoder, encode(model, examples), len(examples)
    rates = {}
    for dtype in torch.float32, torch.float16:
        with torch.autocast(options.device.type, dtype, enabled=dtype != torch.float32):
            runs = [timed(lambda: decoder.beam_search(*inputs), options.device)[0] for _ in range(6)]
        rates[f"problems_per_s_{str(dtype).removeprefix('torch.')}"] = problems / statistics.median(runs[1:])
    return {**rates, "problems": problems, **workload.describe()}


def main() -> None:
    probes = {probe.__name__: probe for probe in (info, learning, small_case, throughput)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=probes)
    Options.add_to(parser)
    arguments = parser.parse_args()
    result = probes[arguments.name](Options.of(arguments))
    print(json.dumps(result))
    sys.exit(0 if result.get("ok", True) else 1)
