"""Whole runs through `train`, and the folders they leave."""

import json
import shutil

import pytest
import safetensors.torch
import tokenizers
import torch
import transformers
from small_models import PROBLEMS, TINY, retold, small_model
from small_runs import network_scores

from esib_fast import InputError, Solver, train
from esib_fast.data import make_problem
from esib_fast.esib.recipe import EsibRecipe
from esib_fast.saved.model import load_model
from esib_fast.training.data.batches import epoch_batches
from esib_fast.training.data.inputs import load_data
from esib_fast.training.data.sources import Inputs


def run(folder, problems=PROBLEMS, valid=None, test=None, overwrite=False, device="cpu", **settings):
    settings = TINY | {"epochs": 2, "batch_size": 10, "dropout": 0.3, "encoder_dropout": 0.1} | settings
    return train(
        "esib-demo",
        folder,
        train=problems,
        valid=valid,
        test=test,
        settings=settings,
        overwrite=overwrite,
        device=device,
    )


def weights(folder):
    return (folder / "model.safetensors").read_bytes()


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    run(folder)
    return folder


def test_a_seed_repeats_a_run_bit_for_bit(saved, tmp_path):
    run(tmp_path / "again")
    run(tmp_path / "other", seed=2)
    assert weights(tmp_path / "again") == weights(saved) != weights(tmp_path / "other")


def test_a_run_writes_only_json_and_safetensors(saved):
    names = {"model.json", "tokenizer.json", "model.safetensors", "metrics.jsonl", "results.json", "run.json"}
    assert {path.name for path in saved.iterdir()} == names
    records = [json.loads(line) for line in (saved / "metrics.jsonl").read_text().splitlines()]
    assert [(record["epoch"], record["step"]) for record in records] == [(1, 5), (2, 10)]
    assert {"cn/cross_entropy", "sn/kl", "sn/mutual"} < set(records[0])


def test_the_saved_model_scores_as_the_run_reported(torch_device, tmp_path):
    problems = PROBLEMS[:20] + [make_problem(f"Square {n}.", f"{n}*{n}") for n in range(3, 33)]
    test = retold(problems)
    results = run(tmp_path, problems, test=test, device=torch_device, epochs=12, learning_rate=0.02, dropout=0)
    solver = Solver.from_pretrained(tmp_path, torch_device)
    assert results["test"]["cn"]["answer_accuracy"] >= 0.6
    rounding = 1e-3 if torch_device.type == "cuda" else 0  # Of confidences, as the two searches batch other rows.
    for name in "cn", "sn":
        assert solver.evaluate(test, network=name) == pytest.approx(results["test"][name], abs=rounding)


def test_the_best_validated_epoch_is_kept_and_tested(tmp_path, monkeypatch):
    accuracies, states = iter([0.2, 0.6, 0.4, 0.0]), []

    def evaluate(model, problems, title):
        states.append({name: tensor.clone() for name, tensor in model.state_dict().items()})
        return network_scores(next(accuracies))

    monkeypatch.setattr("esib_fast.training.scores.score_networks", evaluate)
    assert run(tmp_path, valid=retold(PROBLEMS[:20]), test=retold(PROBLEMS[20:]), epochs=3)["epoch"] == 2
    torch.testing.assert_close(safetensors.torch.load_file(tmp_path / "model.safetensors"), states[1], atol=0, rtol=0)
    torch.testing.assert_close(states[3], states[1], atol=0, rtol=0)


def test_a_recipe_can_keep_the_last_epoch_and_still_reports_the_best(tmp_path, monkeypatch):
    accuracies = iter([0.2, 0.6, 0.4])
    monkeypatch.setattr("esib_fast.training.scores.score_networks", lambda *_: network_scores(next(accuracies)))
    results = run(tmp_path, valid=retold(PROBLEMS), epochs=3, keep="last")
    best = results["best"]
    assert (results["epoch"], best["epoch"], best["valid"]["cn"]["answer_accuracy"]) == (3, 2, 0.6)


def test_problems_that_are_left_out_are_listed_with_the_cause(tmp_path):
    bad = [
        make_problem("3 and 4", "3+*4", id="a"),
        make_problem("3 and 4", "3*60", id="b"),
        make_problem("none", "1", id="c"),
    ]
    results = run(tmp_path, PROBLEMS + bad, constant_min_count=2, epochs=1)
    reasons = {record["id"]: record["reason"] for record in results["left_out"]}
    assert results["training_problems"] + len(results["left_out"]) == len(PROBLEMS) + 3
    assert "faulty" in reasons["a"]
    assert reasons["b"].endswith("constant: 60")
    assert "no numbers" in reasons["c"]
    with pytest.raises(InputError, match="none of the 3 training problems"):
        run(tmp_path / "new", bad)
    assert not (tmp_path / "new").exists()


def test_an_existing_run_is_replaced_only_when_asked(saved, tmp_path):
    folder = shutil.copytree(saved, tmp_path / "run")
    (folder / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="already holds a run"):
        run(folder, seed=2)
    assert weights(folder) == weights(saved)
    run(folder, seed=2, overwrite=True)
    assert weights(folder) != weights(saved)
    assert (folder / "notes.txt").read_text() == "mine"


def test_a_diverging_run_stops_with_its_cause(tmp_path):
    with pytest.raises(InputError, match=r"diverged by step 5.*sn/loss.* of step 1 not finite"):
        run(tmp_path, learning_rate=1e30, clip_norm=0)
    assert not (tmp_path / "model.safetensors").exists()


def test_a_validation_share_keeps_copies_of_a_text_together():
    data = load_data(EsibRecipe(valid_share=0.25), Inputs(train=PROBLEMS * 2))
    assert (len(data.train), len(data.valid)) == (70, 26)
    assert not {problem.text for problem in data.train} & {problem.text for problem in data.valid}


@pytest.mark.parametrize("by_length", [False, True])
def test_an_epoch_holds_every_example_once_in_a_new_order(by_length):
    model = small_model(batch_size=5, batch_by_length=by_length)
    examples = model.examples(PROBLEMS, False)
    first, second = (epoch_batches(model, examples, epoch) for epoch in (1, 2))
    assert sorted(id(example) for batch in first for example in batch) == sorted(map(id, examples))
    assert sorted(map(len, first)) == [3] + [5] * 9
    assert first != second


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("model.safetensors", lambda data: data[:-9], "cannot be loaded"),
        ("tokenizer.json", lambda data: data[:50], "cannot be loaded"),
        ("model.json", lambda data: data.replace(b'"format_version": 1', b'"format_version": 2'), "upgrade"),
        ("model.json", lambda data: data.replace(b'"constants"', b'"c"'), "lacks 'constants'"),
    ],
)
def test_a_damaged_or_newer_model_is_refused_by_name(saved, tmp_path, name, damage, message):
    path = shutil.copytree(saved, tmp_path / "run") / name
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        Solver.from_pretrained(path.parent)


def test_a_model_needs_nothing_of_the_encoder_it_started_from(saved, tmp_path):
    source = load_model(saved)
    source.networks["cn"].encoder.model.save_pretrained(tmp_path / "encoder")
    tokenizer = tokenizers.Tokenizer.from_str(source.tokenizer.to_json())
    transformers.BertTokenizer(vocab=tokenizer.get_vocab()).save_pretrained(tmp_path / "encoder")
    results = run(tmp_path / "run", test=retold(PROBLEMS), encoder=str(tmp_path / "encoder"))
    shutil.rmtree(tmp_path / "encoder")
    assert Solver.from_pretrained(tmp_path / "run", "cpu").evaluate(retold(PROBLEMS)) == results["test"]["cn"]


@pytest.mark.parametrize("words", [False, True])
def test_numbers_are_read_as_the_recipe_says_however_a_problem_was_made(tmp_path, words):
    problems = [make_problem(f"Add twelve to {n}.", f"12+{n}", words=not words) for n in range(20, 30)]
    run(tmp_path, problems, number_words=words, epochs=1)
    solver = Solver.from_pretrained(tmp_path, "cpu")
    assert solver.model.vocabulary.constants == (() if words else (12,))
    assert solver.solve(iter(problems)) == solver.solve(problem.text for problem in problems)


def test_problems_that_cannot_be_scored_are_refused_before_training(tmp_path):
    with pytest.raises(InputError, match="no problem has an answer"):
        run(tmp_path / "new", test=[make_problem("3 and 4")])
    assert not (tmp_path / "new").exists()
