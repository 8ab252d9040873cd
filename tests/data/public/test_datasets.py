"""Splits, and the public files themselves where they are at hand."""

import pytest

from esib_fast.data import iter_problems, load_dataset, make_problem, read_problems
from esib_fast.data.check import check_problems
from esib_fast.data.public.catalogue import split_by_story
from esib_fast.data.public.sources import is_intact, sources
from esib_fast.errors import InputError


def test_a_folder_of_splits(write, tmp_path):
    write('[{"original_text": "Add two"}, {"original_text": "Add 3"}]', "trainset.json")
    write("[]", "validset.json")
    write("text\nAdd 4\n", "test.csv")
    splits = load_dataset(tmp_path, words=False)
    assert [[problem.values for problem in split] for split in (splits.train, splits.valid, splits.test)] == [
        [(), (3,)],
        [],
        [(4,)],
    ]
    assert len(read_problems(tmp_path)) == 3
    write("text\nAdd 5\n", "train.csv")
    with pytest.raises(InputError, match=r"both train\.csv and trainset\.json"):
        load_dataset(tmp_path)


def test_an_unknown_name():
    with pytest.raises(InputError, match="'math24k' is neither a folder nor a data set; those are math23k"):
        load_dataset("math24k")


def test_stories_and_repeated_texts_stay_together():
    problems = [make_problem(f"Text {index % 270}", id=str(index // 3)) for index in range(300)]
    splits = split_by_story(problems, seed=0)
    assert sorted(map(id, (problem for split in splits.values() for problem in split))) == sorted(map(id, problems))
    assert all(60 <= len(splits[name]) < 66 for name in ("valid", "test"))
    for key in ("id", "text"):
        keys = [{getattr(problem, key) for problem in split} for split in splits.values()]
        assert sum(map(len, keys)) == len(set().union(*keys))
    assert splits == split_by_story(problems, seed=0)
    assert splits != split_by_story(problems, seed=1)


def present(data_folder, file):
    if not (data_folder / file).is_file():
        pytest.skip(f"{file} is not in the data folder")
    return data_folder / file


@pytest.mark.parametrize(
    ("name", "file", "sizes"),
    [
        ("math23k", "math23k/math23k_train.json", (21_162, 1000, 1000)),
        ("mawps-fold3", "cv_mawps/fold3/dev.csv", (1537, 0, 384)),
        ("svamp", "mawps-asdiv-a_svamp/dev.csv", (3138, 0, 1000)),
        ("draw1k", "draw1k/draw_dev.orig.jsonl", (600, 200, 200)),
        ("alg514-fold0", "alg514/questions.json", (412, 0, 102)),
        ("alg514-fold4", "alg514/questions.json", (408, 0, 106)),
        ("hmwp", "hmwp/hmwp.json", (3295, 1098, 1098)),
        ("asdiv", "asdiv/ASDiv.xml", (1844, 0, 461)),
        ("cmath", "cmath/cmath_dev.jsonl", (0, 0, 600)),
    ],
)
def test_public_splits(data_folder, name, file, sizes):
    present(data_folder, file)
    splits = load_dataset(name, words=False)
    assert (len(splits.train), len(splits.valid), len(splits.test)) == sizes


@pytest.mark.parametrize(
    ("file", "records", "agreeing"),
    [
        ("math23k/Math_23K_val.json", 1000, 999),
        ("math23k/test23k_processed.json", 1000, 1000),
        ("math23k/mwptoolkit/testset.json", 2317, 2317),
        ("ape210k/test.ape.json", 5000, 4998),
        ("draw1k/draw.json", 1000, 999),
        ("draw1k/draw_train.orig.jsonl", 600, 595),
        ("draw1k/draw_test.orig.jsonl", 200, 197),
        ("hmwp/hmwp.json", 5491, 5405),
        ("alg514/questions.json", 514, 504),
        ("mawps-asdiv-a_svamp/train.csv", 3138, 3127),
        ("mawps-asdiv-a_svamp/dev.csv", 1000, 1000),
        ("svamp/SVAMP.json", 1000, 999),
    ],
)
def test_public_labels_give_their_answers(data_folder, file, records, agreeing):
    report = check_problems(iter_problems(present(data_folder, file)))
    assert (report.records, report.gold_agree) == (records, agreeing)


def test_math23k_in_english_takes_the_split_and_the_answers_of_math23k(write, tmp_path, monkeypatch):
    monkeypatch.setenv("ESIB_FAST_DATA", str(tmp_path))
    write('["Add 1 and 1", "Add 2 and 2", "Add 3 and 3", "Add 4 and 4"]', "math23k-en/mwp.json")
    write('[["x = 1 + 1"], ["x = 2 + 2"], ["x = 3 + 3"], ["x = 4 + 4"]]', "math23k-en/eqs.json")
    write('{"id": "4", "original_text": "4加4是多少？", "ans": "8"}', "math23k/Math_23K_val.json")
    write('{"id": "2", "original_text": "2加2是多少？", "ans": "4"}', "math23k/math23k_test.json")
    splits = load_dataset("math23k-en")
    assert [problem.id for problem in splits.train] == ["1", "3"]
    assert [(problem.text, problem.answers) for problem in splits.valid + splits.test] == [
        ("Add 4 and 4", (8,)),
        ("Add 2 and 2", (4,)),
    ]


def test_gsm8k_by_name(data_folder):
    present(data_folder, "gsm8k/train.jsonl")
    splits = load_dataset("gsm8k")
    assert (splits.valid, sum(len(problem.answers) for problem in splits.test)) == ([], 1319)


def test_the_checksums_are_those_of_the_public_files(data_folder):
    assert [
        source.file for source in sources().values() if (data_folder / source.file).exists() and not is_intact(source)
    ] == []
