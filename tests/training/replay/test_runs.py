"""Whole runs with `replay = "on"`, and the choice of their size classes."""

import random

import pytest
from replay_runs import Steps, tiny
from small_runs import crashed_run, in_processes, killed_in_a_save, outcome, run

from esib_fast.training.replay.classes import MOST_CLASSES, SizeClasses
from esib_fast.training.replay.padder import Padder

ON = {"replay": "on"}


@pytest.mark.parametrize(("method", "step"), [("esib", 8), ("ept", 4)])
def test_a_crashed_run_resumes_bit_for_bit(tmp_path, method, step):
    results = run(method, tmp_path / "whole", ON)
    assert results["replay"]["replayed_share"] == 1
    assert results["replay"]["classes"] >= 1
    assert results["replay"]["padding"] > 1
    crashed_run(method, tmp_path / "cut", step, ON)
    run(method, tmp_path / "cut", ON, resume=True)
    assert outcome(tmp_path / "cut") == outcome(tmp_path / "whole")


def test_a_killed_run_resumes_bit_for_bit(tmp_path):
    assert in_processes((killed_in_a_save, "esib", tmp_path / "cut", 4, ON), (run, "esib", tmp_path / "whole", ON)) == [
        -9,
        0,
    ]
    assert in_processes((killed_in_a_save, "esib", tmp_path / "cut", 0, ON)) == [0]
    assert outcome(tmp_path / "cut") == outcome(tmp_path / "whole")


def test_a_run_may_be_resumed_with_the_other_setting(tmp_path):
    crashed_run("ept", tmp_path, 5)
    assert run("ept", tmp_path, ON, resume=True)["replay"]["replayed_share"] == 0.5


def test_a_run_without_replay_says_so(tmp_path):
    assert run("ept", tmp_path, {"epochs": 1})["replay"] == {"classes": 0, "replayed_share": 0, "padding": 1}


def test_only_a_step_that_is_asked_for_the_gradients_norm_takes_it():
    model, examples = tiny("esib", clip_norm=0, bottleneck=False)
    batches = [examples[:8], examples[4:9], examples[8:11], examples[:2]]
    replayed, eager = Steps(model, 4, batches), Steps(model, 4)
    eager.learner.measures_norm = True
    for batch, wanted, expected in zip(batches, [True, False, True, False], eager.take(batches), strict=True):
        found = replayed.replayer.step(batch, wanted).get("sn/gradient_norm")
        assert found == (pytest.approx(expected["sn/gradient_norm"], rel=1e-4) if wanted else None)
    assert replayed.stats.replayed_steps == 4


def test_a_replayed_run_logs_the_gradients_norm(tmp_path):
    run("esib", tmp_path, ON | {"clip_norm": 0})
    assert [record["cn/gradient_norm"] > 0 for record in outcome(tmp_path)["records"] if "cn/loss" in record] == [
        True
    ] * 2


def test_only_a_batch_that_repeats_is_kept():
    model, examples = tiny("ept")
    padder = Padder(model, [examples[:3], examples[3:6], examples[:3]], 3)
    assert padder.pad(examples[:3])[1] is padder.pad(examples[:3])[1]
    assert padder.pad(examples[3:6])[1] is not padder.pad(examples[3:6])[1]
    assert padder.pad(examples[2::-1])[1].values == [one.values for one in examples[2::-1]]
    assert padder.pad(examples) == (None, None)


def random_sizes(rng):
    waves = {f"wave {depth}": rng.randint(1, 9) for depth in range(rng.randint(0, 6))}
    return {"later_tokens": round(rng.gauss(700, 120))} | waves


def test_each_batch_gets_a_class_that_holds_it_with_little_to_spare():
    rng = random.Random(0)
    sample, later = ([random_sizes(rng) for _ in range(1000)] for _ in range(2))
    classes = SizeClasses(sample, 100_000)
    assert 1 < len(classes) <= MOST_CLASSES
    found = [(sizes, classes[index]) for sizes in sample + later if (index := classes.find(sizes)) is not None]
    assert len(found) > 1990
    assert all(size <= limits[name] for sizes, limits in found for name, size in sizes.items())
    real, padded = (sum(pair[side]["later_tokens"] for pair in found) for side in (0, 1))
    assert padded / real < 1.25 < max(sizes["later_tokens"] for sizes in sample) / 700
    assert classes.find({"later_tokens": 5000}) is classes.find({"later_tokens": 1, "wave 7": 1}) is None


def test_the_shorter_the_run_the_fewer_classes_pay_for_their_recording():
    rng = random.Random(0)
    sample = [random_sizes(rng) for _ in range(200)]
    counts = [len(SizeClasses(sample, *run)) for run in [(200, 1), (5000, 2), (5000, 1), (1_000_000, 1)]]
    assert 1 == counts[0] < counts[1] < counts[2] < counts[3] == MOST_CLASSES
