"""Answers and judges perturbed problems."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from esib_fast.data import Problem
from esib_fast.data.augment.perturbations import Perturbation, perturb
from esib_fast.evaluation.outcomes import Outcome, gold_answers, judge
from esib_fast.method import Model
from esib_fast.prediction import Ranking, Refusal
from esib_fast.prediction.decoding import Decoding
from esib_fast.solving.batching import read_examples
from esib_fast.solving.decoding import decode

Rank = Callable[[Sequence[Problem]], Mapping[Decoding, Sequence[Ranking]]]


def rank_anyway(
    model: Model, decodings: Sequence[Decoding], problems: Sequence[Problem]
) -> dict[Decoding, list[Ranking]]:
    """Also where `solve` would refuse: that it refuses a text without a question says nothing of the network."""
    return decode(model, problems, read_examples(model, problems, labelled=False), decodings, guess=True)


def judge_perturbed(
    model: Model,
    outcomes: Mapping[Decoding, Sequence[Outcome]],
    perturbations: Mapping[str, Perturbation],
    seed: int = 0,
    run: Rank | None = None,
) -> dict[Decoding, dict[str, dict[int, Outcome]]]:
    """The `PerturbedOutcomes` of each decoding. `run` takes the place of `rank_anyway` on this model.

    A problem without a gold answer is left out, and one that was refused as it was written stays refused.
    """
    keys, problems = [], []
    for place, outcome in enumerate(next(iter(outcomes.values())) if perturbations else ()):
        if outcome.gold:
            for name, new in perturb(outcome.problem, perturbations, seed, model.recipe.number_words).items():
                keys.append((name, place))
                problems.append(new if gold_answers(new) else replace(new, answers=outcome.gold))
    found: dict[Decoding, dict[str, dict[int, Outcome]]] = {
        decoding: {name: {} for name in perturbations} for decoding in outcomes
    }
    rankings = (run or partial(rank_anyway, model, list(outcomes)))(problems) if problems else {}
    for decoding, own in rankings.items():
        before = [outcomes[decoding][place].ranking for _, place in keys]
        after = [old if isinstance(old, Refusal) else new for old, new in zip(before, own, strict=True)]
        for (name, place), outcome in zip(keys, judge(problems, after, decoding), strict=True):
            found[decoding][name][place] = outcome
    return found
