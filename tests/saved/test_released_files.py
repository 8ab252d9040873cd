"""Files that release 0.1.0 wrote, which every later release must open. Never write them anew.

All were trained on `problems.jsonl`. The checkpoint is of `stopped.toml`, after the sixth of its eight steps.
"""

import json
import shutil
from pathlib import Path

import pytest
import safetensors.torch
import torch
from small_models import predict

from esib_fast import train
from esib_fast.algebra import to_infix
from esib_fast.data import make_problem
from esib_fast.saved.checkpoint import load_checkpoint
from esib_fast.saved.model import load_model

SAVED = Path(__file__).parent
PROBLEMS = [
    make_problem("Ada has 31 pears and gives 4 away. How many are left?"),
    make_problem("How many minutes are 7 hours?"),
]


@pytest.mark.parametrize(
    ("method", "network", "expected"),
    [
        ("esib", "cn", {"x = 31 - 4": -0.129094, "x = 7 * 60": -0.118007}),
        ("esib", "sn", {"x = 31 - 31": -0.701509, "x = 7 * 7": -0.698093}),
        ("ept", "ept", {"x = 31 - 4": -0.645736, "x = 7 * 60": -0.639416}),
    ],
)
def test_a_saved_model_opens_whole_and_gives_its_recorded_outputs(method, network, expected):
    model = load_model(SAVED / method)
    stored = safetensors.torch.load_file(SAVED / method / "model.safetensors")
    torch.testing.assert_close(dict(model.state_dict()), stored, atol=0, rtol=0)
    predictions = predict(model, PROBLEMS, network)
    found = {
        to_infix(one.equations[0], problem.values): one.score
        for one, problem in zip(predictions, PROBLEMS, strict=True)
    }
    assert found == pytest.approx(expected, abs=1e-4)


def test_a_saved_checkpoint_opens_whole_and_resumes_to_its_recorded_loss(tmp_path):
    path = shutil.copy(SAVED / "checkpoint.safetensors", tmp_path / "checkpoint.safetensors")
    checkpoint = load_checkpoint(path)
    weights, moments = checkpoint.model.state_dict(), checkpoint.state.learner["cn"]["moments"]
    assert len(safetensors.torch.load_file(path)) == len(weights) + sum(map(len, moments.values())) == 4 * len(weights)

    train(SAVED / "stopped.toml", tmp_path, train=SAVED / "problems.jsonl", device="cpu", resume=True)
    losses = [json.loads(line)["cn/loss"] for line in (tmp_path / "metrics.jsonl").read_text().splitlines()]
    assert losses == pytest.approx([1.637270, 1.252344], abs=2e-5)
    assert [machine["from_step"] for machine in json.loads((tmp_path / "run.json").read_text())["machines"]] == [0, 6]
