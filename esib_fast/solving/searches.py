"""A model's beam searches over some problems. Each network searches once, however many strategies read the result."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from esib_fast.algebra import Equation, Result, solve_equations, to_infix, working
from esib_fast.algebra.solving import TIME_LIMIT
from esib_fast.data import Problem
from esib_fast.english.checks import DOUBTS, checked
from esib_fast.english.questions import asks_for_a_number
from esib_fast.method import Example, Model
from esib_fast.prediction import Prediction, Refusal
from esib_fast.runtime.deadline import seconds_left
from esib_fast.solving.batching import in_batches, read_examples, require_network
from esib_fast.solving.budget import require_beam
from esib_fast.solving.calibration import Calibration, Curve, require_strategy
from esib_fast.solving.solution import Solution
from esib_fast.solving.strategies import Beams, Candidate, Solve, paper, pooled


@dataclass(frozen=True)
class Decoding:
    """How answers are found: a strategy, the networks whose beams it reads, and the size of those beams.

    Each has a calibration curve of its own, which is saved under `str(decoding)`.
    """

    strategy: str
    networks: tuple[str, ...]
    beam_size: int

    def __str__(self) -> str:
        return f"{self.strategy} {'+'.join(self.networks)} beam {self.beam_size}"

    @staticmethod
    def of(model: Model, strategy: str, network: str | None = None, beam_size: int | None = None) -> Decoding:
        """Unless `network` names one, the paper's strategy reads the first and pooling reads all."""
        beam_size = require_beam(model, model.recipe.beam_size if beam_size is None else beam_size)
        pools_all = require_strategy(strategy) == "pooled" and network is None
        networks = tuple(model.networks) if pools_all else (require_network(model, network),)
        return Decoding(strategy, networks, beam_size)


Found = Mapping[Decoding, Sequence[list[Candidate] | Refusal]]


class Searches:
    """Searches when a result is first asked for, and remembers it.

    `whole_beams` keeps every hypothesis, as pooling, alternatives and checks need. The best alone is found sooner.
    """

    def __init__(self, model: Model, problems: Sequence[Problem], calibration: Calibration, whole_beams: bool) -> None:
        self.model, self.problems, self.calibration = model, problems, calibration
        self._whole_beams = whole_beams or model.recipe.checks
        self.examples = read_examples(model, problems, labelled=False)
        for place, problem in enumerate(problems if model.recipe.checks else ()):
            if isinstance(self.examples[place], Example) and not asks_for_a_number(problem.text):
                self.examples[place] = Refusal("the text asks for no number")
        self._solvers = [_remembering(one) for one in problems]
        self._beams: dict[tuple[str, int], Sequence[Beams | Refusal]] = {}
        self._candidates: dict[Decoding, list[list[Candidate] | Refusal]] = {}

    def candidates(self, decoding: Decoding) -> list[list[Candidate] | Refusal]:
        """Each problem's, best first. Only the first of a list may lack a solution."""
        if decoding not in self._candidates:
            self._candidates[decoding] = [self._checked(place, decoding) for place in range(len(self.problems))]
        return self._candidates[decoding]

    def solutions(self, decoding: Decoding, top: int | None = None, steps: bool = False) -> list[Solution]:
        """One for each problem, with up to `top - 1` alternatives, and with the written working if `steps`."""
        curve = self.calibration.curves.get(str(decoding))
        solutions = []
        for problem, found in zip(self.problems, self.candidates(decoding), strict=True):
            if isinstance(found, Refusal):
                best, others = Solution(problem.text, error=problem.text_error or str(found)), []
            else:
                best, *others = _best_solutions(problem, found, curve, top or 1, steps)
            if self.model.recipe.checks and best.doubts is None:
                best = replace(best, doubts=[])
            if steps and best.steps is None:
                best = replace(best, steps=[])
            solutions.append(replace(best, alternatives=others) if top else best)
        return solutions

    def _checked(self, place: int, decoding: Decoding) -> list[Candidate] | Refusal:
        own = self._ranked(place, decoding)
        return own if isinstance(own, Refusal) or not self.model.recipe.checks else checked(self.problems[place], own)

    def _ranked(self, place: int, decoding: Decoding) -> list[Candidate] | Refusal:
        beams: list[Sequence[Prediction]] = []
        for network in decoding.networks:
            found = self._search(network, decoding.beam_size)[place]
            if isinstance(found, Refusal):
                return found
            beams.extend(found)
        rank = pooled if decoding.strategy == "pooled" else paper
        return rank(beams, self._solvers[place], self.model.recipe)

    def _search(self, network: str, beam_size: int) -> Sequence[Beams | Refusal]:
        """For each problem, the beams of the network's decoders."""

        def search_batch(batch: Any) -> Iterator[Beams]:
            n_best = beam_size if self._whole_beams or self.model.recipe.prefers_solvable else 1
            by_decoder = self.model.hypotheses(batch, network, beam_size, n_best)
            return zip(*by_decoder, strict=True)

        if (network, beam_size) not in self._beams:
            self._beams[network, beam_size] = in_batches(self.model, self.examples, beam_size, search_batch)
        return self._beams[network, beam_size]


class Subset(Searches):
    """The problems at some `places` of other searches, whose results it shares."""

    def __init__(self, whole: Searches, places: Sequence[int]) -> None:
        self.model, self.calibration, self._whole, self._places = whole.model, whole.calibration, whole, places
        self.problems = [whole.problems[place] for place in places]
        self.examples = [whole.examples[place] for place in places]

    def candidates(self, decoding: Decoding) -> list[list[Candidate] | Refusal]:
        found = self._whole.candidates(decoding)
        return [found[place] for place in self._places]


class Gathered(Searches):
    """The candidates that other searches have found, perhaps in other processes."""

    def __init__(
        self, model: Model, problems: Sequence[Problem], calibration: Calibration, found: Sequence[Found]
    ) -> None:
        self.model, self.problems, self.calibration = model, problems, calibration
        self._candidates = {decoding: [one for part in found for one in part[decoding]] for decoding in found[0]}

    @cached_property
    def examples(self) -> list[Example | Refusal]:  # type: ignore[override]
        return read_examples(self.model, self.problems, labelled=False)


def _remembering(problem: Problem) -> Solve:
    results: dict[int, tuple[object, Result]] = {}

    def solve(equations: tuple[Equation, ...]) -> Result:
        """By identity, since hashing a tree takes longer than evaluating it. An entry keeps its key alive."""
        if id(equations) not in results:
            limit = min(TIME_LIMIT, seconds_left())
            results[id(equations)] = equations, solve_equations(equations, problem.values, limit)
        return results[id(equations)][1]

    return solve


def _best_solutions(
    problem: Problem, candidates: Sequence[Candidate], curve: Curve | None, count: int, steps: bool
) -> list[Solution]:
    """Only the first is calibrated. The others share the confidence that it leaves, in falling order."""
    first, *rest = candidates
    best_confidence = curve(first.probability, first.label_length, first.signs) if curve else first.probability
    solutions = [_solution(problem, first, best_confidence, curve is not None, steps)]
    probability_left = max(1 - first.probability, sum(one.probability for one in rest), 1e-12)
    confidence = best_confidence
    for one in rest[: count - 1]:
        confidence = min(confidence, (1 - best_confidence) * one.probability / probability_left)
        solutions.append(_solution(problem, one, confidence, False, steps))
    return solutions


def _solution(problem: Problem, candidate: Candidate, confidence: float, calibrated: bool, steps: bool) -> Solution:
    prediction, result = candidate.prediction, candidate.result
    values = problem.values
    equations = [to_infix(equation, values) for equation in prediction.equations]
    if error := prediction.fault or result.error:
        return Solution(problem.text, equations, error=error, unknowns=list(result.unknowns))
    spellings = [problem.text[one.start : one.end] for one in problem.quantities] if steps else []
    return Solution(
        problem.text,
        equations,
        exact_answers=list(result.answers),
        confidence=confidence,
        unknowns=list(result.unknowns),
        calibrated=calibrated,
        steps=working(prediction.equations, values, result, spellings) if steps else None,
        doubts=[DOUBTS[sign] for sign in candidate.signs] or None,
    )
