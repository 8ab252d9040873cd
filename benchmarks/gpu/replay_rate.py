"""Paper-size training steps a second, eager, replayed and for the baselines.

On a GPU it also gives the share of the time in which the card was busy, and the replayed step's longest kernels. The
baselines have a padded encoder. "plain" has a decoder in batched torch, and ESIB's "peer" has MWPToolkit's; its figures
are null if it cannot be installed.
"""

import argparse
import json
import statistics
import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import torch
from options import Options
from peers import tree_peer
from peers.mwptoolkit import PeerMissingError

from esib_fast.bench.meters import Job, hardware, timed
from esib_fast.bench.networks import unambiguous
from esib_fast.bench.plain_pointer import PlainPointer
from esib_fast.bench.plain_tree import PlainTree
from esib_fast.bench.steps import ept_baseline, esib_baseline, plain_networks
from esib_fast.runtime.devices import as_current
from esib_fast.training.data.batches import prefetched
from esib_fast.training.optimization.learner import Optimizers
from esib_fast.training.replay.replayer import make_replayer
from esib_fast.training.replay.stats import ReplayStats
from gpu.paper_runs import PaperRun

_BASELINES: dict[str, dict[str, Callable[[Any], Any]]] = {
    "esib": {
        "plain": lambda model: esib_baseline(model, plain_networks(model, PlainTree)),
        "peer": lambda model: esib_baseline(model, plain_networks(model, tree_peer.Peer.like)),
    },
    "ept": {"plain": partial(ept_baseline, make=PlainPointer)},
}


def profiled(job: Job, device: torch.device) -> tuple[float, Counter[str]]:
    """The seconds in which any kernel ran, and those of each kernel. On the CPU, they are those of operators."""
    kind = device.type.upper()
    with torch.profiler.profile(activities=[getattr(torch.profiler.ProfilerActivity, kind)]) as profile:
        timed(job, device)
    events = profile.profiler.kineto_results.events()  # `profile.events()` builds a tree, which takes far longer.
    kernels = [event for event in events if event.device_type().name == kind]
    seconds: Counter[str] = Counter()
    for kernel in kernels:
        seconds[kernel.name()] += kernel.duration_ns() / 1e9
    starts, ends = (np.sort(times) for times in zip(*((one.start_ns(), one.end_ns()) for one in kernels), strict=True))
    return (ends[-1] - starts[0] - (starts[1:] - ends[:-1]).clip(0).sum()) / 1e9, seconds


def _rate(name: str, job: Job, steps: int, device: torch.device, runs: int) -> dict[str, Any]:
    """The job warms up and records, is timed `runs` times, and then runs under the profiler, which slows the host."""
    first = timed(job, device)[0]
    seconds = statistics.median(timed(job, device)[0] for _ in range(runs))
    figures = {f"{name}_steps_per_s": steps / seconds, f"{name}_busy_share": None}
    if device.type == "cuda":
        busy, kernels = profiled(job, device)
        figures[f"{name}_busy_share"] = busy / seconds
        if name == "replayed":
            figures["recording_s"] = first - seconds
            figures["kernels_ms"] = [(1e3 * own / steps, kernel[:200]) for kernel, own in kernels.most_common(60)]
    return figures


def step_rates(method: str, options: Options) -> dict[str, Any]:
    """Every step ends in an update, as the baselines' do."""
    device, run = options.device, PaperRun.of(method, options.synthetic or options.tiny)
    model = run.model(device, narrow=options.tiny, layers=1 if options.tiny else 12)
    model.recipe = replace(model.recipe, accumulation=1)
    batches = list(islice(run.batches(), 16 if device.type == "cuda" else 2))
    if method == "esib":
        batches = [unambiguous(batch) for batch in batches]
    rate = partial(_rate, steps=len(batches), device=device, runs=1 if options.tiny else 3)
    learner, stats = Optimizers(model, len(run.epoch(1))), ReplayStats()
    learner.measures_norm = False  # As in all but one step of 50.
    rates = rate("eager", lambda: [model.step(one, learner) for one in prefetched(model, batches)])

    replayer = make_replayer(model, learner, run.batches(), stats)
    assert replayer is not None
    rates |= rate("replayed", lambda: [(stats.note_step(one), replayer.step(one)) for one in batches])

    for name, baseline in _BASELINES[method].items():
        try:
            rates |= rate(name, baseline(model).prepare(batches), runs=1)
        except PeerMissingError:
            rates |= {f"{name}_steps_per_s": None, f"{name}_busy_share": None}
    tokens = statistics.fmean(sum(len(one.tokens.ids) for one in batch) for batch in batches)
    summary = stats.summary()
    return {**rates, **summary, "tokens": tokens, "ok": summary["replayed_share"] > 0.9, "hardware": hardware(device)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--method", choices=_BASELINES, default="esib")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    Options.add_to(parser)
    arguments = parser.parse_args()
    options = Options.of(arguments)
    with as_current(options.device):
        result = step_rates(arguments.method, options)
    print(json.dumps(result, indent=None if arguments.json else 2))
    sys.exit(0 if result["ok"] else 1)
