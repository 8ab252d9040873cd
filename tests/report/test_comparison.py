"""`esib-fast report` on several made-up runs, and on a made-up experiment."""

import json
from pathlib import Path

from report_pages import MANIFEST, MARKUP, METRICS, RESULTS, prediction, scores


def write_run(folder, right=None, problems=range(20), curves=False, settings=None, manifest=None, **changes):
    """It answers the problems in `right` rightly, and one more with pooling. Without them it has not finished."""
    folder = Path(folder)
    folder.mkdir(parents=True)
    (folder / "metrics.jsonl").write_text("".join(json.dumps(line) + "\n" for line in METRICS if curves))
    (folder / "run.json").write_text(
        json.dumps(MANIFEST | {"recipe": {"epochs": 3, "dropout": 0.1} | (settings or {})} | (manifest or {}))
    )
    if right is not None:
        paper, pooled = (scores(len(problems), (len(right) + more) / len(problems)) for more in (0, 1))
        results = RESULTS | {"test": {"cn": paper}, "pooled": {"test": pooled}}
        (folder / "results.json").write_text(json.dumps(results))
        lines = [prediction(text=f"Problem {i}.", right=i in right, **changes) for i in problems]
        (folder / "predictions.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))


def test_runs_are_paired_by_their_problems(report):
    write_run("a", range(10), curves=True)
    write_run("b", range(1, 19), problems=range(19, -1, -1), curves=True, settings={"dropout": 0.3})
    write_run("other data", [30], problems=range(30, 40))
    write_run("unfinished", curves=True)
    page = report("a", "b", "other data", "unfinished")
    assert Path("report.html").exists()
    assert "Answer Pooled Minutes a 1 50.0 [29.9, 70.1] 55.0 1.0 b 1 90.0 [69.9, 97.2] 95.0 1.0" in page.words
    assert "unfinished 0 of 1" in page.words
    assert "b paper 20 50.0% 90.0% 9 1 +40.0 +9.5 to +63.2 0.021" in page.words
    assert "other data No test: they share no problems." in page.words
    assert "unfinished No test: there are no finished runs" in page.words
    assert "unfinished dropout 0.1 0.3 0.1 0.1 Training" in page.words
    assert "epochs" not in page.words
    assert "recorded different strategies" not in page.words
    assert page.charts == ["Loss", "Validation accuracy"]


def test_an_experiment_is_paired_by_fold_and_seed(report):
    for seed in 1, 2:
        for fold, start in ("own-fold0of2", 0), ("own-fold1of2", 20):
            problems = range(start, start + 20)
            write_run(f"runs/base/{fold}-seed{seed}", problems[: 5 * seed], problems)
            write_run(f"runs/alpha=1/{fold}-seed{seed}", problems[: 5 * seed + 2], problems)
    write_run("runs/base/own-fold0of2-seed3", [])
    write_run("runs/alpha=2/own-fold0of2-seed4", range(20))
    page = report("runs")
    assert Path("runs/report.html").exists()
    assert "Differences from base" in page.words
    assert "alpha=1 4 47.5 ± 0.0 +10.0 ± 0.0 52.5 ± 0.0" in page.words
    assert "alpha=1 paper 4 40 37.5% 47.5% 8 0 +10.0" in page.words
    assert "alpha=2 No test: there are no finished runs of the same fold and seed." in page.words
    assert "base paper 4 40 47.5% 37.5% 0 8 -10.0" in report("runs/alpha=1", "runs/base").words


def test_a_test_compares_one_strategy_on_both_sides_or_says_that_it_does_not(report):
    write_run("paper", range(10))
    write_run("pooled", range(12), strategy="pooled")
    write_run("both", range(12), strategy="pooled", right_by_strategy={"paper": False})
    words = report("paper", "pooled", "both").words
    assert "pooled each run's own 20 50.0% 60.0% 2 0 +10.0" in words
    assert "recorded different strategies" in words
    assert "both paper 20 50.0% 0.0% 0 10 -50.0" in words


def test_the_page_is_named_after_its_sides(report):
    for name in "old/run", "new/deep/run", "c", "d", "sweep/base/own-seed1", "sweep/alpha=1/own-seed1":
        write_run(name, range(3))
    assert report("old/run", "new/deep/run").title == "old/run vs deep/run"
    assert report("old/run", "c").title == "run vs c"
    assert report("c", "d", "sweep").title == "c vs d and 2 more"
    assert report("sweep").title == "sweep"


def test_scores_on_different_problems_do_not_head_the_page(report):
    write_run("a", range(10))
    write_run("same", range(12))
    write_run("half", range(10, 18), problems=range(10, 30))
    write_run("apart", range(30, 40), problems=range(30, 40))
    assert report("a", "same").headings[:2] == ["Scores", "Differences from a, on the same problems"]
    page = report("a", "half")
    assert page.headings[:3] == [
        "Differences from a, on the same problems",
        "Wrong answers",
        "Each on its own problems",
    ]
    assert "Of the 10 problems that both were scored on, a has 0.0% right and half 80.0%" in page.words
    assert "half is better" in page.words
    before = report("a", "apart").words.partition("Each on its own problems")[0]
    assert "not scored on the same problems" in before
    assert "50.0" not in before


def test_the_data_and_the_starting_model_are_among_the_settings_that_differ(report):
    def data(name, sha256):
        return MANIFEST["data"] | {"train": {"sources": [name], "problems": 4, "sha256": sha256}}

    write_run("a", range(3), manifest={"data": data("mine.csv", "a" * 64)})
    write_run("moved", range(3), manifest={"data": data("elsewhere.csv", "a" * 64)})
    write_run(
        "tuned", range(3), manifest={"data": data("mine.csv", "b" * 64), "start_sha256": "c" * 64, "start_from": "a"}
    )
    assert "Settings that differ" not in report("a", "moved").headings
    assert (
        "a tuned starting model none a (cccccccc) "
        "training data mine.csv (4 problems, aaaaaaaa) mine.csv (4 problems, bbbbbbbb) Training"
    ) in report("a", "tuned").words


def test_a_file_meets_the_split_of_a_run_that_has_its_problems(report):
    write_run("a", range(10))
    valid = [prediction(split="valid", text=f"Problem {i}.", right=i < 32) for i in range(30, 40)]
    with open("a/predictions.jsonl", "a") as file:
        file.writelines(json.dumps(line) + "\n" for line in valid)
    results = RESULTS | {"test": {"cn": scores(20, 0.5)}, "valid": {"cn": scores(10, 0.2)}}
    Path("a/results.json").write_text(json.dumps(results))
    Path("b.jsonl").write_text("".join(json.dumps(line | {"split": "test", "right": True}) + "\n" for line in valid))
    page = report("a", "b.jsonl")
    assert "b.jsonl paper 10 20.0% 100.0% 8 0" in page.words
    assert "Settings that differ" not in page.headings
    assert "a paper 10 100.0% 20.0% 0 8" in report("b.jsonl", "a").words


def test_one_run_may_validate_on_what_another_tests_on(report):
    write_run("a", range(10), split="valid")
    Path("a/results.json").write_text(json.dumps(RESULTS | {"valid": {"cn": scores(20, 0.5)}}))
    write_run("b", range(12))
    words = report("a", "b").words
    assert "b paper 20 50.0% 60.0% 2 0" in words
    assert "20 test or validation problems" in words
    assert "No test" in report("a", "b", "--split", "test").words


def test_an_experiment_shows_its_perturbations(report):
    for row, accuracy in ("base", 0.25), ("alpha=1", 0.5):
        write_run(folder := Path(f"runs/{row}/own-seed1"), range(10))
        own = {"problems": 20, "answer_accuracy": accuracy, "accuracy_before": 0.5, "lost": round(10 - 20 * accuracy)}
        results = RESULTS | {"test": {"cn": scores(20, 0.5) | {"perturbed": {"names": own}}}}
        (folder / "results.json").write_text(json.dumps(results))
    page = report("runs")
    assert page.headings[2:4] == ["Perturbations", "Wrong answers"]
    assert "names base Problems 20 Answer 25.0" in page.words
    assert "Difference +25.0" in page.words


def test_the_folds_of_a_fine_tune_stand_beside_their_start_on_each_topic(report):
    for fold, topic in enumerate("ab"):
        problems, start = range(10 * fold, 10 * fold + 10), {"paper": bool(fold)}
        write_run(f"runs/base/fold{fold}-seed1", problems[:8], problems, topic=topic, start_right_by_strategy=start)
    words = report("runs").words
    assert "Starting model Fine-tuned Difference a 10 0.0% 80.0% +80.0" in words
    assert "b 10 100.0% 80.0% -20.0" in words


def test_names_stay_text(report):
    name = MARKUP.replace("/", "")
    write_run(name, range(3))
    write_run("b", range(4), settings={"encoder": MARKUP})
    page = report(name, "b")
    assert name in page.text
    assert MARKUP in page.text
    assert not page.all("script") + page.all("img")


def test_a_wrong_folder_or_split_is_refused(cli, tmp_path):
    write_run(tmp_path / "a", range(3))
    runs = tmp_path / "a", "--out", tmp_path / "page.html"
    assert "absent is not a training run, an experiment or a file" in cli("report", tmp_path / "absent", *runs)[2]
    assert "none of the runs has scores for validation" in cli("report", runs[0], *runs, "--split", "valid")[2]
    assert not (tmp_path / "page.html").exists()
