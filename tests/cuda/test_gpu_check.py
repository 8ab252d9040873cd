"""The bookkeeping of `benchmarks/gpu_check.py`. CI also rehearses the whole script."""

import json
import os
import sys

import compare
import gpu_check


def test_every_benchmark_is_on_its_list():
    assert set(gpu_check.BENCHMARKS) == set(compare.BENCHMARKS)


def test_failures_disagreement_and_overruns_are_recorded(tmp_path):
    steps = gpu_check.Steps(tmp_path, dict(os.environ), 60, tmp_path / "out.json", {})
    programs = {
        "good": ("""print('{"name": "good", "agreement": 1.0, "ratio": 2.5}')""", 30),
        "disagrees": ("""print('{"agreement": 0.5}')""", 30),
        "crashes": ("raise RuntimeError('the cause')", 30),
        "hangs": ("import time; time.sleep(100)", 0.2),
        "tree-decode": (f"raise SystemExit({gpu_check.PEER_MISSING})", 30),
    }
    for name, (program, limit) in programs.items():
        steps.run(name, [sys.executable, "-c", program], limit)
    records = json.loads((tmp_path / "out.json").read_text())["steps"]
    assert [record["status"] for record in records.values()] == ["passed", "failed", "failed", "failed", "skipped"]
    assert "the cause" in records["crashes"]["output"]
    assert "ratio 2.5" in steps.table()
