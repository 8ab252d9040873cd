"""Holds a model's searches against the gold answers: their scores, their calibration, and a record of each problem."""

from collections.abc import Collection, Iterator
from itertools import product
from typing import Any

from esib_fast.algebra import Operation, bind_slots, json_number, system_nodes, to_infix
from esib_fast.evaluation.scores import gold_answers, is_right, score
from esib_fast.prediction import Refusal
from esib_fast.solving.batching import in_batches
from esib_fast.solving.calibration import FEWEST_PROBLEMS, STRATEGIES, Calibration, Curve, Evidence, calibration_error
from esib_fast.solving.searches import Decoding, Searches
from esib_fast.solving.solution import SURE

_MOST_VECTORS = 2000


def verdicts(searches: Searches, decoding: Decoding) -> list[bool]:
    """Whether each problem is answered rightly."""
    right = []
    for problem, found in zip(searches.problems, searches.candidates(decoding), strict=True):
        if isinstance(found, Refusal):
            right.append(False)
        else:
            solved = found[0].result if searches.model.writes_systems else None
            right.append(is_right(problem, found[0].prediction, solved))
    return right


def _judged(searches: Searches, decoding: Decoding) -> tuple[list[Evidence], list[bool]]:
    """The evidence and verdicts of the problems that have both an answer and a gold one."""
    evidence: list[Evidence] = []
    right = []
    outcomes = zip(searches.problems, searches.candidates(decoding), verdicts(searches, decoding), strict=True)
    for problem, found, verdict in outcomes:
        if not isinstance(found, Refusal) and found[0].result.solutions and gold_answers(problem):
            evidence.append((found[0].probability, found[0].label_length, found[0].signs))
            right.append(verdict)
    return evidence, right


def scores(searches: Searches, decoding: Decoding, min_confidence: float | None = None) -> dict[str, Any]:
    """Those of `score`, with the calibration error and, if a `min_confidence` is given, what it would keep."""
    predictions = [
        found if isinstance(found, Refusal) else found[0].prediction for found in searches.candidates(decoding)
    ]
    result = score(searches.problems, predictions, searches.model.writes_systems)
    curve = searches.calibration.curves.get(str(decoding))
    evidence, right = _judged(searches, decoding)
    confidences = [curve(*one) if curve else one[0] for one in evidence]
    result |= {"calibration_error": calibration_error(confidences, right), "calibrated": bool(curve)}
    if min_confidence is None and searches.model.recipe.checks and curve:
        min_confidence = SURE
    if min_confidence is not None:
        kept = [hit for confidence, hit in zip(confidences, right, strict=True) if confidence >= min_confidence]
        result["coverage"] = len(kept) / len(searches.problems)
        result["covered_accuracy"] = sum(kept) / len(kept) if kept else None
    return result


def changes(searches: Searches, before: Decoding, after: Decoding) -> dict[str, int]:
    """How many problems only `after` answers rightly, and how many only `before`."""
    pairs = list(zip(verdicts(searches, before), verdicts(searches, after), strict=True))
    return {"gained": pairs.count((False, True)), "lost": pairs.count((True, False))}


def calibrate(searches: Searches) -> Calibration:
    """Fits a curve for each strategy and network, at the recipe's beam size, and chooses the default strategy."""
    model = searches.model
    curves, right_answers = {}, {}
    for strategy, network in product(STRATEGIES, (None, *model.networks)):
        decoding = Decoding.of(model, strategy, network)
        if decoding not in right_answers:
            evidence, right = _judged(searches, decoding)
            right_answers[decoding] = sum(right)
            if len(right) >= FEWEST_PROBLEMS:
                curves[str(decoding)] = Curve.fit(evidence, right)
    # Pooling costs more, so a tie goes to the paper's strategy.
    pooling_wins = right_answers[Decoding.of(model, "pooled")] > right_answers[Decoding.of(model, "paper")]
    return Calibration("pooled" if curves and pooling_wins else "paper", curves)


def _vectors(searches: Searches, decoding: Decoding) -> dict[int, list[float]]:
    """By the problem's place. If there are too many problems, evenly spaced ones get a vector."""
    model, total = searches.model, len(searches.problems)
    count = min(total, _MOST_VECTORS)
    places = [index * total // count for index in range(count)]

    def encode(batch: Any) -> list[list[float]]:
        return model.vectors(batch, decoding.networks[0]).tolist()

    found = in_batches(model, [searches.examples[place] for place in places], decoding.beam_size, encode)
    return {
        place: [round(value, 3) for value in vector]
        for place, vector in zip(places, found, strict=True)
        if not isinstance(vector, Refusal)
    }


def records(
    searches: Searches,
    decoding: Decoding,
    split: str,
    training_texts: Collection[str] | None = None,
    with_vectors: bool = True,
) -> Iterator[dict[str, Any]]:
    """The lines of a predictions file."""
    vectors = _vectors(searches, decoding) if with_vectors else {}
    outcomes = zip(searches.problems, searches.solutions(decoding), verdicts(searches, decoding), strict=True)
    for place, (problem, solution, right) in enumerate(outcomes):
        template = bind_slots(problem.equations, problem.values)
        record = {
            "split": split,
            "id": problem.id,
            **solution.to_dict(),
            "gold_equations": [to_infix(equation, problem.values) for equation in problem.equations],
            "gold_answers": [json_number(answer) for answer in gold_answers(problem)],
            "right": right,
            "strategy": decoding.strategy,
            "template": "; ".join(map(to_infix, template)) or None,
            "size": sum(isinstance(node, Operation) for node in system_nodes(template)) if template else None,
        }
        if training_texts is not None:
            record["seen_in_training"] = problem.identity in training_texts
        if with_vectors:
            record["vector"] = vectors.get(place)
        yield record
