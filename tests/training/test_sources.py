"""Several files and data sets in one run."""

import json
from collections import Counter
from pathlib import Path

import pytest
from small_models import TINY
from small_runs import crashed_run, outcome, run

from esib_fast import InputError, Solver
from esib_fast.data import make_problem
from esib_fast.esib.model import Esib
from esib_fast.esib.recipe import EsibRecipe
from esib_fast.training.data.epochs import epoch_indices
from esib_fast.training.data.inputs import load_data
from esib_fast.training.data.sources import Inputs


def rows(verb, sign, numbers):
    return [{"text": f"{verb} {n} and 7.", "equation": f"{n}{sign}7"} for n in numbers]


SUMS, PRODUCTS = rows("Add", "+", range(10, 30)), rows("Multiply", "*", range(10, 20))


def write(name, records, encoding="utf-8"):
    Path(name).parent.mkdir(exist_ok=True)
    lines = ["text,equation", *(f"{record['text']},{record['equation']}" for record in records)]
    Path(name).write_text("\n".join(lines), encoding=encoding)


def load(train, valid=None, share=0.0, **options):
    return load_data(EsibRecipe(valid_share=share), Inputs(train=train, valid=valid, **options))


def texts(problems):
    return [problem["text"] if isinstance(problem, dict) else problem.text for problem in problems]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("a.csv", SUMS)
    write("more/b.csv", PRODUCTS)
    for split, numbers in {"train": range(10, 16), "valid": range(16, 18), "test": range(18, 21)}.items():
        write(f"set/{split}.csv", rows("Divide", "/", numbers))


def test_the_command_trains_on_every_source_by_its_weight_and_scores_each(cli, monkeypatch):
    seen, collate = Counter(), Esib.collate

    def counting(model, examples):
        seen.update(model.vocabulary.operators[one.target[0][0]] for one in examples if one.target and model.training)
        return collate(model, examples)

    monkeypatch.setattr(Esib, "collate", counting)
    settings = [f"--set={key}={value}" for key, value in (TINY | {"epochs": 2, "valid_share": 0.2}).items()]
    sources = ["--train", "a.csv", "--train", "more/b.csv", "--data", "set", "--weight", "b.csv=3", "--weight=set=0.5"]
    code, out, _ = cli("train", "esib-demo", "--out", "run", *sources, *settings)
    assert (code, seen) == (0, {"+": 2 * 16, "*": 2 * 3 * 8, "/": 2 * 3})

    results = json.loads(Path("run/results.json").read_text())
    found = {
        name: (own["training_problems"], own["weight"], own["valid"]["cn"]["problems"])
        for name, own in results["sources"].items()
    }
    assert found == {"set": (6, 0.5, 2), "a.csv": (16, 1, 4), "more/b.csv": (8, 3, 2)}
    assert (results["training_problems"], results["valid"]["cn"]["problems"]) == (30, 8)
    solver = Solver.from_pretrained("run", "cpu")
    assert results["sources"]["set"]["valid"]["cn"] == solver.evaluate("set/valid.csv")
    assert "valid of more/b.csv, cn: 2 problems" in out
    solver.save_pretrained("copy")
    assert "Trained on its author's own problems" in Path("copy/README.md").read_text()


def test_a_list_of_rows_is_one_source_and_a_list_of_sources_several():
    assert load(SUMS).sources["train"] == {"train": range(20)}
    assert load([make_problem("Add 1 and 2.", "1+2"), *SUMS]).sources["train"] == {"train": range(21)}
    assert load(SUMS, PRODUCTS).by_source("valid") == {}
    data = load([iter(PRODUCTS), Path("a.csv"), "./a.csv"], [rows("Add", "+", [1, 2]), "set"])
    assert data.sources["train"] == {"train[0]": range(10), "a.csv": range(10, 30)}
    assert texts(data.train) == texts(PRODUCTS + SUMS)
    assert data.by_source("valid") == {"valid[0]": range(2), "set": range(2, 4)}


def test_a_source_holds_out_the_same_problems_as_alone():
    both = load([SUMS, PRODUCTS], share=0.2)
    for own, indices in zip((SUMS, PRODUCTS), both.by_source("valid").values(), strict=True):
        assert texts(both.valid[index] for index in indices) == texts(load(own, share=0.2).valid) != []


def test_a_text_that_one_source_scores_is_not_trained_on_through_another(caplog):
    data = load([SUMS, SUMS[::-1], rows("Divide ", "/", range(15, 22))], share=0.2, data="set")
    assert not {one.text.replace(" ", "") for one in data.train} & {
        one.text.replace(" ", "") for one in data.valid + data.test
    }
    assert len(data.train) + len(data.valid) + len(data.left_out) == 20 + 20 + 7 + 6 + 2
    assert "its text is tested on in set" in {record.reason for record in data.left_out}
    assert "problems of train[2], as their texts are validated on in set" in caplog.text


def test_epochs_are_equally_long_and_a_fraction_takes_its_problems_in_turn():
    data, usable = load([SUMS, PRODUCTS], weights={"train[0]": 0.25, "train[1]": 2.5}), set(range(4, 30))
    epochs = [epoch_indices(data, usable, 1, epoch) for epoch in range(1, 5)]
    assert [len(epoch) for epoch in epochs] == [4 + 25] * 4
    assert Counter(index for epoch in epochs for index in epoch) == {i: 1 if i < 20 else 10 for i in usable}
    assert epoch_indices(data, usable, 1, 1) == epochs[0] != epoch_indices(data, usable, 2, 1)
    assert epoch_indices(load([SUMS, PRODUCTS]), usable, 1, 3) == sorted(usable)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ({"c.csv": 2}, "must name one source; the sources are a.csv, more/b.csv"),
        *(({"a.csv": weight}, "must be above 0 and at most") for weight in (0, -1, float("nan"), 1e9, "2")),
        ({"b.csv": 2, Path("more/b.csv"): 3}, "two weights, 2 and 3"),
        ([1, 2], "must be a dict"),
    ],
)
def test_a_bad_weight_is_refused(weights, message):
    with pytest.raises(InputError, match=message):
        load(["a.csv", "more/b.csv"], weights=weights)


def test_a_weighted_run_resumes_exactly_and_only_with_its_weights():
    options = {"train": ["a.csv", "more/b.csv"], "weights": {"a.csv": 0.5, "b.csv": 2}}
    run("esib", Path("whole"), **options)
    crashed_run("esib", Path("cut"), 5, **options)
    for other, listed in ({"a.csv": 0.5}, r"a.csv=0.5, more/b.csv=1"), (None, "all 1"):
        with pytest.raises(InputError, match=f"weights are a.csv=0.5, more/b.csv=2, not {listed}"):
            run("esib", Path("cut"), resume=True, **options | {"weights": other})
    run("esib", Path("cut"), resume=True, **options)
    assert outcome(Path("cut")) == outcome(Path("whole"))


def test_the_named_encoding_reads_every_file(cli):
    write("greek.csv", greek := rows("Πρόσθεσε", "+", [3]), "iso8859_7")
    write("valid.csv", valid := rows("Πρόσθεσε", "+", [4]), "iso8859_7")
    data = load("greek.csv", "valid.csv", encoding="iso8859_7")
    assert texts(data.train + data.valid) == texts(greek + valid)
    code, _, err = cli("train", "esib-demo", "--out", "run", "--train", "greek.csv", "--encoding", "utf-8")
    assert (code, "greek.csv" in err) == (2, True)
