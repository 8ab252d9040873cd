"""The pointer decoder's search against MWPToolkit's, in float32, with the same weights and inputs."""

import statistics
from pathlib import Path
from typing import Any

import peer
import torch
from contest import Contest
from pointer_peer import Peer, PeerBatch
from workload import Workload, validation_accuracy

from esib_fast import Solver
from esib_fast.algebra import label_length
from esib_fast.data import load_dataset
from esib_fast.data.synthetic import synthetic_problems
from esib_fast.ept.model import Ept
from esib_fast.ept.search import Found, search
from esib_fast.method import Example
from esib_fast.ops.arena import Beam
from esib_fast.prediction import read_examples

_RECIPE = Path(__file__).with_name("pointer-weights.toml")
_PROBLEMS = 256
_PEER_BATCH = 40  # The authors' size. A batch runs until its last beam ends, so larger ones are slower on a CPU.


def ept_decode(workload: Workload) -> Contest:
    """Beam search over 256 held-out problems. The peer recomputes the whole prefix at each step."""
    if workload.synthetic:
        problems = synthetic_problems(600 + _PROBLEMS)
        training, held_out = problems[:600], problems[600:]
    else:
        data = load_dataset("draw1k")
        training, held_out = data.train, [*data.valid, *data.test][:_PROBLEMS]
    if workload.tiny:
        training, held_out = sorted(training, key=lambda one: label_length(one.equations))[:4], held_out[:3]
    run = workload.trained(_RECIPE, {"epochs": 30, "max_length": 12} if workload.tiny else {}, training, held_out[:200])
    model = Solver.from_pretrained(run, workload.device).model
    assert isinstance(model, Ept)
    examples = [one for one in read_examples(model, held_out, False) if isinstance(one, Example)]
    examples.sort(key=lambda example: len(example.tokens.ids))
    size = _PEER_BATCH if workload.device.type == "cpu" else len(examples)
    with torch.no_grad():
        memory = model.network(model.collate(examples))
        parts = (examples[start : start + size] for start in range(0, len(examples), size))
        batches = [PeerBatch.of(model.network(model.collate(part))) for part in parts]
    (decoder,), beam = model.decoders, Beam(model.recipe.beam_size, 1, model.max_length)
    rival = Peer(decoder)

    def judge(own: Found, other: list[Any]) -> dict[str, Any]:
        counts = dict.fromkeys(["same", "near_ties", "at_length_limit", "different"], 0)
        theirs = [best for batch, found in zip(batches, other, strict=True) for best in rival.read(batch, found)]
        for ((steps, score),), best in zip(own.hypotheses, theirs, strict=True):
            if best is None:
                counts["at_length_limit"] += 1
            else:
                counts["different" if abs(score - best[1]) > 1e-3 else "same" if steps == best[0] else "near_ties"] += 1
        return {
            "agreement": counts["same"] / len(examples),
            "problems": len(examples),
            **counts,
            "mean_length": statistics.fmean(len(steps) + 1 for ((steps, _),) in own.hypotheses),
            "rows_per_problem": own.rows / len(examples),
            "data": "synthetic" if workload.synthetic else "DRAW-1K",
            "weights_accuracy": validation_accuracy(run),
        }

    search(decoder, memory, beam)
    rival.search(batches[0], beam.beam_size, 2)
    return Contest(
        lambda: search(decoder, memory, beam),
        lambda: [rival.search(batch, beam.beam_size, beam.max_length) for batch in batches],
        f"{peer.NAME} EPT",
        judge,
        repeats=5,
        baseline_repeats=1,
    )
