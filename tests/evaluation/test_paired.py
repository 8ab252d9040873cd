"""The paired test, against values worked out from its definition."""

import random
from dataclasses import replace

import pytest

from esib_fast.evaluation.paired import paired_test


def verdicts(both, gained, lost, neither):
    cells = [(1, 1)] * both + [(0, 1)] * gained + [(1, 0)] * lost + [(0, 0)] * neither
    return [dict(enumerate(side)) for side in zip(*cells, strict=True)]


def test_one_pair_gives_mcnemars_exact_test():
    """At most 1 head in 10 tosses has the chance 11/1024. With the added 1 and -1, d has the mean 8/102."""
    test = paired_test([verdicts(60, 9, 1, 30)])
    assert (test.problems, test.gained, test.lost) == (100, 9, 1)
    assert (test.difference, test.p) == pytest.approx((0.08, 22 / 1024))
    half = 1.96 * ((12 / 102 - (8 / 102) ** 2) / 102) ** 0.5
    assert (test.low, test.high) == pytest.approx((8 / 102 - half, 8 / 102 + half), abs=1e-5)


def test_more_seeds_on_the_same_problems_are_not_more_problems():
    pair = verdicts(60, 4, 1, 35)
    assert paired_test([pair] * 5) == replace(paired_test([pair]), pairs=5)
    undone = paired_test([pair, pair[::-1]])
    assert (undone.gained, undone.lost, undone.difference, undone.p) == (0, 0, 0, 1)
    assert undone.low < 0 < undone.high


def test_folds_add_their_problems_and_only_shared_ones_count():
    folds = [({"a": 0, "b": 1, "x": 1}, {"a": 1, "b": 1, "y": 0}), ({"c": 0}, {"c": 1})]
    test = paired_test(folds)
    assert (test.problems, test.gained, test.lost, test.p) == (3, 2, 0, 0.5)
    assert paired_test([({"a": 1}, {"b": 1}), ({"b": 1}, {"a": 1})]) is None


def test_equal_models_are_seldom_told_apart_though_seeds_agree_on_a_problem():
    rng, alarms, misses = random.Random(0), 0, 0
    for _ in range(200):
        chances = [[rng.choice([0.05, 0.95]) for _ in range(60)] for _ in range(2)]
        seeds = [[{i: rng.random() < p for i, p in enumerate(own)} for own in chances] for _ in range(5)]
        test = paired_test(seeds)
        alarms, misses = alarms + (test.p < 0.05), misses + (not test.low <= 0 <= test.high)
    assert max(alarms, misses) <= 16
