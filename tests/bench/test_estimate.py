"""`esib-fast bench RECIPE`, and the word on a precision that the processor lacks."""

import json

import pytest
import torch
from small_models import TINY, TINY_EPT

from esib_fast.algebra import to_infix
from esib_fast.bench import estimate
from esib_fast.data.synthetic import synthetic_problems
from esib_fast.esib.model import Esib


@pytest.fixture
def arguments(tmp_path):
    rows = [{"text": one.text, "equation": to_infix(one.equations[0])} for one in synthetic_problems(48)]
    (tmp_path / "train.json").write_text(json.dumps(rows[:40]))
    (tmp_path / "valid.json").write_text(json.dumps(rows[40:]))

    def own(recipe="esib-demo", **settings):
        tiny = TINY_EPT if recipe.startswith("ept") else TINY | {"batch_size": 8}
        changes = [f"--set={key}={value}" for key, value in (tiny | {"encoder": "scratch"} | settings).items()]
        return recipe, "--device=cpu", "--train", tmp_path / "train.json", "--valid", tmp_path / "valid.json", *changes

    return own


def test_the_estimate_counts_what_the_run_would_do(cli, arguments, monkeypatch):
    """By a clock on which a step takes a second, and nothing else any time."""
    taken, step = [], Esib.step
    monkeypatch.setattr(Esib, "step", lambda *x: taken.append(1) or step(*x))

    def timed(job, _):
        before, result = len(taken), job()
        return len(taken) - before, result

    monkeypatch.setattr(estimate, "timed", timed)
    status, out, _ = cli("bench", *arguments(epochs=1000, max_steps=700), "--json")
    run = json.loads(out)
    assert (status, run["steps"], run["epochs"], run["training_seconds"]) == (0, 700, 140, 700)
    assert run["run_seconds"] == pytest.approx(700 + run["start_seconds"])
    assert (len(taken), run["peak_mb"] > 100) == (2 + run["timed_steps"], True)


@pytest.mark.parametrize("recipe", ["esib-demo", "ept-quick"])
def test_it_has_the_recipes_precision_and_replay(cli, arguments, recipe):
    status, out, _ = cli("bench", *arguments(recipe, replay="on", epochs=1, accumulation=2), "--precision=bfloat16")
    assert (status, "bfloat16, 100% replayed" in out, "would take about" in out, "_" in out) == (0, True, True, False)


@pytest.mark.parametrize(
    ("precision", "has_instructions", "warns"),
    [("bfloat16", False, True), ("bfloat16", True, False), ("fast", False, False)],
)
def test_train_warns_of_a_precision_that_the_processor_lacks(
    cli, arguments, monkeypatch, tmp_path, precision, has_instructions, warns
):
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: True)
    monkeypatch.setattr(torch.ops.mkldnn, "_is_mkldnn_bf16_supported", lambda: has_instructions, raising=False)
    monkeypatch.setattr("esib_fast.runtime.devices.platform.machine", lambda: "aarch64")
    status, _, errors = cli("train", *arguments(precision=precision, max_steps=1), "--out", tmp_path / "run")
    assert (status, "no bfloat16 instructions" in errors, "precision=fast" in errors) == (0, warns, warns)
