"""`Solver` in circumstances that a caller may bring. The models are the small saved ones."""

from pathlib import Path

import pytest
import torch
from small_models import small_model

from esib_fast import InputError, Solver
from esib_fast.prediction.calibration import Calibration, Curve

SAVED = Path(__file__).parents[1] / "saved"
TEXT = "Ada has 31 pears and gives 4 away. How many are left?"


@pytest.fixture(scope="module")
def solver():
    return Solver.from_pretrained(SAVED / "esib", "cpu")


@pytest.mark.parametrize("failing", ["model.safetensors", "tokenizer.json", "README.md", "model.json"])
def test_a_save_that_fails_midway_keeps_the_old_model(solver, tmp_path, monkeypatch, failing):
    Solver(solver.model, Calibration("paper", {"paper cn beam 5": Curve(1, 2)})).save_pretrained(tmp_path)
    before, chmod = {path.name: path.read_bytes() for path in tmp_path.iterdir()}, Path.chmod

    def full_disk(path, mode):
        if path.name.startswith(failing):
            raise OSError(28, "No space left on device")
        chmod(path, mode)

    other = Solver.from_pretrained(SAVED / "ept", "cpu")
    monkeypatch.setattr(Path, "chmod", full_disk)
    with pytest.raises(InputError, match=f"{failing} cannot be written: No space left"):
        other.save_pretrained(tmp_path, overwrite=True)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("method", ["esib", "ept"])
@pytest.mark.parametrize("beam_size", [10_000, 100_000, 100_001, 10**30])
def test_a_huge_beam_is_refused_before_any_search(method, beam_size, monkeypatch):
    solver = Solver.from_pretrained(SAVED / method, "cpu")
    monkeypatch.setattr(solver.model, "hypotheses", None)
    message = rf"beam_size must be at most 7\d\d\d for this model, not {beam_size}"
    with pytest.raises(InputError, match=message):
        solver.solve(TEXT, beam_size=beam_size)
    with pytest.raises(InputError, match=message):
        solver.evaluate([{"text": TEXT, "answer": 27}], beam_size=beam_size)


def test_the_limit_of_the_beam_follows_the_model_and_holds_for_its_recipe():
    with pytest.raises(InputError, match=r"at most 1\d\d\d for this model, not 5000"):
        Solver(small_model(max_length=400, beam_size=5000)).solve(TEXT)


@pytest.mark.parametrize("beam_size", [2.5, "5"])
def test_a_beam_size_is_a_whole_number(solver, beam_size):
    with pytest.raises(InputError, match="must be a whole number"):
        solver.solve(TEXT, beam_size=beam_size)


@pytest.mark.parametrize("method", ["esib", "ept"])
@pytest.mark.parametrize("int8", [False, True])
def test_the_default_dtype_of_the_caller_changes_nothing(method, int8, tmp_path):
    def results():
        solver = Solver.from_pretrained(SAVED / method, "cpu", int8=int8)
        scores = solver.evaluate(SAVED / "problems.jsonl", strategy="both", predictions=tmp_path / "predictions.jsonl")
        (best,) = solver.solve(TEXT, top=3)
        found = {one.equations[0]: one.confidence for one in (best, *best.alternatives)}
        return found | {"paper": scores["answer_accuracy"], "pooled": scores["pooled"]["answer_accuracy"]}

    expected = results()
    torch.set_default_dtype(torch.float64)
    try:
        assert results() == pytest.approx(expected, abs=1e-4)
        assert torch.get_default_dtype() == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)


def test_rounding_to_int8_starts_no_threads(monkeypatch):
    """OpenMP's pool would hang a process that is forked later."""
    seen, before = [], torch.get_num_threads()
    monkeypatch.setattr("esib_fast.solver.quantize", lambda _: seen.append(torch.get_num_threads()))
    torch.set_num_threads(2)
    try:
        Solver.from_pretrained(SAVED / "esib", int8=True)
        assert (seen, torch.get_num_threads()) == ([1], 2)
    finally:
        torch.set_num_threads(before)


def test_a_named_encoding_is_used(solver, cli, tmp_path):
    """These bytes are also valid UTF-8, for another text, so that no detection could find the encoding."""
    text = f"Ã© {TEXT}"
    (path := tmp_path / "mine.tsv").write_bytes(f"text\tanswer\n{text}\t27\n".encode("latin-1"))
    solver.evaluate(path, encoding="latin-1", predictions=tmp_path / "called.jsonl")
    cli("evaluate", SAVED / "esib", path, "--encoding", "latin-1", "--predictions", tmp_path / "typed.jsonl")
    assert text in (tmp_path / "called.jsonl").read_text(encoding="utf-8")
    assert text in (tmp_path / "typed.jsonl").read_text(encoding="utf-8")
    assert text in cli("solve", SAVED / "esib", "--input", path, "--encoding", "latin-1", "--json")[1]


FOREIGN = "У Ани было 12 груш, и 5 она отдала. Сколько осталось?"


def test_a_stray_unreadable_text_is_named_and_no_other_encoder_is_advised(solver, tmp_path, caplog):
    path = tmp_path / "mine.tsv"
    path.write_text(f"text\tanswer\n{TEXT}\t27\n\t1\n{FOREIGN}\t7\n{TEXT}\t27\n", encoding="utf-8")
    solver.evaluate(path, encoding="utf-8")
    assert f"cannot read 1 of 4 texts (first: {path}, line 4)" in caplog.text
    assert "train with" not in caplog.text


def test_another_encoder_is_advised_if_most_texts_are_unreadable(solver, caplog):
    solver.evaluate([{"text": text, "answer": 7} for text in (TEXT, FOREIGN, FOREIGN)])
    assert "cannot read 2 of 3 texts" in caplog.text
    assert "train with an encoder for these texts" in caplog.text
