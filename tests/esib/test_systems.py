"""ESIB on systems of equations and on rewritten labels, from the label to a saved model's answers."""

import random

import pytest
import torch
from replay_runs import Steps, assert_same_losses, without_noise
from small_models import PROBLEMS, SYSTEMS, TINY, small_model
from small_runs import crashed_run, outcome, run

from esib_fast import InputError, Solver, train
from esib_fast.algebra import gold_agrees, parse_equations, solve_equations, to_infix
from esib_fast.data import load_dataset, make_problem, read_rows
from esib_fast.esib.labels import ARITHMETIC, trees_of
from esib_fast.esib.recipe import EsibRecipe
from esib_fast.evaluation.outcomes import judge
from esib_fast.evaluation.scores import score
from esib_fast.prediction import Candidate, Prediction, Refusal
from esib_fast.prediction.calibration import UNCALIBRATED
from esib_fast.saved.model import load_model, save_model
from esib_fast.solving.decoding import choose_decoding
from esib_fast.training.model.fine_tuning import widened_model

TWO_PARTS = [
    make_problem(
        f"Ada has {a} pens and Ben {b}. How many have both, and how many more has Ada?", f"s={a}+{b}; d={a}-{b}"
    )
    for a, b in [(20, 4), (31, 7), (18, 2), (45, 15), (12, 10), (100, 50), (9, 3), (64, 8)]
]
COMBINATIONS = {
    "two decoders": (PROBLEMS, {"rule": 3}),
    "one decoder, two labels": (PROBLEMS, {"rule": 3, "decoders": 1}),
    "systems": ([*SYSTEMS, *PROBLEMS[:24]], {}),
    "systems, two decoders": (SYSTEMS * 2, {"rule": 5}),
}


def written(problem, **settings):
    """Each label as the decoder's symbols spell it."""
    trees = trees_of(problem, EsibRecipe(**settings))
    vocabulary = ARITHMETIC.widened([trees], 1, 9)
    labels = (vocabulary.equations(vocabulary.target(tree, problem.values)) for tree in trees)
    return ["; ".join(to_infix(equation, problem.values) for equation in label) for label in labels]


@pytest.mark.parametrize(
    ("rule", "second"),
    [(1, "x - y = 4; x + y = 20"), (3, "x + y = 20; y - x = 4"), (5, "x = (20 + 4) / (1 + 1); y = (20 - 4) / (1 + 1)")],
)
def test_a_rule_rewrites_a_system(rule, second):
    assert written(SYSTEMS[0], rule=rule) == ["x + y = 20; x - y = 4", second]


def test_the_standard_order_does_not_undo_rule_3():
    assert written(make_problem("Add 8 to 5, times 2.", "2*(5+8)"), rule=3) == ["x = (8 + 5) * 2", "x = 2 * (5 + 8)"]


def test_nor_does_it_undo_the_output_of_the_augment_command():
    row = {"text": "Add 8 to 5.", "equations": ["x = 8 + 5"], "rule": 3, "augmented": ["x = 5 + 8"], "applied": True}
    assert written(read_rows([row])[0]) == ["x = 5 + 8"]


@pytest.mark.parametrize("label", ["8+5; 8-5", "8+5=13\n8-5=3", "8 + 5 = 13 pens; 8 - 5", "both = 8+5; more = 8-5"])
def test_a_question_in_two_parts_has_two_equations(label):
    assert written(make_problem("Ada has 8 pens, Ben 5. In all? More?", label, "13; 3")) == ["x = 8 + 5; y = 8 - 5"]


@pytest.mark.parametrize("rule", range(1, 6))
@pytest.mark.parametrize("label", ["8+5; (8+5)*3", "pens = 8+5; cost = pens*3"])
def test_no_rule_exchanges_the_answers_of_two_parts(rule, label):
    problem = make_problem("Ada buys 8 pens and 5 more, at 3 cents each. How many, and for how much?", label, "13; 39")
    assert list(solve_equations(parse_equations(written(problem, rule=rule)[1])).answers) == [13, 39]


def test_an_equation_in_the_learnt_order_counts_as_the_gold_one():
    problem, prediction = make_problem("What is 8 plus 5?", "5+8"), Prediction(parse_equations("x = 8 + 5"), 0.0)
    ranking = [Candidate(prediction, solve_equations(prediction.equations), 1.0)]
    for order in False, True:
        decoding = choose_decoding(small_model(standard_order=order), "paper")
        assert score(judge([problem], [ranking], decoding), decoding, UNCALIBRATED).equation_accuracy == order


def test_rule_2_exchanges_the_unknowns_symbols():
    model = small_model(SYSTEMS, rule=2)
    x, y = model.vocabulary.system_symbols["unknowns"]
    gold, rewritten = model.examples(SYSTEMS[:1], True)[0].target
    assert rewritten == [{x: y, y: x}.get(symbol, symbol) for symbol in gold] != gold


def test_a_model_has_only_the_signs_and_unknowns_that_its_labels_use():
    for problems, signs, count in (PROBLEMS, "", 0), (SYSTEMS[1:3], "=", 1), (SYSTEMS, "=;", 2):
        model = small_model(problems)
        assert ("".join(model.vocabulary.operators), len(model.vocabulary.unknown_places)) == ("+-*/^" + signs, count)
        assert model.writes_systems == bool(signs)


@pytest.mark.parametrize("name", ["draw1k", "hmwp"])
def test_the_trees_of_public_systems_give_their_answers(data_folder, name):
    problems = [one for one in load_dataset(name).valid[:200] if not one.error]
    labelled = [(one, trees_of(one, EsibRecipe(rule=4))) for one in problems]
    vocabulary = ARITHMETIC.widened([trees for _, trees in labelled], 1, 200)
    right = [pair for pair in labelled if gold_agrees(pair[0].equations, pair[0].values, pair[0].answers)]
    assert len(right) > 180
    for problem, trees in right:
        for tree in trees:
            symbols = [one[0] if isinstance(one, tuple) else one for one in vocabulary.target(tree, problem.values)]
            assert gold_agrees(vocabulary.equations(symbols), problem.values, problem.answers), problem.id


def test_a_second_label_that_cannot_be_written_gives_way_to_the_gold_one():
    model = small_model(SYSTEMS, rule=5, max_training_symbols=11)
    gold, rewritten = model.examples(SYSTEMS[:1], True)[0].target
    assert gold == rewritten


def test_one_decoder_sees_both_labels_in_an_epoch():
    model = small_model(rule=3, decoders=1)
    batches = model.batches(model.examples(PROBLEMS, True), random.Random(0))
    assert sum(map(len, batches)) == 2 * len(PROBLEMS)
    assert {len(example.target) for batch in batches for example in batch} == {1}


def test_a_second_decoder_leaves_the_keys_of_the_first():
    plain, both = (set(small_model(rule=rule).state_dict()) for rule in (0, 3))
    assert both - plain == {key.replace(".decoder.", ".second_decoder.") for key in plain} - plain != set()


def test_fine_tuning_adds_unknowns_and_constants_after_all_that_a_model_has(tmp_path):
    more = [make_problem("Three numbers make 9 and 4. Which?", "a+b+c=9; a=77*b; c=4", words=False)]
    model = small_model()
    for problems in SYSTEMS, more:
        before, model = model, widened_model(model, model.recipe, problems)
        assert model.vocabulary.leaves[: len(before.vocabulary.leaves)] == before.vocabulary.leaves
        assert not any(isinstance(example, Refusal) for example in model.examples(problems, True))
    save_model(model, tmp_path)
    assert load_model(tmp_path).vocabulary.leaves == model.vocabulary.leaves
    save_model(model, tmp_path, entries={"unknown_places": [0, 0, 99]})
    with pytest.raises(InputError, match="the unknowns cannot have the places"):
        load_model(tmp_path)


@pytest.mark.parametrize("name", COMBINATIONS)
def test_replay_gives_the_eager_losses(monkeypatch, name):
    problems, settings = COMBINATIONS[name]
    model = small_model(problems, distillation_weight=0.1, batch_size=7, replay="on", **settings).train()
    batches = model.batches(model.examples(problems, True), random.Random(0))[:6]
    without_noise(monkeypatch)
    eager, replayed = Steps(model, 6), Steps(model, 6, batches)
    assert_same_losses(replayed.take(batches), eager.take(batches), 1e-3)
    assert replayed.stats.replayed_steps == 6


@pytest.mark.parametrize("name", COMBINATIONS)
def test_a_resumed_run_is_the_unbroken_one(tmp_path, name):
    problems, settings = COMBINATIONS[name]
    data = {"train": problems, "valid": TWO_PARTS[:3], "test": None}
    run("esib", tmp_path / "whole", settings, **data)
    crashed_run("esib", tmp_path / "cut", 8, settings, **data)
    run("esib", tmp_path / "cut", settings, resume=True, **data)
    assert outcome(tmp_path / "cut") == outcome(tmp_path / "whole")


def test_one_saved_model_writes_expressions_systems_and_two_answers(tmp_path):
    sums = [make_problem(f"What is {a} times {a + 3}?", f"{a}*{a + 3}") for a in range(2, 10)]
    settings = TINY | {"hidden_size": 32, "rule": 1, "epochs": 25, "batch_size": 8, "learning_rate": 0.01}
    settings |= {"encoder_learning_rate": 0.005, "mutual_learning": False, "bottleneck": False}
    train("esib-demo", tmp_path, train=[*SYSTEMS, *TWO_PARTS, *sums], settings=settings, device="cpu")
    texts = {
        "What is 11 times 13?": [143],
        "Two numbers add up to 50 and differ by 10. Find them.": [30, 20],
        "Ada has 70 pens and Ben 6. How many have both, and how many more has Ada?": [76, 64],
        "A number plus 5 is 17. What is it?": [12],
    }
    solver = Solver.from_pretrained(tmp_path, "cpu")
    assert [list(one.answers) for one in solver.solve(list(texts), steps=True)] == list(texts.values())
    batch = solver.model.collate(solver.model.examples(SYSTEMS[:1], False))
    with torch.no_grad():
        first, second = (own[0][0].equations for own in solver.model.hypotheses(batch, "cn", 3, 1))
    assert ["+" in to_infix(label[0]) for label in (first, second)] == [True, False]
