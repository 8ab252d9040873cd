"""Time and memory of the decoders as one size grows.

Each point also has its matrix products' arithmetic, against which the growth is to be read.
"""

import argparse
import copy
import json
import math
import statistics
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from options import Options

from esib_fast.bench.agreement import same_hypotheses, same_numbers
from esib_fast.bench.baselines import Padded
from esib_fast.bench.comparison import DisagreementError, Figures
from esib_fast.bench.meters import Job, Usage, timed
from esib_fast.bench.networks import (
    BATCH_SIZE,
    encode,
    ept_of,
    esib_of,
    first_network,
    pointer_inputs,
    shuffled_batches,
)
from esib_fast.bench.plain_pointer import PlainPointer
from esib_fast.bench.plain_tree import PlainTree
from esib_fast.bench.workload import Workload
from esib_fast.decoders.arena import Beam
from esib_fast.decoders.pointer.search import search
from esib_fast.decoders.tree.decoder import MAX_LENGTH
from esib_fast.encoder import PackedTokens

_SEARCHED, _CHECKED = 64, 2

Case = tuple[Job, Callable[[Any], Figures]]
"""A job, and what compares its first results with plain torch's."""


def _few(inputs: Padded) -> Padded:
    return Padded(*(x[:_CHECKED].to(inputs.root.device) for x in inputs))


def _tree_search(workload: Workload, problems: int = _SEARCHED, beam: int = 5, text: int = 1) -> Case:
    model = esib_of(workload)
    inputs = encode(model, workload.examples(problems))
    inputs = inputs._replace(tokens=inputs.tokens.repeat(1, text, 1), token_mask=inputs.token_mask.repeat(1, text))
    decoder = first_network(model).decoder

    def agrees(found: Any) -> Figures:
        expected = PlainTree(decoder).search(_few(inputs), Beam(beam, 1, MAX_LENGTH))
        return same_hypotheses([(best.symbols, best.score) for (best,) in found[:_CHECKED]], expected)

    return lambda: decoder.beam_search(*inputs, beam), agrees


def _tree_train(workload: Workload, problems: int = 16, text: int = 1, symbols: int = 0) -> Case:
    """With `symbols`, each target is a chain that leans left: the deepest tree, with the most merges."""
    model = esib_of(workload)
    examples = [one for batch in shuffled_batches(workload, math.ceil(problems / BATCH_SIZE)) for one in batch][
        :problems
    ]
    decoder, inputs = first_network(model).decoder.train(), encode(model, examples)
    decoder.dropout = 0.5
    inputs = inputs._replace(tokens=inputs.tokens.repeat(1, text, 1), token_mask=inputs.token_mask.repeat(1, text))
    chain = [0] * (symbols // 2) + [decoder.operator_count + decoder.constant_count] * (symbols // 2 + 1)
    targets = [chain if symbols else one.target[0] for one in examples]

    def job() -> None:
        decoder(*inputs.with_gradients(), targets).loss.backward()
        decoder.zero_grad()

    @torch.no_grad()
    def agrees(_: None) -> Figures:
        expected, _ = PlainTree(decoder)(_few(inputs), targets[:_CHECKED])
        own = copy.deepcopy(decoder).eval()(*inputs, targets).logits[:_CHECKED, : expected.shape[1]]
        return same_numbers(own.unbind(), expected.unbind())

    return job, agrees


@torch.no_grad()
def _pointer_search(workload: Workload, problems: int = 16, beam: int = 3, text: int = 1) -> Case:
    model, examples = ept_of(workload), workload.examples(problems)
    memory = model.network(model.collate(examples))
    texts = memory.tokens.split([len(one.tokens.ids) for one in examples])
    packing = PackedTokens.build([one.tokens.ids * text for one in examples], workload.device)
    memory = replace(memory, tokens=torch.cat([one.repeat(text, 1) for one in texts]), packing=packing)
    decoder, wanted = model.decoders[0], Beam(beam, 1, model.max_length)

    def agrees(found: Any) -> Figures:
        expected = PlainPointer(decoder).search(_few(pointer_inputs(memory)), wanted)
        return same_hypotheses([best for (best,) in found.hypotheses[:_CHECKED]], expected)

    return lambda: search(decoder, memory, wanted), agrees


_BATCHES, _TEXTS = (1, 4, 16, 64, 256, 1024), (1, 3, 10)
AXES: dict[str, tuple[Callable[..., Case], str, tuple[int, ...]]] = {
    "tree-decode/batch": (_tree_search, "problems", _BATCHES),
    "tree-decode/beam": (_tree_search, "beam", (1, 5, 15, 50)),
    "tree-decode/text": (_tree_search, "text", _TEXTS),
    "tree-train/batch": (_tree_train, "problems", _BATCHES),
    "tree-train/text": (_tree_train, "text", _TEXTS),
    "tree-train/tree": (_tree_train, "symbols", (5, 17, 55)),
    "ept-decode/batch": (_pointer_search, "problems", _BATCHES),
    "ept-decode/beam": (_pointer_search, "beam", (1, 3, 10, 30)),
    "ept-decode/text": (_pointer_search, "text", _TEXTS),
}


def curve(axis: str, options: Options) -> list[dict[str, Any]]:
    """The median of 3 runs at each size, or one run where that takes seconds."""
    build, name, sizes = AXES[axis]
    workload, points = options.workload("pointer" if axis.startswith("ept") else "tree"), []
    for size in sizes[: 2 if options.tiny else None]:
        job, agrees = build(workload, **{name: size})
        with Usage() as usage:
            found = job()
        if (verdict := agrees(found))["different"]:
            raise DisagreementError(f"at {axis} {size}, the results differ from those of plain torch: {verdict}")
        times = [timed(job, options.device)[0]]
        if times[0] < 3:
            times += [timed(job, options.device)[0] for _ in range(2)]
        figures = {"seconds": statistics.median(times), "peak_mb": usage.peak_bytes / 1e6, "gflop": usage.flops / 1e9}
        points.append({"axis": axis, "size": size, **figures})
    return points


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("axes", nargs="*", metavar="AXIS", help=f"by default all of {', '.join(AXES)}")
    parser.add_argument("--json", action="store_true", help="print a JSON object for each point")
    Options.add_to(parser)
    arguments = parser.parse_args()
    if unknown := set(arguments.axes) - set(AXES):
        parser.error(f"there is no axis {unknown.pop()!r}")
    line = "{axis:<20}{size:>6}{seconds:>10.3f} s{peak_mb:>10.1f} MB{gflop:>10.2f} GFLOP"
    for axis in arguments.axes or AXES:
        for point in curve(axis, Options.of(arguments)):
            print(json.dumps(point) if arguments.json else line.format(**point), flush=True)
