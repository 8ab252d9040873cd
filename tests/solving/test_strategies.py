import math

import pytest

from esib_fast.algebra import parse_equations, solve_equations, to_infix
from esib_fast.ept.recipe import EptRecipe
from esib_fast.esib.recipe import EsibRecipe
from esib_fast.prediction import Prediction
from esib_fast.solving.strategies import paper, pooled

ESIB = EsibRecipe()


def rank(strategy, *beams, recipe=ESIB):
    """Each beam maps equations to their probability, and so does the result."""
    found = [[Prediction(parse_equations(text), math.log(p)) for text, p in beam.items()] for beam in beams]
    ranked = strategy(found, solve_equations, recipe)
    return [("; ".join(map(to_infix, one.prediction.equations)), round(one.probability, 6)) for one in ranked]


def test_hypotheses_with_one_answer_outweigh_a_likelier_one():
    beam = {"3*4": 0.4, "3+4": 0.3, "4+3": 0.2}
    assert rank(paper, beam) == [("x = 3 * 4", 0.4), ("x = 3 + 4", 0.3)]
    assert rank(pooled, beam) == [("x = 3 + 4", 0.5), ("x = 3 * 4", 0.4)]


def test_decoders_are_averaged():
    assert rank(pooled, {"3*4": 0.6, "3+4": 0.4}, {"4-3": 0.55, "4+3": 0.45}) == [
        ("x = 4 + 3", 0.425),
        ("x = 3 * 4", 0.3),
        ("x = 4 - 3", 0.275),
    ]


@pytest.mark.parametrize("broken", ["x = 4 / 0", "x + y = 4", "x = x + 1"])
def test_only_the_paper_keeps_a_hypothesis_without_a_solution(broken):
    beam = {broken: 0.7, "x = 4": 0.2, "x = 3 / 0": 0.1}
    assert rank(paper, beam) == [(broken, 0.7), ("x = 4", 0.2)]
    assert rank(pooled, beam) == rank(paper, beam, recipe=EptRecipe(selection="solvable")) == [("x = 4", 0.2)]
    assert rank(pooled, {broken: 0.7, "x = 3 / 0": 0.1}) == [(broken, 0.7)]


@pytest.mark.parametrize(
    ("first", "second", "pools"),
    [
        ("x+y=20; x-y=4", "y=8; x=20-y", 1),
        ("x=2^0.5*2^0.5", "x=2", 1),
        ("x*x=4", "x=2", 2),
        ("x=2; y=2", "x=2", 2),
        ("x=100000000000000000001", "x=100000000000000000002", 2),
    ],
)
def test_what_counts_as_the_same_answer(first, second, pools):
    assert len(rank(pooled, {first: 0.5}, {second: 0.4})) == pools


@pytest.mark.parametrize(
    ("settings", "probability", "wins"),
    [({}, 0.2, True), ({}, 0.19, False), ({"smoothing": 0.0}, 0.2, False), ({"share_subtrees": True}, 0.2, False)],
)
def test_smoothing_does_not_count_against_a_longer_label(settings, probability, wins):
    """Three more operations are nine more choices, and 0.5 · 0.9⁹ is 0.194."""
    longer = "x = (1 + 2) * (1 + 2)"
    (best, _), _ = rank(pooled, {"x = 5": 0.5}, {longer: probability}, recipe=EptRecipe(**settings))
    assert (best == longer) == wins


@pytest.mark.parametrize("recipe", [ESIB, EptRecipe(selection="solvable")])
@pytest.mark.parametrize("text", ["x = 3 * 4", "x = 4 / 0", "x + y = 4"])
def test_a_lone_hypothesis_is_ranked_as_it_would_be_beside_a_copy(text, recipe):
    only = Prediction(parse_equations(text), -0.5)
    assert paper([[only]], solve_equations, recipe) == paper([[only, only]], solve_equations, recipe)


def test_pooling_scores_no_decoder_even_where_it_shows_the_papers_pick():
    beams = [[Prediction(parse_equations("x = 4 / 0"), -1.0, decoder=decoder)] for decoder in (0, 1)]
    assert len(paper(beams, solve_equations, EptRecipe())[0].prediction.decoder_bests) == 2
    assert pooled(beams, solve_equations, EptRecipe())[0].prediction.decoder_bests == ()
