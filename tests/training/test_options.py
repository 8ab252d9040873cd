"""Augmentation, limits on a run's length, frozen and checkpointed encoders, and the measures in the metrics."""

import json
from collections import Counter
from dataclasses import replace

import pytest
import safetensors.torch
import torch
from replay_runs import NOISY, Steps, tiny, warnings_in
from small_models import PROBLEMS, SYSTEMS, small_model
from small_runs import crashed_run, network_scores, outcome, run
from torch.testing import assert_close

from esib_fast import Callback, InputError
from esib_fast.data import make_problem
from esib_fast.encoder import Encoder, PackedTokens
from esib_fast.training.data.epochs import Epochs
from esib_fast.training.data.inputs import load_data
from esib_fast.training.data.sources import Inputs


def metrics(folder):
    return [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]


def wordier(problem, rng):
    return replace(problem, text="Well, " * rng.randrange(12) + problem.text)


def epochs_of(model, problems, augment=None, **inputs):
    return Epochs(model, load_data(model.recipe, Inputs(train=problems, **inputs)), augment)


def test_augmentation_is_fresh_each_epoch_and_only_for_training_problems(tmp_path):
    seen = []

    def augment(problem, rng):
        seen.append((problem.text, rng.random()))
        return problem

    run("esib", tmp_path, {"valid_share": 0.2, "constant_min_count": 1}, valid=None, test=None, augment=augment)
    validated = {json.loads(line)["text"] for line in (tmp_path / "predictions.jsonl").read_text().splitlines()}
    assert Counter(text for text, _ in seen) == {one.text: 2 for one in PROBLEMS if one.text not in validated}
    assert len(validated) == 10
    assert len({draw for _, draw in seen}) == len(seen)


@pytest.mark.parametrize(("method", "replay"), [("esib", "on"), ("ept", "off")])
def test_an_augmented_run_resumes_bit_for_bit(tmp_path, method, replay):
    settings = {"augment": "numbers,distractor", "replay": replay}
    results = run(method, tmp_path / "whole", settings, augment=wordier)
    assert results["replay"]["replayed_share"] == (replay == "on")
    crashed_run(method, tmp_path / "cut", 8, settings, augment=wordier)
    with pytest.raises(InputError, match="had an augment function"):
        run(method, tmp_path / "cut", settings, resume=True)
    run(method, tmp_path / "cut", settings, resume=True, augment=wordier)
    assert outcome(tmp_path / "cut") == outcome(tmp_path / "whole")


def test_the_numbers_of_a_changed_text_are_found_again():
    model, problems = small_model(), PROBLEMS[2:3]
    epochs = epochs_of(model, problems, lambda problem, _: replace(problem, text="After 8 days: " + problem.text))
    (expected,) = model.examples([make_problem("After 8 days: " + problems[0].text, "(2+5)*9-4/2")], labelled=True)
    assert epochs.batches(2) == [[expected]]
    assert epochs.tokens == set()


def test_an_augmented_problem_that_cannot_be_used_gives_way_to_its_original(caplog):
    model = small_model()
    epochs = epochs_of(model, PROBLEMS[:1], lambda problem, _: make_problem("Nothing.", "1"))
    assert epochs.batches(2) == [model.examples(PROBLEMS[:1], labelled=True)]
    assert ["no numbers" in warning for warning in warnings_in(caplog)] == [True]
    with pytest.raises(InputError, match="must return a Problem, but gave str"):
        epochs_of(model, PROBLEMS[:1], lambda problem, _: problem.text)


def test_epochs_of_other_texts_have_equally_many_batches_and_every_problem():
    model, _ = tiny("ept", batch_tokens=90)
    epochs, plain = epochs_of(model, SYSTEMS, wordier), epochs_of(model, SYSTEMS)
    assert epochs.steps > plain.steps
    for epoch in range(2, 12):
        batches = epochs.batches(epoch)
        assert len(batches) == epochs.steps
        assert all(batches)
        assert Counter(one.values for batch in batches for one in batch) == Counter(one.values for one in SYSTEMS)


def test_a_source_of_half_weight_gives_its_other_half_in_the_next_epoch():
    model, problems = small_model(), PROBLEMS[:10]
    epochs = epochs_of(model, problems, weights={"train": 0.5})
    halves = [{one.values for batch in epochs.batches(epoch) for one in batch} for epoch in (1, 2)]
    assert (len(halves[0]), halves[0] | halves[1]) == (5, {one.values for one in problems})


def test_each_validation_scores_each_source(tmp_path):
    run("esib", tmp_path, valid=[PROBLEMS[:2], PROBLEMS[2:7]])
    sources = [record["sources"] for record in metrics(tmp_path) if "valid" in record]
    assert [[scores["cn"]["problems"] for scores in one.values()] for one in sources] == [[2, 5], [2, 5]]


@pytest.mark.parametrize(("patience", "last"), [(2, 4), (3, 8)])
def test_patience_counts_validations_without_a_gain(tmp_path, monkeypatch, patience, last):
    accuracies = iter([0.1, 0.3, 0.3, 0.2, 0.4, 0.1, 0.1, 0.1, 0.9])
    monkeypatch.setattr("esib_fast.training.scores.score_networks", lambda *_: network_scores(next(accuracies)))
    results = run("esib", tmp_path, {"patience": patience, "epochs": 9, "batch_size": 48}, test=None)
    assert results["stopped"] == {"by": "patience", "epoch": last, "step": last}
    assert results["epoch"] == {2: 3, 3: 5}[patience]


def test_patience_without_validation_problems_is_refused(tmp_path):
    with pytest.raises(InputError, match="patience needs validation problems"):
        run("esib", tmp_path, {"patience": 1}, valid=None)


@pytest.mark.parametrize("replay", ["off", "on"])
def test_max_steps_ends_with_an_update_and_the_schedule_spans_it(tmp_path, replay):
    settings = {"epochs": 50, "max_steps": 7, "learning_rate": 0.4, "replay": replay}
    results = run("ept", tmp_path, settings)
    assert results["stopped"] == {"by": "max_steps", "epoch": 2, "step": 7}
    rates = [(record["step"], record["learning_rate"]) for record in metrics(tmp_path) if "ept/loss" in record]
    assert rates == [(4, pytest.approx(0.3)), (7, pytest.approx(0.1))]  # The second and the last of four updates.
    assert results["replay"]["replayed_share"] == (replay == "on")


@pytest.mark.parametrize(("method", "more"), [("esib", {}), ("ept", {"replay": "on", "precision": "bfloat16"})])
def test_a_frozen_encoder_stays_as_it_was(tmp_path, method, more):
    class Start(Callback):
        def on_train_start(self, run):
            self.weights = {name: weight.clone() for name, weight in run.model.state_dict().items()}

    results = run(method, tmp_path, {"freeze_encoder": True, "epochs": 1} | more, callbacks=[start := Start()])
    saved = safetensors.torch.load_file(tmp_path / "model.safetensors")
    same = {name for name, weight in saved.items() if torch.equal(weight, start.weights[name])}
    assert same >= {name for name in saved if ".encoder." in name}
    assert not any(name.endswith("operator_head") or name.endswith("operator_head.weight") for name in same)
    assert results["replay"]["replayed_share"] == bool(more)


@pytest.mark.parametrize(("method", "precision"), [("esib", "float32"), ("esib", "bfloat16"), ("ept", "float32")])
def test_checkpointing_changes_no_step(method, precision):
    model, examples = tiny(method, **NOISY, precision=precision, encoder_layers=2)
    plain = Steps(model, 2)
    model.recipe = replace(model.recipe, gradient_checkpointing=True)
    model.prepare_training()
    checkpointed, batches = Steps(model, 2), [examples[:5], examples[5:9]]
    assert checkpointed.take(batches) == plain.take(batches)
    assert_close(checkpointed.weights, plain.weights, atol=0, rtol=0)


@pytest.mark.parametrize("model_type", ["bert", "albert", "roformer"])
def test_checkpointing_keeps_fewer_activations(model_type):
    sizes = {"vocab_size": 9, "hidden_size": 8, "embedding_size": 8, "num_attention_heads": 2, "intermediate_size": 32}
    encoder = Encoder.from_config({"model_type": model_type, "num_hidden_layers": 6} | sizes).train()

    def kept():
        counts = []
        with torch.autograd.graph.saved_tensors_hooks(lambda x: counts.append(x.numel()) or x, lambda x: x):
            encoder(PackedTokens.build([[3] * 20] * 4, torch.device("cpu"))).sum().backward()
        return sum(counts)

    before = kept()
    encoder.checkpoint_layers()
    assert kept() < before / 5


def test_the_gradient_norm_is_that_before_clipping():
    model, examples = tiny("ept", accumulation=1, clip_norm=1e-3)

    class Norm:
        autocast = torch.enable_grad

        def update(self, network, loss):
            self.value = torch.cat(
                [one.flatten() for one in torch.autograd.grad(loss, list(model.parameters()))]
            ).norm()

    model.step(model.collate(examples[:4]), expected := Norm())
    assert Steps(model, 1).take([examples[:4]])[0]["ept/gradient_norm"] == pytest.approx(
        expected.value.item(), rel=1e-4
    )


def test_without_clipping_the_cpu_measures_one_norm_for_each_record(tmp_path, monkeypatch):
    norms, total_norm = [], torch.nn.utils.get_total_norm
    monkeypatch.setattr(
        "torch.nn.utils.get_total_norm", lambda *given, **how: norms.append(total_norm(*given, **how)) or norms[-1]
    )
    run("esib", tmp_path, {"clip_norm": 0, "mutual_learning": False})
    logged = [record["cn/gradient_norm"] for record in metrics(tmp_path) if "cn/loss" in record]
    assert len(logged) == 2
    assert logged == [norm.item() for norm in norms]


def test_each_logged_step_has_rates_norms_speed_and_memory(tmp_path):
    run("esib", tmp_path, {"epochs": 1, "accumulation": 2}, tensorboard=True)
    record = metrics(tmp_path)[0]
    assert record["learning_rate"] == pytest.approx(3 * record["encoder_learning_rate"]) == pytest.approx(3e-3 / 3)
    assert record["cn/gradient_norm"] != record["sn/gradient_norm"] > 0
    assert record["problems_per_s"] >= len(PROBLEMS) / (record["seconds"] + 0.1)
    assert 50 < record["peak_memory_mb"] < 50_000
    (events,) = (tmp_path / "tensorboard").iterdir()
    for name in b"learning_rate", b"cn/gradient_norm", b"problems_per_s", b"peak_memory_mb":
        assert name in events.read_bytes()
