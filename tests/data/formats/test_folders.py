"""Folders of splits, under the names that people and Hugging Face give them, and Parquet files."""

import gzip
import json
from decimal import Decimal
from fractions import Fraction

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from esib_fast.data import load_dataset, read_problems
from esib_fast.errors import InputError


@pytest.fixture
def folder(tmp_path):
    """Saves a file under each name, with one problem whose number is the name's place among them."""

    def save(names):
        for number, name in enumerate(names.split()):
            path, row = tmp_path / name, {"question": f"Take {number}.", "equation": f"2*{number}"}
            path.parent.mkdir(parents=True, exist_ok=True)
            if name.endswith(".parquet"):
                pq.write_table(pa.Table.from_pylist([row]), path)
            else:
                path.write_text(json.dumps(row))
        return tmp_path

    return save


def numbers(problems):
    return [problem.values[0] for problem in problems]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("train.csv validation.csv test.csv", [[0], [1], [2]]),
        ("Training.JSON DevSet.json testing_data.txt", [[0], [1], [2]]),
        ("trainset_nodup.json testset_nodup.json", [[0], [], [1]]),
        ("math23k_train.json mathVal.json test23k.json", [[0], [1], [2]]),
        ("train.ape.json valid.ape.json", [[0], [1], []]),
        ("训练集.csv 验证集.csv 测试集.csv", [[0], [1], [2]]),
        ("train.csv eval_results.json test_predictions.csv", [[0], [], []]),
        ("train.csv eval.csv", [[0], [], [1]]),
        ("train.csv eval.csv test.csv", [[0], [1], [2]]),
        ("train.jsonl test.jsonl train_socratic.jsonl train_test.jsonl contest.csv", [[0], [], [1]]),
        ("draw_train.jsonl draw-train.txt draw_test.jsonl", [[0], [], [2]]),
        ("train/a.csv train/b.csv test/a.csv test/state.json", [[0, 1], [], [2]]),
        ("test.csv", [[], [], [0]]),
        ("testset_nodup.json README.txt", [[0], [], []]),
        ("mine.csv old/other.jsonl", [[0], [], []]),
        ("0000.parquet 0001.parquet", [[0, 1], [], []]),
        (
            "data/train-00000-of-00002-3f9a.parquet data/train-00001-of-00002-b07c.parquet "
            "data/validation-00000-of-00001.parquet data/test-00000-of-00001.parquet dataset_infos.json .cache/x.json",
            [[0, 1], [2], [3]],
        ),
        ("main/train-00000-of-00001.parquet socratic/train-00000-of-00001.parquet", [[0], [], []]),
        ("default/train/0000.parquet default/train/0001.parquet default/test/0000.parquet", [[0, 1], [], [2]]),
    ],
)
def test_the_names_of_splits(folder, names, expected):
    splits = load_dataset(folder(names))
    assert [numbers(split) for split in (splits.train, splits.valid, splits.test)] == expected


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("train_fold0.csv train_fold1.csv test_fold0.csv", "both train_fold0.csv and train_fold1.csv"),
        ("fold0/train.csv fold1/train.csv", r"several data sets \(fold0, fold1\)"),
        ("train-00000-of-00003.parquet train-00002-of-00003.parquet", "one of 3 shards, but its folder has 2"),
        ("a.csv b.csv", "folder without splits"),
    ],
)
def test_a_folder_that_leaves_doubt_is_refused(folder, names, message):
    with pytest.raises(InputError, match=message):
        load_dataset(folder(names))


def test_one_split_or_all(folder, cli, caplog):
    path = folder("train-00000-of-00002.parquet train-00001-of-00002.parquet test.csv other.csv")
    assert [problem.id for problem in read_problems(path, split="train")] == ["1", "2"]
    assert "did not read: other.csv" in caplog.text
    assert numbers(read_problems(path)) == [0, 1, 2]
    assert "read its splits together (train, test)" in caplog.text
    with pytest.raises(InputError, match="has no valid split, only train and test"):
        read_problems(path, split="valid")
    assert json.loads(cli("data", "convert", path, "--split", "test")[1])["numbers"] == ["2"]
    assert json.loads(cli("data", "check", path, "--split", "train", "--json")[1])["records"] == 2
    assert len(cli("augment", path, "--rule", "3")[1].splitlines()) == 2


def test_an_undivided_folder_serves_as_any_split(folder):
    assert numbers(read_problems(folder("mine.csv"), split="test")) == [0]


@pytest.mark.parametrize(
    "answers",
    [
        pa.array([0.3, None], pa.float32()),
        pa.array([0.3, float("nan")]),
        pa.array([[0.3], []], pa.list_(pa.float32())),
        pa.array([Decimal("0.30"), None]),
        pa.array(["0.1 + 0.2 = <<0.1+0.2=0.3>>0.3\n#### 0.3", ""]).dictionary_encode(),
    ],
    ids=lambda answers: str(answers.type),
)
def test_parquet(tmp_path, answers):
    columns = {"id": [7, 8], "question": ["Add 0.1 and 0.2.", None], "answer": answers, "image": [b"\xff", b""]}
    pq.write_table(pa.table(columns), tmp_path / "problems")
    good, empty = read_problems(tmp_path / "problems")
    assert (good.id, good.answers, good.error) == ("7", (Fraction(3, 10),), None)
    assert (empty.line, empty.error) == (2, "the text is empty")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda whole: whole[:-20], "damaged or cut short"),
        (lambda whole: whole[:4], "damaged or cut short"),
        (lambda whole: whole[:4] + bytes(40) + whole[44:], "damaged or cut short"),
        (lambda whole: whole[:-60] + bytes(52) + whole[-8:], "damaged or cut short"),
        (gzip.compress, "name the .parquet file itself"),
    ],
)
def test_damaged_parquet(folder, damage, message):
    path = folder("train.parquet") / "train.parquet"
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=rf"train\.parquet: .*{message}"):
        read_problems(path)
