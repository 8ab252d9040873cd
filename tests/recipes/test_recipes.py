import math
from dataclasses import dataclass
from typing import Annotated

import pytest
import torch
from msgspec import Meta

from esib_fast import InputError
from esib_fast.data import DATASET_NAMES
from esib_fast.esib.recipe import EsibRecipe
from esib_fast.recipes import RECIPE_NAMES, load_recipe, parse_settings
from esib_fast.training.optimization.learner import compute_dtype

_BETTER = "number_words", "join_chinese", "state_norm", "standard_order", "prefer_slots"


@pytest.mark.parametrize("name", RECIPE_NAMES)
def test_built_in_recipes_name_a_known_data_set(name):
    assert load_recipe(name).data in (*DATASET_NAMES, "")


def test_the_papers_recipes_have_its_settings():
    math23k, ape210k = load_recipe("esib-math23k"), load_recipe("esib-ape210k")
    for recipe in math23k, ape210k:
        assert (recipe.hidden_size, recipe.operator_size, recipe.latent_size, recipe.dropout) == (1024, 1024, 50, 0.5)
        assert (recipe.learning_rate, recipe.encoder_learning_rate, recipe.batch_size) == (5e-5, 5e-5, 16)
        assert (recipe.kl_weight, recipe.mutual_weight, recipe.distillation_weight) == (1, 0.005, 0)
        assert not recipe.share_forward
        assert not any(getattr(recipe, key) for key in _BETTER)
        assert recipe.decoder_gain == 1
    assert (math23k.epochs, math23k.quantity_tokens, ape210k.epochs, ape210k.quantity_tokens) == (80, 15, 50, 28)


@pytest.mark.parametrize("name", ["esib-quick", "esib-demo", "esib-english", "esib-math23k-quick"])
def test_our_own_recipes_have_the_settings_that_measured_better(name):
    recipe = load_recipe(name)
    assert all(getattr(recipe, key) for key in _BETTER)
    assert recipe.decoder_gain == 4


@pytest.mark.parametrize(
    ("name", "key"),
    [("ept-quick", "bottleneck"), ("ept-quick", "distillation_weight"), ("esib-quick", "share_subtrees")],
)
def test_a_key_of_the_other_method_is_refused(name, key):
    with pytest.raises(InputError, match=f"{key} would do nothing for method = '{name.removesuffix('-quick')}'"):
        load_recipe(name, {key: True})


def test_a_file_builds_on_a_base_and_options_win(tmp_path):
    (path := tmp_path / "mine.toml").write_text('base = "esib-quick"\nepochs = 3\nseed = 4\n')
    options = ["seed=9", "encoder=2024", "dropout=.25", "bottleneck=False", "learning_rate = 1e-2", "kl_weight=2"]
    recipe = load_recipe(path, parse_settings(options))
    assert (recipe.epochs, recipe.seed, recipe.hidden_size, recipe.encoder) == (3, 9, 256, "2024")
    assert (recipe.dropout, recipe.bottleneck, recipe.learning_rate, recipe.kl_weight) == (0.25, False, 0.01, 2.0)


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("epoch=3", "no setting 'epoch'; the nearest is 'epochs'"),
        ("epochs=many", "epochs must be a whole number, not 'many'"),
        ("epochs=true", "epochs must be a whole number"),
        ("epochs=0", "epochs must be at least 1"),
        ("dropout=1", "dropout must be at least 0 and below 1"),
        ("learning_rate=nan", "learning_rate must be at least 0"),
        ("learning_rate=inf", "learning_rate must be at least 0 and finite"),
        ("bottleneck=1", "bottleneck must be true or false, not 1"),
        (f"seed={2**63}", f"seed must be at least 0 and below {2**63}"),
        ("schedule=cosine", "schedule must be one of drop, linear"),
        ("method=other", "method must be one of esib"),
        ("epochs", "write KEY=VALUE"),
    ],
)
def test_a_bad_setting_is_named(option, message):
    with pytest.raises(InputError, match=message):
        load_recipe("esib-quick", parse_settings([option]))


@pytest.mark.parametrize(
    ("text", "message"), [("epochs = ", "as TOML"), ("base = 'x'", "base must be"), ("sed = 1", "'seed'")]
)
def test_a_bad_file_is_named(tmp_path, text, message):
    (path := tmp_path / "mine.toml").write_text(text)
    with pytest.raises(InputError, match=rf"mine\.toml.*{message}"):
        load_recipe(path)


def test_a_users_own_settings_are_checked_by_their_annotations():
    @dataclass(frozen=True)
    class Mine(EsibRecipe):
        gain: float = 1.0
        heads: Annotated[int, Meta(multiple_of=2)] = 2

    assert repr(Mine.from_settings({"gain": -3}).gain) == "-3.0"
    with pytest.raises(InputError, match="gain must be a number, not 'high'"):
        Mine.from_settings({"gain": "high"})
    with pytest.raises(InputError, match=r"heads must be .*multiple of 2"):
        Mine.from_settings({"heads": 3})


def test_the_papers_schedule_warms_up_and_drops_tenfold_after_a_third():
    factors = [EsibRecipe().rate_factor(update, 1323) for update in (1, 1000, 2000, 26 * 1323, 26 * 1323 + 1)]
    assert factors == pytest.approx([1 / 2000, 0.5, 1, 1, 0.1])


def test_the_linear_schedule_peaks_after_a_tenth_of_a_short_run():
    factors = [EsibRecipe(schedule="linear", epochs=10).rate_factor(update, 10) for update in (5, 10, 100)]
    assert factors == pytest.approx([0.5, 1, 1 / 91])
    assert math.isclose(EsibRecipe(schedule="linear", epochs=1).rate_factor(1, 1), 1)


@pytest.mark.parametrize(("capability", "dtype"), [((7, 5), torch.float16), ((8, 0), torch.bfloat16)])
def test_a_gpu_gets_mixed_precision_by_default(monkeypatch, capability, dtype):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: capability)
    assert compute_dtype("auto", torch.device("cuda", 0)) == dtype
    assert compute_dtype("auto", torch.device("cpu")) == torch.float32
