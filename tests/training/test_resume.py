"""Whatever stops a run, resuming it gives the files of a run that never stopped."""

import json
import random
import shutil
import signal
from dataclasses import replace
from pathlib import Path

import pytest
import safetensors.torch
import small_runs
import torch
from small_models import PROBLEMS
from small_runs import RUNS, before_step, crash, crashed_run, in_processes, outcome, run

from esib_fast import InputError
from esib_fast.data import make_problem
from esib_fast.ops import matmul
from esib_fast.saved.checkpoint import load_checkpoint
from esib_fast.saved.model import load_model
from esib_fast.training.outputs.manifest import add_machine

CHECKPOINT = "checkpoint.safetensors"


def checkpoint_step(folder):
    return load_checkpoint(folder / CHECKPOINT).state.journal.steps


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    """As in the forked processes, since a sum's rounding depends on the threads."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folders = {method: tmp_path_factory.mktemp(method) for method in RUNS}
    for method, folder in folders.items():
        run(method, folder)
    return folders


@pytest.fixture(scope="module")
def _stopped(tmp_path_factory):
    crashed_run("esib", folder := tmp_path_factory.mktemp("stopped"), 8)
    return folder


@pytest.fixture
def stopped(_stopped, tmp_path):
    return shutil.copytree(_stopped, tmp_path / "run")


@pytest.mark.parametrize(
    ("method", "settings", "step", "kept"),
    [
        ("esib", {"keep": "last"}, 9, 8),
        ("esib", {"keep": "last", "precision": "float16", "accumulation": 2, "share_forward": False}, 9, 7),
        ("ept", {"keep": "last", "freeze_embeddings": True}, 8, 6),
    ],
)
def test_a_run_resumes_in_the_middle_of_an_epoch_bit_for_bit(tmp_path, monkeypatch, method, settings, step, kept):
    run(method, tmp_path / "whole", settings)
    crashed_run(method, folder := tmp_path / "cut", step, settings)
    assert checkpoint_step(folder) == kept
    before_step(monkeypatch, kept, crash)  # It must not start over.
    run(method, folder, settings, resume=True)
    assert outcome(folder) == outcome(tmp_path / "whole")
    assert [machine["from_step"] for machine in json.loads((folder / "run.json").read_text())["machines"]] == [0, kept]


@pytest.mark.parametrize("method", RUNS)
def test_a_run_survives_kill_9_at_random_moments_and_during_saves(finished, tmp_path, method):
    rng = random.Random(method)
    kills = [(small_runs.killed_in_a_save, method, tmp_path, number) for number in (1, 2, 3)]
    kills += [(small_runs.killed_after, method, tmp_path, rng.uniform(0, 0.15)) for _ in range(5)]
    for kill in kills:
        assert in_processes(kill) == [-signal.SIGKILL]
        if (tmp_path / "model.json").exists():
            load_model(tmp_path)
    run(method, tmp_path, resume=True)
    assert outcome(tmp_path) == outcome(finished[method])


@pytest.mark.parametrize(
    ("method", "signals", "step", "kept"),
    [("esib", [signal.SIGINT], 7, 7), ("ept", [signal.SIGTERM] * 2, 5, 6), ("esib", [signal.SIGINT] * 2, 7, 5)],
)
def test_a_signal_saves_the_next_update_unless_it_is_a_second_ctrl_c(finished, tmp_path, method, signals, step, kept):
    assert in_processes((small_runs.signalled, method, tmp_path, step, signals)) == [128 + signals[0]]
    assert checkpoint_step(tmp_path) == kept
    run(method, tmp_path, resume=True)
    assert outcome(tmp_path) == outcome(finished[method])


def test_a_run_gives_the_signals_back(tmp_path):
    before = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    crashed_run("esib", tmp_path, 1)
    assert [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)] == before


def test_a_full_disk_stops_the_run_and_keeps_the_checkpoint(finished, tmp_path):
    assert in_processes((small_runs.out_of_space, "esib", tmp_path, 7, 50_000)) == [0]
    assert checkpoint_step(tmp_path) == 5
    assert not [name for name in contents(tmp_path) if "partial" in name or "tmp" in name]
    run("esib", tmp_path, resume=True)
    assert outcome(tmp_path) == outcome(finished["esib"])


@pytest.mark.parametrize(
    ("weight", "row", "cause"),
    [
        ("networks.cn.decoder.operator_bias", 0, "cn/loss, cn/cross_entropy.* of step 8 not finite"),
        ("networks.sn.encoder.model.embeddings.position_embeddings.weight", -1, "networks.sn.*position.* not finite"),
    ],
)
def test_a_loss_or_a_weight_that_is_not_finite_leaves_the_last_good_checkpoint(
    finished, tmp_path, monkeypatch, weight, row, cause
):
    with monkeypatch.context() as patch:
        before_step(patch, 8, lambda model: model.get_parameter(weight).data[row].fill_(torch.nan))
        with pytest.raises(InputError, match=f"(?s)diverged by step 8.*{cause}.*checkpoint of step 7 is kept"):
            run("esib", tmp_path, checkpoint_seconds=0)
    run("esib", tmp_path, resume=True)
    assert outcome(tmp_path) == outcome(finished["esib"])


def test_resuming_a_finished_run_returns_its_results_and_touches_nothing(finished, monkeypatch):
    folder = finished["esib"]
    before = contents(folder)
    monkeypatch.setattr("esib_fast.training.run.Epochs", crash)
    assert run("esib", folder, resume=True) == json.loads(before["results.json"])
    assert contents(folder) == before


def test_a_finished_run_is_read_back_whatever_ids_its_left_out_problems_have(tmp_path):
    unusable = [replace(make_problem("No digits.", "1+1"), id=name) for name in (None, ("sheet", 2), 1.5)]
    options = {"settings": {"max_steps": 1}, "train": [*unusable, *PROBLEMS], "valid": None, "test": None}
    run("esib", tmp_path, **options)
    left_out = run("esib", tmp_path, resume=True, **options)["left_out"]
    assert [one["id"] for one in left_out[:3]] == [None, ["sheet", 2], 1.5]


OTHER_LABEL = [make_problem(PROBLEMS[0].text, "7-3"), *PROBLEMS[1:]]


@pytest.mark.parametrize("done", [False, True])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"settings": {"epochs": 4, "seed": 2}}, "it has seed = 1, not 2; it has epochs = 2, not 4"),
        ({"train": OTHER_LABEL}, r"its training problems \(48\) differ from these \(48\)"),
        ({"valid": PROBLEMS[:5]}, r"its validation problems \(6\) differ from these \(5\)"),
        ({"method": "ept"}, "it has method = 'esib'"),
        ({"overwrite": True}, "either --resume or --overwrite"),
    ],
)
def test_another_recipe_or_other_problems_are_refused_by_name(finished, stopped, done, change, message):
    folder = finished["esib"] if done else stopped
    before = contents(folder)
    with pytest.raises(InputError, match=message):
        run(**{"method": "esib", "folder": folder, "resume": True} | change)
    assert contents(folder) == before


def test_problems_may_move_to_another_file(finished):
    moved = [replace(problem, source="elsewhere.csv", id="other") for problem in PROBLEMS]
    assert run("esib", finished["esib"], train=moved, resume=True)["training_problems"] == 44


def test_a_stopped_run_is_not_replaced_unasked(stopped):
    with pytest.raises(InputError, match=r"already holds a run.*--resume"):
        run("esib", stopped)
    (stopped / CHECKPOINT).unlink()
    with pytest.raises(InputError, match=r"no checkpoint\.safetensors to resume from"):
        run("esib", stopped, resume=True)
    load_model(stopped)


def test_a_folder_takes_one_run_at_a_time(tmp_path, monkeypatch):
    before_step(monkeypatch, 2, lambda _: run("esib", tmp_path, overwrite=True))
    with pytest.raises(InputError, match="in use by a run that is still training"):
        run("esib", tmp_path)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-9], "cannot be loaded"),
        (lambda data: data.replace(b'"format_version":"1"', b'"format_version":"2"'), "format is 2.*upgrade"),
        (lambda data: data.replace(b"moments", b"momenta", 1), "cannot be loaded"),
        (lambda _: safetensors.torch.save({"other": torch.ones(1)}), "lacks 'format_version'"),
    ],
)
def test_a_damaged_or_newer_checkpoint_is_refused_by_name(stopped, damage, message):
    (stopped / CHECKPOINT).write_bytes(damage((stopped / CHECKPOINT).read_bytes()))
    before = contents(stopped)
    with pytest.raises(InputError, match=f"{CHECKPOINT}.*{message}"):
        run("esib", stopped, resume=True)
    assert contents(stopped) == before


def test_a_run_records_where_it_came_from(finished):
    manifest = json.loads((finished["esib"] / "run.json").read_text())
    assert manifest["recipe"] == json.loads((finished["esib"] / "model.json").read_text())["recipe"]
    assert (manifest["seed"], manifest["machines"][0]["torch"]) == (1, torch.__version__)
    assert [own["problems"] for own in manifest["data"].values()] == [48, 6, 3]
    assert len({own["sha256"] for own in manifest["data"].values()}) == 3


@pytest.mark.parametrize("name", ["metrics.jsonl", "run.json"])
def test_resuming_leaves_another_programs_files_alone(tmp_path, name):
    (tmp_path / name).write_text('{"mine": 1}')
    with pytest.raises(InputError, match="was not written by a run"):
        run("esib", tmp_path, resume=True)
    assert (tmp_path / name).read_text() == '{"mine": 1}'


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("results.json", '"left_out"', '"left"', "missing required field `left_out`"),
        ("results.json", '"problems": 3', '"problems": "3"', "got `str`.*test.*problems"),
        ("run.json", '"sha256"', '"sha"', "missing required field `sha256`.*data.train"),
        ("run.json", '"epochs"', '"eras"', "no setting 'eras'"),
    ],
)
def test_a_finished_runs_damaged_file_is_refused_with_the_cause(finished, tmp_path, name, old, new, cause):
    path = shutil.copytree(finished["esib"], tmp_path / "copy") / name
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=f"{name} is damaged.*{cause}"):
        run("esib", path.parent, resume=True)


def test_resuming_names_what_has_changed_in_the_machine_if_it_was_recorded(caplog):
    manifest = load_checkpoint(Path(__file__).parents[1] / "saved" / CHECKPOINT).manifest
    add_machine(manifest, torch.device("cpu"), processes=3, step=6)
    assert caplog.text.strip().endswith("processes")
    assert "products" not in caplog.text
    assert "from_step" not in caplog.text


def test_a_resumed_run_keeps_the_products_that_it_began_with(tmp_path, monkeypatch):
    monkeypatch.delenv("ESIB_FAST_PRODUCTS", raising=False)
    monkeypatch.setattr(matmul, "_SMALL", 1)
    monkeypatch.setattr(matmul, "NATIVE", True)
    run("esib", tmp_path / "whole")
    crashed_run("esib", tmp_path / "resumed", 4)
    monkeypatch.setattr(matmul, "NATIVE", False)
    run("esib", tmp_path / "resumed", resume=True)
    run("esib", tmp_path / "other")
    assert outcome(tmp_path / "resumed") == outcome(tmp_path / "whole") != outcome(tmp_path / "other")
