"""What a user waits for outside the model: the host's work on each problem, and the start of the program."""

import contextlib
import io
import os
import subprocess
import sys
from collections.abc import Sequence
from typing import Any
from unittest import mock

import torch
from options import Options
from tokenizers import Tokenizer

from esib_fast.bench.agreement import same_answers
from esib_fast.bench.comparison import Comparison, Figures, Implementation, measure
from esib_fast.bench.meters import Job
from esib_fast.bench.networks import first_network
from esib_fast.cli.solve import describe_solution
from esib_fast.encoder import ProblemTokenizer
from esib_fast.runtime.threads import fork_safe

_CPU = torch.device("cpu")
_KEPT = ("problems_per_s", "ours_s", "ours_range_s", "baseline", "baseline_s", "baseline_range_s", "ratio", "problems")


def _against_floor(cases: Sequence[Any], ours: Implementation, baseline: Implementation) -> Figures:
    """The baseline is a floor, and has no results to compare. Each of our runs checks its own."""
    found = measure(Comparison(cases, len(cases), ours, {"baseline": baseline}, same_answers), _CPU)
    return {key: found[key] for key in (*_KEPT, "hardware", "torch")}


def _require_same(found: object, expected: object) -> list[None]:
    if found != expected:
        raise AssertionError(f"the timed run gave other answers: {found!r:.200}, not {expected!r:.200}")
    return [None]


def solve_host(options: Options) -> Figures:
    """From texts to printed lines on one core, while the encoder and the search only repeat what they once gave.

    Each run starts with a tokenizer that remembers no word, and no text comes twice.
    """
    workload = options.workload("quick")
    solver, network = workload.solver, first_network(workload.model)
    texts = list(dict.fromkeys(problem.text for problem in (*workload.held_out, *workload.training)))
    texts, as_json = texts[: 16 if options.tiny else 1024], solver.model.tokenizer.to_json()

    def lines(cases: Sequence[str]) -> str:
        with contextlib.redirect_stdout(io.StringIO()) as output:
            for solution in solver.solve(cases, strategy="paper", guess=True):
                print(describe_solution(solution))
        return output.getvalue()

    def ours(cases: Sequence[str]) -> Job:
        results, search = [], network.decoder.search
        with mock.patch.object(network.decoder, "search", lambda *given: results.append(search(*given)) or results[-1]):
            expected = lines(cases)
        fresh = [ProblemTokenizer.from_json(as_json) for _ in range(8)]

        def job() -> list[None]:
            solver.model.tokenizer, recorded = fresh.pop(), iter(results)
            used.append(solver.model.tokenizer)  # Freeing one takes milliseconds.
            with (
                mock.patch.object(network, "encode", lambda *_: (None, None)),
                mock.patch.object(network.decoder, "search", lambda *_: next(recorded)),
            ):
                return _require_same(lines(cases), expected)

        return job

    used: list[ProblemTokenizer] = []
    plain = Tokenizer.from_str(as_json)

    def tokenize(cases: Sequence[str]) -> Job:
        def job() -> list[None]:
            _ = [encoding.ids for encoding in plain.encode_batch(cases)]
            return [None]

        return job

    with fork_safe(), mock.patch.dict(os.environ, TOKENIZERS_PARALLELISM="false"):
        return _against_floor(
            texts, Implementation("esib_fast", ours, 7), Implementation("the tokenizer alone", tokenize, 7)
        )


def start_up(options: Options) -> Figures:
    """Whole processes, with their files in the system's cache."""
    workload = options.workload("quick")
    text, repeats = workload.problems(1)[0].text, 2 if options.tiny else 15
    expected = describe_solution(workload.solver.solve(text)[0])

    def process(name: str, output: str, *arguments: object) -> Implementation:
        def job() -> list[None]:
            command = [sys.executable, "-P", *map(str, arguments)]
            printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
            return _require_same(printed.rstrip("\n").partition("  (unsure: ")[0], output)

        return Implementation(name, lambda _: job, repeats)

    ours = process("esib_fast", expected, "-m", "esib_fast", "solve", workload.folder, text, "--device", options.device)
    return _against_floor([text], ours, process('python -c "import torch"', "", "-c", "import torch"))
