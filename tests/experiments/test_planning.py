"""An experiment's rows, folds and intervals."""

import pytest

from esib_fast import InputError
from esib_fast.data import load_dataset, make_problem
from esib_fast.data.synthetic import synthetic_problems
from esib_fast.experiments.folds import plan_folds, unseen
from esib_fast.experiments.grids import plan_rows
from esib_fast.experiments.intervals import Estimate, difference, estimate
from esib_fast.recipes import load_recipe
from esib_fast.training.data.inputs import load_data
from esib_fast.training.data.sources import Inputs

ESIB, EPT = load_recipe("esib-quick"), load_recipe("ept-quick")


def near(value):
    return pytest.approx(value, abs=5e-4)


def folders(recipe, *grids):
    return [row.folder for row in plan_rows(recipe, grids, {})]


def test_named_grids_change_only_what_their_rows_say():
    assert folders(ESIB, "esib-ablations") == [
        *("base", "mutual_learning=false", "bottleneck=false"),
        *("bottleneck=false,mutual_learning=false", "distillation_weight=0.005"),
    ]
    assert folders(EPT, "ept-ablations") == ["rule=0", "rule=4", "base", "decoders=1"]
    assert folders(EPT, "ept-rules") == [*(f"rule={rule}" for rule in range(5)), "base"]


def test_grids_multiply_and_a_value_cannot_leave_the_folder():
    names = folders(load_recipe("esib-math23k"), "epochs=80,9", "clip_norm=0, 2")
    assert names == ["base", "clip_norm=2.0", "epochs=9", "clip_norm=2.0,epochs=9"]
    names = folders(ESIB, f"encoder=../a/b,.._a_b,{'x' * 300},{'x' * 301}")
    assert len(names) == 4
    assert all("/" not in name and len(name) < 200 for name in names)


@pytest.mark.parametrize(
    ("grids", "message"),
    [
        (["ablations"], "write KEY=a,b,c"),
        (["dropout=0.1,"], "write KEY=a,b,c"),
        (["dropuot=0,0.1"], "the nearest is 'dropout'"),
        (["dropout=0,2"], "below 1, not 2"),
        (["dropout=0.5,.50"], "are the same settings"),
        (["seed=1,2"], "use --seeds"),
        (["method=esib,ept"], "an experiment for each"),
        (["epochs=1,2"], "--set has fixed it"),
        (["esib-ablations", "bottleneck=true"], "esib-ablations already does"),
        (["ept-rules"], "does not suit"),
    ],
)
def test_a_bad_grid_is_refused(grids, message):
    with pytest.raises(InputError, match=message):
        plan_rows(ESIB, grids, {"epochs": 3})


def test_published_folds_are_used_where_there_are_any():
    assert [fold.inputs.data for fold in plan_folds(ESIB, Inputs(), 5)] == [
        [f"mawps-fold{index}"] for index in range(5)
    ]
    with pytest.raises(InputError, match="there are only mawps-fold0"):
        plan_folds(ESIB, Inputs(), 6)


def test_cut_folds_test_each_problem_once_and_keep_copies_together():
    problems = synthetic_problems(20)
    problems += [make_problem(one.text.replace(" ", "  "), "1 + 2", id=f"copy {one.id}") for one in problems]
    folds = plan_folds(load_recipe("esib-demo", {"valid_share": 0.2}), Inputs(train=problems), 3)
    assert sorted(one.id for fold in folds for one in fold.inputs.test) == sorted(one.id for one in problems)
    for fold in folds:
        (train,), test = fold.inputs.train, fold.inputs.test
        assert len(train) + len(test) == 40
        assert unseen(test, train) == test != []


def test_folds_of_several_sources_keep_each_source_and_its_weight():
    inputs = Inputs(["svamp", "mawps-fold0"], ["mine.csv"], weights={"mawps-fold0": 2, "mine.csv": 3})
    _, second = plan_folds(ESIB, inputs, 2)
    assert second.name == "svamp+mawps-fold1+own"
    assert second.inputs == Inputs(["svamp", "mawps-fold1"], ["mine.csv"], weights={"mawps-fold1": 2, "mine.csv": 3})

    problems = synthetic_problems(30)
    for fold in plan_folds(ESIB, Inputs(train=[problems[:20], problems[20:]], weights={"train[1]": 2.5}), 3):
        data = load_data(ESIB, fold.inputs)
        weights = {data.train[i].id: data.weights[name] for name, span in data.sources["train"].items() for i in span}
        assert weights == {one.id: 2.5 if one in problems[20:] else 1 for one in problems if one not in data.test}


def test_a_grid_may_be_a_file(tmp_path):
    file = tmp_path / "mine.toml"
    file.write_text('[rows]\nusual = {}\nlong = { epochs = 99 }\n"long, no dropout" = { epochs = 99, dropout = 0.0 }')
    rows = plan_rows(ESIB, [str(file)], {})
    assert [row.name for row in rows] == ["usual", "long", "long, no dropout"]
    assert [row.folder for row in rows] == ["base", "epochs=99", "dropout=0.0,epochs=99"]
    with pytest.raises(InputError, match="cannot vary dropout"):
        plan_rows(ESIB, [str(file)], {"dropout": 0.2})
    for content in "[rows]", "[rows]\nepochs = 3", "[row.long]\nepochs = 3", "rows = ":
        file.write_text(content)
        with pytest.raises(InputError, match=r"mine\.toml cannot be read"):
            plan_rows(ESIB, [str(file)], {})


def test_unseen_leaves_out_copies_and_twins():
    problems = [make_problem(text) for text in ("Add 3 and 4.", "Add 3 to 4.", "Add 3 and 5.", "add 3 and  four")]
    assert unseen(problems, problems[:1]) == problems[1:2]


def test_mawps_repeats_training_texts(data_folder):
    fold = load_dataset("mawps-fold0")
    assert (len(unseen(fold.test, fold.train)), len(fold.test)) == (192, 384)


def test_intervals_agree_with_the_tables():
    """t is 4.303 for two degrees of freedom and 12.706 for one; Wilson's interval of 8 in 10 is 0.490 to 0.943."""
    seeds, half = {("a", 1): 0.5, ("a", 2): 0.6, ("a", 3): 0.7}, 0.4303 / 3**0.5
    assert estimate(seeds, 10) == Estimate(near(0.6), near(0.6 - half), near(0.6 + half), "seeds", 3)
    folds = {("a", 1): 0.4, ("a", 2): 0.6, ("b", 1): 0.7}
    assert estimate(folds, 10) == Estimate(near(0.6), near(0.6 - 1.2706), near(0.6 + 1.2706), "folds", 2)
    assert estimate({("a", 1): 0.8}, 10) == Estimate(0.8, near(0.490), near(0.943), "problems", 10)


def test_differences_are_paired():
    first = {("a", 1): 0.2, ("b", 1): 0.8, ("c", 1): 0.5}
    paired = difference({("b", 1): 0.81, ("a", 1): 0.21, ("d", 1): 0.0}, first)
    assert paired == Estimate(near(0.01), near(0.01), near(0.01), "folds", 2)
    assert difference({("a", 1): 0.3}, first) == Estimate(near(0.1), None, None, None, 1)
    assert difference({("a", 2): 0.3}, first) is None
