"""From problems to their ranked candidates: the part of solving that runs the model."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from esib_fast.algebra import Equation, Result, solve_equations
from esib_fast.algebra.limits import TIME_LIMIT
from esib_fast.data import Problem
from esib_fast.english.units.check import with_units
from esib_fast.errors import InputError
from esib_fast.method import Example, Model
from esib_fast.prediction import Prediction, Ranking, Refusal
from esib_fast.prediction.decoding import Decoding, require_strategy
from esib_fast.runtime.deadline import seconds_left
from esib_fast.solving.batching import in_batches, read_examples
from esib_fast.solving.budget import require_beam
from esib_fast.solving.checks import checked
from esib_fast.solving.gaps import given_a_request, heeding_gaps
from esib_fast.solving.questions import asks_nothing
from esib_fast.solving.readability import UNREADABLE, cannot_read
from esib_fast.solving.strategies import Beams, Solve, paper, pooled

_MOST_VECTORS = 2000


def choose_decoding(model: Model, strategy: str, network: str | None = None, beam_size: int | None = None) -> Decoding:
    """Unless `network` names one, the paper's strategy reads the first and pooling reads all."""
    beam_size = require_beam(model, model.recipe.beam_size if beam_size is None else beam_size)
    require_strategy(strategy)
    networks = tuple(model.networks)
    if network is not None:
        if network not in networks:
            raise InputError(f"the model has no network {network!r}; it has {', '.join(networks)}")
        networks = (network,)
    elif strategy == "paper":
        networks = networks[:1]
    traits = model.recipe.checks, model.writes_systems, model.standard_order
    return Decoding(strategy, networks, beam_size, *traits, converts_units=strategy != "paper")


def _objection(model: Model, problem: Problem, example: Example | Refusal) -> Refusal | None:
    """Why an answer would mean nothing, though the model could write one."""
    if isinstance(example, Refusal):
        return None
    if cannot_read(model.tokenizer, problem.text, example.tokens):
        return Refusal(UNREADABLE, "most of its words are unknown to its tokenizer")
    return Refusal("the text asks for no number") if model.recipe.require_question and asks_nothing(problem) else None


def read_questions(model: Model, problems: Sequence[Problem]) -> list[Example | Refusal]:
    """The examples to decode: those of the texts that the model can read, and that ask for a number."""
    examples = read_examples(model, problems, labelled=False)
    return [_objection(model, problem, one) or one for problem, one in zip(problems, examples, strict=True)]


def with_objection(model: Model, problem: Problem, example: Example | Refusal) -> Problem:
    """With what `read_questions` would refuse it for among its doubts."""
    objection = _objection(model, problem, example)
    return replace(problem, doubts=(*problem.doubts, objection.cause)) if objection else problem


def decode(
    model: Model,
    problems: Sequence[Problem],
    examples: Sequence[Example | Refusal],
    decodings: Sequence[Decoding],
    alternatives: bool = False,
    guess: bool = False,
) -> dict[Decoding, list[Ranking]]:
    """Each problem's ranking by each decoding. A network searches once, however many decodings read its beams.

    The best hypothesis alone is found sooner, so a ranking may hold only that unless `alternatives` are asked for.
    With `guess`, a text that the model holds to be unanswerable gets its answers all the same.
    """
    whole_beams = alternatives or model.recipe.prefers_solvable or model.writes_gaps
    whole_beams |= any(one.strategy == "pooled" or one.checks for one in decodings)
    searches = dict.fromkeys((network, one.beam_size) for one in decodings for network in one.networks)
    beams = {(network, size): _search(model, examples, network, size, whole_beams) for network, size in searches}
    solvers = [_remembering(problem) for problem in problems]

    def rankings(decoding: Decoding) -> Iterator[Ranking]:
        rank = pooled if decoding.strategy == "pooled" else paper
        by_network = zip(*(beams[network, decoding.beam_size] for network in decoding.networks), strict=True)
        by_problem: list[Beams] = [sum(own, ()) for own in by_network]
        if model.writes_gaps:
            by_problem = list(map(given_a_request, problems, by_problem))
        if decoding.converts_units:
            by_problem = list(map(with_units, problems, by_problem))
        for problem, example, solve, own in zip(problems, examples, solvers, by_problem, strict=True):
            if isinstance(example, Refusal):
                yield example
            else:
                candidates = rank(own, solve, model.recipe)
                candidates = checked(problem, candidates) if decoding.checks else candidates
                yield heeding_gaps(own, candidates, guess) if model.writes_gaps else candidates

    return {decoding: list(rankings(decoding)) for decoding in dict.fromkeys(decodings)}


def _search(
    model: Model, examples: Sequence[Example | Refusal], network: str, beam_size: int, whole_beams: bool
) -> list[tuple[list[Prediction], ...]]:
    """For each problem, the beam of each of the network's decoders. A refused problem has none."""

    def search_batch(batch: Any) -> Iterator[tuple[list[Prediction], ...]]:
        by_decoder = model.hypotheses(batch, network, beam_size, beam_size if whole_beams else 1)
        return zip(*by_decoder, strict=True)

    return [() if isinstance(own, Refusal) else own for own in in_batches(model, examples, beam_size, search_batch)]


def _remembering(problem: Problem) -> Solve:
    results: dict[int, tuple[object, Result]] = {}
    budget = TIME_LIMIT  # sympy's, for all the problem's candidates together, since a beam may be full of hard ones.

    def solve(equations: tuple[Equation, ...]) -> Result:
        """By identity, since hashing a tree takes longer than evaluating it. An entry keeps its key alive."""
        nonlocal budget
        if id(equations) not in results:
            start, limit = time.monotonic(), min(TIME_LIMIT, seconds_left())
            results[id(equations)] = equations, solve_equations(equations, problem.values, limit, sympy_limit=budget)
            budget -= time.monotonic() - start
        return results[id(equations)][1]

    return solve


def vectors(model: Model, examples: Sequence[Example | Refusal], decoding: Decoding) -> list[list[float] | None]:
    """Each problem's, in the decoding's first network. Of too many problems, evenly spaced ones get a vector."""
    count = min(len(examples), _MOST_VECTORS)
    places = [index * len(examples) // count for index in range(count)]

    def encode(batch: Any) -> list[list[float]]:
        return model.vectors(batch, decoding.networks[0]).tolist()

    found = in_batches(model, [examples[place] for place in places], decoding.beam_size, encode)
    rounded: list[list[float] | None] = [None] * len(examples)
    for place, vector in zip(places, found, strict=True):
        if not isinstance(vector, Refusal):
            rounded[place] = [round(value, 3) for value in vector]
    return rounded
