"""`esib-fast experiment`, on tiny models."""

import json
import multiprocessing
from functools import partial
from pathlib import Path
from statistics import fmean

import pytest
import torch
from small_models import SYSTEMS, TINY, TINY_EPT
from small_runs import in_processes

from esib_fast import Solver, train
from esib_fast.data import canonical_record, make_problem
from esib_fast.esib.model import Esib

PROBLEMS = [make_problem(f"Square {a}.", f"{a} * {a}") for a in range(10, 58)]
PROBLEMS += [make_problem(f"Halve {a}.", f"{a} / 2") for a in range(10, 18)]
STEPS = 16  # Of a run.


def write(name, problems):
    Path(name).write_text("".join(json.dumps(canonical_record(problem)) + "\n" for problem in problems))


def options(settings):
    return [part for key, value in settings.items() for part in ("--set", f"{key}={value}")]


@pytest.fixture
def experiment(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("train.jsonl", PROBLEMS[:32])
    write("test.jsonl", PROBLEMS[32:])
    settings = options(TINY | {"epochs": 2, "batch_size": 4, "max_length": 3})
    return lambda *more: cli("experiment", "esib-demo", "--out", "runs", "--train", "train.jsonl", *settings, *more)


@pytest.fixture
def steps(monkeypatch):
    """The seed of each training step that is taken."""
    taken, step = [], Esib.step

    def counted(model, *rest):
        if model.training:
            taken.append(model.recipe.seed)
        return step(model, *rest)

    monkeypatch.setattr(Esib, "step", counted)
    return taken


def test_the_table_holds_the_runs_own_scores_and_nothing_is_trained_twice(experiment, steps):
    arguments = "--test", "test.jsonl", "--grid", "learning_rate=0.03,0"
    status, table, _ = experiment(*arguments)
    assert (status, steps) == (0, [1] * 2 * STEPS)
    assert "Wilson" in table
    assert "is the paired 95% interval" in table
    assert "±" not in table
    assert experiment(*arguments, "--seeds", 2, "--no-train")[1].count("| 1 of 2 |") == 2

    summary = json.loads(experiment(*arguments, "--seeds", 2, "--unseen", "--json")[1])
    assert steps == [1] * 2 * STEPS + [2] * 2 * STEPS
    means = []
    for row, name in zip(summary["rows"], ["learning_rate=0.03", "learning_rate=0.0"], strict=True):
        folders = [Path(f"runs/{name}/own-seed{seed}") for seed in (1, 2)]
        results = [json.loads((folder / "results.json").read_text())["test"] for folder in folders]
        for key, network in ("answer_accuracy", "cn"), ("sn_answer_accuracy", "sn"):
            expected = [own[network]["answer_accuracy"] for own in results]
            assert [run["scores"][key] for run in row["runs"]] == expected
        means.append(fmean(own["cn"]["answer_accuracy"] for own in results))
        assert row["scores"]["answer_accuracy"]["mean"] == pytest.approx(means[-1])
        fresh = Solver.from_pretrained(folders[0]).evaluate(PROBLEMS[48:])["answer_accuracy"]
        assert (row["runs"][0]["unseen_problems"], row["runs"][0]["scores"]["unseen_answer_accuracy"]) == (8, fresh)
    assert means[0] == 16 / 24 > means[1]
    assert summary["rows"][1]["differences"]["answer_accuracy"]["mean"] == pytest.approx(means[1] - means[0])

    table = experiment(*arguments, "--seeds", 2)[1]
    assert "| learning_rate=0.03 | 2    | 66.7 ± 0.0 " in table
    assert "t interval over seeds" in table

    status, _, errors = experiment(*arguments, "--seeds", 3, "--set", "dropout=0.3")
    assert (status, len(steps)) == (2, 4 * STEPS)
    assert "dropout = 0.0, not 0.3" in errors


def test_an_interrupted_run_is_resumed(experiment, steps, monkeypatch):
    def stop_in_the_second_epoch(model, *rest):
        if len(steps) == STEPS - 2:
            raise KeyboardInterrupt
        return step(model, *rest)

    step, arguments = Esib.step, ("--valid", "test.jsonl", "--json")
    with monkeypatch.context() as patch:
        patch.setattr(Esib, "step", stop_in_the_second_epoch)
        assert experiment(*arguments)[0] == 130
    status, out, _ = experiment(*arguments)
    assert (status, json.loads(out)["split"]) == (0, "valid")
    assert len(steps) == STEPS - 2 + STEPS // 2


def test_a_run_that_diverges_does_not_stop_the_others(experiment):
    status, out, errors = experiment("--test", "test.jsonl", "--grid", "learning_rate=1e30,0.003", "--json")
    summary = json.loads(out)
    assert status == 2
    assert [len(row["runs"]) for row in summary["rows"]] == [0, 1]
    assert "diverged" in summary["failures"][0]["error"]
    assert "error: 1 of the runs failed" in errors


def test_any_exception_fails_only_its_run(experiment, monkeypatch):
    step = Esib.step
    monkeypatch.setattr(Esib, "step", lambda model, *rest: 1 / 0 if model.recipe.seed == 1 else step(model, *rest))
    status, out, errors = experiment("--test", "test.jsonl", "--seeds", 2)
    assert (status, "| 1 of 2 |" in out) == (2, True)
    assert "runs/base/own-seed1: ZeroDivisionError" in errors
    assert "Traceback" in errors


def test_two_devices_give_the_results_of_one(cli, experiment, steps, request, monkeypatch):
    """The processes come from the tests' server, which has imported torch. `test_workers.py` spawns them."""
    in_processes()
    server = multiprocessing.get_context("forkserver")
    monkeypatch.setattr(multiprocessing, "get_context", lambda _: server)
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    arguments = "--test", "test.jsonl", "--seeds", 2, "--set", "dropout=0.2", "--json"
    torch.set_num_threads(2)
    status, out, errors = experiment(*arguments, "--devices", "cpu,cpu")
    assert (status, steps) == (0, [])
    assert "[base/own-seed2] Run 2 of 2" in errors
    together = Path("runs").rename("together")
    torch.set_num_threads(1)
    alone = json.loads(experiment(*arguments, "--device", "cpu")[1])
    assert json.loads(out)["rows"][0]["scores"] == alone["rows"][0]["scores"]
    for run in "base/own-seed1", "base/own-seed2":
        assert json.loads((together / run / "run.json").read_text())["machines"][0]["threads"] == 1
        for name in "model.safetensors", "predictions.jsonl":
            assert (together / run / name).read_bytes() == Path("runs", run, name).read_bytes()

    assert cli("report", together)[0] == 0
    assert "2 runs side by side" in (together / "report.html").read_text()


def test_unseen_is_decoded_again_only_for_a_run_of_the_first_release(experiment, monkeypatch):
    arguments = "--test", "test.jsonl", "--unseen", "--json"
    with monkeypatch.context() as patch:
        patch.setattr(Solver, "evaluate", lambda *_: pytest.fail("it was decoded again"))
        new = json.loads(experiment(*arguments)[1])
    assert new["rows"][0]["runs"][0]["unseen_problems"] == 8
    file = Path("runs/base/own-seed1/results.json")
    results = json.loads(file.read_text())
    del results["unseen"]
    file.write_text(json.dumps(results))
    assert json.loads(experiment(*arguments)[1]) == new


def test_several_files_in_a_named_encoding_are_all_trained_on(experiment):
    write("more.jsonl", [make_problem(f"Double {a}.", f"{a} * 2") for a in range(10, 18)])
    for name in "train.jsonl", "more.jsonl", "test.jsonl":
        Path(name).write_text(Path(name).read_text(), encoding="cp500")
    assert experiment("--train", "more.jsonl", "--test", "test.jsonl", "--encoding", "cp500")[0] == 0
    assert json.loads(Path("runs/base/own-seed1/results.json").read_text())["training_problems"] == 40


def test_ept_over_folds_of_a_file(cli, tmp_path):
    write(tmp_path / "systems.jsonl", SYSTEMS)
    arguments = "--out", tmp_path, "--train", tmp_path / "systems.jsonl", "--folds", 2
    status, table, _ = cli("experiment", "ept-draw", *arguments, *options(TINY_EPT | {"epochs": 1, "max_length": 8}))
    assert status == 0
    assert "| Lenient" in table
    assert "Percentages of 12 test problems" in table
    assert "With several folds" in table
    assert sorted(path.name for path in (tmp_path / "base").iterdir()) == ["own-fold0of2-seed1", "own-fold1of2-seed1"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "no test or validation problems"),
        (["--test", "test.jsonl", "--split", "valid"], "no validation problems"),
        (["--test", "test.jsonl", "--split", "train"], "must be valid or test"),
        (["--test", "absent.csv"], "absent.csv"),
        (["--test", "test.jsonl", "--folds", "2"], "either --folds or --test"),
        (["--folds", "33"], "only 32 different texts"),
        (["--test", "test.jsonl", "--devices", "cpu,gpu1"], "not 'gpu1'"),
        (["--test", "test.jsonl", "--devices", "cpu,cuda:99"], "cuda"),
        (["--test", "test.jsonl", "--devices", "cpu,cpu", "--device", "cpu"], "either --device or --devices"),
    ],
)
def test_a_mistake_is_refused_before_any_training(experiment, arguments, message):
    status, out, errors = experiment(*arguments)
    assert (status, out) == (2, "")
    assert message in errors
    assert not Path("runs").exists()


def test_a_fine_tune_is_cross_validated_against_its_start(cli, experiment):
    """The first model reads no number words, unlike the recipe, so the folds must be read as it reads them."""
    settings = {"epochs": 2, "batch_size": 4, "max_length": 3, "learning_rate": 0.03}
    squares = [{"text": f"Square {a} in one go.", "equation": f"{a} * {a}"} for a in range(10, 42)]
    train("esib-demo", "first", train=squares, settings=TINY | settings | {"number_words": False})
    halves = [{"text": f"Halve {a} in one go.", "equation": f"{a} / 2"} for a in range(20, 68)]
    Path("mine.jsonl").write_text("".join(json.dumps(row) + "\n" for row in halves + squares[:4]))
    command = "experiment", "esib-demo", "--out", "runs", "--train", "mine.jsonl", *options(settings), "--folds", 2

    status, _, errors = cli(*command, "--start-from", "first", "--grid", "bottleneck=true,false")
    assert (status, "bottleneck cannot be changed" in errors, Path("runs").exists()) == (2, True, False)

    summary = json.loads(cli(*command, "--start-from", "first", "--json")[1])
    (row,) = summary["rows"]
    assert summary["start_from"] == "first"
    for run in row["runs"]:
        own = run["scores"]
        assert own["gain"] == pytest.approx(own["answer_accuracy"] - own["start_answer_accuracy"])
        assert json.loads(Path(run["folder"], "run.json").read_text())["recipe"]["number_words"] is False
    before = Solver.from_pretrained("first").evaluate("mine.jsonl")["answer_accuracy"]
    assert row["scores"]["start_answer_accuracy"]["mean"] == pytest.approx(before)
    assert before == 4 / 52
    assert row["scores"]["gain"]["mean"] > 0.5
    assert row["scores"]["gain"]["over"] == "folds"

    status, table, errors = cli(*command, "--start-from", "first")
    assert (status, "| Start " in table, "| Gain " in table, "defaults have changed" in errors) == (
        0,
        True,
        True,
        False,
    )


def test_perturbing_a_finished_experiment_scores_its_models_once_and_trains_nothing(experiment, steps, monkeypatch):
    def rows(things, numbers):
        text = "Tom has {} {things}. Ann has {} {things}. How many {things} do they have in all?"
        return [{"text": text.format(a, a + 7, things=things), "equation": f"{a} + {a + 7}"} for a in numbers]

    test = [row | {"perturbed": "mine"} for row in rows("pens", range(50, 56))]
    test.append({"text": "Square 70.", "equation": "70 * 70"})
    for name, own in {"more.jsonl": rows("pens", range(10, 26)), "test.jsonl": test}.items():
        Path(name).write_text("".join(json.dumps(row) + "\n" for row in own))
    arguments = "--train", "more.jsonl", "--test", "test.jsonl", "--grid", "learning_rate=0.03,0"
    plain, trained = experiment(*arguments)[1], len(steps)
    assert "no-such" in experiment(*arguments, "--perturb", "no-such")[2]
    assert experiment(*arguments, "--perturb", "numbers", "--no-train")[0] == 0
    arguments += "--perturb", "distractor,numbers"
    first, second = json.loads(experiment(*arguments, "--json")[1])["rows"]
    assert len(steps) == trained

    key, accuracies = "perturbed/numbers/answer_accuracy", []
    for (run,) in first["runs"], second["runs"]:
        solver = Solver.from_pretrained(run["folder"])
        expected = solver.evaluate("test.jsonl", perturb="distractor,numbers", predictions="alone.jsonl")["perturbed"]
        stored = json.loads(Path(run["folder"], "results.json").read_text())["test"]["cn"]["perturbed"]
        assert run["perturbed"] == stored == expected
        accuracies.append(expected["numbers"]["answer_accuracy"])
        lines, alone = (
            [json.loads(line) for line in path.read_text().splitlines()]
            for path in (Path(run["folder"], "predictions.jsonl"), Path("alone.jsonl"))
        )
        for entry in (entry for line in lines for entry in line["perturbed"].values()):
            assert entry.pop("right_by_strategy") == {"paper": entry["right"]}
        assert [line["perturbed"] for line in lines] == [line["perturbed"] for line in alone]
        assert lines[0]["input_perturbed"] == "mine"
    paired = second["differences"][key]
    assert (paired["mean"], paired["over"]) == (pytest.approx(accuracies[1] - accuracies[0]), "problems")
    assert paired["high"] < 0

    # Predictions that have only pooling's verdicts under a perturbation are completed.
    pooled = "".join(json.dumps(line | {"strategy": "pooled"}) + "\n" for line in lines)
    Path(run["folder"], "predictions.jsonl").write_text(pooled)
    assert json.loads(experiment(*arguments, "--json", "--no-train")[1])["rows"][1]["differences"][key] == paired

    monkeypatch.setattr("esib_fast.experiments.perturbing.load_model", lambda *_: pytest.fail("it was scored again"))
    table = experiment(*arguments)[1]
    assert table.startswith(plain)
    assert "| Perturbed  | distractor " in table
    assert experiment(*arguments[:-2])[1] == plain
