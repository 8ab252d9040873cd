"""What is scored is not trained or calibrated on, what is called unseen is, and no wrong label is learnt."""

import json
import random
from collections import Counter
from dataclasses import replace

import pytest
from small_models import PROBLEMS, TINY, small_model

from esib_fast import InputError, train
from esib_fast.algebra import Result, Status
from esib_fast.data import load_dataset, make_problem
from esib_fast.data.sameness import fingerprint
from esib_fast.esib.recipe import EsibRecipe
from esib_fast.experiments.folds import plan_folds, unseen
from esib_fast.saved.model import load_model
from esib_fast.training.data.epochs import Epochs
from esib_fast.training.data.inputs import load_data
from esib_fast.training.data.labels import contradiction
from esib_fast.training.data.sources import Inputs

THINGS = [first + second for first in "bcdfg" for second in ("ats", "ins", "ogs", "ums")]


def worksheet(things=THINGS, numbers=range(10, 20)):
    return [
        make_problem(f"Tom has {n} {thing} and gets 7. How many now?", f"{n}+7", id=f"{thing} {n}")
        for thing in things
        for n in numbers
    ]


def copies(problems):
    return [make_problem(one.text.lower().replace("7.", "seven ,"), "1+1", id=one.id) for one in problems]


def load(share=0.0, **inputs):
    return load_data(EsibRecipe(valid_share=share), Inputs(**inputs))


def ids(problems):
    return {problem.id for problem in problems}


def things(problems):
    return {problem.id.split()[0] for problem in problems}


def write(path, problems):
    path.parent.mkdir(exist_ok=True)
    rows = ({"id": one.id, "text": one.text, "equation": f"{one.values[0]}+7"} for one in problems)
    path.write_text("\n".join(map(json.dumps, rows)))
    return path


def tiny_run(folder, **options):
    results = train("esib-demo", folder, settings=TINY | {"max_steps": 1, "max_length": 3}, device="cpu", **options)
    lines = (folder / "predictions.jsonl").read_text().splitlines()
    return results, [json.loads(line)["seen_in_training"] for line in lines]


@pytest.mark.parametrize("split", ["valid", "test"])
def test_copies_of_scored_problems_leave_a_single_source(split, caplog):
    problems = worksheet()
    data = load(train=problems, **{split: copies(problems[:3])})
    assert data.train == problems[3:]
    assert ids(data.left_out) == ids(problems[:3])
    assert "Left out 3 training problems of train" in caplog.text


def test_test_problems_leave_validation():
    problems = worksheet()
    data = load(train=problems[5:], valid=problems[:5], test=copies(problems[3:7]))
    assert (data.valid, data.train) == (problems[:3], problems[7:])
    assert Counter("not validated on" in one.reason for one in data.left_out) == {True: 2, False: 2}
    assert len(load(0.1, train=problems, valid=problems[:10], test=problems[:10]).valid) == 20


def test_an_error_says_why_nothing_is_left(tmp_path):
    path = write(tmp_path / "mine.jsonl", worksheet())
    with pytest.raises(InputError, match=r"no problem is left to train on.*200 .* tested on in .*mine.jsonl"):
        load(train=path, test=path)
    begun_earlier = load_data(EsibRecipe(), Inputs(train=path, test=path), hold_out=lambda _: [])
    assert (len(begun_earlier.train), begun_earlier.left_out) == (200, [])


def test_a_folder_gives_each_option_its_own_split(tmp_path):
    parts = {"train": worksheet(THINGS[:2]), "valid": worksheet(THINGS[2:3]), "test": worksheet(THINGS[3:4])}
    for split, problems in parts.items():
        write(tmp_path / f"{split}.jsonl", problems)
    assert ids(load(train=tmp_path).train) == ids(parts["train"])
    data = load(train=tmp_path, valid=tmp_path, test=tmp_path)
    assert [ids(getattr(data, split)) for split in parts] == [*map(ids, parts.values())]

    write(tmp_path / "train.jsonl", parts["train"] + parts["test"])
    assert ids(load(data=tmp_path).left_out) == ids(parts["test"])


def test_only_a_published_split_keeps_its_copies(data_folder):
    def shared(first, second):
        texts = {fingerprint(problem.text).problem for problem in first}
        return sum(fingerprint(problem.text).problem in texts for problem in second)

    fold = load(0.1, data="mawps-fold0")
    assert shared(fold.train, fold.test) > 50
    assert shared(fold.valid, fold.test) == shared(fold.valid, fold.train) == 0 < len(fold.valid)
    own = load(data="mawps-fold0", test=load_dataset("mawps-fold0").test)
    assert shared(own.train, own.test) == 0
    ours = load(data="hmwp")
    assert shared(ours.train, ours.test) == shared(ours.train, ours.valid) == shared(ours.valid, ours.test) == 0
    assert len(ours.test) == 1098
    both = load(data=["svamp", "asdiv"])
    assert shared(both.train, load_dataset("asdiv").test) == 0


@pytest.mark.parametrize("sources", [1, 2])
def test_validation_takes_whole_wordings(sources):
    data = load(0.2, train=[worksheet(numbers=range(first, first + 10)) for first in (10, 30)[:sources]])
    assert (len(data.valid), data.left_out) == (40 * sources, [])
    assert things(data.valid).isdisjoint(things(data.train))


def test_a_large_wording_is_not_taken_for_a_small_share():
    data = load(0.05, train=worksheet(THINGS[:1], range(10, 110)) + worksheet(THINGS[1:], [10]))
    assert (len(data.valid), len(unseen(data.valid, data.train))) == (5, 5)


def test_too_few_wordings_are_split_and_not_called_unseen(caplog):
    data = load(0.2, train=worksheet(THINGS[:2]) + copies(worksheet(THINGS[:2])))
    assert (len(data.valid), unseen(data.valid, data.train)) == (8, [])
    assert ids(data.valid).isdisjoint(ids(data.train))
    assert "too few wordings" in caplog.text


def test_problems_without_twins_are_split_as_in_earlier_releases():
    problems = worksheet(numbers=[10])
    assert ids(load(0.25, train=problems).valid) == ids(random.Random(0).sample(problems, 5))


@pytest.mark.parametrize(("count", "is_by_wording"), [(20, True), (2, False)])
def test_folds_take_whole_wordings_if_there_are_enough(count, is_by_wording):
    problems = worksheet(THINGS[:count])
    for fold in plan_folds(EsibRecipe(), Inputs(train=problems), 4):
        data = load_data(EsibRecipe(), fold.inputs)
        assert 4 * len(data.test) == len(problems)
        assert unseen(data.test, data.train) == (data.test if is_by_wording else [])


def test_a_twin_is_seen_and_after_fine_tuning_nothing_is_known_to_be_unseen(tmp_path):
    test = worksheet(THINGS[:3], [99])
    results, seen = tiny_run(tmp_path / "first", train=worksheet(THINGS[:1]), test=test)
    assert (seen, results["unseen"]["cn"]["problems"]) == ([True, False, False], 2)
    results, seen = tiny_run(tmp_path / "next", train=worksheet(THINGS[1:2]), test=test, start_from=tmp_path / "first")
    assert (seen, results["seen_unknown"], "unseen" in results) == ([None, True, None], True, False)


@pytest.mark.parametrize(
    ("text", "is_used"),
    [
        ("Tom has 99 bats and gets 7. How many now?", False),
        ("Tom has 98 bins and gets 7. How many now?", False),
        ("Tom has 98 bats and gets 7. How many now?", True),
    ],
)
def test_an_augmentation_may_not_bring_a_scored_problem_or_an_unseen_wording(text, is_used):
    data, model = load(train=worksheet(["bats"]), test=worksheet(["bats", "bins"], [99])), small_model()
    epochs = Epochs(model, data, lambda *_: make_problem(text, text[8:10] + "+7"))
    originals = set(map(id, epochs.examples.values()))
    assert {id(example) not in originals for batch in epochs.batches(1) for example in batch} == {is_used}


def test_the_output_of_augment_does_not_bring_scored_problems_back(cli, tmp_path):
    path = write(tmp_path / "mine.jsonl", worksheet())
    (augmented := tmp_path / "more.jsonl").write_text(cli("augment", path, "--rule", 1)[1])
    data = load(0.2, train=[path, augmented], test=worksheet()[:5])
    assert len(data.train) + len(data.valid) == 2 * 195
    assert ids(data.train).isdisjoint(ids(data.valid + data.test))


def test_a_fixed_number_of_steps_makes_no_empty_batch():
    epochs = Epochs(small_model(), load(train=PROBLEMS[:3]), None, steps=5)
    assert [len(batch) for epoch in (1, 2) for batch in epochs.batches(epoch)] == [1] * 10


def test_a_label_that_contradicts_its_answer_is_left_out_before_the_constants_are_chosen(tmp_path, caplog):
    wrong = [make_problem(f"{n} pupils take buses. How many?", f"{n}/40", 4, id="bus") for n in range(130, 155)]
    results, _ = tiny_run(tmp_path, train=wrong + worksheet(THINGS[:3]), test=PROBLEMS[:1])
    assert (results["training_problems"], len(results["left_out"])) == (30, 25)
    assert results["left_out"][0]["reason"].endswith("the equation gives 3.25, but the answer is 4")
    assert "25 training problems of train, as their labels contradict" in caplog.text
    assert 40 not in load_model(tmp_path).vocabulary.constants


@pytest.mark.parametrize(
    ("equation", "answer", "is_wrong"),
    [
        ("130/40", "3", True),
        ("199/40", "5", True),
        ("2024+2", "2024", True),
        ("100/3", "33.43", True),
        ("x+y=9; x-y=1", "54", True),
        ("x+1=x", "3", True),
        ("x+(x+1)+(x+2)=27", "5; 6; 7", True),
        ("100/3", "33.33", False),
        ("100/3", "33.3", False),
        ("8*3", "24.0002400024", False),
        ("1/4", "25%", False),
        ("100/4", "25%", False),
        ("x*x=9", "3", False),
        ("x+y=9; x-y=1", "4", False),
        ("x+(x+1)+(x+2)=24", "7; 8; 9", False),
        ("y*(1+x)^2=1.21*y", "0.1", False),
        ("130/40", None, False),
    ],
)
def test_what_contradicts_an_answer(equation, answer, is_wrong):
    problem = make_problem("Some 3 and 4.", equation, answer)
    assert (problem.error, bool(contradiction(problem))) == (None, is_wrong)


def test_a_time_out_is_no_contradiction(monkeypatch):
    monkeypatch.setattr("esib_fast.training.data.labels.solve_equations", lambda *_: Result(Status.TIMEOUT))
    assert contradiction(replace(PROBLEMS[0], answers=(1,))) is None
