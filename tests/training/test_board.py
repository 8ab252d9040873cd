"""Metrics for TensorBoard."""

import json
import sys

import pytest
from small_runs import crashed_run, run

from esib_fast import InputError


def test_tensorboard_shows_each_record_of_a_resumed_run_once(tmp_path):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    crashed_run("esib", tmp_path, 6, tensorboard=True)  # After the first validation, which is then repeated.
    run("esib", tmp_path, tensorboard=True, resume=True)
    board = events.EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    records = [json.loads(line) for line in (tmp_path / "metrics.jsonl").read_text().splitlines()]
    losses = [(record["step"], pytest.approx(record["sn/loss"])) for record in records[::2]]
    assert [(event.step, event.value) for event in board.Scalars("sn/loss")] == losses
    assert [event.step for event in board.Scalars("valid/cn/answer_accuracy")] == [5, 10]


def test_a_missing_tensorboard_is_named_before_any_work(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorboard", None)
    with pytest.raises(InputError, match="pip install tensorboard"):
        run("esib", tmp_path / "new", tensorboard=True)
    assert not (tmp_path / "new").exists()
