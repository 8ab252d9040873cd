"""Saves that fail midway, and files that are damaged, edited or mixed up."""

import errno
import json
import os
import shutil
from itertools import count
from pathlib import Path

import pytest
import torch
from small_models import small_ept, small_model
from small_runs import in_processes, loaded_then_forked

from esib_fast import InputError
from esib_fast.encoder import Encoder
from esib_fast.prediction.calibration import UNCALIBRATED
from esib_fast.saved import model as saved_model
from esib_fast.saved.checkpoint import Contents, load_checkpoint
from esib_fast.saved.description import Description
from esib_fast.saved.files import write_text
from esib_fast.saved.model import load_model, save_model
from esib_fast.saved.run import MODEL_FILES, read_metrics
from esib_fast.solving.calibration import save_calibration

RELEASED = Path(__file__).parent


@pytest.fixture(scope="module")
def old():
    return small_model()


@pytest.fixture(scope="module")
def new():
    return small_ept()


@pytest.fixture
def folder(old, tmp_path):
    (folder := tmp_path / "model").mkdir()
    save_model(old, folder, files={"README.md": "old"})
    return folder


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def edit(folder, key, value):
    description = entry = json.loads((folder / "model.json").read_text())
    *parents, last = key.split(".")
    for parent in parents:
        entry = entry[parent]
    entry[last] = value
    (folder / "model.json").write_text(json.dumps(description))


def before_each_change(patch, act):
    """`act` runs before every writing, renaming and removal of a file."""

    def watched(change):
        return lambda *arguments, **options: (act(), change(*arguments, **options))[1]

    for name in "touch", "write_text", "replace", "unlink":
        patch.setattr(Path, name, watched(getattr(Path, name)))


def test_a_save_that_fails_at_any_point_leaves_the_folder_as_it_was(folder, new):
    before = contents(folder)
    for failing in count():

        def fail(calls=count(), failing=failing):  # noqa: B008
            if next(calls) == failing:
                raise OSError(errno.ENOSPC, "No space left on device")

        with pytest.MonkeyPatch.context() as patch:
            before_each_change(patch, fail)
            try:
                save_model(new, folder, files={"README.md": "new", "notes.txt": "new"})
                break
            except InputError as error:
                message = str(error)
        assert message.endswith("cannot be written: No space left on device")
        assert contents(folder) == before
    assert failing > 12
    assert load_model(folder).recipe == new.recipe


def test_a_save_that_is_killed_at_any_point_leaves_one_whole_model(folder, old, new, tmp_path):
    states = []
    with pytest.MonkeyPatch.context() as patch:
        before_each_change(patch, lambda: states.append(contents(folder)))
        save_model(new, folder, entries={"results": {"epoch": 3}}, files={"README.md": "new"})
    methods = []
    for index, state in enumerate(states):
        (copy := tmp_path / str(index)).mkdir()
        for name, content in state.items():
            (copy / name).write_bytes(content)
        methods.append(method := load_model(copy).recipe.method)
        save_calibration(UNCALIBRATED, copy)  # The next write clears up.
        assert set(contents(copy)) == {*MODEL_FILES, "README.md"}
        assert (copy / "README.md").read_text() == {"esib": "old", "ept": "new"}[method]
        saved_model.require_intact(copy)
    assert methods == ["esib"] * (len(states) - 3) + ["ept"] * 3
    assert Description.read(folder).results == {"epoch": 3}


def test_a_model_that_is_replaced_while_it_loads_is_loaded_anew(folder, new, monkeypatch):
    def replaced_after(path):
        monkeypatch.undo()
        description = Description.read(path)
        save_model(new, folder)
        return description

    monkeypatch.setattr(Description, "read", replaced_after)
    assert load_model(folder).recipe == new.recipe


def test_only_a_file_is_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with pytest.raises(InputError, match="pipe cannot be written: it is a folder or a device"):
        write_text(pipe, "text")
    assert pipe.is_fifo()


def changed_byte(data):
    return data[:-40] + bytes([data[-40] ^ 1]) + data[-39:]


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("model.safetensors", changed_byte),
        ("tokenizer.json", changed_byte),
        ("tokenizer.json", lambda _: (RELEASED / "esib/tokenizer.json").read_bytes()),
        ("model.json", lambda data: data.replace(b'"quantity_order": "value"', b'"quantity_order": "position"')),
    ],
)
def test_a_changed_file_is_refused_by_name(folder, name, damage):
    (folder / name).write_bytes(damage((folder / name).read_bytes()))
    with pytest.raises(InputError, match=f"{name} cannot be loaded: it is damaged"):
        load_model(folder)


def test_a_description_may_be_reformatted_or_lose_its_checksums(folder, old):
    description = json.loads((folder / "model.json").read_text())
    (folder / "model.json").write_text(json.dumps(description, sort_keys=True, indent=4), newline="\r\n")
    assert load_model(folder).recipe == old.recipe
    del description["sha256"]
    (folder / "model.json").write_text(json.dumps(description | {"max_length": 7}))
    assert load_model(folder).max_length == 7


@pytest.mark.parametrize(
    "damage",
    [
        changed_byte,
        lambda data: data.replace(b'steps\\": 41', b'steps\\": 42'),
        lambda data: data.replace(b"I32", b"F32"),
    ],
)
def test_a_changed_checkpoint_is_refused_by_name(tmp_path, damage):
    state = {"steps": 41, "count": torch.tensor(3, dtype=torch.int32), "half": torch.ones(2, 0, dtype=torch.bfloat16)}
    checkpoint = load_checkpoint(RELEASED / "checkpoint.safetensors")
    checkpoint.state.callbacks = state
    Contents.of(checkpoint).write(path := tmp_path / "checkpoint.safetensors")
    torch.testing.assert_close(load_checkpoint(path).state.callbacks, state)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=r"checkpoint\.safetensors cannot be loaded: it is damaged"):
        load_checkpoint(path)


@pytest.mark.parametrize(("method", "other"), [("esib", "ept"), ("ept", "esib")])
def test_another_models_tokenizer_is_refused_without_checksums_too(tmp_path, method, other):
    folder = shutil.copytree(RELEASED / method, tmp_path / "model")
    shutil.copy(RELEASED / other / "tokenizer.json", folder)
    with pytest.raises(InputError, match=r"tokenizer\.json cannot be loaded: it belongs to another model"):
        load_model(folder)


@pytest.mark.parametrize(
    ("method", "key", "value", "message"),
    [
        *(("esib", "max_length", value, "max_length must be a whole number") for value in (0, -1, 10**9, 2.5, None)),
        ("ept", "max_length", 2, "from 3 to"),
        ("ept", "recipe.depth", 10**6, "depth"),
        ("esib", "encoder.num_hidden_layers", 10**6, "num_hidden_layers is 1000000"),
        ("esib", "encoder.num_hidden_layers", 0, "at least 1"),
        ("esib", "encoder.num_hidden_layers", 2, "does not describe the saved weights.*layer.1.* absent there"),
        ("esib", "encoder.num_labels", 10**9, "num_labels"),
        ("esib", "recipe.hidden_size", 9, r"would be of shape \[9, 8\], and is of shape \[8, 8\]"),
        *(("esib", f"recipe.{key}", 10**7, "far larger") for key in ("hidden_size", "operator_size")),
        *(("ept", f"encoder.{key}", 10**8, "far larger") for key in ("vocab_size", "max_position_embeddings")),
        ("ept", "recipe.hidden_size", 20_000, "far larger"),
        ("esib", "recipe.hidden_size", 10**30, "far larger"),
        ("esib", "encoder.block_sizes", [10**6, 1], "block_sizes"),
        ("esib", "encoder.text_config", {"num_hidden_groups": 900, "inner_group_num": 900}, "is 810000"),
    ],
)
@pytest.mark.parametrize("make_encoder", [Encoder.from_config, Encoder.for_solving])
def test_an_absurd_size_is_refused_before_it_is_built(tmp_path, make_encoder, method, key, value, message):
    edit(folder := shutil.copytree(RELEASED / method, tmp_path / "model"), key, value)
    with pytest.raises(InputError, match=f"model.json cannot be loaded: .*{message}"):
        load_model(folder, make_encoder)


def test_a_model_large_enough_for_repeated_random_weights_loads_exactly(tmp_path):
    save_model(model := small_model(encoder_width=264, mutual_learning=False), tmp_path)
    loaded = load_model(tmp_path)
    torch.testing.assert_close(loaded.state_dict(), model.state_dict(), atol=0, rtol=0)
    assert loaded.networks["cn"].encoder.first_position == 0


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="counts the threads as Linux shows them")
def test_loading_leaves_the_process_safe_to_fork(tmp_path):
    save_model(small_model(encoder_width=256, hidden_size=128, max_length=5), tmp_path)
    assert in_processes((loaded_then_forked, tmp_path)) == [0]


def test_a_runs_records_keep_their_unknown_keys_and_name_a_wrong_field(tmp_path):
    record = {"epoch": 1, "step": 2, "mine": [1], "valid": {"cn": {"problems": 3, "answer_accuracy": 1, "own": None}}}
    (tmp_path / "metrics.jsonl").write_text(json.dumps(record) + "\n")
    assert read_metrics(tmp_path) == [record]
    (tmp_path / "metrics.jsonl").write_text(f"{json.dumps(record)}\n{json.dumps(record | {'step': '2'})}\n")
    with pytest.raises(InputError, match=r"metrics\.jsonl, line 2 is damaged.*got `str`.*step"):
        read_metrics(tmp_path)
