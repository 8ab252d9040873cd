import random
from dataclasses import replace
from functools import partial
from itertools import cycle, islice

import pytest
from small_models import TINY
from small_runs import Crash, before_step, crash

from esib_fast import InputError, Solver, train
from esib_fast.data import Splits, iter_problems, make_problem
from esib_fast.data.sameness import fingerprint
from esib_fast.english import mixtures
from esib_fast.english.overlap import HeldOut
from esib_fast.recipes import load_recipe
from esib_fast.training.data.inputs import load_data
from esib_fast.training.data.sources import Inputs

HELD_OUT = "Joan found 70 seashells on the beach. She gave Sam 27 of them. How many seashells does she have now?"


@pytest.mark.parametrize(
    ("text", "is_held_out"),
    [
        (HELD_OUT, True),
        (HELD_OUT.upper(), True),
        ("Tom found 9 seashells on the beach. He gave Mary 4 of them. How many seashells does he have now?", True),
        ("On the beach Joan found 70 seashells and gave 27 to Sam. How many seashells are left?", True),
        ("On the beach Joan found 71 seashells and gave 27 to Sam. How many seashells are left?", False),
        ("A bus carries 70 people, and 27 get off. How many stay?", False),
        ("What is 15% of 80?", True),
        ("What is 25% of 60?", False),
    ],
)
def test_what_counts_as_a_rewording(text, is_held_out):
    assert (make_problem(text) in HeldOut(map(make_problem, [HELD_OUT, "What is 15% of 80?"]))) == is_held_out


def test_a_test_problem_of_one_source_is_removed_from_every_other():
    texts = {"train": [HELD_OUT.replace("Joan", "Sara"), "A bus carries 70 people, and 27 get off. How many stay?"]}

    def load(name, split):
        found = [HELD_OUT] if (name, split) == ("svamp", "test") else texts.get(split, [])
        return [replace(make_problem(text, "70-27"), answers=(43,)) for text in found]

    mixed = mixtures.Mixed(mixtures.Mixture("", {"other": 1}, (), ("svamp",)), load, words=True)
    assert [problem.text for problem in mixed.train("other")] == texts["train"][1:]


def test_the_real_splits_are_apart(data_folder):
    mixed = mixtures.MIXTURES["english"].load(words=True)
    sizes = {name: len(problems) for name, problems in mixed.test.items()}
    assert sizes == {"svamp": 1000, "mawps-fold0": 384, "asdiv": 444, "gsm8k": 1319}
    scored = {
        fingerprint(one.text).problem for split in (mixed.valid, mixed.test) for own in split.values() for one in own
    }
    for name in "mawps-fold0", "asdiv", "written":
        assert len(training := mixed.train(name)) > 900
        assert scored.isdisjoint(fingerprint(problem.text).problem for problem in training)
    sites = [{one.columns["Source"] for one in own} for own in (mixed.valid["asdiv"], mixed.train("asdiv"))]
    assert sites[0].isdisjoint(sites[1])


@pytest.fixture
def small(monkeypatch):
    """Each public data set is replaced by 20 problems a split, in words of their own."""

    def problems(name, split):
        rng = random.Random(f"{name} {split}")
        texts = (" ".join("".join(rng.choices("abcdefgh", k=6)) for _ in range(9)) for _ in range(20))
        found = (make_problem(f"{text} 3 and 4. How many?", "3+4") for text in texts)
        sites = cycle(["ck12", "other"])
        return [replace(one, id=one.text, answers=(7,), columns={"Source": next(sites)}) for one in found]

    monkeypatch.setattr(mixtures, "load_dataset", lambda name, words: Splits(partial(problems, name)))
    monkeypatch.setattr(mixtures.Mixed, "_read", lambda self, path: list(islice(iter_problems(path), 5)))
    monkeypatch.setattr(mixtures, "_GSM8K_VALIDATION", 5)


def test_a_weight_of_zero_leaves_a_source_out(small):
    recipe = load_recipe("esib-english", {"data": "english-open"})
    data = load_data(recipe, Inputs(weights={"allarith": 0, "written": 3}))
    assert "allarith" not in data.sources["train"]
    assert data.weights["written"] == 3
    with pytest.raises(InputError, match="gsm8k is given twice"):
        load_data(recipe, Inputs(data=["english-open", "gsm8k"]))


def test_a_run_goes_on_in_a_release_whose_mixture_has_other_sources(small, tmp_path, monkeypatch, caplog):
    settings = TINY | {"encoder": "scratch", "max_steps": 4, "max_length": 3}
    go = partial(train, "esib-english", tmp_path, settings=settings, device="cpu", resume=True, checkpoint_seconds=0)
    with monkeypatch.context() as earlier:
        earlier.setitem(mixtures.MIXTURES, "english", mixtures.Mixture("", {"math23k-en": 3}, ("twists",), ("svamp",)))
        earlier.setattr("esib_fast.training.outputs.manifest._code_checksum", lambda: "earlier")
        before_step(earlier, 3, crash)
        with pytest.raises(Crash):
            go()
    with pytest.raises(InputError, match="of another run"):
        go(data="english", train=[{"text": "Add 5 and 6.", "equation": "5+6"}])
    assert "written" in go()["sources"]
    assert "It goes on from its weights" in caplog.text


@pytest.mark.parametrize(("data", "is_open"), [("english", False), ("english-open", True)])
def test_the_card_lists_each_source_with_its_licence(small, tmp_path, data, is_open):
    settings = TINY | {"encoder": "scratch", "max_steps": 1, "max_length": 3, "data": data}
    train("esib-english", tmp_path / "run", settings=settings, device="cpu")
    Solver.from_pretrained(tmp_path / "run", "cpu").save_pretrained(tmp_path / "shared")
    Solver.from_pretrained(tmp_path / "shared", "cpu").save_pretrained(tmp_path / "again")
    card = (tmp_path / "again/README.md").read_text()
    rows = {row.split("`")[1]: row for row in card.splitlines() if row.startswith("| `")}
    assert all(words in rows["gsm8k"] for words in ("training (", "validation (5:", "test (20:", "MIT", "Cobbe"))
    assert "by a language model" in rows["written"]
    if is_open:
        assert "asdiv" not in rows
    else:
        assert "CC BY-NC 4.0" in rows["asdiv"]
