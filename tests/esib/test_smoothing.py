"""What label smoothing does to a trained model's scores."""

import math

import pytest
import torch
from small_models import PROBLEMS, predict, small_model

from esib_fast.reference.tree import Machine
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


@torch.no_grad()
def test_the_hypotheses_are_the_reference_beam_ranked_after_the_refund():
    model, changed = small_model(smoothing=0.85, max_length=7, mutual_learning=False).eval(), 0
    network = model.networks["cn"]
    for example in model.examples(PROBLEMS[:4], labelled=False):
        batch = model.collate([example])
        encoded, _ = network.encode(batch, sample=False)
        machine = Machine(dict(network.decoder.named_parameters()), encoded.root[0], encoded.tokens, encoded.numbers)
        beam = machine.beam_search(8, model.max_length)
        scores = {one.symbols: min(0, one.score - len(one.symbols) * math.log(0.15)) for one in beam}
        ranked = sorted(scores, key=scores.get, reverse=True)
        changed += ranked != list(scores)
        ((found,),) = model.hypotheses(batch, "cn", 8, 8)
        assert [one.equations for one in found] == [model.vocabulary.equations(one, False) for one in ranked]
        assert [one.score for one in found] == pytest.approx([scores[one] for one in ranked], abs=1e-4)
    assert changed
