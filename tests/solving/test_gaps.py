"""A model that has learnt to say that a text cannot be answered."""

import json
import math
import random
from collections import Counter
from dataclasses import replace
from pathlib import Path

import msgspec
import pytest
from small_models import PROBLEMS, small_model

from esib_fast import InputError, Solver, train
from esib_fast.algebra import gold_agrees, parse_equations, solve_equations, to_infix
from esib_fast.algebra.gaps import GAPS, MISSING, UNASKED, gap_of
from esib_fast.data import make_problem, reread
from esib_fast.data.augment import AUGMENTATIONS, augmenter
from esib_fast.data.augment.sentences import _DISTRACTORS, _asides
from esib_fast.data.check import check_problems
from esib_fast.data.synthetic import synthetic_problems
from esib_fast.esib.labels import Vocabulary
from esib_fast.prediction import Prediction, Refusal
from esib_fast.recipes import load_recipe
from esib_fast.report.mistakes import sort_mistakes
from esib_fast.saved.predictions import PredictionLine
from esib_fast.solving.gaps import given_a_request, heeding_gaps
from esib_fast.solving.strategies import paper, pooled
from esib_fast.training.model.fine_tuning import inherited_recipe, widened_model

STORY = "Tom has 15 boxes. Each box holds 8 pears. He owns 23 hats. How many pears does Tom have?"


@pytest.mark.parametrize(
    ("label", "gap"),
    [
        *(("missing", MISSING), ("y = 3 * missing - 4", MISSING), ("x = unasked", UNASKED)),
        *(("missing + 3 = 7", None), ("missing = 7 - 3", None), ("x = missing + x / 2", None), ("x = y + 1", None)),
        ("x = missing + 1; missing = 4", None),
    ],
)
def test_only_a_label_without_an_answer_has_a_gap(label, gap):
    assert gap_of(make_problem("Add 3, 4 and 7.", label).equations) == gap


def test_a_spoilt_problem_keeps_its_answer_only_if_it_keeps_its_facts():
    problem, kinds = make_problem(STORY, "15*8", 120), Counter()
    for seed in range(300):
        new = AUGMENTATIONS["unanswerable"](problem, random.Random(seed))
        assert reread(new, True).quantities == new.quantities, new.text
        is_whole = all(words in new.text for words in ("has 15 boxes", "holds 8 pears", "many pears does Tom have"))
        assert is_whole == (gap_of(new.equations) is None) == bool(new.answers), new.text
        kinds[to_infix(new.equations[0], new.values), new.text == STORY] += 1
    labels = "15 * 8", "missing * 8", "15 * missing", "missing", "unasked"
    assert all(kinds[f"x = {label}", False] > 5 for label in labels), kinds


def test_an_aside_adds_one_number_and_is_none_of_the_distractors():
    problem = make_problem(STORY, "15*8", 120)
    changed = [AUGMENTATIONS["aside"](problem, random.Random(seed)) for seed in range(400)]
    assert len({one.text for one in changed}) > 200
    for new in (one for one in changed if one is not problem):
        assert (len(new.quantities), reread(new, True).quantities) == (4, new.quantities), new.text
        assert gold_agrees(new.equations, new.values, (120,))
    subjects = {ties.split()[0] for _, ties in _DISTRACTORS} - {"train", "farm", "neighbour"}
    assert not [line for line in _asides() if subjects & set(line.lower().split())]


def test_an_augmentation_may_have_its_own_chance():
    problem, rng = make_problem(STORY, "15*8"), random.Random(0)
    changed = sum(augmenter("names: 0.1, numbers:0")(problem, rng) is not problem for _ in range(1000))
    assert 70 < changed < 130
    for wrong in "names:2", "names:often", "names:":
        with pytest.raises(InputError, match="between 0 and 1"):
            augmenter(wrong)


@pytest.mark.parametrize("rank", [paper, pooled])
def test_gaps_refuse_by_their_summed_probability(rank):
    def ranked(answer, gaps, guess=False):
        beam = [Prediction(parse_equations("x = 3 + 4"), math.log(answer))]
        beam += [Prediction((), math.log(one), fault="why", is_gap=True) for one in gaps]
        beams = [sorted(beam, key=lambda one: -one.score)]
        return heeding_gaps(beams, rank(beams, solve_equations, load_recipe("esib-demo")), guess)

    assert ranked(0.25, [0.36, 0.36]) == Refusal("why")
    (guessed,), (doubted,), (sure,) = ranked(0.1, [0.9], True), ranked(0.3, [0.4]), ranked(0.99, [0.01])
    assert (guessed.result.answers, guessed.prediction.doubt) == ((7,), "why")
    assert (doubted.result.answers, doubted.signs) == ((7,), {"gap": pytest.approx(0.4)})
    assert not sure.signs


@pytest.mark.parametrize(
    ("text", "chances"),
    [("Add 3 and 4.", [0.8]), ("Tom has 3 pens and 4 cups.", [0.9, 0.08]), ("Tom has 3 and 4. How many", [0.9, 0.08])],
)
def test_a_bare_order_is_not_taken_for_a_story_without_its_question(text, chances):
    gap = Prediction((), math.log(0.9), fault=GAPS[UNASKED], is_gap=True)
    (beam,) = given_a_request(make_problem(text), [[gap, Prediction(parse_equations("3 + 4"), math.log(0.08))]])
    assert [math.exp(one.score) for one in beam] == pytest.approx(chances)


def test_a_model_gains_gaps_by_fine_tuning_and_does_not_unlearn_them():
    old = small_model()
    recipe = replace(old.recipe, augment="unanswerable:0.2")
    new = widened_model(old, recipe, [make_problem("Two add to 9 and differ by 1.", "x + y = 9; x - y = 1.5")])
    newer = widened_model(new, recipe, [*PROBLEMS, make_problem("Add 3.", "x = 3 + 77")])
    assert (old.writes_gaps, new.writes_gaps) == (False, True)
    assert newer.vocabulary.leaves[: len(new.vocabulary.leaves)] == new.vocabulary.leaves
    assert new.vocabulary.leaves[-2:] == (MISSING, UNASKED)
    assert inherited_recipe(replace(recipe, augment="names"), recipe, ()).augment == "names,unanswerable:0.2"
    for places in {"missing": 99}, {"absent": 0}, {"missing": 0, "unasked": 0}:
        with pytest.raises(ValueError, match="the gaps cannot be"):
            Vocabulary.restore(old.describe() | {"gap_places": places})


def test_a_model_that_has_not_learnt_to_refuse_keeps_its_rules_when_it_is_fine_tuned():
    english, plain = load_recipe("esib-english"), load_recipe("esib-quick")
    kept = [inherited_recipe(*pair, ()) for pair in [(english, plain), (plain, english)]]
    assert [(one.require_question, one.right_branching) for one in kept] == [(True, False), (False, True)]


def test_a_rule_leaves_a_gap_alone(cli, tmp_path):
    (tmp_path / "rows.csv").write_text("text,equation\nTom eats 3 of his pears. How many are left?,x = missing - 3\n")
    assert json.loads(cli("augment", tmp_path / "rows.csv", "--rule", "2")[1])["augmented"] == ["x = missing - 3"]


def test_an_answer_to_an_unanswerable_problem_is_wrong_and_is_reported(tmp_path):
    solver = Solver.from_pretrained(Path(__file__).parents[1] / "saved" / "esib", "cpu")
    rows = [{"text": "Ada has 31 pears and gives 4 away. How many plums are left?", "equation": "missing"}]
    scores = solver.evaluate(rows, predictions=tmp_path / "lines.jsonl")
    assert (scores["answer_accuracy"], scores["without_answer"]) == (0, 0)
    line = msgspec.json.decode((tmp_path / "lines.jsonl").read_bytes(), type=PredictionLine)
    mistakes = sort_mistakes([[line]])
    assert (len(mistakes.sure) + len(mistakes.unsure), mistakes.unjudged) == (1, [])


def test_a_model_learns_to_refuse(tmp_path):
    settings = {"augment": "unanswerable:0.3", "require_question": False, "mutual_learning": False, "epochs": 8}
    settings |= {"bottleneck": False, "encoder_width": 48, "hidden_size": 48, "encoder_layers": 1, "batch_size": 16}
    problems, rng = synthetic_problems(1000), random.Random(0)
    train("esib-demo", tmp_path / "run", train=problems[100:], settings=settings, device="cpu")
    solver = Solver.from_pretrained(tmp_path / "run", "cpu")
    spoilt = [AUGMENTATIONS["unanswerable"](one, rng) for one in problems[:100]]
    spoilt = [one for one in spoilt if gap_of(one.equations)]
    assert check_problems(spoilt).issues == []
    scores = solver.evaluate(spoilt)
    assert scores["answer_accuracy"] == scores["refused"] / len(spoilt) > 0.5
    assert scores["without_answer"] == 0
    assert solver.evaluate(problems[:100])["refused"] < 25
    texts = [one.text for one in spoilt]
    pairs = [pair for pair in zip(solver.solve(texts), solver.solve(texts, guess=True), strict=True) if pair[0].error]
    assert {refused.error for refused, _ in pairs} <= set(GAPS.values())
    assert any(guessed.answers for _, guessed in pairs)
    assert all(guessed.error or (guessed.unsure and refused.error in guessed.doubts) for refused, guessed in pairs)
