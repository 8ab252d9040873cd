"""From a problem to quantity tokens and target symbols, and back."""

from fractions import Fraction

import pytest
from small_models import small_model

from esib_fast.algebra import evaluate, gold_agrees, is_right, to_infix
from esib_fast.data import load_dataset, make_problem
from esib_fast.esib.labels import ARITHMETIC, Vocabulary, trees_of
from esib_fast.esib.recipe import EsibRecipe
from esib_fast.prediction import Refusal

ADD, SUBTRACT, MULTIPLY, DIVIDE, POWER, ONE, PI, N0, N1, N2 = range(10)
VOCABULARY = Vocabulary(("+", "-", "*", "/", "^"), (Fraction(1), Fraction("3.14")))

AS_WRITTEN = EsibRecipe(standard_order=False)


def target(problem, vocabulary=VOCABULARY, prefer_slots=False):
    trees = trees_of(problem, AS_WRITTEN)
    return trees if isinstance(trees, Refusal) else vocabulary.target(trees[0], problem.values, prefer_slots)


def vocabulary_of(problems, min_count, most):
    return ARITHMETIC.widened([trees_of(problem, AS_WRITTEN) for problem in problems], min_count, most)


@pytest.mark.parametrize(
    ("text", "equation", "symbols"),
    [
        ("8, 3 and 2", "x=8-3-2", [SUBTRACT, SUBTRACT, N0, N1, N2]),
        ("radius 5 m, 2 of them", "3.14*5^2", [MULTIPLY, PI, POWER, N0, N1]),
        ("2.0 and 25%", "2*(1-0.25)=x", [MULTIPLY, N0, SUBTRACT, ONE, N1]),
        ("用去(2/5)，剩30米", "30/(1-(2/5))", [DIVIDE, N1, SUBTRACT, ONE, N0]),
        ("20% of 50", "50*20/100", [MULTIPLY, N1, N0]),
        ("3/5 of 25", "25*3/5", [MULTIPLY, N1, N0]),
        ("3 dozen less 5", "3*12-5", [SUBTRACT, N0, N1]),
        ("2 of 8, 4 or 50%", "8*2/4", [DIVIDE, MULTIPLY, N1, N0, N2]),
        ("1 of 4", "1+4", [ADD, N0, N1]),
        ("1 and 1 of 4", "1+4", [ADD, ONE, N2]),
        ("7, 4 and 7", "7+4", [ADD, (N0, N2), N1]),
    ],
)
def test_numbers_become_slots_constants_or_ambiguous_leaves(text, equation, symbols):
    assert target(make_problem(text, equation)) == symbols


@pytest.mark.parametrize(
    ("text", "symbols"),
    [("1 and 1 of 4", [ADD, (N0, N1), N2]), ("1 of 4", [ADD, N0, N1]), ("one more than 4", [ADD, ONE, N0])],
)
def test_with_prefer_slots_only_a_number_that_the_text_lacks_is_a_constant(text, symbols):
    assert target(make_problem(text, "1+4", words=False), prefer_slots=True) == symbols


@pytest.mark.parametrize(
    ("equation", "cause"), [("3*60", "nor a constant: 60"), ("2*x+3=5", "the model lacks: ="), (None, "no equation")]
)
def test_a_label_that_cannot_be_written_is_refused(equation, cause):
    assert cause in str(target(make_problem("3 and 5", equation)))


def test_symbols_read_back_as_the_expression():
    assert to_infix(*VOCABULARY.equations([DIVIDE, N1, SUBTRACT, ONE, POWER, PI, N0])) == "x = N1 / (1 - 3.14 ^ N0)"


def test_constants_are_the_commonest_literals_absent_from_their_text():
    problems = [make_problem("5 and 9", equation) for equation in ["5*12+9*12", "12+1", "1+5", "9/100", "5+9", "5*9"]]
    assert vocabulary_of(problems, min_count=2, most=9).constants == (12, 1)
    assert vocabulary_of(problems, min_count=1, most=1).constants == (12,)


@pytest.mark.parametrize(
    ("settings", "text", "ranks"),
    [
        ({}, "70, 5, 70", [2, 0, 2]),
        ({}, "1(1/2), 50% and 1.2", [2, 0, 1]),
        ({"quantity_order": "position"}, "70, 5, 70", [0, 1, 2]),
        ({"quantity_tokens": 2}, "9, 8, 7, 6", [1, 1, 1, 0]),
    ],
)
def test_each_number_is_one_token_of_its_rank(settings, text, ranks):
    model = small_model(**settings)
    (example,) = model.examples([make_problem(text)], labelled=False)
    assert [example.tokens.ids[place] - len(model.tokenizer) for (place,) in example.tokens.numbers] == ranks


@pytest.mark.parametrize(("prefer_slots", "symbols"), [(False, [ADD, ONE, N2]), (True, [ADD, (N0, N1), N2])])
def test_the_recipe_chooses_the_label_of_a_repeated_number(prefer_slots, symbols):
    model = small_model(prefer_slots=prefer_slots)
    model.vocabulary = VOCABULARY
    (example,) = model.examples([make_problem("1 and 1 of 4", "1+4")], labelled=True)
    assert example.target == (symbols,)


def test_training_limits_do_not_apply_to_solving():
    model = small_model(max_training_tokens=8, max_training_symbols=3)
    problems = [make_problem("3 and 4 and so on and so forth", "3+4"), make_problem("3 and 4", "3+4+3")]
    assert [refusal.cause for refusal in model.examples(problems, True)] == [
        "the text is too long",
        "the equation is too long",
    ]
    assert not any(isinstance(example, Refusal) for example in model.examples(problems, False))


@pytest.mark.parametrize(
    ("name", "split", "least"), [("math23k", "test", 1000), ("mawps-fold0", "test", 378), ("svamp", "test", 1000)]
)
def test_targets_of_public_data_give_their_answers(data_folder, name, split, least):
    problems = getattr(load_dataset(name, words=False), split)
    vocabulary = vocabulary_of(problems, min_count=1, most=50)
    right = 0
    for problem in problems:
        symbols = [symbol[-1] if isinstance(symbol, tuple) else symbol for symbol in target(problem, vocabulary)]
        agrees = is_right(evaluate(vocabulary.equations(symbols)[0].right, problem.values), problem.answers[0])
        assert agrees == gold_agrees(problem.equations, problem.values, problem.answers)
        right += agrees
    assert right >= least


@pytest.mark.parametrize(("standard_order", "symbols"), [(False, [ADD, N1, N0]), (True, [ADD, N0, N1])])
def test_the_recipe_chooses_the_order_of_terms(standard_order, symbols):
    model = small_model(standard_order=standard_order)
    model.vocabulary = VOCABULARY
    assert model.examples([make_problem("Add 8 to 5.", "5+8")], labelled=True)[0].target == (symbols,)


def test_the_gain_widens_the_decoders_first_weights_alone():
    plain, wide = (small_model(decoder_gain=gain).state_dict() for gain in (1, 4))
    changed = {name for name in plain if not plain[name].equal(wide[name])}
    assert {"networks.cn.decoder.merge", "networks.sn.decoder.leaf_key"} <= changed
    assert all(".decoder." in name and wide[name].equal(4 * plain[name]) for name in changed)


def test_a_right_branching_label_is_learnt_nested_and_shown_flat():
    problem = make_problem("Add 11, 7 and 5, and take away 3 and 4.", "11+7-3+5-4")
    model = small_model([problem], right_branching=True)
    ((target,),) = (one.target for one in model.examples([problem], labelled=True))
    shown = [to_infix(model.vocabulary.equations(target, regroup)[0], problem.values) for regroup in (False, True)]
    assert shown == ["x = 11 + (7 + 5) - (3 + 4)", "x = 11 + 7 + 5 - 3 - 4"]
