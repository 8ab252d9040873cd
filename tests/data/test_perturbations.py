"""A perturbation keeps the meaning or does not apply, and gives every model the same problems."""

import re
from dataclasses import replace

import pytest

from esib_fast.algebra import gold_agrees
from esib_fast.data import find_quantities, make_problem, read_problems
from esib_fast.data.augment.perturbations import PERTURBATIONS, choose_perturbations, perturb
from esib_fast.errors import InputError


def texts(name, text, equation=None, seeds=12):
    """All that it makes of the text."""
    problem = make_problem(text, equation)
    found = (perturb(problem, choose_perturbations(name), seed, True) for seed in range(seeds))
    return {one[name].text for one in found if one}


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("no-question", "Tom has 9 pens. He loses 4. In all, how many are left?", "Tom has 9 pens. He loses 4."),
        ("no-question", "Tom has 9 pens. If he loses 4, how many are left?", "Tom has 9 pens. If he loses 4."),
        ("no-question", "tom has 9 pens . if he loses 4 how many are left ?", "tom has 9 pens . if he loses 4 ."),
        ("no-question", "书有9.5元，笔有4元，照这样计算，一共多少元？", "书有9.5元，笔有4元。"),
        ("no-question", "书 有 99 页 ， 看 了 90 页 ． 还 剩 多少 页 ？", "书 有 99 页 ， 看 了 90 页 ．"),
        (
            "question-first",
            "Tom has 9 pens. He loses 4. How many are left?",
            "How many are left? Tom has 9 pens. He loses 4.",
        ),
        ("question-first", "书有99页，看了90页，还剩多少页？", "还剩多少页？书有99页，看了90页。"),
        ("question-first", "路长90米。如果每天修9米，几天修完？", "如果每天修9米，几天修完？路长90米。"),
        (
            "reorder",
            "A pen costs $3. Tom has $12. How many pens can Tom buy?",
            "Tom has $12. A pen costs $3. How many pens can Tom buy?",
        ),
        (
            "reorder",
            "ann grew 7 figs and bob grew 9 figs . how many grew ?",
            "bob grew 9 figs and ann grew 7 figs . how many grew ?",
        ),
        ("reorder", "一班种了8棵，二班种了7棵，共种多少棵？", "二班种了7棵，一班种了8棵，共种多少棵？"),
        ("reorder", "山羊有60只，绵羊比山羊多8只，绵羊有几只？", "绵羊比山羊多8只，山羊有60只，绵羊有几只？"),
    ],
)
def test_what_each_makes_of_a_text(name, text, expected):
    assert texts(name, text) == {expected}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("no-question", "A pen costs $3. How much do 7 pens cost?"),
        ("no-question", "Tom has 9 pens and loses 4. How many are left? How many are lost?"),
        ("no-question", "一支笔3元，7支笔多少元？"),
        ("question-first", "Tom had 28 figs. Tom picked 35 figs. How many figs did Tom have then?"),
        ("question-first", "Tom has 5 figs. Bob has 3 figs more. How many has he?"),
        ("question-first", "车上有9人，下去4人，这时有多少人？"),
        ("distractor", "They sold 9 cakes and 4 pies. How many did they sell?"),
        ("reorder", "Tom has 9 pens. He has 4 caps. How many things has Tom?"),
        ("reorder", "Tom has 9 pens. Tom loses 4 pens. How many pens has Tom?"),
        ("reorder", "Tom had 9 pens. Tom has 4 pens. How many pens did Tom lose?"),
        ("reorder", "Tom sold 9 pens. Then Bob sold 4 pens. How many pens were sold?"),
        ("reorder", "Tom has 9 pens. Bob has 4 pens. How many pens has he?"),
        ("reorder", "Tom has 9 pens. Bob has 4. How many pens are there?"),
        ("reorder", "Tom has two pens. Bob has one. How many pens are there?"),
        ("reorder", "Tom has 9 pens. Bob has 4 more pens. How many pens has Bob?"),
        ("reorder", "A shop raised the price by 5 dollars. A tax raised the price by 10% overall. What is the rise?"),
        ("reorder", "书有99页，看了90页，还剩多少页？"),
        ("reorder", "上午用了8米，下午又用了7米，共用多少米？"),
        ("reorder", "一班有50人，二班有60人，比一班多多少人？"),
        ("reorder", "原价80元，第一次降价10%，第二次降价20%，现价多少元？"),
        ("names", "Lucy has 7 comics and 5 atlases. How many books does she have?"),
        ("names", "做了9朵小红花，送出4朵，还剩几朵？"),
        ("names", "有9个橘子，4棵橘树，共多少？"),
        *((name, "Tom hat 9 Stifte. Er verliert 4. Wie viele bleiben?") for name in PERTURBATIONS),
    ],
)
def test_where_the_meaning_might_change_it_does_not_apply(name, text):
    assert not texts(name, text)


def test_a_question_may_go_with_a_number_that_the_answer_does_not_take():
    assert texts("no-question", "Al has 9 figs and Bo 4. How many have the 2 boys?", "9+4") == {
        "Al has 9 figs and Bo 4."
    }


@pytest.mark.parametrize(
    "text",
    [
        "Tom has 9 pens. He loses 4. How many are left?",
        "书有9页，看了4页，剩几页？",
        "书 有 9 页 ， 看 了 4 页 ， 剩 几 页 ？",
    ],
)
def test_a_distractor_has_one_new_number_and_parts_no_pronoun_from_its_noun(text):
    found = texts("distractor", text, seeds=60)
    assert len(found) > 30
    for new in found:
        added, *others = [one.value for one in find_quantities(new)]
        assert (new.endswith(text), others, added > 12) == (True, [9, 4], True)
        assert (" " in new) == (" " in text)


def test_chinese_names_change_everywhere():
    found = texts("names", "王 老师 给 小 明 9 个 苹果 ， 给 小红 4 个 ， 小明 比 小红 多 几个 苹果 ？")
    assert len(found) > 6
    for new in found:
        words = re.fullmatch(r"(.) 老师 给 (..) 9 个 (..) ， 给 (..) 4 个 ， \2 比 \4 多 几个 \3 ？", new).groups()
        assert len({*words, "王", "小明", "苹果", "小红"}) == 8


def test_other_numbers_contradict_nothing():
    story = "Of 48 pupils, 23 are boys and {} are girls. 19 are ill. How many are well?"
    assert texts("numbers", story.format(21), "48-19")
    assert all("Of 48" in new for new in texts("numbers", story.format(25), "48-19"))
    wheels = "Of 53 cars and trikes, a car has 4 wheels and a trike 3. There are 192 wheels. How many are trikes?"
    found = [make_problem(new).values for new in texts("numbers", wheels, "(53*4-192)/(4-3)", seeds=30)]
    assert found
    assert all(3 * vehicles < count < 4 * vehicles for vehicles, _, _, count in found)
    assert not texts("numbers", "超过40人每人17元，否则每人23元。57人要多少元？", "57*17")
    assert all("17时" in new for new in texts("numbers", "从17时起每小时降温19度，到23时降几度？", "(23-17)*19"))


@pytest.mark.parametrize("file", ["cv_mawps/fold0/dev.csv", "math23k/math23k_test.json", "draw1k/draw_dev.orig.jsonl"])
def test_public_problems_keep_their_answers_and_are_the_same_for_every_model(file, data_folder):
    found = {}
    for words in (False, True):
        problems = read_problems(data_folder / file, words=words)[:120]
        found[words] = [perturb(problem, PERTURBATIONS, 0, words) for problem in problems]
        for old, changed in zip(problems, found[words], strict=True):
            for name, new in changed.items():
                if name in ("question-first", "reorder", "names"):
                    assert sorted(new.values) == sorted(old.values), new.text
                if gold_agrees(old.equations, old.values, old.answers):
                    assert gold_agrees(new.equations, new.values, new.answers), new.text
    without, with_words = (
        [{name: (new.text, new.answers) for name, new in one.items()} for one in own] for own in found.values()
    )
    assert without == with_words
    assert {name for one in without for name in one} >= PERTURBATIONS.keys() - {"reorder"}


def test_a_function_gives_a_text_or_a_problem_or_nothing():
    problem = make_problem("Add 3 to 9.", "9+3", 12)
    own = {
        "text": lambda old, rng: f"On day 5: {old.text}",
        "problem": lambda old, rng: replace(old, text="Add 9 to 3."),
        "nothing": lambda old, rng: None,
        "same": lambda old, rng: old,
    }
    found = perturb(problem, own, 0, True)
    assert {name: (new.values, new.answers) for name, new in found.items()} == {
        "text": ((5, 3, 9), (12,)),
        "problem": ((9, 3), (12,)),
    }
    with pytest.raises(InputError, match="'bad' must return a text, a Problem or None, but gave int"):
        perturb(problem, {"bad": lambda old, rng: 3}, 0, True)


def test_choosing():
    assert choose_perturbations(["names", "all"]).keys() == PERTURBATIONS.keys()
    assert list(choose_perturbations(["names, reorder", texts])) == ["names", "reorder", "texts"]
    assert list(choose_perturbations(["names", {"mine": texts}])) == ["names", "mine"]
    for bad, cause in [("nouns", "some of no-question"), ("", "unknown"), (3, "not 3"), ({"names": texts}, "two")]:
        with pytest.raises(InputError, match=cause):
            choose_perturbations(bad)
