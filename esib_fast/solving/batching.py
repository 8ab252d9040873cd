"""Runs a model over any number of problems, in batches of bounded size."""

import logging
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import torch

from esib_fast.data import Problem
from esib_fast.errors import InputError
from esib_fast.method import Example, Model
from esib_fast.prediction import Refusal
from esib_fast.runtime.devices import as_current
from esib_fast.solving.budget import search_batches
from esib_fast.solving.readability import UNREADABLE, cannot_read

_log = logging.getLogger(__name__)
_Result = TypeVar("_Result")


def read_examples(model: Model, problems: Sequence[Problem], labelled: bool) -> list[Example | Refusal]:
    """One for each problem. A fault in the label counts only when the label is needed."""
    faults = [problem.error if labelled else problem.text_error for problem in problems]
    sound = [problem for problem, fault in zip(problems, faults, strict=True) if not fault]
    examples = iter(model.examples(sound, labelled))
    return [Refusal("the record is faulty", fault) if fault else next(examples) for fault in faults]


def warn_if_unreadable(model: Model, results: Sequence[object], problems: Sequence[Problem]) -> None:
    """`results` are the problems' examples, or what a decoding has made of them."""
    unreadable = [
        problem
        for problem, one in zip(problems, results, strict=True)
        if (isinstance(one, Example) and cannot_read(model.tokenizer, problem.text, one.tokens))
        or (isinstance(one, Refusal) and one.cause == UNREADABLE)
    ]
    if not unreadable:
        return
    first = ""
    if len(problems) > 1:
        problem = unreadable[0]
        first = f" (first: {problem.place if problem.source else repr(problem.text[:40])})"
    advice = "; train with an encoder for these texts, such as bert-base-chinese for Chinese"
    _log.warning(
        "The tokenizer of the encoder %r cannot read %d of %d texts%s: much of them is unknown to it, as with "
        "another language. The model will not answer those%s.",
        model.recipe.encoder,
        len(unreadable),
        len(problems),
        first,
        advice if 2 * len(unreadable) > len(problems) else "",  # A few stray texts are no reason for another encoder.
    )


def in_batches(
    model: Model, examples: Sequence[Example | Refusal], beam_size: int, run: Callable[[Any], Iterable[_Result]]
) -> list[_Result | Refusal]:
    """What `run` gives for each problem, in the order of `examples`. The model must be in evaluation mode."""
    usable = {index: example for index, example in enumerate(examples) if isinstance(example, Example)}
    found: dict[int, _Result] = {}
    with torch.inference_mode(), as_current(model.device):
        for indices in search_batches(model, usable, beam_size):
            batch = model.collate([usable[index] for index in indices])
            try:
                found.update(zip(indices, run(batch), strict=True))
            except FloatingPointError as error:
                raise InputError(
                    "the model's scores are not finite: its training diverged. Train with a lower learning_rate."
                ) from error
    return [example if isinstance(example, Refusal) else found[index] for index, example in enumerate(examples)]
