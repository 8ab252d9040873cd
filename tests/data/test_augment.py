"""The built-in text augmentations keep the answer, and their quantities are those that the reader would find."""

import pickle
import random
import re
from fractions import Fraction

import pytest

from esib_fast.algebra import bind_slots, gold_agrees, to_infix
from esib_fast.data import make_problem, read_problems, reread
from esib_fast.data.augment import AUGMENTATIONS, augmenter
from esib_fast.data.synthetic import synthetic_problems
from esib_fast.errors import InputError

KEEPING = [name for name in AUGMENTATIONS if name != "unanswerable"]
STORY = make_problem("Tom has 48 apples. He gives Ann 6 apples a day. How many are left after 5 days?", "48-6*5", 18)


def variants(name, problem, count=20):
    return [AUGMENTATIONS[name](problem, random.Random(seed)) for seed in range(count)]


def share_changed(name, problems, words):
    augment = augmenter(name, chance=1)
    rng = random.Random(0)
    changed = 0
    for old in problems:
        new = augment(old, rng)
        if new == old:
            continue
        changed += 1
        assert reread(new, words).quantities == new.quantities, new.text
        if not old.answers or gold_agrees(old.equations, old.values, old.answers):
            assert not new.answers or gold_agrees(new.equations, new.values, new.answers), new.text
        if "numbers" not in name:
            assert new.answers == old.answers
            assert [to_infix(one, new.values) for one in new.equations] == [
                to_infix(one, old.values) for one in old.equations
            ]
    return changed / len(problems)


@pytest.mark.parametrize("name", [*KEEPING, ",".join(KEEPING)])
@pytest.mark.parametrize(
    ("file", "words"),
    [("cv_mawps/fold0/dev.csv", False), ("cv_mawps/fold1/dev.csv", True), ("draw1k/draw_dev.orig.jsonl", True)],
)
def test_public_problems_keep_their_answers(name, file, words, data_folder):
    assert share_changed(name, read_problems(data_folder / file, words=words)[:200], words) > 0.1


@pytest.mark.parametrize("name", KEEPING)
def test_synthetic_problems_keep_their_answers(name):
    assert share_changed(name, synthetic_problems(100), words=True) > 0.4


def test_other_numbers_stay_plausible():
    problem = make_problem("Share 178 pens less 34 among 19 boys and 17 girls.", "(178-34)/(19+17)", 4)
    found = variants("numbers", problem)
    assert len({new.text for new in found}) > 5
    for new in found:
        pens, less, boys, girls = map(int, re.findall(r"\d+", new.text))
        assert pens > less > boys > girls > 1
        assert new.answers == (Fraction(pens - less, boys + girls),)
        assert new.answers[0].denominator == 1


def test_other_numbers_keep_their_spelling():
    problem = make_problem("In 2019 a $1,250.50 sofa was 80% off, twice.", "x=1250.5*(1-80%)*2")
    for new in variants("numbers", problem):
        assert re.fullmatch(r"In 2019 a \$(\d,)?\d{3}\.\d0 sofa was \d\d% off, twice\.", new.text)
        assert to_infix(bind_slots(new.equations, new.values)[0]) == "x = N1 * (1 - N2) * N3"


def test_a_count_of_the_other_numbers_stays():
    problem = make_problem("The 3 scores are 70, 80 and 96. Find the mean.", "(70+80+96)/3", 82)
    assert {new.values[0] for new in variants("numbers", problem)} == {3}


@pytest.mark.parametrize(
    ("equation", "answer"), [("x=50*20%+50*0.8", 50), ("x*x=50*20%*10", 10), ("x=50*20%", 11)], ids=str
)
def test_numbers_stay_where_the_label_could_not_follow(equation, answer):
    problem = make_problem("Take 20% of 50.", equation, answer)
    assert set(variants("numbers", problem)) == {problem}


@pytest.mark.parametrize(
    ("text", "equation", "kept"),
    [
        ("Ann is 7 years old and is away for 17 weeks. How many days is that?", "17*7", 7),
        ("Bus 60 runs for 17 hours. How many minutes is that?", "17*60", 60),
        ("A farmer with 4 sons has 17 cows. How many legs have the cows?", "17*4", 4),
        ("小明12岁，他爸爸工作了17年，是多少个月？", "17*12", 12),
        ("Of 180 triangles, one has angles of 37 and 41 degrees. Find the third.", "180-37-41", 180),
        ("An $80 coat and a $17 hat. The coat is 20% off. What do both cost?", "80*80/100+17", 80),
        ("On day 19 Tom has 19 pens and gets 17. How many has he?", "19+17", 19),
        ("Of 170 pens 75% are red. How many more are red than not, if 41 are green?", "170*(75%-0.25)+41", 0.75),
        ("From page 34 to page 41, 170 words a page. How many, and the last page's number?", "7*170+41", 41),
    ],
)
def test_a_number_that_the_label_may_not_mean_stays(text, equation, kept):
    problem = make_problem(text, equation)
    found = variants("numbers", problem)
    assert all(new.values.count(kept) == problem.values.count(kept) > 0 for new in found)
    assert any(new.text != text for new in found)


@pytest.mark.parametrize("name", ["numbers", "distractor"])
def test_a_new_number_does_not_take_the_place_of_constants(name):
    problem = make_problem("A rope is a yard and 41 inches long. How many inches is that?", "3*12+41")
    assert not [new for new in variants(name, problem, 400) if 36 in new.values]


def test_names_and_things_change_everywhere():
    problem = make_problem("Ann has 5 pears. Tom eats a pear and 2 of Ann's plums. How many pears has she?", "5-1", 4)
    for new in variants("names", problem):
        pattern = r"(\w+) has 5 (\w+)s\. (\w+) eats a ([^aeiou]\w+) and 2 of \1's (\w+)\. How many \2s has she\?"
        woman, plural, man, singular, other = re.fullmatch(pattern, new.text).groups()
        assert plural.startswith(singular)
        assert len({woman, man, plural + "s", other, "Ann", "Tom", "pears", "plums"}) == 8


def test_the_question_moves_with_its_slots(read):
    [problem] = read(
        "Question,Numbers,Equation\nMr. Li has number0 . How many are left of number1 ?,3 9,- number1 number0"
    )
    [new] = variants("question-first", problem, 1)
    assert (new.text, to_infix(new.equations[0])) == ("How many are left of 9 ? Mr. Li has 3 .", "x = N0 - N1")


def test_a_distractor_adds_one_unused_quantity():
    for new in variants("distractor", STORY):
        [added] = set(new.values) - set(STORY.values)
        assert re.sub(rf"[A-Z][a-z ]+{added}[a-z ]+\. ", "", new.text) == STORY.text


@pytest.mark.parametrize("name", AUGMENTATIONS)
def test_problems_that_are_left_alone(name):
    left_alone = [make_problem(STORY.text), make_problem(STORY.text, "48-")]
    if name != "numbers":
        left_alone += [
            make_problem(text, "9-4") for text in ("Tom有9个，吃了4个。还剩几个？", "Tom hat 9. Was ist 4 weg?")
        ]
    for problem in left_alone:
        assert AUGMENTATIONS[name](problem, random.Random(0)) is problem


def test_an_augmenter_is_seeded_and_applies_each_name_half_of_the_time():
    augment = pickle.loads(pickle.dumps(augmenter("question-first, distractor")))
    first, again = ([augment(STORY, random.Random(seed)) for seed in range(200)] for _ in range(2))
    assert first == again
    assert 30 < first.count(STORY) < 70


@pytest.mark.parametrize(
    ("names", "cause"), [("nouns", "are numbers, names"), ("", "unknown"), ("names,names", "twice")]
)
def test_bad_names(names, cause):
    with pytest.raises(InputError, match=cause):
        augmenter(names)
