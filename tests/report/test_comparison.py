"""`esib-fast report` on several made-up runs, and on a made-up experiment."""

import json
from pathlib import Path

import pytest
from report_pages import MANIFEST, MARKUP, METRICS, RESULTS, Page, prediction, scores


def write_run(folder, right=None, problems=range(20), curves=False, settings=None, **changes):
    """It answers the problems in `right` rightly, and one more with pooling. Without them it has not finished."""
    folder = Path(folder)
    folder.mkdir(parents=True)
    (folder / "metrics.jsonl").write_text("".join(json.dumps(line) + "\n" for line in METRICS if curves))
    (folder / "run.json").write_text(
        json.dumps(MANIFEST | {"recipe": {"epochs": 3, "dropout": 0.1} | (settings or {})})
    )
    if right is not None:
        paper, pooled = (scores(len(problems), (len(right) + more) / len(problems)) for more in (0, 1))
        results = RESULTS | {"test": {"cn": paper}, "pooled": {"test": pooled}}
        (folder / "results.json").write_text(json.dumps(results))
        lines = [prediction(text=f"Problem {i}.", right=i in right, **changes) for i in problems]
        (folder / "predictions.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))


@pytest.fixture
def report(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        status, out, errors = cli("report", *arguments)
        assert status == 0, errors
        return Page(Path(out.strip()))

    return run


def test_runs_are_paired_by_their_problems(report):
    write_run("a", range(10), curves=True)
    write_run("b", range(1, 19), problems=range(19, -1, -1), curves=True, settings={"dropout": 0.3})
    write_run("other data", [30], problems=range(30, 40))
    write_run("unfinished", curves=True)
    page = report("a", "b", "other data", "unfinished")
    assert Path("report.html").exists()
    assert "Answer Pooled Minutes a 1 50.0 [29.9, 70.1] 55.0 1.0 b 1 90.0 [69.9, 97.2] 95.0 1.0" in page.words
    assert "unfinished 0 of 1" in page.words
    assert "b paper 1 20 9 1 +40.0 +9.5 to +63.2 0.021" in page.words
    assert "other data No test: the runs share no problems." in page.words
    assert "unfinished No test: there are no finished runs" in page.words
    assert page.words.endswith("unfinished dropout 0.1 0.3 0.1 0.1")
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
    assert "alpha=1 paper 4 40 8 0 +10.0" in page.words
    assert "alpha=2 No test: there are no finished runs of the same fold and seed." in page.words
    assert "base paper 4 40 0 8 -10.0" in report("runs/alpha=1", "runs/base").words


def test_a_test_compares_one_strategy_on_both_sides_or_says_that_it_does_not(report):
    write_run("paper", range(10))
    write_run("pooled", range(12), strategy="pooled")
    write_run("both", range(12), strategy="pooled", right_by_strategy={"paper": False})
    words = report("paper", "pooled", "both").words
    assert "pooled each run's own 1 20 2 0 +10.0" in words
    assert "recorded different strategies" in words
    assert "both paper 1 20 0 10 -50.0" in words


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
    assert "absent is not a training run or an experiment" in cli("report", tmp_path / "absent", *runs)[2]
    assert "none of the runs has scores for validation" in cli("report", runs[0], *runs, "--split", "valid")[2]
    assert not (tmp_path / "page.html").exists()
