"""Files that commit 2fa7a71 wrote, which every later release must open. Never write them anew.

Each folder in `2fa7a71/` was made there by `esib-fast train RECIPE --train train.jsonl --valid valid.jsonl`, on a CPU:

- `esib`, a whole finished run: `esib.toml`, with `--test test.jsonl`.
- `ept`: `ept.toml`, with the settings in its `model.json`.
- `checks`: `esib.toml` likewise, and then copied by `save_pretrained`.
- `stopped-esib` and `stopped-ept`: the command in the test below, which got SIGINT in its ninth step.

`expected.json` has what that commit's `Solver.solve` answered, and the losses of the same two runs when not stopped.
"""

import json
import shutil
from pathlib import Path

import pytest

from esib_fast import Solver, train

RELEASE = Path(__file__).parent / "2fa7a71"
EXPECTED = json.loads((RELEASE / "expected.json").read_text())


@pytest.fixture
def copy(tmp_path, monkeypatch):
    monkeypatch.chdir(folder := shutil.copytree(RELEASE, tmp_path / "release"))
    return folder


@pytest.mark.parametrize("strategy", ["paper", "pooled"])
@pytest.mark.parametrize("name", ["esib", "ept", "checks"])
def test_a_model_gives_the_same_answers_and_confidences(name, strategy):
    solutions = Solver.from_pretrained(RELEASE / name, "cpu").solve(EXPECTED["texts"], strategy=strategy)
    for solution, expected in zip(solutions, EXPECTED["solutions"][name][strategy], strict=True):
        found = {key: solution.to_dict()[key] for key in expected}
        if "doubts" in found:  # They may end in the numbers that they are about.
            found["doubts"] = [doubt.partition(": ")[0] for doubt in found["doubts"]]
        assert found == expected | {"confidence": pytest.approx(expected["confidence"], abs=1e-4)}


def test_a_published_model_is_published_again_with_the_same_description_and_card(tmp_path):
    Solver.from_pretrained(RELEASE / "checks", "cpu").save_pretrained(tmp_path)
    folders = RELEASE / "checks", tmp_path
    old, new = (json.loads((folder / "model.json").read_text()) for folder in folders)
    assert [key for key in new if key in old] == list(old)
    assert old["recipe"].items() <= new["recipe"].items()
    for key in "calibration", "results", "constants", "max_length":
        assert json.dumps(new[key]) == json.dumps(old[key])
    old, new = ((folder / "README.md").read_text().split("## ")[1:3] for folder in folders)
    assert new == old


def test_a_finished_run_gives_its_results_and_its_report(copy, cli):
    results = json.loads((copy / "esib/results.json").read_text())
    problems = {split: f"{split}.jsonl" for split in ("train", "valid", "test")}
    assert train("esib.toml", "esib", **problems, device="cpu", resume=True) == results

    status, _, errors = cli("report", "esib")
    assert status == 0, errors
    assert f"{results['valid']['cn']['answer_accuracy']:.1%}" in (copy / "esib/report.html").read_text()


@pytest.mark.parametrize("method", ["esib", "ept"])
@pytest.mark.parametrize("keeps_copies", [True, False])
def test_a_stopped_run_resumes_to_the_same_losses_or_says_why_not(copy, cli, monkeypatch, method, keeps_copies):
    """`valid.jsonl` repeats some training problems, which that commit trained on."""
    if keeps_copies:
        monkeypatch.setattr("esib_fast.training.data.sieve.Sieve.without", lambda _, sources, *__: sources)
    folder = copy / f"stopped-{method}"
    options = "--train train.jsonl --valid valid.jsonl --set epochs=4 --set valid_every=1 --set learning_rate=0.1"
    status, _, errors = cli("train", f"{method}.toml", *options.split(), "--device", "cpu", "--out", folder, "--resume")
    assert status == 0, errors

    first, resumed = json.loads((folder / "run.json").read_text())["machines"]
    assert (first["from_step"], resumed["from_step"]) == (0, {"esib": 9, "ept": 10}[method])
    records = [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]
    steps = [record for record in records if "valid" not in record]
    assert ("no longer bit for bit" in errors) != keeps_copies
    assert ("seen_unknown" in json.loads((folder / "results.json").read_text())) != keeps_copies
    for record, expected in zip(steps, EXPECTED["losses"][method], strict=True):
        assert record["step"] == expected["step"]
        if keeps_copies:
            assert {key: record[key] for key in expected} == pytest.approx(expected, abs=2e-4)
