"""The comparison from raw text to answer, by the paper's strategy."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial
from typing import Any

import torch

from esib_fast.algebra import solve_equations
from esib_fast.bench.agreement import same_answers
from esib_fast.bench.baselines import Baselines, search_batches
from esib_fast.bench.comparison import Comparison, Figures, Implementation
from esib_fast.bench.decoders import PROBLEMS, tree_search_figures
from esib_fast.bench.meters import Job
from esib_fast.bench.networks import encode, first_network
from esib_fast.bench.plain_networks import PaddedBatch, PlainEsib
from esib_fast.bench.workload import Workload
from esib_fast.data import make_problem
from esib_fast.decoders.arena import Beam
from esib_fast.esib.model import Esib
from esib_fast.method import Example
from esib_fast.solver import Solver

_MOST_SCORED = 1000


def _answers(solver: Solver, texts: Sequence[str]) -> list[Any]:
    """A refused text would cost no decoding, while the baselines decode all."""
    return [solution.exact_answers for solution in solver.solve(texts, strategy="paper", guess=True)]


def _ours(name: str, solver: Solver) -> Implementation:
    return Implementation(name, lambda texts: partial(_answers, solver, texts), 3)


def _baseline(model: Esib, make: Callable[[Any], Any]) -> Implementation:
    """It reads texts and evaluates expressions with our code."""
    decoders = [make(decoder) for decoder in first_network(model).decoders]
    baseline, beam = decoders[0], Beam(model.recipe.beam_size, 1, model.max_length)
    network = PlainEsib(first_network(model), baseline)

    @torch.no_grad()
    def answers(texts: Sequence[str]) -> list[list[Fraction]]:
        problems = [make_problem(text, words=model.recipe.number_words) for text in texts]
        examples = [one for one in model.examples(problems, labelled=False) if isinstance(one, Example)]
        inputs, _ = network.encode(PaddedBatch.build(examples, model.device))
        results = []
        by_decoder = [decoder.read(inputs, decoder.search(inputs, beam)) for decoder in decoders]
        for problem, *bests in zip(problems, *by_decoder, strict=True):
            best = max(filter(None, bests), key=lambda one: one[1], default=None)
            equations = model.vocabulary.equations(best[0]) if best else ()
            results.append(list(solve_equations(equations, problem.values).answers))
        return results

    def prepare(texts: Sequence[str]) -> Job:
        return lambda: [own for part in search_batches(baseline, texts, model.device) for own in answers(part)]

    return Implementation(f"stock encoder, decoder of {baseline.name}", prepare, 1)


def _int8_figures(workload: Workload, rounded: Solver, texts: Sequence[str], has_gold: bool) -> Figures:
    """What rounding the encoder's weights changes."""
    figures: Figures = {}
    if has_gold:
        held_out = workload.held_out[:_MOST_SCORED]
        figures["held_out"] = len(held_out)
        figures["float32_accuracy"] = workload.solver.evaluate(held_out)["answer_accuracy"]
        figures["int8_accuracy"] = rounded.evaluate(held_out)["answer_accuracy"]
    found = same_answers(_answers(workload.solver, texts), _answers(rounded, texts))
    return figures | {"int8_agreement": found["agreement"]}


def solve(workload: Workload, baselines: Baselines) -> Comparison:
    """256 texts. An EPT model, or one that samples its latent or ranks by checks, has no baseline here."""
    model, texts = workload.model, [problem.text for problem in workload.problems(PROBLEMS)]
    rounded = Solver.from_pretrained(workload.folder, "cpu", int8=True) if workload.device.type == "cpu" else None

    def figures() -> Figures:
        found = workload.describe()
        if rounded:
            found |= _int8_figures(workload, rounded, texts, has_gold="weights_accuracy" in found)
        if isinstance(model, Esib):
            found |= tree_search_figures(model, [encode(model, workload.examples(PROBLEMS))])
        return found

    others = {}
    if isinstance(model, Esib) and not (model.recipe.sample_latent or model.recipe.checks):
        others = {key: _baseline(model, make) for key, make in baselines.items()}
    variants = {"int8": _ours("int8", rounded)} if rounded else {}
    return Comparison(texts, len(texts), _ours("esib_fast", workload.solver), others, same_answers, figures, variants)
