"""What a run measures of its model."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from esib_fast.data import Problem
from esib_fast.method import Model
from esib_fast.metrics import score
from esib_fast.prediction import predict, read_examples
from esib_fast.storage import load_weights

_log = logging.getLogger(__name__)


def assess(model: Model, folder: Path, valid: Sequence[Problem], test: Sequence[Problem]) -> dict[str, Any]:
    """Of the weights saved in `folder`, once training has ended. Returns entries for the run's results."""
    if not test:
        return {}
    load_weights(model, folder)
    return {"test": score_networks(model, test, "test")}


def score_networks(model: Model, problems: Sequence[Problem], title: str) -> dict[str, dict[str, Any]]:
    """The scores of each network."""
    model.eval()
    examples = read_examples(model, problems, labelled=False)
    scores = {
        network: score(problems, predict(model, examples, network), model.writes_systems) for network in model.networks
    }
    accuracies = ", ".join(f"{network} {own['answer_accuracy']:.1%}" for network, own in scores.items())
    _log.info("Answer accuracy on %d %s problems: %s", len(problems), title, accuracies)
    return scores
