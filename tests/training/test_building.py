"""What a run makes sure of before its first step, and when it is found finished."""

import json
import shutil
from pathlib import Path

import pytest
import torch
import transformers
from small_models import PROBLEMS, small_model
from small_runs import before_step, crash, run

from esib_fast import InputError
from esib_fast.esib.model import Esib
from esib_fast.saved.model import load_model, require_loadable
from esib_fast.training.model import building
from esib_fast.training.processes import World

SHORT = {"epochs": 1, "mutual_learning": False}


def short_run(folder, settings=None, **options):
    return run("esib", folder, SHORT | (settings or {}), valid=None, test=None, **options)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    short_run(folder := tmp_path_factory.mktemp("run"))
    return folder


def test_an_encoder_with_a_list_of_layer_types_can_be_cut(tmp_path):
    tokenizer = transformers.BertTokenizer(vocab=json.loads(small_model().tokenizer.to_json())["model"]["vocab"])
    tokenizer.save_pretrained(tmp_path / "encoder")
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2, "num_hidden_layers": 4}
    ids = {"pad_token_id": 0, "bos_token_id": 2, "cls_token_id": 2, "eos_token_id": 3, "sep_token_id": 3}
    config = transformers.ModernBertConfig(vocab_size=len(tokenizer), **sizes, **ids)
    transformers.ModernBertModel(config).save_pretrained(tmp_path / "encoder")
    short_run(folder := tmp_path / "run", {"encoder": str(tmp_path / "encoder"), "encoder_layers": 2})
    assert load_model(folder).describe()["encoder"]["layer_types"] == config.layer_types[:2]

    as_first_released = json.loads((folder / "model.json").read_text())
    del as_first_released["sha256"]
    as_first_released["encoder"]["layer_types"] = config.layer_types
    (folder / "model.json").write_text(json.dumps(as_first_released))
    assert load_model(folder).describe()["encoder"]["layer_types"] == config.layer_types[:2]


def test_a_model_that_could_not_be_loaded_is_not_trained_and_replaces_nothing(finished, tmp_path, monkeypatch):
    folder, describe = shutil.copytree(finished, tmp_path / "run"), Esib.describe
    with monkeypatch.context() as patch:
        before_step(patch, 1, crash)
        patch.setattr(Esib, "describe", lambda model: describe(model) | {"constants": [[1, 1]] * 40})
        with pytest.raises(InputError, match=r"could not be saved and loaded again.*constants"):
            short_run(folder, overwrite=True)
    load_model(folder)


def test_the_proof_draws_no_random_numbers():
    model, state = small_model(), torch.get_rng_state()
    require_loadable(model)
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize(
    ("method", "key", "size", "message"),
    [
        ("esib", "hidden_size", 10**6, "too large to train in the 8 GB.*hidden_size is 1000000"),
        ("esib", "hidden_size", 9000, "too large to train"),
        ("esib", "hidden_size", 10**12, "too large to train"),
        ("ept", "hidden_size", 10**5, "too large to train"),
        ("esib", "encoder_width", 10**5, "too large to train.*encoder_width is 100000"),
        ("esib", "encoder_layers", 10**6, "encoder_layers is 1000000"),
    ],
)
def test_a_model_beyond_memory_is_refused(tmp_path, monkeypatch, method, key, size, message):
    monkeypatch.setattr(building, "_memory", lambda _: 8e9)
    with pytest.raises(InputError, match=message):
        run(method, tmp_path / "run", {key: size})
    assert not (tmp_path / "run").exists()


def test_a_pretrained_encoder_is_measured_with_the_tokens_that_it_would_gain(tmp_path, monkeypatch):
    monkeypatch.setattr(building, "_memory", lambda _: 8e9)
    transformers.BertConfig().save_pretrained(tmp_path / "encoder")
    with pytest.raises(InputError, match=r"too large to train.*quantity_tokens is 1000000"):
        short_run(tmp_path / "run", {"encoder": str(tmp_path / "encoder"), "quantity_tokens": 10**6})


def test_memory_that_runs_out_in_a_step_is_reported(tmp_path, monkeypatch):
    before_step(monkeypatch, 1, lambda _: torch.empty(1 << 58))
    with pytest.raises(InputError, match="ran out of memory"):
        short_run(tmp_path)


def test_a_default_of_float64_changes_no_weight(finished, tmp_path):
    torch.set_default_dtype(torch.float64)
    try:
        short_run(tmp_path)
        assert {weight.dtype for weight in load_model(tmp_path).parameters()} == {torch.float32}
        assert torch.get_default_dtype() == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)
    assert (tmp_path / "model.safetensors").read_bytes() == (finished / "model.safetensors").read_bytes()


def test_the_other_processes_build_only_after_rank_zero(monkeypatch):
    events, model = [], small_model()
    monkeypatch.setattr(World, "on_rank_zero", lambda *_: events.append("rank 0 is done"))
    monkeypatch.setattr(Esib, "build", lambda *_: events.append("built"))
    building.new_model(model.recipe, PROBLEMS, None, World(rank=1, size=2), model.device)
    assert events == ["rank 0 is done", "built"]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (Path.unlink, r"it has no model\.safetensors"),
        (lambda path: path.write_bytes(path.read_bytes()[:-1] + b"?"), r"model\.safetensors cannot be loaded"),
    ],
)
def test_a_finished_run_without_its_weights_does_not_resume(finished, tmp_path, damage, message):
    damage(shutil.copytree(finished, tmp_path / "run") / "model.safetensors")
    with pytest.raises(InputError, match=f"its model is lost; pass --overwrite.*{message}"):
        short_run(tmp_path / "run", resume=True)
