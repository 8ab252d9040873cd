"""The comparison from raw text to answer, by the paper's strategy."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial
from typing import Any

import torch

from esib_fast.algebra import solve_equations
from esib_fast.bench.agreement import same_answers
from esib_fast.bench.baselines import Baselines, search_size, torch_precision
from esib_fast.bench.comparison import Comparison, Figures, Implementation, in_calls
from esib_fast.bench.decoders import search_options, searched_problems, tree_search_figures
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


def _ours(name: str, solver: Solver, workload: Workload, precision: str) -> Implementation:
    def answers(solver: Solver, texts: Sequence[str]) -> list[Any]:
        """A refused text would cost no decoding, while the baselines decode all."""
        solutions = solver.solve(texts, strategy="paper", beam_size=workload.beam, guess=True)
        return [solution.exact_answers for solution in solutions]

    def call(texts: Sequence[str], precision: str) -> Job:
        return partial(answers, Solver(solver.model, solver.calibration, precision=precision), texts)

    return in_calls(name, call, workload.batch_size or searched_problems(workload), precision, 3)


def _baseline(model: Esib, make: Callable[[Any], Any], workload: Workload) -> Implementation:
    """It reads texts and evaluates expressions with our code."""
    decoders = [make(decoder) for decoder in first_network(model).decoders]
    baseline, beam = decoders[0], Beam(workload.beam, 1, model.max_length)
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

    def call(texts: Sequence[str], precision: str) -> Job:
        return torch_precision(precision, network)(lambda: answers(texts))

    size = search_size(baseline, workload, searched_problems(workload))
    return in_calls(f"stock encoder, decoder of {baseline.name}", call, size, workload.search_precision, 1)


def solve(workload: Workload, baselines: Baselines) -> Comparison:
    """256 texts. An EPT model, or one that samples its latent, ranks by checks or writes gaps, has no baseline here."""
    model, precision, count = workload.model, workload.search_precision, searched_problems(workload)
    texts, variants, rounded = [problem.text for problem in workload.problems(count)], {}, None
    if precision != "float32":
        variants["float32"] = _ours("float32", workload.solver, workload, "float32")
    elif workload.device.type == "cpu":
        rounded = Solver.from_pretrained(workload.folder, "cpu", int8=True)
        variants["int8"] = _ours("int8", rounded, workload, precision)

    def figures() -> Figures:
        found = search_options(workload, texts) | workload.describe()
        if rounded and "weights_accuracy" in found:
            held_out = workload.held_out[:_MOST_SCORED]
            found["held_out"] = len(held_out)
            for name, solver in ("float32", workload.solver), ("int8", rounded):
                found[f"{name}_accuracy"] = solver.evaluate(held_out)["answer_accuracy"]
        if isinstance(model, Esib):
            found |= tree_search_figures(model, [encode(model, workload.examples(count))], workload.beam)
        return found

    others = {}
    if isinstance(model, Esib) and not any(
        (model.recipe.sample_latent, model.recipe.checks, model.recipe.smoothing, model.writes_gaps)
    ):
        others = {key: _baseline(model, make, workload) for key, make in baselines.items()}
    ours, dtype = _ours("esib_fast", workload.solver, workload, precision), getattr(torch, precision, torch.float32)
    return Comparison(texts, len(texts), ours, others, same_answers, figures, variants, dtype, answer=list)
