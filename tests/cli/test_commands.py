"""The commands and `Solver`, on the demo's model."""

import io
import json
import re
import shutil
import subprocess
import sys
from fractions import Fraction
from itertools import product
from pathlib import Path

import pytest

import esib_fast
from esib_fast import Solver
from esib_fast.algebra import parse_equations
from esib_fast.cli import main
from esib_fast.cli.demo import _splits as demo_splits
from esib_fast.data.sameness import Wordings, fingerprint
from esib_fast.prediction import Prediction

ENGLISH = "Ada has 12 pears and gives 5 to Ben. How many pears are left?"
CHINESE = "把72个苹果平均分给8个小朋友，每人分到多少个？"


def command_line(*arguments):
    return [sys.executable, "-m", "esib_fast", *map(str, arguments)]


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    done = subprocess.run(
        command_line("demo", "--out", "model"), cwd=folder, capture_output=True, text=True, check=True
    )
    return folder / "model", done


@pytest.fixture
def model(demo):
    return demo[0]


def test_the_demo_learns_and_reports_what_its_model_does_on_new_problems(demo, tmp_path):
    (folder, done), (training, valid, test) = demo, demo_splits()
    trained = Wordings(fingerprint(problem.text) for problem in training)
    assert not any(fingerprint(problem.text) in trained for problem in valid + test)
    assert {problem.text for problem in valid}.isdisjoint(problem.text for problem in test)

    solver, out = Solver.from_pretrained(folder), " ".join(done.stdout.split())
    right, total = map(int, re.search(r"solves (\d+) of the (\d+)", out).groups())
    assert 0.75 < right / total == pytest.approx(solver.evaluate(test)["answer_accuracy"], abs=0.02)
    assert all(problem.text in out for problem in test[:5])
    assert re.search(r"[\d,]+ problems a second on this machine, and plain batched torch [\d,]+", out)
    assert f'esib-fast solve model "{ENGLISH}"' in out
    assert "left out" not in done.stderr.replace("0 left out", "")
    solver.save_pretrained(tmp_path)  # It has no private words.


def test_solve_prints_a_line_for_each_problem(cli, model):
    assert cli("solve", model, ENGLISH, CHINESE, "Why?") == (
        0,
        "x = 12 - 5 = 7\nx = 72 / 8 = 9\nerror: the text has no numbers\n",
        "",
    )


def test_a_bad_problem_gets_its_own_error_and_the_rest_are_solved(cli, model):
    texts = ["How many?", ENGLISH, "1 and " * 41, "5 " + "eggs " * 600, "", "3 " * 10**6, CHINESE]
    code, out, _ = cli("solve", model, "--json", *texts)
    lines = [json.loads(line) for line in out.splitlines()]
    assert code == 0
    assert [line["answers"] for line in lines] == [[], [7], [], [], [], [], [9]]
    keys = "text equations answers confidence error calibrated exact_answers unsure doubts"
    assert [list(line) for line in lines] == [keys.split()] * len(texts)
    assert (lines[1]["equations"], lines[1]["error"]) == (["x = 12 - 5"], None)
    assert 0.5 < lines[1]["confidence"] <= 1
    for index, cause in {0: "no numbers", 2: "too many numbers", 3: "too long", 4: "empty", 5: "characters"}.items():
        assert cause in lines[index]["error"]


def test_answers_are_exact(model):
    (solution,) = Solver.from_pretrained(model).solve("A car covers 100 km in 3 hours. What is its speed?")
    assert (solution.exact_answers, solution.answers) == ([Fraction(100, 3)], [100 / 3])


def test_an_expression_without_a_value_is_shown_with_the_cause(model, monkeypatch):
    solver = Solver.from_pretrained(model)
    monkeypatch.setattr(solver.model, "hypotheses", lambda *_: [[[Prediction(parse_equations("4/0"), -1.0)]]])
    (solution,) = solver.solve([ENGLISH], strategy="paper")
    assert (solution.equations, solution.answers) == (["x = 4 / 0"], [])
    assert "zero" in solution.error


def test_solve_lists_alternatives_and_shows_steps(cli, model):
    text = "A car covers 100 km in 3 hours. What is its speed?"
    line = json.loads(cli("solve", model, text, "--json", "--top", 2, "--steps")[1])
    assert (line["exact_answers"], line["steps"]) == (["100/3"], ["100 ÷ 3 = 33 1/3", "x = 33 1/3 km per hour"])
    (other,) = line["alternatives"]
    assert (line["calibrated"], other["calibrated"]) == (True, False)
    out = cli("solve", model, ENGLISH, "--top", 2, "--steps")[1].splitlines()
    assert re.fullmatch(r"1\. x = 12 - 5 = 7 pears  \(confidence [01]\.\d\d\)", out[0])
    assert out[1:3] == ["    12 - 5 = 7", "    x = 7 pears"]
    assert re.fullmatch(r"2\. x = .*, uncalibrated\)", out[3])


def test_solve_abstains_and_warns_if_the_threshold_is_uncalibrated(cli, model):
    assert cli("solve", model, ENGLISH, "--min-confidence", 0.5) == (0, "x = 12 - 5 = 7\n", "")
    code, out, err = cli("solve", model, ENGLISH, "--min-confidence", 1, "--beam-size", 2)
    assert (code, out.startswith("error: abstained"), "not calibrated" in err) == (0, True, True)


@pytest.mark.parametrize("terminal", [False, True])
def test_without_a_text_solve_reads_standard_input(cli, model, monkeypatch, terminal):
    typed = io.TextIOWrapper(io.BytesIO(f"{ENGLISH}\n\nWhy?\n{CHINESE}\n".encode()), encoding="utf-8")
    typed.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stdin", typed)
    code, out, err = cli("solve", model)
    answers = [line.partition("  (confidence")[0] for line in out.splitlines()]
    assert (code, answers) == (0, ["x = 12 - 5 = 7", "error: the text has no numbers", "x = 72 / 8 = 9"])
    assert (out.count("confidence"), err.count("> ")) == ((2, 5) if terminal else (0, 0))


def test_evaluate_compares_the_strategies_and_saves_predictions(cli, model, tmp_path):
    (path := tmp_path / "mine.tsv").write_text(f"text\tequation\n{ENGLISH}\t12-5\n{ENGLISH}\t12+5\n")
    saved = tmp_path / "predictions.jsonl"
    out = cli("evaluate", model, path, "--strategy", "both", "--predictions", saved, "--int8")[1].splitlines()
    assert [line[:41] for line in out[0:3:2]] == [
        "paper: 2 problems: answer accuracy 50.0%,",
        "pooled: 2 problems: answer accuracy 50.0%",
    ]
    assert out[1].startswith("  expected calibration error 0.")
    assert out[4] == "  gains 0 problems and loses 0"
    lines = [json.loads(line) for line in saved.read_text().splitlines()]
    assert [(line["strategy"], line["right"]) for line in lines] == [*product(["paper", "pooled"], [True, False])]


def test_a_solution_does_not_depend_on_the_other_texts(model):
    solver, texts = Solver.from_pretrained(model), [ENGLISH, CHINESE, ENGLISH + " Think" * 30]
    singles = [solver.solve(text)[0] for text in texts]
    for together, alone in zip(solver.solve(texts * 100), singles * 100, strict=True):
        assert (together.equations, together.confidence) == (alone.equations, pytest.approx(alone.confidence, abs=1e-4))


def test_solve_refuses_a_language_that_the_tokenizer_cannot_read(cli, model):
    assert "cannot read" in cli("solve", model, "У Ани было 12 груш, и 5 она отдала. Сколько осталось?")[1]


def test_solve_answers_each_line_of_a_pipe_before_the_next_arrives(model, tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(command_line("solve", model, "--input", "-"), cwd=tmp_path, **pipes) as process:
        for text, answer in (ENGLISH, "x = 12 - 5 = 7\n"), (CHINESE, "x = 72 / 8 = 9\n"):
            print(text, file=process.stdin, flush=True)
            assert process.stdout.readline() == answer
    assert process.returncode == 0


def test_train_and_evaluate_on_ones_own_file(cli, tmp_path):
    rows = [f"Take {n} from {3 * n}.,{3 * n}-{n}" for n in range(2, 40)] + ["No numbers here.,1+1"]
    (path := tmp_path / "mine.csv").write_text("\n".join(["Aufgabe,equation", *rows]))
    (test := tmp_path / "test.csv").write_text(path.read_text().replace(".,", " now.,"))
    options = ["--train", path, "--test", test, "--field", "text=Aufgabe", "--set", "epochs=6", "--set", "batch_size=8"]
    code, out, err = cli("train", "esib-demo", "--out", tmp_path / "run", *options)
    assert code == 0
    assert "test, sn: 39 problems" in out
    assert f"1: the text has no numbers (first: {path}, line 40)" in err
    scores = json.loads(cli("evaluate", tmp_path / "run", path, "--json", "--field", "text=Aufgabe")[1])
    assert (scores["problems"], scores["answer_accuracy"], scores["refused"]) == (39, 38 / 39, 1)


def test_evaluate_takes_a_data_set_by_name(cli, model, data_folder):
    assert json.loads(cli("evaluate", model, "mawps-fold1", "--json")[1])["problems"] == 384


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["solve", "MODEL"], "give a problem's text"),
        (["solve", "MODEL", __file__], "write --input"),
        (["solve", "nowhere", "3 and 4"], "nowhere is not a saved model"),
        (["solve", "MODEL", "--input", "nowhere.txt"], "nowhere.txt"),
        (["solve", "MODEL", "3 and 4", "--network", "xn"], "no network 'xn'"),
        (["solve", "MODEL", "3 and 4", "--device", "tpu"], "device must be"),
        (["solve", "MODEL", "3 and 4", "--int8", "--device", "cuda"], "int8 runs only on the CPU"),
        (["solve", "MODEL", "3 and 4", "--strategy", "vote"], "paper or pooled"),
        (["evaluate", "MODEL", "nowhere"], "neither a file nor a data set"),
        (["train", "esib-fastest", "--out", "run"], "esib-quick"),
        (["train", "esib-demo", "--out", "run"], "nothing to train on"),
        (["train", "esib-demo", "--out", "run", "--set", "epoch=1"], "'epochs'"),
        (["demo", "--out", "MODEL"], "already holds a run"),
    ],
)
def test_a_mistake_exits_2_with_one_message(cli, model, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO()))
    code, out, err = cli(*(model if argument == "MODEL" else argument for argument in arguments))
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert message in err
    assert not list(tmp_path.iterdir())


def test_info_tells_what_was_built(cli):
    facts = json.loads(cli("info", "--json")[1])
    assert facts["version"] == esib_fast.__version__
    assert facts["cpu_kernels"] in facts["supported_cpu_kernels"]
    assert {"cuda_built", "cuda_available"} < set(facts)


def test_an_unbuilt_checkout_says_what_to_do(tmp_path):
    shutil.copytree(Path(esib_fast.__file__).parent, tmp_path / "esib_fast", ignore=shutil.ignore_patterns("_native*"))
    done = subprocess.run(command_line("info"), cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 2
    assert "pip install" in done.stderr
    assert "Traceback" not in done.stderr


def test_json_survives_an_output_that_is_not_utf8(model, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(raw := io.BytesIO(), encoding="cp1252"))
    monkeypatch.setattr(sys, "argv", ["esib-fast", "solve", str(model), "--json", CHINESE])
    with pytest.raises(SystemExit, match="0"):
        main()
    assert json.loads(raw.getvalue())["text"] == CHINESE
