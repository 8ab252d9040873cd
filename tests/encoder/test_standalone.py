"""Encoders that are loaded without transformers, against transformers."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch
import transformers

from esib_fast.encoder import Encoder, PackedTokens
from esib_fast.encoder.standalone import StandaloneBert

SIZES = {"vocab_size": 30, "hidden_size": 16, "intermediate_size": 24, "num_hidden_layers": 4, "num_attention_heads": 2}
ALBERT = {"embedding_size": 8, "num_hidden_groups": 2, "inner_group_num": 2}
TEXTS = [[5, 9, 4, 7, 29], [6, 2]]


def pair(model_type, **settings):
    torch.manual_seed(0)
    full = Encoder.from_config({"model_type": model_type, "initializer_range": 0.5, **SIZES, **settings})
    with torch.device("meta"):
        loaded = Encoder.for_solving(full.config)
    loaded.allocate()
    loaded.load_state_dict(full.state_dict())
    return full, loaded


@torch.no_grad()
def states(encoder):
    return encoder(PackedTokens.build(TEXTS, torch.device("cpu")))


@pytest.mark.parametrize("model_type", ["bert", "roberta", "xlm-roberta", "camembert", "albert"])
def test_the_states_are_those_of_transformers(model_type):
    full, loaded = pair(model_type, **(ALBERT if model_type == "albert" else {}))
    expected = torch.cat([full.model(torch.tensor([text])).last_hidden_state[0] for text in TEXTS])
    torch.testing.assert_close(states(loaded), expected, atol=1e-4, rtol=1e-4)
    assert (loaded.config, loaded.max_tokens, loaded.width) == (full.config, full.max_tokens, full.width)
    assert isinstance(loaded.model, StandaloneBert)


@pytest.mark.parametrize(
    ("model_type", "settings"),
    [
        ("bert", {"hidden_act": "relu", "vocab_size": 5000}),
        ("mpnet", {}),
        ("electra", {}),
        ("modernbert", {f"{name}_token_id": 0 for name in ("pad", "bos", "eos", "cls", "sep")}),
    ],
)
def test_anything_else_is_built_by_transformers(model_type, settings):
    full, other = pair(model_type, **settings)
    assert isinstance(other.model, transformers.PreTrainedModel)
    assert (other.first_position, other.is_lean, other.config) == (full.first_position, full.is_lean, full.config)
    assert torch.equal(states(other), states(full))


@pytest.mark.parametrize("model_type", ["roberta", "albert"])
def test_it_converts_to_the_hugging_face_model(model_type):
    _, encoder = pair(model_type)
    chance, model = torch.get_rng_state(), encoder.to_transformers()
    assert torch.equal(torch.get_rng_state(), chance)
    torch.testing.assert_close(model(torch.tensor(TEXTS[:1]))[0][0], states(encoder)[:5], atol=1e-4, rtol=1e-4)


def test_training_has_its_dropout():
    full, loaded = pair("bert")
    found = []
    for encoder in full, loaded:
        torch.manual_seed(1)
        found.append(states(encoder.train()))
    assert torch.equal(*found)


@pytest.mark.parametrize("method", ["esib", "ept"])
def test_solving_imports_neither_transformers_nor_the_compiler(method):
    script = "import sys, esib_fast; esib_fast.Solver.from_pretrained(sys.argv[1], 'cpu').solve('Add 3 and 4.')\n"
    script += "print(sys.modules.keys() & {'transformers', 'torch._dynamo', 'huggingface_hub'})"
    command = [sys.executable, "-P", "-c", script, Path(__file__).parents[1] / "saved" / method]
    assert subprocess.run(command, check=True, capture_output=True, text=True).stdout == "set()\n"
