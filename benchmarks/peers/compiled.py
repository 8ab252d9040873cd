"""A whole ESIB step beside what one would write today: a compiled encoder, a batched decoder and fused AdamW.

Both sides have the same weights, batches and precision, and share SN's forward pass, so each makes three.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import torch
from options import Options

from esib_fast.bench.baselines import torch_autocast
from esib_fast.bench.comparison import Figures, Implementation, measure, time_in_turns
from esib_fast.bench.meters import Job
from esib_fast.bench.networks import cut, shuffled_batches, typical_batches
from esib_fast.bench.plain_networks import PaddedBatch
from esib_fast.bench.plain_tree import PlainTree
from esib_fast.bench.steps import Case, OwnSteps, esib_baseline, esib_model, passes, plain_networks
from esib_fast.esib.model import Esib
from esib_fast.runtime.allocator import reusing_memory
from esib_fast.training.optimization.learner import compute_dtype

_MOST_GRAPHS = 64  # For each mode, and with or without a mask. Past its limit, torch would silently run eagerly.
_SORTED = ("ours_s", "baseline_s", "ratio", "tokens", "padding")


def _baseline(model: Esib, backend: str) -> Implementation:
    networks: Any = plain_networks(model, PlainTree)
    for network in networks.values():
        # A layer ends in a norm and the next begins with a product, so nothing fuses between them, and one layer's code
        # serves all in a fraction of the time to compile. Only a GPU would wait for the Python in between.
        stock = network.encoder.model
        for part in stock.encoder.layer if model.device.type == "cpu" else [stock]:
            part.compile(dynamic=True, backend=backend)
    plain, dtype = esib_baseline(model, networks, is_tuned=True), compute_dtype(model.recipe.precision, model.device)

    def prepare(cases: Sequence[Case]) -> Job:
        job = plain.prepare(cases)
        for batch in (PaddedBatch.build(case, model.device) for case in cases):  # Even so, a size may need new code.
            for learning in True, False:
                with torch_autocast(dtype, model.device), torch.set_grad_enabled(learning):
                    networks["cn"].encoder(batch.ids, batch.token_mask)
        return torch.compiler.set_stance("fail_on_recompile")(job)

    name = f"transformers' encoder under torch.compile ({backend}), decoder of {PlainTree.name}, fused AdamW"
    return replace(plain, name=name, prepare=prepare)


def train_step(options: Options) -> Figures:
    """On typical shuffled batches of 16. Under "sorted_", both sides get batches of texts of like length.

    Ours pads nothing, so it gains nothing from sorting. A rehearsal traces the encoder, and generates no code.
    """
    workload, device = options.workload("tree"), options.device
    model, count = esib_model(workload), 20 if device.type == "cuda" else 2
    ours, baselines = OwnSteps(model, workload), {"baseline": _baseline(model, "eager" if options.tiny else "inductor")}
    shuffled = shuffled_batches(workload, 8 if options.tiny else 256)
    by_length = cut(sorted(chain(*shuffled), key=lambda example: len(example.tokens.ids)), model.recipe.batch_size)
    with reusing_memory(device), torch._dynamo.config.patch(recompile_limit=_MOST_GRAPHS):
        both = {"passes": passes(model.recipe), "baseline_passes": passes(model.recipe)}
        figures = measure(ours.beside(baselines, typical_batches(shuffled, count), shuffled, **both), device)
        second = time_in_turns(ours.beside(baselines, typical_batches(by_length, count), by_length), device)
    return figures | {f"sorted_{key}": second[key] for key in _SORTED}
