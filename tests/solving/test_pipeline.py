"""Chunks in flight, worker processes, precisions and the time limit."""

import errno
import json
import multiprocessing
import threading
from functools import cache
from itertools import count, islice
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from small_models import PROBLEMS, SYSTEMS, small_ept, small_model

from esib_fast import InputError, Solver
from esib_fast.data import make_problem
from esib_fast.decoders import arena
from esib_fast.runtime import deadline, devices, turns
from esib_fast.solving import decoding, pipeline, precision
from esib_fast.solving.pipeline import map_chunks

CPU = torch.device("cpu")
TEXTS = [problem.text for problem in PROBLEMS]
SAVED = Path(__file__).parents[1] / "saved/esib"


@pytest.fixture
def overlapped(monkeypatch):
    monkeypatch.setattr(pipeline, "_OVERLAPPED", ("cpu", "cuda"))


def test_one_thread_works_while_the_other_waits_for_the_device(overlapped, monkeypatch):
    events, both_wait = [], threading.Barrier(2, timeout=20)
    monkeypatch.setattr(turns, "_finish", lambda device: both_wait.wait())

    def work(chunk):
        events.append("issue")
        turns.wait_for(CPU)
        events.append("finish")
        return chunk[0]

    assert list(map_chunks(work, [[1], [2]], CPU)) == [1, 2]
    assert events == ["issue", "issue", "finish", "finish"]


def test_the_threads_of_every_call_take_the_same_two_streams_and_select_no_other_gpu(monkeypatch):
    gpu, made, own, both_work = torch.device("cuda", 1), count(), threading.local(), threading.Barrier(2, timeout=20)
    stand_ins = {
        "Stream": lambda device: (device, next(made)),
        "set_device": lambda device: vars(own).setdefault("devices", []).append(device),
        "set_stream": lambda stream: vars(own).setdefault("streams", []).append(stream),
        "synchronize": str,
        "stream": None,  # Leaving its block would select the thread's first GPU again.
    }
    for name, stand_in in stand_ins.items():
        monkeypatch.setattr(torch.cuda, name, stand_in)
    monkeypatch.setattr(turns, "side_stream", cache(devices.side_stream.__wrapped__))
    monkeypatch.setattr(turns, "_finish", lambda device: both_work.wait())

    def work(chunk):
        turns.wait_for(gpu)
        return *own.devices, *own.streams

    for _ in range(3):
        assert set(map_chunks(work, [[1], [2]], gpu)) == {(gpu, (gpu, 0)), (gpu, (gpu, 1))}
    assert not vars(own)


@pytest.mark.cuda
def test_a_gpus_memory_does_not_grow_from_call_to_call(gpu):
    solver, held = Solver(small_model(max_length=5).to(gpu)), []
    for _ in range(12):
        list(solver.solve_chunks([TEXTS] * 4))
        held.append(torch.cuda.memory_reserved(gpu))
    assert held[-1] <= held[3] + 2 * 34e6  # cuBLAS keeps a workspace for each pair of a thread's handle and a stream.


def test_few_chunks_are_read_ahead_and_none_past_an_empty_one(overlapped):
    numbers = count()
    assert list(islice(map_chunks(sum, ([number] for number in numbers), CPU), 2)) == [0, 1]
    assert next(numbers) <= 5
    chunks = iter([[1], [2], [], [3]])
    assert list(islice(map_chunks(sum, chunks, CPU), 2)) == [1, 2]
    assert list(chunks) == [[3]]


def test_results_come_before_a_fault_of_the_input(overlapped):
    def chunks():
        yield from ([1], [2])
        raise InputError("line 3")

    results = map_chunks(sum, chunks(), CPU)
    assert [next(results), next(results)] == [1, 2]
    with pytest.raises(InputError, match="line 3"):
        next(results)


@pytest.mark.parametrize("make", [small_model, small_ept])
def test_overlapped_chunks_give_the_same_solutions(overlapped, torch_device, monkeypatch, make):
    solver, waits, finish = Solver(make(max_length=5).to(torch_device)), [], turns._finish
    monkeypatch.setattr(turns, "_finish", lambda device: waits.append(finish(device)))
    chunks, options = [TEXTS[start : start + 4] for start in range(0, 20, 4)], {"top": 2, "guess": True}
    assert list(solver.solve_chunks(chunks, **options)) == [solver.solve(chunk, **options) for chunk in chunks]
    assert len(waits) >= len(chunks)


def test_a_caller_may_refill_the_list_of_a_chunk(overlapped):
    def chunks():
        chunk = []
        for text in TEXTS[:6]:
            chunk[:] = [text]
            yield chunk

    assert [one.text for (one,) in Solver(small_model(max_length=5)).solve_chunks(chunks())] == TEXTS[:6]


def test_a_text_in_place_of_a_chunk_is_not_taken_apart():
    assert [one.text for (one,) in Solver(small_model(max_length=5)).solve_chunks(TEXTS[:2])] == TEXTS[:2]


def test_the_workers_have_ended_when_a_closed_pipe_ends_the_command(cli, tmp_path, monkeypatch):
    """Shut down by the garbage collector, they would end in a traceback or never."""

    def closed(*_, **__):
        raise BrokenPipeError(errno.EPIPE, "Broken pipe")

    monkeypatch.setattr("esib_fast.cli.solve._CHUNK", 2)
    monkeypatch.setattr("esib_fast.cli.solve.print_json", closed)
    kept, solve_chunks = [], Solver.solve_chunks  # As a traceback in a cycle would keep the iterator.
    monkeypatch.setattr(Solver, "solve_chunks", lambda *a, **k: kept.append(solve_chunks(*a, **k)) or kept[0])
    (path := tmp_path / "problems.txt").write_text("\n".join(TEXTS[:2] * 10))
    before = set(multiprocessing.active_children())
    assert cli("solve", SAVED, "--input", path, "--json", "--workers", 2) == (1, "", "")
    assert set(multiprocessing.active_children()) <= before


def test_workers_print_what_one_process_does(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("esib_fast.cli.solve._CHUNK", 5)
    path = tmp_path / "problems.jsonl"
    path.write_text("".join(json.dumps({"text": text, "pupil": f"p{i}"}) + "\n" for i, text in enumerate(TEXTS)))
    alone, spread = (cli("solve", SAVED, "--input", path, "--json", "--workers", count) for count in (1, 2))
    assert alone[:2] == spread[:2]
    assert [json.loads(line)["pupil"] for line in spread[1].splitlines()] == [f"p{i}" for i in range(len(TEXTS))]


def test_workers_give_the_same_scores_and_predictions(tmp_path):
    solver, found = Solver.from_pretrained(SAVED, "cpu"), []
    for workers in 1, 2:
        scores = solver.evaluate(PROBLEMS, strategy="both", predictions=tmp_path / "lines", workers=workers)
        lines = map(json.loads, (tmp_path / "lines").read_text().splitlines())
        found.append((scores["answer_accuracy"], [(line["text"], line["equations"], line["right"]) for line in lines]))
    assert found[0] == found[1]
    with pytest.raises(InputError, match="workers must be"):
        solver.evaluate(PROBLEMS, workers=0)


@pytest.mark.parametrize("name", ["bfloat16", "float16"])
@pytest.mark.parametrize(("make", "problems"), [(small_model, PROBLEMS), (small_ept, SYSTEMS)])
def test_16_bits_give_nearly_the_same_probabilities(torch_device, make, problems, name):
    model = make(max_length=3).to(torch_device)
    exact, narrow = (Solver(model, precision=one).solve(problems[:8]) for one in ("float32", name))
    pairs = [(a.confidence, b.confidence) for a, b in zip(exact, narrow, strict=True) if a.confidence and b.confidence]
    assert len(pairs) >= 6
    assert all(b == pytest.approx(a, rel=0.1) for a, b in pairs)
    assert any(a != b for a, b in pairs)


def test_the_default_precision_is_tf32_where_there_is_one(monkeypatch):
    for capability, chosen in ((7, 5), "float32"), ((9, 0), "tf32"):
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _, own=capability: own)
        assert precision.choose_precision("auto", torch.device("cuda", 0)) == chosen
    assert Solver.from_pretrained(SAVED, "cpu").precision == "float32"
    for options, cause in ({"precision": "tf32"}, "needs a GPU"), ({"precision": "float16", "int8": True}, "not both"):
        with pytest.raises(InputError, match=cause):
            Solver.from_pretrained(SAVED, "cpu", **options)


@pytest.mark.parametrize("before", ["none", "ieee"])
def test_tf32_is_on_until_its_last_user_ends(request, before):
    request.addfinalizer(lambda: setattr(torch.backends.cuda.matmul, "fp32_precision", "none"))
    torch.backends.cuda.matmul.fp32_precision = before
    first, second = (precision.computing_in("tf32", torch.nn.Linear(1, 1)) for _ in range(2))
    first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
    assert torch.backends.cuda.matmul.allow_tf32
    second.__exit__(None, None, None)
    assert not torch.backends.cuda.matmul.allow_tf32
    assert (torch.get_float32_matmul_precision(), torch.backends.cuda.matmul.fp32_precision) == ("highest", before)


@pytest.mark.parametrize(
    ("card", "dtype", "uses_tf32", "tflops"),
    [
        ((9, 0, 132), torch.float32, False, 67),
        ((9, 0, 132), torch.float32, True, 495),
        ((9, 0, 132), torch.bfloat16, False, 989),
        ((8, 0, 108), torch.float16, False, 312),
        ((7, 5, 40), torch.float32, True, 8.1),
    ],
)
def test_a_cards_rate_is_near_its_published_peak(card, dtype, uses_tf32, tflops):
    """An H100, an A100 and a T4."""
    properties = SimpleNamespace(**dict(zip(("major", "minor", "multi_processor_count"), card, strict=True)))
    assert 2 * arena._multiply_adds(properties, dtype, uses_tf32) == pytest.approx(tflops * 1e12, rel=0.3)


def test_a_gpu_round_takes_the_rows_that_its_own_launches_leave_time_for(monkeypatch):
    card = SimpleNamespace(major=9, minor=0, multi_processor_count=132)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: card)
    weight = SimpleNamespace(device=torch.device("cuda", 0), dtype=torch.float32)
    short, long = (arena.free_rows(weight, 10**7, seconds) for seconds in (2e-4, 1e-3))
    assert (short, long) == (506, 2534)


@pytest.mark.parametrize("make", [small_model, small_ept])
def test_a_time_limit_keeps_what_was_solved_in_time(monkeypatch, make):
    solver, ticks = Solver(make(max_length=5)), count()
    monkeypatch.setattr(deadline, "time", SimpleNamespace(monotonic=lambda: next(ticks)))
    whole, needed = solver.solve(TEXTS, time_limit=1e6), next(ticks)
    assert [one.equations for one in whole[:16]] == [one.equations for one in solver.solve(TEXTS[:16])]
    solutions = solver.solve(TEXTS, time_limit=needed // 2)
    done = sum(not (one.error or "").startswith("time-out") for one in solutions)
    assert 0 < done < len(TEXTS)
    assert solutions[:done] == whole[:done]
    assert [one.text for one in solutions] == TEXTS
    assert solver.solve(TEXTS[0], time_limit=2, guess=True)[0].error == "time-out: not solved in 2 s"


def test_a_time_limit_counts_the_reading_of_the_texts(monkeypatch):
    solver, read = Solver(small_model(max_length=5)), []
    monkeypatch.setattr(deadline, "time", SimpleNamespace(monotonic=lambda: len(read)))
    slow = (read.append(text) or text for text in TEXTS[:3])
    assert {one.error for one in solver.solve(slow, time_limit=2)} == {"time-out: not solved in 2 s"}
    read.clear()
    monkeypatch.setattr("esib_fast.solver.make_problem", lambda text, words: read.append(text) or make_problem(text))
    assert {one.error for one in solver.solve(["No numbers."] * 40, time_limit=2)} == {"time-out: not solved in 2 s"}
    assert len(read) == 2


def test_the_candidates_of_a_problem_share_one_budget_for_sympy(monkeypatch):
    ticks, budgets = count(step=2), []
    monkeypatch.setattr(decoding, "time", SimpleNamespace(monotonic=lambda: next(ticks)))
    monkeypatch.setattr(decoding, "solve_equations", lambda *_, sympy_limit: budgets.append(sympy_limit))
    solve = decoding._remembering(PROBLEMS[0])
    for equations in [1], [2], [3]:
        solve(equations)
    assert budgets == [decoding.TIME_LIMIT - spent for spent in (0, 2, 4)]


@pytest.mark.parametrize("limit", [0, -1, float("nan"), "3"])
def test_a_time_limit_must_be_positive(limit):
    with pytest.raises(InputError, match="time_limit must be"):
        Solver(small_model()).solve("Add 3 and 4.", time_limit=limit)
