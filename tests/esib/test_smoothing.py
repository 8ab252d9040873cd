"""What label smoothing does to a trained model's scores."""

import math

import pytest
from small_models import PROBLEMS, predict, small_model

from esib_fast.training.optimization.learner import Optimizers


def test_a_sure_model_is_as_sure_of_a_long_label_as_of_a_short_one():
    """Without the refund, the nine symbols of the last label would have under 0.15."""
    plain = {"mutual_learning": False, "bottleneck": False, "dropout": 0, "encoder_dropout": 0, "precision": "float32"}
    model = small_model(**plain, smoothing=0.2, learning_rate=0.03, encoder_learning_rate=0.01, epochs=300).train()
    batch, learner = model.collate(model.examples(PROBLEMS[1:3], labelled=True)), Optimizers(model, 1)
    for _ in range(300):
        model.step(batch, learner)
    alone, first = (predict(model.eval(), PROBLEMS[1:3], whole_beams=whole) for whole in (False, True))
    assert alone == first
    assert [math.exp(one.score) for one in alone] == pytest.approx([1, 1], abs=0.1)
