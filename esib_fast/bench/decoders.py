"""Comparisons of a decoder alone, in float32. The encoder's output is ready before the clock starts."""

import copy
import statistics
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from esib_fast.bench.agreement import same_hypotheses, same_numbers
from esib_fast.bench.baselines import BaselineDecoder, Baselines, Best, Padded, search_batches
from esib_fast.bench.comparison import Comparison, Figures, Implementation
from esib_fast.bench.meters import Job, Usage
from esib_fast.bench.networks import encode, ept_of, esib_of, first_network, pointer_inputs, shuffled_batches
from esib_fast.bench.workload import Workload
from esib_fast.decoders.arena import Beam
from esib_fast.decoders.pointer.search import search
from esib_fast.decoders.tree.inputs import Encoded
from esib_fast.esib.model import Esib
from esib_fast.method import Example

PROBLEMS = 256
_DROPOUT = 0.5

Cases = Sequence[Example]


def _baseline_search(
    baseline: BaselineDecoder, inputs: Callable[[Cases], Padded], beam: Beam, device: torch.device, batched: bool = True
) -> Implementation:
    """It runs once, being a sum over hundreds of problems that takes minutes."""

    def prepare(cases: Cases) -> Job:
        parts = search_batches(baseline, cases, device) if batched else [[case] for case in cases]
        batches = [baseline.prepare(inputs(part)) for part in parts]
        return lambda: [(batch, baseline.search(batch, beam)) for batch in batches]

    def read(searched: list[tuple[Any, Any]]) -> list[Best]:
        return [best for batch, found in searched for best in baseline.read(batch, found)]

    return Implementation(baseline.name, prepare, 1, read)


def _as_pairs(hypotheses: Sequence[Any]) -> list[Best]:
    return [(one.symbols, one.score) for one in hypotheses]


def _search_figures(lengths: Sequence[int], rows: int) -> Figures:
    return {"mean_length": statistics.fmean(lengths), "rows_per_problem": rows / len(lengths)}


def tree_search_figures(model: Esib, batches: Sequence[Padded]) -> Figures:
    decoder, beam_size = first_network(model).decoder, model.recipe.beam_size
    found = [decoder.search(Encoded.from_padded(*batch), beam_size, 1, model.max_length) for batch in batches]
    lengths = [len(own[0].symbols) for result in found for own in result.hypotheses]
    return _search_figures(lengths, sum(result.rows for result in found))


def tree_decode(workload: Workload, baselines: Baselines, batched: bool = True) -> Comparison:
    """Beam search over 256 problems, at once or one at a time."""
    model, cases = esib_of(workload), workload.examples(PROBLEMS)
    decoder, beam = first_network(model).decoder, Beam(model.recipe.beam_size, 1, model.max_length)

    def inputs(cases: Cases) -> list[Padded]:
        return [encode(model, cases)] if batched else [encode(model, [case]) for case in cases]

    def ours(n_best: int) -> Implementation:
        def prepare(cases: Cases) -> Job:
            batches, options = inputs(cases), (beam.beam_size, n_best, beam.max_length)
            return lambda: [own[0] for batch in batches for own in decoder.beam_search(*batch, *options)]

        return Implementation(f"n_best={n_best}", prepare, 7 if batched else 3, _as_pairs)

    def figures() -> Figures:
        return tree_search_figures(model, inputs(cases)) | workload.describe()

    others = {
        key: _baseline_search(make(decoder), partial(encode, model), beam, workload.device, batched)
        for key, make in baselines.items()
    }
    variants = {"whole_beam": ours(beam.beam_size)}
    return Comparison(cases, len(cases), ours(1), others, same_hypotheses, figures, variants)


def ept_decode(workload: Workload, baselines: Baselines) -> Comparison:
    """Beam search over 256 problems at once, with one decoder."""
    model, cases = ept_of(workload), workload.examples(PROBLEMS)
    decoder, beam = model.decoders[0], Beam(model.recipe.beam_size, 1, model.max_length)

    @torch.no_grad()
    def memory(cases: Cases) -> Any:
        return model.network(model.collate(cases))

    def ours(n_best: int) -> Implementation:
        def prepare(cases: Cases) -> Job:
            read, wanted = memory(cases), replace(beam, n_best=n_best)
            return lambda: [own[0] for own in search(decoder, read, wanted).hypotheses]

        return Implementation(f"n_best={n_best}", prepare, 5 if n_best == 1 else 3)

    def figures() -> Figures:
        found = search(decoder, memory(cases), beam)
        return _search_figures([len(own[0][0]) + 1 for own in found.hypotheses], found.rows) | workload.describe()

    def padded(cases: Cases) -> Padded:
        return pointer_inputs(memory(cases))

    others = {key: _baseline_search(make(decoder), padded, beam, workload.device) for key, make in baselines.items()}
    variants = {"whole_beam": ours(beam.beam_size)}
    return Comparison(cases, len(cases), ours(1), others, same_hypotheses, figures, variants)


def tree_train(workload: Workload, baselines: Baselines) -> Comparison:
    """Forward and backward, down to the decoder's inputs, on 8 shuffled batches of 16 with dropout 0.5."""
    model = esib_of(workload)
    decoder = copy.deepcopy(first_network(model).decoder)
    decoder.dropout = _DROPOUT
    batches = shuffled_batches(workload, 1 if workload.tiny else 8)
    cases = [(encode(model, batch), [example.target[0] for example in batch]) for batch in batches]

    def passes(
        name: str, module: nn.Module, run: Callable[[Padded, Any], tuple[Tensor, Tensor]], repeats: int
    ) -> Implementation:
        def prepare(cases: Sequence[Any]) -> Job:
            def job() -> None:
                for inputs, targets in cases:
                    _, loss = run(inputs.with_gradients(), targets)
                    loss.backward()
                    module.zero_grad()

            module.train()
            return job

        def without_dropout(cases: Sequence[Any]) -> list[Tensor]:
            module.eval()
            found: list[Tensor] = []
            for inputs, targets in cases:
                leaves = inputs.with_gradients()
                logits, loss = run(leaves, targets)
                found += (own[: len(one)].detach() for own, one in zip(logits, targets, strict=True))
                found += torch.autograd.grad(loss, (leaves.root, leaves.tokens, leaves.numbers))
            return found

        return Implementation(name, prepare, repeats, without_dropout=without_dropout)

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
            "mean_length": statistics.fmean(len(target) for _, targets in cases for target in targets),
            "ours_activations_mb": max(own_peak(*case) for case in cases) / 1e6,
            "gradients_mb": sum(weight.nbytes for weight in decoder.parameters()) / 1e6,
            "baseline_activations_mb": max(activations(made["baseline"], *case) for case in cases) / 1e6,
            **workload.describe(),
        }

    ours = passes("esib_fast", decoder, own_pass, 7)
    others = {key: of_baseline(baseline) for key, baseline in made.items()}
    return Comparison(cases, sum(map(len, batches)), ours, others, same_numbers, figures)
