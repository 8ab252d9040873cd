"""A run replaces only what a run wrote and it does not read, and only once it has finished."""

import json
import os
import shutil

import pytest
from small_models import PROBLEMS
from small_runs import before_step, crashed_run, outcome, run

from esib_fast import Callback, InputError, Solver
from esib_fast.data import canonical_record, read_problems
from esib_fast.saved.model import load_model

REPLACEMENT = "overwrite.partial"
NEW = {"seed": 2, "epochs": 1}


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def own_files(folder):
    return {name: content for name, content in contents(folder).items() if REPLACEMENT not in name}


def write_problems(path):
    path.write_text("".join(json.dumps(canonical_record(problem)) + "\n" for problem in PROBLEMS))


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    run("ept", folder / "old")
    run("esib", folder / "new", NEW)
    return folder


@pytest.fixture
def old(runs, tmp_path, cli):
    folder = shutil.copytree(runs / "old", tmp_path / "run")
    assert cli("report", folder)[0] == 0
    return folder


@pytest.mark.parametrize("step", [1, 4])
def test_the_old_run_stays_whole_until_the_new_one_is_resumed_to_its_end(runs, old, step):
    before = contents(old)
    crashed_run("esib", old, step, NEW, overwrite=True)
    assert own_files(old) == before
    with pytest.raises(InputError, match=f"unfinished --overwrite.*{REPLACEMENT}.*it has seed = 2, not 3"):
        run("esib", old, NEW | {"seed": 3}, resume=True)
    with pytest.raises(InputError, match="already holds a run"):
        run("esib", old, NEW)
    assert own_files(old) == before
    run("esib", old, NEW, resume=True)
    assert outcome(old) == outcome(runs / "new")


def test_a_run_that_diverges_replaces_nothing_and_the_next_one_starts_afresh(runs, old):
    before = contents(old)
    with pytest.raises(InputError, match="diverged"):
        run("esib", old, {"learning_rate": 1e30}, overwrite=True)
    assert own_files(old) == before
    run("esib", old, NEW, overwrite=True)
    assert outcome(old) == outcome(runs / "new")


def test_every_state_of_the_folder_has_one_whole_model_with_its_own_scores(runs, old, tmp_path, monkeypatch):
    """The folder is copied after each file that appears or goes, as a kill would leave it."""
    before, states = contents(old), []

    def watched(change):
        def changed(*arguments, **options):
            change(*arguments, **options)
            if (state := contents(old)) not in states:
                states.append(state)

        return changed

    with monkeypatch.context() as patch:
        for name in "replace", "unlink":
            patch.setattr(os, name, watched(getattr(os, name)))
        run("esib", old, NEW, overwrite=True)
    after, methods = contents(old), []
    for index, state in enumerate(states):
        for name, content in state.items():
            (path := tmp_path / str(index) / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        methods.append(load_model(copy := tmp_path / str(index)).recipe.method)
        for name in state.keys() & {"results.json", "predictions.jsonl", "metrics.jsonl", "run.json", "report.html"}:
            assert state[name] == {"ept": before, "esib": after}[methods[-1]].get(name)
        run("esib", copy, NEW, resume=True)
        assert outcome(copy) == outcome(runs / "new")
    assert methods == sorted(methods)
    assert min(map(methods.count, ("ept", "esib"))) > 5


def test_other_files_stay_and_no_link_is_written_through(old, tmp_path):
    Solver.from_pretrained(old, "cpu").save_pretrained(old, overwrite=True)
    (old / "report.html").write_text("my own page")
    (old / "tensorboard").mkdir()
    (old / "tensorboard/events.out.tfevents.1.mine").write_text("another program's")
    (elsewhere := tmp_path / "elsewhere").mkdir()
    for name in "metrics.jsonl", "model.safetensors", "predictions.jsonl":
        (old / name).symlink_to((old / name).rename(elsewhere / name))
    before, linked = contents(old), contents(elsewhere)
    (tmp_path / "link").symlink_to(old)

    class Notes(Callback):
        def on_train_end(self, run):
            (run.folder / "notes.txt").write_text(load_model(run.folder).recipe.method)

    run("esib", tmp_path / "link", NEW, overwrite=True, callbacks=[Notes()])
    after = contents(old)
    assert (contents(elsewhere), after["notes.txt"], load_model(old).recipe.method) == (linked, b"esib", "esib")
    assert ("README.md" in after, after["README.md.old1"]) == (False, before["README.md"])
    for name in "report.html", "tensorboard/events.out.tfevents.1.mine":
        assert after[name] == before[name]


FLAGS = [{}, {"overwrite": True}, {"resume": True}]


def refused(folder, message, **options):
    before = contents(folder)
    for flags in FLAGS:
        with pytest.raises(InputError, match=message) as error:
            run("esib", folder, **options, **flags)
        assert "--overwrite" not in str(error.value)
        assert contents(folder) == before


@pytest.mark.parametrize("is_read", [False, True])
@pytest.mark.parametrize("weights", ["model.safetensors", "pytorch_model.bin"])
def test_an_encoders_folder_is_never_taken_for_a_run(runs, tmp_path, weights, is_read):
    load_model(runs / "new").networks["cn"].encoder.to_transformers().save_pretrained(tmp_path)
    (tmp_path / "model.safetensors").rename(tmp_path / weights)
    refused(tmp_path, "a folder of its own", settings={"encoder": str(tmp_path)} if is_read else None)


@pytest.mark.parametrize("name", ["predictions.jsonl", "results.json", "metrics.jsonl", "model.json.partial"])
@pytest.mark.parametrize("split", ["train", "valid"])
def test_a_run_does_not_write_over_its_own_problems(tmp_path, name, split):
    (folder := tmp_path / "run").mkdir()
    write_problems(folder / name)
    (tmp_path / "link.jsonl").symlink_to(folder / name)
    for given in folder / name, tmp_path / "link.jsonl":
        refused(folder, f"the run reads {given}", **{split: given})


def test_a_run_does_not_write_over_a_runs_files_that_it_reads(old, tmp_path):
    (start := tmp_path / "start").mkdir()
    for name in "model.json", "tokenizer.json", "model.safetensors":
        (start / name).symlink_to(old / name)
    before, read = contents(old), read_problems(old / "predictions.jsonl", fields={"equation": "gold_equations"})
    with pytest.raises(InputError, match=r"the run reads .*predictions\.jsonl"):
        run("ept", old, train=read, valid=None, test=None, overwrite=True)
    with pytest.raises(InputError, match=r"the run reads .*start/model\.json"):
        run("ept", old, start_from=start, overwrite=True)
    assert contents(old) == before


@pytest.mark.parametrize("name", ["run.json", "results.json", "metrics.jsonl", "model.json", "tokenizer.json"])
def test_another_programs_file_is_not_replaced(tmp_path, name):
    (tmp_path / name).write_text('{"mine": 1}')
    refused(tmp_path, f"{tmp_path / name} was not written by a run")


def test_a_users_file_in_a_run_is_not_replaced(old):
    (old / "results.json").unlink()
    write_problems(old / "predictions.jsonl")
    refused(old, "predictions.jsonl was not written by a run")


def test_a_damaged_run_is_replaced(runs, old):
    for name in "results.json", "model.json", "model.safetensors":
        os.truncate(old / name, 10)
    run("esib", old, NEW, overwrite=True)
    assert outcome(old) == outcome(runs / "new")


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_run_follows_its_folder_and_leaves_what_takes_the_old_name(runs, old, tmp_path, monkeypatch, overwrite):
    folder, moved = old if overwrite else tmp_path / "fresh", tmp_path / "moved"
    before_step(monkeypatch, 2, lambda _: (folder.rename(moved), shutil.copytree(runs / "old", folder)))
    run("esib", folder, NEW, overwrite=overwrite)
    assert (outcome(moved), contents(folder)) == (outcome(runs / "new"), contents(runs / "old"))


def test_a_run_whose_folder_is_deleted_stops_and_names_it(runs, tmp_path, monkeypatch):
    folder = tmp_path / "run"
    before_step(monkeypatch, 2, lambda _: (shutil.rmtree(folder), shutil.copytree(runs / "old", folder)))
    with pytest.raises(InputError, match=f"the metrics in {folder}.* cannot be written") as error:
        run("esib", folder, NEW)
    assert ("/proc" in str(error.value), contents(folder)) == (False, contents(runs / "old"))
