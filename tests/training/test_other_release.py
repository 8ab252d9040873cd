"""Runs that another release began, with other defaults and another reading of the same files."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from small_models import TINY
from small_runs import Crash, before_step, crash, network_scores, outcome

from esib_fast import InputError, recipes, train
from esib_fast.data import read_problems
from esib_fast.saved.migrations import first_folds, first_validation_share
from esib_fast.training.data import inputs
from esib_fast.training.outputs import manifest

RELEASE = Path(__file__).parents[1] / "saved/2fa7a71"
THINGS = "pears nuts cats dogs pens cups hats keys maps beds bags cars eggs figs jars oars pots rugs toys vans".split()  # noqa: SIM905
ROWS = [
    {"text": f"There are {a} {thing}, and two {verb}. How many?", "equation": f"{a} {sign} 2"}
    for a, thing in enumerate(THINGS, 11)
    for verb, sign in (("come", "+"), ("go", "-"))
]
SETTINGS = TINY | {"epochs": 3, "valid_every": 1, "batch_size": 4, "valid_share": 0.25}


def write(name, rows):
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))


def read(path):
    text = Path(path).read_text()
    return [json.loads(line) for line in text.splitlines()] if str(path).endswith("l") else json.loads(text)


def go(out="run", recipe="esib-demo", settings=SETTINGS, **options):
    return train(recipe, out, settings=settings, device="cpu", resume=True, **{"train": "mine.jsonl"} | options)


def stop(step, work, *arguments, **options):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(Crash):  # noqa: PT012
        before_step(patch, step, crash)
        work(*arguments, **options)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(RELEASE, tmp_path / "release"))
    write("mine.jsonl", ROWS)


@pytest.fixture
def upgrade(monkeypatch):
    """To a release with other defaults, which may also read other problems and choose other ones to hold out."""

    def install(reading=None):
        settings_of, read_sources = recipes._read, inputs.read_sources
        changed = {"number_words": False, "learning_rate": 0.5, "state_norm": False}
        monkeypatch.setattr(manifest, "_code_checksum", lambda: "later")
        monkeypatch.setattr(recipes, "_read", lambda name: settings_of(name) | changed)

        def read_later(*arguments):
            given = read_sources(*arguments)
            return replace(given, train={name: reading(own) for name, own in given.train.items()})

        if reading:
            monkeypatch.setattr(inputs, "read_sources", read_later)
            monkeypatch.setattr("esib_fast.experiments.folds.read_sources", read_later)

    return install


def test_changed_defaults_do_not_change_a_run(upgrade, caplog):
    go("whole")
    stop(12, go, checkpoint_seconds=0)
    upgrade()
    results = go()
    assert (outcome(Path("run")), "bit for bit" in caplog.text) == (outcome(Path("whole")), False)
    assert go() == results
    assert results["unseen_valid"]


@pytest.mark.parametrize("is_later", [False, True])
def test_what_the_user_changes_is_refused(upgrade, is_later):
    stop(12, go, settings=SETTINGS | {"clip_norm": 7})
    if is_later:
        upgrade(lambda problems: problems[1:])
    for options, message in [
        ({"settings": SETTINGS | {"clip_norm": 8}}, "it has clip_norm = 7.0, not 8.0"),
        ({}, "it has clip_norm = 7.0, not"),
        ({"settings": SETTINGS | {"clip_norm": 7}, "recipe": "esib-quick"}, "it has .* = "),
    ]:
        with pytest.raises(InputError, match=message):
            go(**options)
    write("mine.jsonl", [*ROWS[:-1], ROWS[-1] | {"equation": "30 * 2"}])
    with pytest.raises(InputError, match="problems .* differ from these" + ".*mine.jsonl has changed" * is_later):
        go(settings=SETTINGS | {"clip_norm": 7})


@pytest.mark.parametrize("reading", [lambda problems: problems[:11:-1], lambda problems: problems[::-1] * 2])
def test_other_problems_of_the_same_files_go_on_in_the_same_schedule_and_split(upgrade, caplog, reading):
    whole = go("whole")
    stop(12, go, checkpoint_seconds=0)
    upgrade(reading)
    stop(14, go, checkpoint_seconds=0)
    assert "no longer bit for bit" in caplog.text
    results = go()
    assert results["training_problems"] != whole["training_problems"]
    assert (results["seen_unknown"], "unseen_valid" in results, go()) == (True, False, results)

    old, new = (read(f"{name}/metrics.jsonl") for name in ("whole", "run"))
    assert [(one["step"], one.get("learning_rate")) for one in new] == [
        (one["step"], one.get("learning_rate")) for one in old
    ]
    old, new = (read(f"{name}/predictions.jsonl") for name in ("whole", "run"))
    assert {one["text"] for one in new} <= {one["text"] for one in old}
    assert {one["seen_in_training"] for one in new} == {None}


def test_the_best_epoch_so_far_is_measured_on_the_new_validation_problems(upgrade, monkeypatch):
    accuracies = iter([0.9, 0.2, 0.3, 0.1, 0.3])
    monkeypatch.setattr("esib_fast.training.scores.score_networks", lambda *_: network_scores(next(accuracies)))
    stop(12, go, checkpoint_seconds=0)
    upgrade(lambda problems: problems[::-1])
    assert go()["epoch"] == 2


def test_an_experiment_keeps_its_defaults_and_folds(cli, upgrade):
    options = [part for key, value in (SETTINGS | {"epochs": 2}).items() for part in ("--set", f"{key}={value}")]
    options = "experiment", "esib-demo", "--train", "mine.jsonl", "--folds", 3, "--out", "runs", *options
    options += "--grid", "state_norm=true,false"
    with pytest.MonkeyPatch.context() as patch, pytest.raises(Crash):  # noqa: PT012
        before_step(patch, 8, lambda _: Path("runs/base/own-fold1of3-seed1").exists() and crash())
        cli(*options)
    tested = read("runs/base/own-fold0of3-seed1/run.json")["data"]["test"]
    upgrade(lambda problems: problems[::-1])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("esib_fast.experiments.folds.fold_numbers", lambda own, count: [0, 1, 2, 2] * (len(own) // 4))
        status, _, errors = cli(*options)
    assert status == 0, errors
    assert sorted(path.name for path in Path("runs").iterdir()) == ["base", "state_norm=false"]
    runs = [read(path) for path in sorted(Path("runs").glob("*/*/run.json"))]
    assert (len(runs), len({(run["recipe"]["learning_rate"], run["recipe"]["number_words"]) for run in runs})) == (6, 1)
    folds = [sorted(run["data"]["test"]["texts"].split()) for run in runs]
    assert (folds[0], folds[3:]) == (sorted(tested["texts"].split()), folds[:3])
    assert len({key for fold in folds for key in fold}) == sum(map(len, folds[:3])) == len(ROWS)


def test_the_first_releases_splits_are_known():
    """As commit 2fa7a71 made them."""
    texts = [problem.text for problem in read_problems("train.jsonl")]
    assert [place for place, held in enumerate(first_validation_share(texts, 0.25)) if held] == [
        1,
        8,
        12,
        13,
        14,
        17,
        21,
    ]
    assert "".join(map(str, first_folds(texts, 3))) == "021020201211021201020112"


def resume_released(cli, *options, recipe="esib.toml", train="train.jsonl", rate=("--set", "learning_rate=0.1")):
    usual = "--valid valid.jsonl --set epochs=4 --set valid_every=1 --device cpu --out stopped-esib --resume"
    return cli("train", recipe, "--train", train, *usual.split(), *rate, *options)


def test_a_released_run_refuses_what_the_user_has_plainly_changed(cli):
    before, lines = Path("stopped-esib/checkpoint.safetensors").read_bytes(), read("train.jsonl")

    def refusal(*options, **changes):
        status, _, errors = resume_released(cli, *options, **changes)
        assert (status, Path("stopped-esib/checkpoint.safetensors").read_bytes()) == (2, before)
        return errors

    assert "it has state_norm = False, not True" in refusal("--set", "state_norm=true")
    assert "it has learning_rate = 0.1, not 0.01" in refusal(rate=())
    assert "it has encoder_width = 8" in refusal(recipe="esib-demo")
    assert "it had no training problems of mine.jsonl" in refusal(train="mine.jsonl")
    assert "it had no test problems of test.jsonl" in refusal("--test", "test.jsonl")
    write("train.jsonl", lines[:12])
    assert "far apart" in refusal()
    write("train.jsonl", ROWS[: len(lines)])
    assert "other words" in refusal()
    for name in "train.jsonl", "valid.jsonl":
        Path(name).write_text(re.sub("Ada|away|hours", r"\g<0>x", (RELEASE / name).read_text()))
    assert "other words" in refusal()


def test_a_released_run_goes_on_without_the_problems_that_are_now_left_out(cli, monkeypatch):
    monkeypatch.setattr("esib_fast.training.data.sieve.contradiction", lambda problem: "wrong" * (problem.line < 9))
    status, _, errors = resume_released(cli)
    assert (status, "no longer bit for bit" in errors) == (0, True), errors
    results, recipe = read("stopped-esib/results.json"), read("stopped-esib/model.json")["recipe"]
    assert (results["training_problems"] <= 16, results["seen_unknown"]) == (True, True)
    assert read("stopped-esib/metrics.jsonl")[-1]["step"] == 24
    assert not any(recipe[key] for key in ("number_words", "state_norm", "standard_order"))
