"""Training the used word embeddings alone, against training the whole table."""

import copy

import pytest
import torch
from small_models import PROBLEMS, small_model
from torch.testing import assert_close

from esib_fast.training.optimization.learner import Optimizers


def prepared(**settings):
    model = small_model(encoder_learning_rate=1e-3, **settings).train()
    examples = model.examples(PROBLEMS[:4], labelled=True)
    tokens = {token for example in examples for token in example.tokens.ids}
    assert len(tokens) + 5 < model.networks["cn"].encoder.vocabulary_size
    return model, [model.collate(examples[:2]), model.collate(examples[2:])], tokens


def run(model, batches, learner):
    for seed, batch in enumerate(batches * 2):
        torch.manual_seed(seed)
        model.step(batch, learner)


@pytest.mark.parametrize(
    ("settings", "applies"),
    [
        ({"weight_decay": 1e-5}, True),
        ({"weight_decay": 0, "accumulation": 2}, True),
        ({"weight_decay": 0.1}, False),
        ({"weight_decay": 0, "optimizer": "lamb"}, False),
    ],
)
def test_weights_and_moments_are_those_of_the_whole_table(settings, applies):
    model, batches, tokens = prepared(clip_norm=0, **settings)
    whole, before = copy.deepcopy(model), copy.deepcopy(model.state_dict())
    learners = Optimizers(model, 2, tokens=tokens), Optimizers(whole, 2)
    assert bool(learners[0]._used_rows) == applies
    for own, learner in zip((model, whole), learners, strict=True):
        run(own, batches, learner)
    assert_close(model.state_dict(), whole.state_dict(), atol=1e-7, rtol=0)
    assert_close(learners[0].state(), learners[1].state(), atol=1e-9, rtol=1e-5)
    tables = [name for name in before if "word_embeddings" in name]
    assert len(tables) == 2
    assert not any(torch.equal(model.state_dict()[name], before[name]) for name in tables)


def test_the_state_of_the_whole_table_can_be_resumed():
    model, batches, tokens = prepared(weight_decay=0, clip_norm=0)
    learner = Optimizers(model, 2)
    run(model, batches, learner)
    resumed = copy.deepcopy(model)
    later = Optimizers(resumed, 2, tokens=tokens)
    later.load_state(copy.deepcopy(learner.state()))
    run(model, batches, learner)
    run(resumed, batches, later)
    assert_close(resumed.state_dict(), model.state_dict(), atol=1e-7, rtol=0)
