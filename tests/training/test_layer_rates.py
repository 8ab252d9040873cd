"""`layer_decay`."""

import pytest
from small_models import PROBLEMS, small_model

from esib_fast.errors import InputError
from esib_fast.recipes import load_recipe
from esib_fast.training.optimization.layer_rates import layer_factors
from esib_fast.training.optimization.learner import Optimizers


@pytest.mark.parametrize(
    "factors",
    [
        {"m.embeddings.LayerNorm.bias": 0.25, "m.encoder.layer.0.output.weight": 0.5, "m.encoder.layer.1.bias": 1},
        {"m.embeddings.norm.weight": 0.25, "m.layers.0.mlp.weight": 0.5, "m.layers.1.w": 1, "m.final_norm.weight": 1},
        {"m.encoder.embedding_hidden_mapping_in.bias": 0.5, "m.albert_layer_groups.0.albert_layers.0.ffn.bias": 1},
    ],
    ids=["BERT", "ModernBERT", "ALBERT"],
)
def test_each_layer_has_the_decay_times_the_rate_above_it(factors):
    assert layer_factors(factors, 0.5) == factors


def test_the_first_update_moves_each_weight_by_its_rate(torch_device):
    """Adam's first step is the rate times the gradient's sign."""
    rates = {"learning_rate": 1e-2, "encoder_learning_rate": 1e-3, "layer_decay": 0.5, "warmup_steps": 0}
    model = small_model(**rates, encoder_layers=2, mutual_learning=False, precision="float32").to(torch_device).train()
    weights = dict(model.networks["cn"].named_parameters())
    before = {name: weight.detach().clone() for name, weight in weights.items()}
    model.step(model.collate(model.examples(PROBLEMS[:4], labelled=True)), Optimizers(model, 10))
    expected = {
        "encoder.model.embeddings.word_embeddings.weight": 2.5e-4,
        "encoder.model.encoder.layer.0.output.dense.weight": 5e-4,
        "encoder.model.encoder.layer.1.output.dense.weight": 1e-3,
        "projection.weight": 1e-2,
    }
    moved = {name: (weights[name] - before[name]).abs().max().item() for name in expected}
    assert moved == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("decay", [0, 1.5])
def test_a_decay_out_of_range_is_refused(decay):
    with pytest.raises(InputError, match="layer_decay must be above 0 and at most 1"):
        load_recipe("esib-demo", {"layer_decay": decay})
