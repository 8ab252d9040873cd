"""Comparisons of a decoder alone, by default in float32. The encoder's output is ready before the clock starts."""

import copy
import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from operator import itemgetter
from typing import Any

import torch
from torch import Tensor, nn

from esib_fast.bench.agreement import same_hypotheses, same_numbers
from esib_fast.bench.baselines import (
    BaselineDecoder,
    Baselines,
    Best,
    Padded,
    search_size,
    torch_autocast,
    torch_precision,
)
from esib_fast.bench.comparison import Comparison, Figures, Implementation, in_calls
from esib_fast.bench.meters import Job, Usage, precision_name
from esib_fast.bench.networks import (
    BATCH_SIZE,
    cut,
    encode,
    ept_of,
    esib_of,
    first_network,
    pointer_inputs,
    shuffled_batches,
)
from esib_fast.bench.workload import Workload
from esib_fast.decoders.arena import Beam
from esib_fast.decoders.pointer.search import search
from esib_fast.decoders.tree.decoder import TreeDecoder
from esib_fast.decoders.tree.inputs import Encoded
from esib_fast.esib.model import Esib
from esib_fast.method import Example
from esib_fast.ops import matmul
from esib_fast.solving.precision import computing_in
from esib_fast.training.optimization.learner import compute_dtype

PROBLEMS = 256
_DROPOUT = 0.5

Cases = Sequence[Example]


def searched_problems(workload: Workload) -> int:
    return max(PROBLEMS, workload.batch_size or 0)


def search_options(workload: Workload, cases: Sequence[Any]) -> Figures:
    size = min(workload.batch_size or len(cases), len(cases))
    return {"batch_size": size, "beam_size": workload.beam, "precision": workload.search_precision}


def _baseline_search(
    baseline: BaselineDecoder, inputs: Callable[[Cases], Padded], beam: Beam, workload: Workload
) -> Implementation:
    """It runs once, being a sum over hundreds of problems that may take minutes."""

    def call(cases: Cases, precision: str) -> Job:
        batch = baseline.prepare(inputs(cases))
        return torch_precision(precision, baseline)(lambda: [(batch, baseline.search(batch, beam))])

    def read(searched: list[tuple[Any, Any]]) -> list[Best]:
        return [best for batch, found in searched for best in baseline.read(batch, found)]

    size = search_size(baseline, workload, searched_problems(workload))
    return in_calls(baseline.name, call, size, workload.search_precision, 1, read)


def _searches(
    workload: Workload,
    cases: Cases,
    ours: Callable[[int, str], Implementation],
    others: Mapping[str, Implementation],
    figures: Callable[[], Figures],
) -> Comparison:
    """`ours` takes the number of hypotheses to return, and a precision."""
    precision = workload.search_precision
    variants = {"whole_beam": ours(workload.beam, precision)}
    if precision != "float32":
        variants["float32"] = replace(ours(1, "float32"), name="float32")

    def described() -> Figures:
        return search_options(workload, cases) | figures() | workload.describe()

    dtype, symbols = getattr(torch, precision, torch.float32), itemgetter(0)
    return Comparison(
        cases, len(cases), ours(1, precision), others, same_hypotheses, described, variants, dtype, symbols
    )


def _as_pairs(hypotheses: Sequence[Any]) -> list[Best]:
    return [(one.symbols, one.score) for one in hypotheses]


def _search_figures(lengths: Sequence[int], rows: int) -> Figures:
    return {"mean_length": statistics.fmean(lengths), "rows_per_problem": rows / len(lengths)}


def tree_search_figures(model: Esib, batches: Iterable[Padded], beam_size: int) -> Figures:
    decoder = first_network(model).decoder
    found = [decoder.search(Encoded.from_padded(*batch), beam_size, 1, model.max_length) for batch in batches]
    lengths = [len(own[0].symbols) for result in found for own in result.hypotheses]
    return _search_figures(lengths, sum(result.rows for result in found))


def tree_decode(workload: Workload, baselines: Baselines) -> Comparison:
    """Beam search over 256 problems, by default all at once."""
    model, cases = esib_of(workload), workload.examples(searched_problems(workload))
    decoder, beam = first_network(model).decoder, Beam(workload.beam, 1, model.max_length)
    size, inputs = workload.batch_size or len(cases), partial(encode, model)

    def ours(n_best: int, precision: str, searcher: TreeDecoder = decoder) -> Implementation:
        def call(cases: Cases, precision: str) -> Job:
            arguments = *inputs(cases), beam.beam_size, n_best, beam.max_length
            return computing_in(precision, decoder)(lambda: [own[0] for own in searcher.beam_search(*arguments)])

        return in_calls(f"n_best={n_best}", call, size, precision, 3 if size == 1 else 7, _as_pairs)

    def figures() -> Figures:
        return tree_search_figures(model, map(inputs, cut(cases, size)), beam.beam_size)

    others = {key: _baseline_search(make(decoder), inputs, beam, workload) for key, make in baselines.items()}
    comparison = _searches(workload, cases, ours, others, figures)
    if workload.device.type != "cpu" or workload.search_precision != "float32":
        return comparison
    rounded = copy.deepcopy(decoder)
    rounded.round_weights()
    int8 = replace(ours(1, "float32", rounded), name="int8")
    return replace(comparison, variants={**comparison.variants, "int8": int8})


def tree_latency(workload: Workload, baselines: Baselines) -> Comparison:
    return tree_decode(replace(workload, batch_size=1), baselines)


def ept_decode(workload: Workload, baselines: Baselines) -> Comparison:
    """Beam search over 256 problems, by default all at once, with one decoder."""
    model, cases = ept_of(workload), workload.examples(searched_problems(workload))
    decoder, beam = model.decoders[0], Beam(workload.beam, 1, model.max_length)
    size = workload.batch_size or len(cases)

    @torch.no_grad()
    def memory(cases: Cases) -> Any:
        return model.network(model.collate(cases))

    def ours(n_best: int, precision: str) -> Implementation:
        def call(cases: Cases, precision: str) -> Job:
            arguments = decoder, memory(cases), replace(beam, n_best=n_best)
            return computing_in(precision, decoder)(lambda: [own[0] for own in search(*arguments).hypotheses])

        return in_calls(f"n_best={n_best}", call, size, precision, 5 if n_best == 1 else 3)

    def figures() -> Figures:
        found = [search(decoder, memory(part), beam) for part in cut(cases, size)]
        lengths = [len(own[0][0]) + 1 for result in found for own in result.hypotheses]
        return _search_figures(lengths, sum(result.rows for result in found))

    def padded(cases: Cases) -> Padded:
        return pointer_inputs(memory(cases))

    others = {key: _baseline_search(make(decoder), padded, beam, workload) for key, make in baselines.items()}
    return _searches(workload, cases, ours, others, figures)


def tree_train(workload: Workload, baselines: Baselines) -> Comparison:
    """Forward and backward, down to the decoder's inputs, on 8 shuffled batches of 16 with dropout 0.5."""
    model, device, precision = esib_of(workload), workload.device, workload.precision or "float32"
    decoder, dtype = copy.deepcopy(first_network(model).decoder), compute_dtype(precision, device)
    decoder.dropout = _DROPOUT
    rounding = matmul.rounding_for(precision, device)
    batches = shuffled_batches(workload, 1 if workload.tiny else 8, workload.batch_size or BATCH_SIZE)
    cases = [(encode(model, batch), [example.target[0] for example in batch]) for batch in batches]

    def passes(
        name: str, module: nn.Module, run: Callable[[Padded, Any], tuple[Tensor, Tensor]], repeats: int
    ) -> Implementation:
        def prepare(cases: Sequence[Any]) -> Job:
            def job() -> None:
                for inputs, targets in cases:
                    with matmul.rounding(to=rounding):
                        with torch_autocast(dtype, device):
                            _, loss = run(inputs.with_gradients(), targets)
                        loss.backward()
                    module.zero_grad()

            module.train()
            return job

        def without_dropout(cases: Sequence[Any]) -> list[Tensor]:
            module.eval()
            found: list[Any] = []
            for inputs, targets in cases:
                leaves = inputs.with_gradients()
                logits, loss = run(leaves, targets)
                found += (own[: len(one)].detach() for own, one in zip(logits, targets, strict=True))
                loss.backward()
                # Each decoder lays out its weights in its own way, which the sum of their gradients' sizes ignores.
                sizes = [one.grad.abs().sum() for one in module.parameters() if one.grad is not None]
                found += *(x.grad for x in (leaves.root, leaves.tokens, leaves.numbers)), torch.stack(sizes).sum()[None]
                module.zero_grad()
            return found

        return Implementation(name, prepare, repeats, exact=without_dropout)

    def own_pass(inputs: Padded, targets: Any) -> tuple[Tensor, Tensor]:
        output = decoder(*inputs, targets)
        logits = output.node_logits if decoder.training else output.logits  # Only the check needs them padded.
        return logits, output.loss

    def of_baseline(baseline: Any) -> Implementation:
        return passes(baseline.name, baseline, lambda inputs, targets: baseline(baseline.prepare(inputs), targets), 3)

    made = {key: make(decoder) for key, make in baselines.items()}

    def activations(baseline: Any, inputs: Padded, targets: Any) -> int:
        """What the forward pass holds when it ends."""
        with Usage() as usage:
            _kept = baseline.train()(baseline.prepare(inputs.with_gradients()), targets)
        return usage.bytes

    def own_peak(inputs: Padded, targets: Any) -> int:
        """Of forward and backward together, but for the weights' gradients, which every decoder must hold."""
        with Usage() as usage:
            decoder.train()(*inputs.with_gradients(), targets).loss.backward()
        peak = usage.peak_without(weight.grad for weight in decoder.parameters() if weight.grad is not None)
        decoder.zero_grad()
        return peak

    def figures() -> Figures:
        return {
            "batches": len(cases),
            "batch_size": len(batches[0]),
            "precision": precision_name(dtype, rounding),
            "mean_length": statistics.fmean(len(target) for _, targets in cases for target in targets),
            "ours_activations_mb": max(own_peak(*case) for case in cases) / 1e6,
            "gradients_mb": sum(weight.nbytes for weight in decoder.parameters()) / 1e6,
            "baseline_activations_mb": max(activations(made["baseline"], *case) for case in cases) / 1e6,
            **workload.describe(),
        }

    ours = passes("esib_fast", decoder, own_pass, 7)
    others = {key: of_baseline(baseline) for key, baseline in made.items()}
    return Comparison(cases, sum(map(len, batches)), ours, others, same_numbers, figures, dtype=dtype)
