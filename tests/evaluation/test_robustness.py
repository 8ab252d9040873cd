"""`evaluate` with `perturb` and `by`."""

import csv
import json
from dataclasses import replace

import pytest
from scipy import stats
from small_models import small_model

from esib_fast import InputError, Solver
from esib_fast.data.synthetic import synthetic_problems
from esib_fast.evaluation.robustness import wilson

TEXTS = [problem.text for problem in synthetic_problems(12)]


@pytest.fixture(scope="module")
def solver():
    return Solver(small_model(augment="names"))


@pytest.fixture(scope="module")
def rows(solver):
    """The untrained model is right on two of three."""
    solved = [one for one in solver.solve(TEXTS) if one.answers]
    assert len(solved) == 12
    return [
        {
            "text": one.text,
            "answer": str(one.exact_answers[0] + 1000 * (place % 3 == 0)),
            "Grade": [10, 2, 2][place % 3],
        }
        for place, one in enumerate(solved)
    ]


@pytest.mark.parametrize(("right", "total"), [(0, 7), (3, 10), (384, 384)])
def test_the_interval_is_wilsons(right, total):
    assert wilson(right, total) == pytest.approx(tuple(stats.binomtest(right, total).proportion_ci(0.95, "wilson")))


def test_the_scores_are_those_of_what_solve_guesses(solver, rows, tmp_path):
    scores = solver.evaluate(rows, perturb="all", predictions=tmp_path / "out.jsonl")
    lines = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    perturbed = scores.pop("perturbed")
    assert scores == solver.evaluate(rows)
    assert [name for name, own in perturbed.items() if own["trained_with"]] == ["names"]
    assert (perturbed["numbers"]["problems"], perturbed["numbers"]["answer_accuracy"]) == (0, None)
    assert perturbed["no-question"]["answer_accuracy"] > 0
    for name in ("no-question", "distractor", "question-first"):
        pairs = [(line, line["perturbed"][name]) for line in lines if name in line["perturbed"]]
        guessed = solver.solve([new["text"] for _, new in pairs], guess=True)
        assert [one.answers for one in guessed] == [new["answers"] for _, new in pairs]
        own = perturbed[name]
        assert own["problems"] == len(pairs)
        assert own["answer_accuracy"] == sum(new["right"] for _, new in pairs) / len(pairs)
        assert own["accuracy_before"] == sum(old["right"] for old, _ in pairs) / len(pairs)
        assert own["flipped"] == sum(old["right"] != new["right"] for old, new in pairs)


def test_only_the_problems_that_a_function_changes_count(solver, rows):
    def spoiled(problem, rng):
        if problem.columns["Grade"] == 2:
            return replace(problem, text=f"{problem.text} Quick!", answers=(problem.answers[0] + 12345,))

    scores = solver.evaluate([*rows, {"text": TEXTS[0], "Grade": 2}], perturb=spoiled, strategy="both")
    own = scores["perturbed"]["spoiled"]
    assert [own[key] for key in ("problems", "accuracy_before", "answer_accuracy", "flipped", "lost")] == [
        8,
        1,
        0,
        8,
        8,
    ]
    assert scores["pooled"]["perturbed"]["spoiled"]["problems"] == 8


def test_the_seed_alone_decides_the_problems(solver, rows, tmp_path):
    def distracted(some, seed):
        solver.evaluate(some, perturb="distractor", seed=seed, predictions=tmp_path / "out.csv")
        with (tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
            return [json.loads(line["perturbed"])["distractor"]["text"] for line in csv.DictReader(file)]

    assert distracted(rows, 0)[5:] == distracted(rows[5:], 0) != distracted(rows[5:], 1)


def test_groups(solver, rows):
    groups = solver.evaluate([*rows, rows[1] | {"Grade": " "}], by="grade")["by"]
    found = [(name, own["problems"], own["answer_accuracy"]) for name, own in groups.items()]
    assert found == [("2", 8, 1), ("10", 4, 0), ("(none)", 1, 1)]
    typed = ["take  away", "Take away", "Take away ", "分数（一）", "分数(一)", "1.1", "1.10"]
    groups = solver.evaluate([rows[0] | {"topic": topic} for topic in typed], by="topic")["by"]
    assert {name: own["problems"] for name, own in groups.items()} == {
        "1.1": 1,
        "1.10": 1,
        "Take away": 3,
        "分数（一）": 2,
    }
    sized = [{"text": "What is 3/4 of 8, less 2?", "equation": one} for one in ("(3/4)*8", "(3/4)*8-2", "8-2")]
    assert {name: own["problems"] for name, own in solver.evaluate(sized, by="size")["by"].items()} == {"1": 2, "2": 1}
    assert list(solver.evaluate([sized[0] | {"size": "XL"}], by="size")["by"]) == ["XL"]
    for by, cause in [("topic", "no column 'topic'; group by answer, Grade, size"), ("size", "none has a size")]:
        with pytest.raises(InputError, match=cause):
            solver.evaluate(rows, by=by)


def test_a_data_set_by_its_name(solver, data_folder):
    groups = solver.evaluate("cmath-distractor", by="distractor")["by"]
    assert {name: own["problems"] for name, own in groups.items()} == dict.fromkeys("012345", 60)
    with pytest.raises(InputError, match="cmath has no train split"):
        solver.evaluate("cmath", split="train")


def test_the_command(solver, rows, cli, tmp_path):
    solver.save_pretrained(tmp_path / "model", private_words="keep")
    (tmp_path / "mine.json").write_text(json.dumps(rows))
    command = ["evaluate", tmp_path / "model", tmp_path / "mine.json", "--by", "Grade", "--perturb", "names,numbers"]
    status, out, _ = cli(*command, "--json")
    assert (status, json.loads(out)) == (0, solver.evaluate(rows, by="Grade", perturb="names,numbers"))
    lines = [" ".join(line.split()) for line in cli(*command, "--predictions", tmp_path / "out")[1].splitlines()]
    first = json.loads((tmp_path / "out").read_text().splitlines()[0])
    assert (first["model"], first["trained_with"]) == ("model", ["names"])
    assert {"2 8 100.0% 67.6% to 100.0%", "numbers 0 - - - - - -"} <= set(lines)
    assert "trained with names" in lines[-1]
