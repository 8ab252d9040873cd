import json
import math
import random
from dataclasses import replace

import pytest
from small_models import PROBLEMS, TINY, retold, small_model

from esib_fast import Solver, train
from esib_fast.algebra import bind_slots, parse_equations, solve_equations
from esib_fast.data import make_problem
from esib_fast.english.questions import asks_for_a_count
from esib_fast.evaluation.calibration import fit_curve
from esib_fast.prediction import Candidate, Prediction
from esib_fast.solving.checks import checked, doubts

APPLES = "Tom has 12 apples. He gives 5 apples to Mary. How many apples does he have left?"


def test_a_count_is_of_things_that_come_whole():
    assert asks_for_a_count("How many buses are needed for 3 hours?")
    assert not any(map(asks_for_a_count, ["How many hours is that?", "How much is it?", "How many cars per day?"]))


def candidates(problem, probabilities):
    labels = {bind_slots(parse_equations(text), problem.values): one for text, one in probabilities.items()}
    return [
        Candidate(Prediction(label, math.log(one)), solve_equations(label, problem.values), one)
        for label, one in labels.items()
    ]


@pytest.mark.parametrize(
    ("equation", "signs"),
    [
        ("12-5", set()),
        ("5-12", {"negative"}),
        ("12/5", {"fractional"}),
        ("12+1", {"unused"}),
        ("12-5-5", {"reused"}),
        ("x=12+5; y=12-5", set()),
    ],
)
def test_the_signs_of_an_answer(equation, signs):
    problem = make_problem(APPLES)
    (found,) = checked(problem, candidates(problem, {equation: 0.9}))
    assert found.signs.keys() == signs


@pytest.mark.parametrize("spaces", ["", " "])
@pytest.mark.parametrize(
    ("question", "equation", "signs"),
    [
        ("还剩多少个", "12+5-2", set()),
        ("每人分多少个", "12/5*2", {"fractional"}),
        ("每人要多少个小时", "12/5*2", {"uneven"}),
        ("每人付多少块钱", "12/5*2", {"uneven"}),
        ("每人付几块", "12/5*2", {"uneven"}),
        ("几个同学合买，每人付多少元", "12/5*2", {"uneven"}),
        ("每人分多少千克", "12/(5+2)", {"endless"}),
        ("占几分之几", "(5+2)/12", set()),
        ("还剩多少个", "12-5*2", {"given"}),
    ],
)
def test_the_signs_of_a_chinese_answer_however_its_text_is_cut(spaces, question, equation, signs):
    story = "小明 有 12 个 苹果 ， 5 个 朋友 和 2 个 妹妹 " + "， 大家 都 想 吃 " * 8
    problem = make_problem(spaces.join([*story.split(), "，", *question, "？"]))
    (found,) = checked(problem, candidates(problem, {equation: 0.9}))
    assert found.signs.keys() == signs
    assert (found.probability < 0.9) == bool(signs) == bool(doubts(problem, found))


def test_an_english_answer_may_be_a_decimal_or_a_number_of_its_text():
    problem = make_problem("A rope of 10 m is cut at 4 places. How long is a piece?")
    for one in checked(problem, candidates(problem, {"10/4": 0.4, "10*4/4": 0.4})):
        assert (one.probability, one.signs.keys() - {"reused"}) == (0.4, set())


def test_a_doubt_names_its_numbers():
    problem = make_problem("Tom shares twelve apples among 5 boys and 2 dogs. How many apples does each boy get?")
    (found,) = checked(problem, candidates(problem, {"5/2/2": 0.9}))
    told = ["a count is not whole: 1.25", "a number is not used: twelve", "a number is used twice: 2"]
    assert doubts(problem, found) == told


def test_an_implausible_answer_gives_way_but_is_not_ruled_out():
    problem = make_problem(APPLES)
    for likelier, best in (0.7, 7), (0.99, -7):
        found = checked(problem, candidates(problem, {"5-12": likelier, "12-5": 1 - likelier}))
        assert found[0].result.answers == (best,)


@pytest.mark.parametrize(
    ("text", "right", "rival"),
    [
        ("7个苹果平均分给2个人，每人分到多少个？", "7/2", "7*2"),
        ("小明每天喝1.5瓶牛奶，3天喝多少瓶？", "1.5*3", "3/1.5"),
        ("4支笔一共10块钱，每支笔多少块？", "10/4", "10-4"),
        ("气温是3度，下降了8度，现在是多少度？", "3-8", "3+8"),
        ("小明有8个苹果，吃了4个，还剩多少个？", "8-4", "8+4"),
    ],
)
def test_a_chinese_answer_gives_way_only_if_the_model_is_in_doubt(text, right, rival):
    """A model that was trained with smoothing gives a rival about 0.01, however sure it is."""
    problem = make_problem(text)
    for own, other, winner in (1.0, 0.02, right), (0.97, 0.02, right), (0.5, 0.4, rival):
        first, _ = checked(problem, candidates(problem, {right: own, rival: other}))
        assert first.result.answers == candidates(problem, {winner: 1})[0].result.answers
        assert winner == rival or first.probability < own


def test_each_decoders_best_stays_with_the_answer_that_comes_first():
    problem = make_problem(APPLES)
    negative, right = candidates(problem, {"5-12": 0.7, "12-5": 0.3})
    bests = negative.prediction, right.prediction
    first, _ = checked(problem, [replace(negative, prediction=replace(bests[0], decoder_bests=bests)), right])
    assert (first.result.answers, first.prediction.decoder_bests) == ((7,), bests)


def test_the_curve_learns_what_a_sign_is_worth():
    rng = random.Random(0)
    (plain,) = candidates(make_problem(APPLES), {"12-5": 0.9})
    doubted = replace(plain, signs={"unused": 1.0})
    answers = [plain, doubted] * 1000
    curve = fit_curve(answers, [rng.random() < (0.4 if one.signs else 0.9) for one in answers])
    assert (curve.confidence(plain), curve.confidence(doubted)) == pytest.approx((0.9, 0.4), abs=0.03)


def test_quantity_words_tell_a_percentage_from_a_count():
    problems = [make_problem(f"Take {amount} off 60.") for amount in ("20%", "20")]
    for words in False, True:
        model = small_model(quantity_words=words)
        first, second = (one.tokens for one in model.examples(problems, labelled=False))
        assert (first.ids != second.ids) == words
        assert [first.ids[place] for (place,) in first.numbers] == model._quantity_ids(problems[0].values)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checks")
    settings = TINY | {"checks": True, "epochs": 1, "max_length": 5}
    train("esib-demo", folder, train=PROBLEMS, valid=retold(PROBLEMS), settings=settings, device="cpu")
    return folder


def test_an_answer_does_not_depend_on_its_neighbours(run):
    solver, texts = Solver.from_pretrained(run, "cpu"), ["Nothing.", *(one.text for one in PROBLEMS[:8])]
    for together, text in zip(solver.solve(texts), texts, strict=True):
        (alone,) = solver.solve(text)
        assert (together.answers, together.doubts) == (alone.answers, alone.doubts)
        assert together.confidence == pytest.approx(alone.confidence, abs=1e-4)


def test_plain_output_marks_an_unsure_answer_alone(run, cli, monkeypatch):
    record = json.loads(cli("solve", run, APPLES, "--json")[1])
    assert record["unsure"]
    mark = "; ".join([f"(unsure: confidence {record['confidence']:.2f}", *record["doubts"]])
    assert cli("solve", run, APPLES)[1].endswith(f"  {mark})\n")
    monkeypatch.setattr("esib_fast.prediction.solution.SURE", record["confidence"] - 1e-3)
    assert "unsure" not in cli("solve", run, APPLES)[1]
