"""The order of a capture, against a stand-in for torch's CUDA functions; and a failed capture on a real GPU."""

from contextlib import contextmanager
from types import SimpleNamespace

import pytest
import torch

from esib_fast.training.replay.graph import GraphRecorder


@pytest.fixture
def events(monkeypatch):
    """A capture's end fails after a step has added "spoilt"."""
    events, pools = [], iter(range(9))

    @contextmanager
    def on_stream(_):
        events.append("side stream")
        try:
            yield
        finally:
            events.append("own stream")

    def end():
        is_spoilt = events[-1] == "spoilt"
        events.append("end")
        if is_spoilt:
            raise RuntimeError("operation failed due to a previous error during capture")

    def graph():
        def begin(pool=None, capture_error_mode="global"):
            events.append(f"begin {pool} {capture_error_mode}")

        return SimpleNamespace(capture_begin=begin, capture_end=end, replay=lambda: events.append("replay"))

    stand_ins = {"stream": on_stream, "CUDAGraph": graph, "graph_pool_handle": pools.__next__}
    for name, stand_in in (stand_ins | {"synchronize": str, "empty_cache": str}).items():
        monkeypatch.setattr(torch.cuda, name, stand_in)
    monkeypatch.setattr("esib_fast.training.replay.graph.side_stream", lambda *_: "side")
    monkeypatch.setattr(torch._C, "_cuda_endAllocateToPool", lambda _, pool: events.append(f"leave {pool}"), False)
    monkeypatch.setattr(torch._C, "_cuda_releasePool", lambda _, pool: events.append(f"release {pool}"), False)
    return events


def test_a_capture_follows_two_steps_on_its_stream_and_its_result_is_copied_out(events):
    result = torch.ones(2)
    replay = GraphRecorder(torch.device("cpu")).record(lambda: events.append("step") or result)
    assert events == ["side stream", "step", "step", "begin 0 thread_local", "step", "end", "own stream"]
    assert replay().data_ptr() != result.data_ptr()
    assert events[-1] == "replay"


def test_a_rejected_capture_leaves_the_stream_the_pool_and_the_generator(events):
    with pytest.raises(RuntimeError, match="previous error"):
        GraphRecorder(torch.device("cpu")).record(lambda: events.append("spoilt"))
    assert events[-6:] == ["end", "leave 0", "release 0", "begin 1 thread_local", "end", "own stream"]


def test_the_error_that_spoilt_a_capture_is_the_one_that_is_raised(events):
    def step():
        if events[-1].startswith("begin"):
            events.append("spoilt")
            raise RuntimeError("not permitted when stream is capturing")

    with pytest.raises(RuntimeError, match="not permitted"):
        GraphRecorder(torch.device("cpu")).record(step)
    assert "leave 0" in events


@pytest.mark.cuda
def test_a_gpu_draws_and_records_again_after_a_rejected_capture(gpu):
    recorder = GraphRecorder(gpu)

    def waits():
        noise = torch.rand(4, device=gpu)
        torch.cuda.current_stream().synchronize()
        return noise

    with pytest.raises(RuntimeError):
        recorder.record(waits)
    replay = recorder.record(lambda: torch.rand(4, device=gpu))
    for seed in 1, 2:
        torch.manual_seed(seed)
        expected = torch.rand(4, device=gpu)
        torch.manual_seed(seed)
        assert torch.equal(replay(), expected)
