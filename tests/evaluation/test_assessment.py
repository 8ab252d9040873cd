"""What the end of a run measures and stores, and the solver that reads it."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import msgspec
import pytest
from small_models import SYSTEMS, TINY, predict, retold, small_ept, small_model

from esib_fast import InputError, Solver, train
from esib_fast.algebra import parse_equations, to_infix
from esib_fast.data import make_problem, read_problems
from esib_fast.data.synthetic import synthetic_problems
from esib_fast.evaluation.calibration import calibration_error
from esib_fast.evaluation.outcomes import gold_answers, judge
from esib_fast.experiments.folds import unseen
from esib_fast.prediction import Prediction
from esib_fast.prediction.calibration import Calibration, Curve
from esib_fast.saved.model import load_model, save_model
from esib_fast.saved.results import Results
from esib_fast.solving.decoding import choose_decoding
from esib_fast.training.data.inputs import RunData
from esib_fast.training.scores import add_final_scores, validation_scores

PROBLEMS = synthetic_problems(260)
TRAIN, VALID = PROBLEMS[:160], PROBLEMS[160:220]
TEST = [*PROBLEMS[220:], make_problem("No digits.", "1+1", id="bare"), make_problem("Add 3 to 9.", "9+3", id="sum")]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Of a model that is often wrong."""
    folder = tmp_path_factory.mktemp("run")
    settings = TINY | {"epochs": 8, "batch_size": 16, "learning_rate": 0.02, "valid_every": 8, "bottleneck": False}
    settings |= {"quantity_order": "position", "encoder_learning_rate": 0.01}
    return folder, train("esib-demo", folder, train=TRAIN, valid=VALID, test=TEST, settings=settings, device="cpu")


@pytest.fixture
def folder(run, tmp_path):
    return shutil.copytree(run[0], tmp_path / "run")


@pytest.fixture(scope="module")
def solver(run):
    return Solver.from_pretrained(run[0], "cpu")


def lines(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def test_the_predictions_add_up_to_the_results(run):
    folder, results = run
    found = lines(folder / "predictions.jsonl")
    assert [(one["split"], one["id"]) for one in found] == [("valid", one.id) for one in VALID] + [
        ("test", one.id) for one in TEST
    ]
    assert {one["strategy"] for one in found} == {results["strategy"]}
    test = found[len(VALID) :]
    scores = results["pooled"]["test"] if results["strategy"] == "pooled" else results["test"]["cn"]
    assert 0 < sum(one["right"] for one in test) / len(test) == scores["answer_accuracy"] < 1
    answered = [(one["confidence"], one["right"]) for one in test if one["answers"]]
    assert calibration_error(*zip(*answered, strict=True)) == scores["calibration_error"]

    bare, last = test[-2:]
    assert (bare["right"], bare["confidence"], bare["vector"], bare["error"]) == (
        False,
        None,
        None,
        "the text has no numbers",
    )
    assert (last["gold_equations"], last["gold_answers"]) == (["x = 9 + 3"], [12])
    assert (last["template"], last["size"], last["calibrated"]) == ("x = N1 + N0", 1, True)
    assert len(last["vector"]) == TINY["hidden_size"]


def test_evaluate_repeats_the_run(run, solver, tmp_path):
    folder, results = run
    assert solver.evaluate(TEST, strategy="both") == results["test"]["cn"] | {"pooled": results["pooled"]["test"]}
    solver.evaluate(TEST, strategy=results["strategy"], predictions=tmp_path / "again.jsonl")
    for again, first in zip(
        lines(tmp_path / "again.jsonl"), lines(folder / "predictions.jsonl")[len(VALID) :], strict=True
    ):
        assert (again["equations"], again["right"]) == (first["equations"], first["right"])
        assert again["confidence"] == pytest.approx(first["confidence"], abs=1e-4)


def assess(model, folder, valid, test, training=()):
    results = Results(training_problems=0, own_splits=[], fine_tuned=False, seconds=0, epoch=0, left_out=[])
    add_final_scores(results, model, RunData(training, valid, test, {}, {}, [], [], []), folder)
    return msgspec.to_builtins(results)


def count_searches(model, monkeypatch):
    """A list that gains the network's name for each problem that it searches."""
    searched, search = [], model.hypotheses

    def counting(batch, network, *sizes):
        searched.extend([network] * len(batch.slots))
        return search(batch, network, *sizes)

    monkeypatch.setattr(model, "hypotheses", counting)
    return searched


def test_problems_with_new_texts_are_also_scored_apart(folder, solver):
    respaced = [make_problem(problem.text.replace(" ", "  ")) for problem in TEST[:25]]
    training, test = [*respaced, *VALID[10:]], [*TEST[:25], *retold(TEST[25:])]
    results = assess(load_model(folder), folder, VALID, test, training=training)
    for key, problems in ("unseen", test[25:]), ("unseen_valid", unseen(VALID[:10], training)):
        assert results[key] == {network: solver.evaluate(problems, network=network) for network in ("cn", "sn")}
    assert not {"unseen", "unseen_valid"} & assess(load_model(folder), folder, [], TEST, training=TEST).keys()


def test_subsets_are_scored_from_one_search(folder, monkeypatch):
    model, subsets = load_model(folder), {"even": range(0, 60, 2), "last": [59, 58, 57], "none": []}
    expected = {name: validation_scores(model, [VALID[i] for i in subsets[name]], {})[0] for name in ("even", "last")}
    searched = count_searches(model, monkeypatch)
    assert validation_scores(model, VALID, subsets)[1] == expected
    assert searched.count("cn") == searched.count("sn") == len(VALID)


@pytest.mark.parametrize(("options", "n_best"), [({}, 1), ({"top": 2}, 5), ({"strategy": "pooled"}, 5)])
def test_whole_beams_are_searched_only_if_they_are_read(solver, monkeypatch, options, n_best):
    asked, search = set(), solver.model.hypotheses
    monkeypatch.setattr(solver.model, "hypotheses", lambda *given: asked.add(given[-1]) or search(*given))
    solver.solve(VALID[:2], **{"strategy": "paper"} | options)
    assert asked == {n_best}


def test_each_network_searches_each_problem_once(folder, monkeypatch):
    model = load_model(folder)
    searched = count_searches(model, monkeypatch)
    monkeypatch.setattr("esib_fast.solving.decoding._MOST_VECTORS", 6)
    assess(model, folder, VALID, TEST, training=VALID[:2])
    assert searched.count("cn") == searched.count("sn") == len(VALID) + len(TEST) - 1
    valid = lines(folder / "predictions.jsonl")[: len(VALID)]
    assert [index for index, one in enumerate(valid) if one["vector"]] == [0, 10, 20, 30, 40, 50]
    assert [one["seen_in_training"] for one in valid[:3]] == [True, True, False]


@pytest.mark.parametrize(("paper", "pooled", "chosen"), [(30, 31, "pooled"), (30, 30, "paper"), (31, 30, "paper")])
def test_pooling_becomes_the_default_only_if_it_wins(folder, monkeypatch, paper, pooled, chosen):
    counts = {"paper": paper, "pooled": pooled}

    def rigged(problems, rankings, decoding):
        outcomes = judge(problems, rankings, decoding)
        return [replace(one, right=place < counts[decoding.strategy]) for place, one in enumerate(outcomes)]

    monkeypatch.setattr("esib_fast.training.scores.judge", rigged)
    assess(load_model(folder), folder, VALID, [])
    solver = Solver.from_pretrained(folder, "cpu")
    by_strategy = {strategy: solver.solve(TEST, strategy=strategy) for strategy in counts}
    assert [strategy for strategy, solutions in by_strategy.items() if solutions == solver.solve(TEST)] == [chosen]


def test_confidence_is_marked_calibrated_only_where_it_was_fitted(solver, folder):
    text = TEST[0].text
    assert all(solver.solve(text, strategy=one, network="sn")[0].calibrated for one in ("paper", "pooled"))
    assert not solver.solve(text, beam_size=2)[0].calibrated
    save_model(solver.model, folder)  # New weights, or a model from before calibration.
    assert "calibration" not in json.loads((folder / "model.json").read_text())
    assert not Solver.from_pretrained(folder, "cpu").solve(text)[0].calibrated
    assess(solver.model, folder, VALID[:5], TEST)
    assert not any(one["calibrated"] for one in lines(folder / "predictions.jsonl"))


def test_calibration_matches_confidence_to_accuracy(run, solver):
    valid = lines(run[0] / "predictions.jsonl")[: len(VALID)]
    right = sum(one["right"] for one in valid)
    uncalibrated = Solver(solver.model).solve(VALID, strategy=run[1]["strategy"])
    assert sum(one["confidence"] for one in valid) == pytest.approx(right, abs=0.5)
    assert sum(one.confidence for one in uncalibrated) != pytest.approx(right, abs=1)


def is_right(solution, problem):
    return solution.answers == pytest.approx([float(answer) for answer in gold_answers(problem)], abs=1e-4)


def test_gains_and_losses_are_counted_apart(solver, monkeypatch):
    """CN is sure of one answer and SN surer of another, so the paper's strategy adds and pooling multiplies."""

    def hypotheses(batch, network, *_):
        equation, score = {"cn": ("3+9", -1.0), "sn": ("3*9", -0.5)}[network]
        return [[[Prediction(parse_equations(equation), score)] for _ in batch.slots]]

    monkeypatch.setattr(solver.model, "hypotheses", hypotheses)
    problems = [make_problem("How many are 3 and 9?", answer=answer) for answer in (12, 27, 27, 5)]
    scores = solver.evaluate(problems, strategy="both")
    assert (scores["answer_accuracy"], scores["pooled"]["answer_accuracy"]) == (0.25, 0.5)
    assert (scores["pooled"]["gained"], scores["pooled"]["lost"]) == (2, 1)


def test_a_threshold_abstains_from_exactly_the_less_sure(solver):
    solutions = solver.solve(VALID, strategy="paper")
    threshold = sorted(one.confidence for one in solutions)[20]
    kept = solver.solve(VALID, strategy="paper", min_confidence=threshold)
    for before, after in zip(solutions, kept, strict=True):
        if before.confidence >= threshold:
            assert after == before
        else:
            assert (after.answers, after.equations, after.confidence) == ([], [], before.confidence)
            assert after.error.startswith("abstained")
    scores = solver.evaluate(VALID, min_confidence=threshold)
    assert (scores["coverage"], scores["covered_accuracy"]) == (40 / 60, sum(map(is_right, kept, VALID)) / 40)
    assert scores["covered_accuracy"] != scores["answer_accuracy"]


@pytest.mark.parametrize("strategy", ["paper", "pooled"])
@pytest.mark.parametrize("curve", [Curve(1, -4), Curve(1, 4)])
def test_alternatives_are_distinct_and_less_sure(solver, strategy, curve):
    solver = Solver(solver.model, Calibration(strategy, {str(choose_decoding(solver.model, strategy)): curve}))
    listed = solver.solve(VALID, top=3)
    assert max(len(one.alternatives) for one in listed) == 2
    for best, alone in zip(listed, solver.solve(VALID), strict=True):
        assert (best.equations, best.confidence) == (alone.equations, pytest.approx(alone.confidence, abs=1e-4))
        ranked = [best, *best.alternatives]
        assert len({tuple(one.exact_answers) for one in ranked}) == len(ranked)
        confidences = [one.confidence for one in ranked]
        assert confidences == sorted(confidences, reverse=True)
        assert sum(confidences) <= 1 + 1e-9


@pytest.mark.parametrize("build", [small_model, small_ept, lambda: small_ept(selection="solvable")])
def test_whole_beams_give_the_pick_of_the_method(build):
    model = build().eval()
    model.max_length, problems = 5, (TRAIN if build is small_model else SYSTEMS)[:6]
    for found, expected in zip(*(predict(model, problems, whole_beams=x) for x in (True, False)), strict=True):
        for ours, theirs in zip([found, *found.decoder_bests], [expected, *expected.decoder_bests], strict=True):
            assert replace(ours, score=0, decoder_bests=()) == replace(theirs, score=0, decoder_bests=())
            assert ours.score == pytest.approx(theirs.score, abs=1e-4)


@pytest.mark.parametrize("method", ["esib", "ept"])
def test_threads_share_a_solver(solver, method):
    problems, released = VALID, Path(__file__).parents[1] / "saved" / "2fa7a71"
    if method == "ept":
        problems, solver = read_problems(released / "valid.jsonl"), Solver.from_pretrained(released / "ept", "cpu")
    jobs = [(problems[start : start + 5], ("paper", "pooled")[start % 2]) for start in range(16)]

    def solve(job):
        return solver.solve(job[0], strategy=job[1], top=2, steps=True, guess=True)

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(solve, jobs))
    assert len({solutions[0].confidence for solutions in together}) > 8  # Or a mix-up would not show.
    for solutions, job in zip(together, jobs, strict=True):
        for one, alone in zip(solutions, solve(job), strict=True):
            assert (one.equations, one.steps, one.error) == (alone.equations, alone.steps, alone.error)
            assert one.confidence == pytest.approx(alone.confidence, abs=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"strategy": "both"}, "paper or pooled"),
        ({"top": 0}, "at least 1"),
        ({"beam_size": -1}, "at least 1"),
        ({"min_confidence": 90}, "between 0 and 1"),
        ({"min_confidence": float("nan")}, "between 0 and 1"),
    ],
)
def test_a_bad_option_is_refused(solver, options, message):
    with pytest.raises(InputError, match=message):
        solver.solve("3 and 4", **options)


def test_predictions_replace_only_predictions(run, solver, tmp_path):
    (path := tmp_path / "mine.csv").write_text("text,equation\nAdd 3 to 9.,9+3\n")
    for _ in range(2):
        solver.evaluate(path, predictions=tmp_path / "again.jsonl")
    refused = {
        path: "holds the problems",
        tmp_path / "no" / "file": "folder that exists",
        run[0] / "model.json": "holds no predictions",
        run[0] / "predictions.jsonl": "belongs to a run",
    }
    before = {target: target.read_bytes() for target in refused if target.exists()}
    for target, message in refused.items():
        with pytest.raises(InputError, match=message):
            solver.evaluate(path, predictions=target)
    assert {target: target.read_bytes() for target in before} == before
    assert [one["text"] for one in lines(tmp_path / "again.jsonl")] == ["Add 3 to 9."]


def test_evaluate_takes_dicts(solver):
    rows = [{"tale": one.text, "equation": to_infix(one.equations[0], one.values)} for one in VALID]
    scores = solver.evaluate(rows, fields={"text": "tale"})
    assert scores == solver.evaluate(VALID)
    assert 0 < scores["equation_accuracy"] < 1
