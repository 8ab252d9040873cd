"""`esib-fast report`, on made-up runs and on real ones."""

import errno
import json
import random
import re
import subprocess
import sys

import numpy as np
import pytest
from report_pages import MARKUP, METRICS, RESULTS, SCORES, Page, prediction, scores
from small_models import PROBLEMS, SYSTEMS, TINY, TINY_EPT, retold

from esib_fast import train
from esib_fast.report import series
from esib_fast.report.scatter import scatter
from esib_fast.saved.predictions import PredictionLine

CHINESE = "小明有3个苹果，又买了4个，现在一共有多少个？"


def line(**changes):
    return PredictionLine(**prediction(**changes))


@pytest.fixture
def run(tmp_path):
    def write(predictions=(), metrics=METRICS, results=True):
        for name, lines in ("metrics", metrics), ("predictions", predictions):
            if lines:
                (tmp_path / f"{name}.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
        if results:
            (tmp_path / "results.json").write_text(json.dumps(RESULTS | {"valid": SCORES}))
        return tmp_path

    return write


@pytest.fixture
def page(cli):
    def report(folder, *options):
        assert cli("report", folder, *options)[:2] == (0, f"{folder / 'report.html'}\n")
        return Page(folder / "report.html")

    return report


@pytest.mark.parametrize(
    ("recipe", "settings", "problems"),
    [("esib-demo", TINY, PROBLEMS), ("ept-draw", TINY_EPT, SYSTEMS)],
    ids=["esib", "ept"],
)
def test_a_real_run_fills_every_part(page, tmp_path, recipe, settings, problems):
    splits = {"train": retold(problems), "valid": retold(retold(problems[:6])), "test": problems[:20]}
    results = train(recipe, tmp_path, **splits, settings=settings | {"epochs": 1, "max_length": 8})
    found, accuracy = page(tmp_path), next(iter(results["test"].values()))["answer_accuracy"]
    assert {"Loss", "Validation accuracy", "Accuracy by expression size", "Accuracy against coverage"} < {*found.charts}
    assert len(found.all("circle")) == 20
    wrong = [cell for cell in found.all("td") if cell.get("class") == "gold"]
    assert len(wrong) == round(20 * (1 - accuracy)) > 0
    assert "encoder = scratch" in found.text
    assert f"test pooled 20 {results['pooled']['test']['answer_accuracy']:.1%}" in found.words


def test_text_stays_text_and_nothing_is_fetched(page, run):
    everywhere = dict.fromkeys(["id", "text", "template", "error", "strategy"], MARKUP)
    everywhere |= {key: [MARKUP] for key in ("equations", "answers", "gold_equations", "gold_answers")}
    predictions = [prediction(**everywhere, vector=[i, i % 3]) for i in range(6)]
    predictions += [prediction(text=CHINESE), prediction(text="A lone \ud800, and a \u2028 line separator")]
    found = page(run(predictions, [*METRICS, {"epoch": 1, "step": 9, "$\\frac{$/<script>": 1.0}]))
    assert found.text.count(MARKUP) == 6 * 9 + 2
    assert CHINESE in found.text
    assert [span for span in found.all("span") if "lang" in span] == [{"lang": "zh"}]
    assert not found.all("script")
    links = [value for _, own in found.elements for key, value in own.items() if key in ("src", "href", "onerror")]
    links = [link for link in links if link[1:] not in (own.get("id") for own in found.all("h2"))]
    assert len(links) == 5
    assert all(link.startswith("data:image/svg+xml;base64,") for link in links)


def test_a_gold_answer_that_cannot_be_read_is_shown_with_its_cause(page, run):
    unread = prediction(gold_answers=[], gold_error="answer: '3:45' is a time", right=False)
    assert "answer: '3:45' is a time" in page(run([unread])).text


def test_wrong_answers_stand_beside_the_gold_ones_surest_first(page, run):
    predictions = [prediction(text=f"Problem {i}.", confidence=i / 50, right=i % 4 == 0) for i in range(40)]
    refused = prediction(text="Why?", confidence=None, equations=[], answers=[], error="the text has no numbers")
    folder = run([refused, *predictions, prediction(split="valid", text="From validation.")])
    text = " ".join(page(folder).text.split())
    places = [text.index(f"Problem {i}.") for i in reversed(range(40)) if i % 4]
    assert places == sorted(places)
    assert text.index("Why? x = 3 + 4 7 the text has no numbers") > places[-1]
    assert "Problem 39. x = 3 + 4 7 x = 3 * 4 12 78.0%" in text
    assert "10 of 41 are right" in text
    assert "Problem 8." not in text
    assert "From validation." not in text
    assert "From validation." in page(folder, "--split", "valid").text


def test_the_page_leads_with_what_went_wrong_and_ends_with_the_curves(page, run):
    folder = run([prediction(text=f"Problem {i}.", topic="ab"[i % 2], vector=[i, i % 3]) for i in range(6)])
    perturbed = {"problems": 4, "answer_accuracy": 0.25, "low": 0.046, "high": 0.699, "accuracy_before": 0.75}
    perturbed = {"names": perturbed | {"flipped": 2, "lost": 2, "trained_with": True}, "reorder": {"problems": 0}}
    reasons = ["no equation", "the text is too long: 600 tokens", f"the text is too long: {MARKUP}"]
    left_out = [{"source": "mine.csv", "id": f"p{i}", "line": i, "reason": one} for i, one in enumerate(reasons, 2)]
    results = RESULTS | {"test": {"cn": SCORES["cn"] | {"perturbed": perturbed}}, "left_out": left_out}
    (folder / "results.json").write_text(json.dumps(results))
    found = page(folder)
    assert found.headings == [
        *("Scores", "Perturbations", "By topic", "Wrong answers", "Left out of training"),
        *("Size and confidence", "Problem vectors", "Training"),
    ]
    assert "names trained with 4 75.0% 25.0% 4.6% to 69.9% 2 2 0 reorder 0 It applies to none." in found.words
    assert "the text is too long 2 Source Line Id Detail mine.csv 3 p3 600 tokens" in found.words
    assert "no equation 1 Source Line Id mine.csv 2 p2" in found.words
    assert MARKUP in found.text


def test_a_fine_tuned_run_stands_beside_its_start_on_each_topic(page, run):
    lines = [prediction(topic="ab"[i % 2], right=True, start_right_by_strategy={"paper": i % 2 == 0}) for i in range(4)]
    folder = run(lines)
    test = {"pairs": 1, "problems": 4, "gained": 2, "lost": 0, "difference": 0.5, "low": -0.2, "high": 0.9, "p": 0.5}
    start = {"name": "old", "test": {"cn": scores(4, 0.5)}, "paired": {"test": test}}
    (folder / "results.json").write_text(json.dumps(RESULTS | {"test": {"cn": scores(4, 1)}, "start": start}))
    words = page(folder).words
    assert "+50.0 points (95% interval -20.0 to +90.0), with 2 gained and 0 lost. That may be chance" in words
    assert "test starting model 4 50.0%" in words
    assert "a 2 100.0% 100.0% +0.0" in words
    assert "b 2 0.0% 100.0% +100.0" in words


def test_an_unfinished_run_shows_what_it_has(page, run):
    folder = run(results=False)
    with (folder / "metrics.jsonl").open("a") as file:
        file.write('{"epoch": 2, "st')
    found = page(folder)
    assert "has not finished" in found.text
    assert "75.0%" in found.text
    assert found.charts == ["Loss", "Validation accuracy"]


def test_a_run_without_validation_or_test_problems(page, run):
    folder = run(metrics=METRICS[:1])
    (folder / "results.json").write_text(json.dumps(RESULTS))
    found = page(folder)
    assert "no validation or test problems" in found.text
    assert found.charts == ["Loss"]


def test_one_problem_without_a_label_or_a_confidence(page, run):
    found = page(run([prediction(right=True, template=None, size=None, confidence=None, vector=[1, 2])]))
    for note in "t-SNE needs", "Every answer is right", "No problem has a gold equation", "No answer has a confidence":
        assert note in found.text


def test_only_loss_terms_are_charted_as_such(page, run):
    losses = {"cn/loss": 2.0, "sn/loss": 3.0, "cn/kl": 0.1, "decoder1/operator": 0.4}
    measures = {"learning_rate": 1e-4, "cn/gradient_norm": 5.0, "sn/gradient_norm": 6.0, "problems_per_s": 80}
    measures |= {"peak_memory_mb": 900, "probe/accuracy": 0.5, "mine": 7, "note": "a text", "broken": float("inf")}
    later = {"epoch": 1, "step": 9, "probe/loss": 0.3, "cn/weight_norm": 4.0}
    metrics = [{"epoch": 1, "step": 9, "seconds": 1.0, **losses, **measures}, later]
    assert page(run(metrics=metrics)).charts == [
        *("Loss", "Loss term: kl", "Loss term: operator", "Learning rate", "Gradient norm", "Problems a second"),
        *("Peak memory, MB", "probe/accuracy", "mine", "probe/loss", "cn/weight_norm"),
    ]
    terms, others = series.curves(metrics)
    assert terms["loss"] == {"cn": [(9, 2.0)], "sn": [(9, 3.0)]}
    assert others["Gradient norm"] == {"cn": [(9, 5.0)], "sn": [(9, 6.0)]}


def test_a_failed_write_leaves_the_earlier_report(cli, page, run, monkeypatch):
    def full_disk(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    page(folder := run(metrics=()))
    before = {path: path.read_bytes() for path in folder.iterdir()}
    monkeypatch.setattr("esib_fast.report.page.render", lambda *_: "A new page")
    monkeypatch.setattr("os.fsync", full_disk)
    status, _, errors = cli("report", folder)
    assert (status, "report.html cannot be written: No space left" in errors) == (2, True)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_coverage_counts_ties_together_and_never_answers_a_refusal():
    cases = [(0.9, True), (0.5, True), (None, False), (0.5, False), (0.1, True)]
    points = series.by_coverage([line(confidence=sure, right=right) for sure, right in cases])
    assert points == [(1 / 5, 1), (3 / 5, 2 / 3), (4 / 5, 3 / 4)]


def test_the_largest_sizes_share_a_bar():
    bars = series.by_size([line(size=size, right=size == 30) for size in [30, None, 0, *range(14)]])
    assert (len(bars), bars[0], bars[-1]) == (12, ("0", 0, 2), ("11+", 1, 4))


def test_the_scatter_keeps_each_template_together():
    rng, centres = random.Random(0), {"a": 0, "b": 20, "c": 40}
    names = ["c"] * 10 + ["a"] * 20 + ["b"] * 15
    predictions = [line(template=name, vector=[rng.gauss(centres[name], 1) for _ in range(4)]) for name in names]
    rng.shuffle(predictions)
    groups = scatter([*predictions, line(vector=[float("nan")] * 4), line(vector=[1.0]), line()], 2)
    assert [(template, len(points)) for template, points in groups.items()] == [("a", 20), ("b", 15), (None, 10)]
    places = [np.array([point[:2] for point in points]) for points in groups.values()]
    middles = np.array([own.mean(0) for own in places])
    for index, own in enumerate(places):
        assert (np.linalg.norm(own[:, None] - middles, axis=2).argmin(1) == index).all()
    assert scatter([line(vector=[1, 2])] * 30, 2) == {}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("metrics.jsonl", '{"epoch": 1, "step": 1}\nnonsense\n', "metrics.jsonl, line 2 is not JSON"),
        ("metrics.jsonl", '{"epoch": 1, "step": 1, "valid": {"cn": 3}}\n', "line 1 is damaged.*got `int`.*valid"),
        ("predictions.jsonl", '{"split": "test"}\n', "predictions.jsonl, line 1 is damaged.*field `id`"),
        (
            "predictions.jsonl",
            json.dumps(prediction(vector=["a"])) + "\n",
            r"line 1 is damaged.*got `str`.*vector\[0\]",
        ),
        ("results.json", "[]", "results.json is not a JSON object"),
        ("results.json", json.dumps(RESULTS | {"test": {"cn": {}}}), "results.json is damaged.*`problems`.*test"),
        ("report.html", "My own notes", "report.html exists and is not a report"),
    ],
    ids=["line", "scores", "field", "type", "results", "its scores", "another file"],
)
def test_a_fault_is_named_and_nothing_is_lost(cli, run, name, content, message):
    folder = run()
    (folder / name).write_text(content)
    before = {path: path.read_bytes() for path in folder.iterdir()}
    status, out, errors = cli("report", folder)
    assert (status, out) == (2, "")
    assert re.search(message, errors)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_a_wrong_folder_split_or_destination_is_refused(cli, run, tmp_path):
    assert "no such folder" in cli("report", tmp_path / "absent")[2]
    assert "is not a training run" in cli("report", tmp_path)[2]
    assert "no predictions for test problems" in cli("report", run(metrics=()), "--split", "test")[2]
    assert "must be valid or test" in cli("report", tmp_path, "--split", "train")[2]
    assert "cannot be written" in cli("report", tmp_path, "--out", tmp_path / "absent/page.html")[2]


def test_other_commands_do_not_pay_for_its_libraries():
    program = "import sys, esib_fast.cli; print({'matplotlib', 'scipy', 'sklearn', 'torch'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-P", "-c", program], capture_output=True, text=True).stdout == "set()\n"
