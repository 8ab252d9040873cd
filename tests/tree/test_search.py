"""Beam search against the reference and against brute force."""

import copy
import itertools
import pickle

import pytest
import torch
from tree_cases import CONSTANTS, OPERATORS, machine, make_batch, make_decoder

from esib_fast.decoders.arena import FREE_ROWS
from esib_fast.decoders.tree.inputs import Encoded
from esib_fast.ops.int8 import Int8Linear


def assert_same(found, expected):
    assert [hypothesis.symbols for hypothesis in found] == [list(state.symbols) for state in expected]
    assert [hypothesis.score for hypothesis in found] == pytest.approx([state.score for state in expected], abs=2e-4)


def leaning_to_operators(seed, lean, **options):
    """Untrained weights stop after one symbol; this bias makes them build trees."""
    decoder = make_decoder(seed=seed, **options).requires_grad_(False)
    decoder.operator_bias += lean
    return decoder


def confident(seed):
    """A decoder that has half learned its batch, so that its best trees are deep and of uneven shape."""
    batch, decoder = make_batch([9, 5, 13, 1, 7, 11], seed=seed, ambiguous=0), make_decoder(seed=seed, sharpness=1.5)
    optimizer = torch.optim.Adam(decoder.parameters(), 0.02)
    for _ in range(25):
        optimizer.zero_grad()
        decoder(*batch.inputs, batch.targets).loss.backward()
        optimizer.step()
    return decoder.requires_grad_(False), batch


@pytest.fixture(scope="module")
def trained():
    decoder, batch = confident(0)
    with torch.no_grad():
        beams = {size: [machine(decoder, batch, b).beam_search(size, 15) for b in range(6)] for size in (1, 2, 5, 12)}
    assert max(len(beam[0].symbols) for beam in beams[5]) >= 9
    return decoder, batch, beams


@pytest.mark.parametrize("beam_size", [1, 2, 5, 12])
def test_every_n_best_equals_the_reference(device, trained, beam_size):
    decoder, batch, beams = trained
    decoder, batch = copy.deepcopy(decoder).to(device), batch.to(device)
    for n_best in range(1, beam_size + 1):
        for found, beam in zip(
            decoder.beam_search(*batch.inputs, beam_size, n_best, 15), beams[beam_size], strict=True
        ):
            assert_same(found, beam[:n_best])


@pytest.mark.emulated
@pytest.mark.parametrize(("masks", "n_best"), [("host", 1), ("device", 2)])
def test_a_whole_search_equals_the_reference(device, trained, masks, n_best):
    decoder, batch, beams = trained
    found = copy.deepcopy(decoder).to(device).beam_search(*batch.to(device).with_masks(masks).inputs, 5, n_best, 15)
    for hypotheses, beam in zip(found, beams[5], strict=True):
        assert_same(hypotheses, beam[:n_best])


@pytest.mark.parametrize("free_rows", [0, 10, 10_000])
@pytest.mark.parametrize("seed", range(6))
def test_the_order_of_expansion_does_not_change_the_result(monkeypatch, seed, free_rows):
    monkeypatch.setitem(FREE_ROWS, "cpu", free_rows)
    decoder, batch = leaning_to_operators(seed, lean=seed), make_batch([1] * 5, seed=seed)
    with torch.no_grad():
        beams = [machine(decoder, batch, b).beam_search(3, 9 + seed) for b in range(5)]
    for n_best in 1, 2, 3:
        for found, beam in zip(decoder.beam_search(*batch.inputs, 3, n_best, 9 + seed), beams, strict=True):
            assert_same(found, beam[:n_best])


@pytest.mark.parametrize("operator_bias", [0.0, 2.0])
@pytest.mark.parametrize("beam_size", [1, 4, 11])
def test_ties_go_to_the_better_parent_then_the_lower_symbol(device, beam_size, operator_bias):
    decoder, batch = make_decoder(sharpness=0).requires_grad_(False), make_batch([1] * 3)
    decoder.operator_bias += operator_bias
    decoder, batch = decoder.to(device), batch.to(device)
    with torch.no_grad():
        beams = [machine(decoder, batch, b).beam_search(beam_size, 5) for b in range(3)]
    for n_best in {1, beam_size}:
        for found, beam in zip(decoder.beam_search(*batch.inputs, beam_size, n_best, 5), beams, strict=True):
            assert_same(found, beam[:n_best])


def all_trees(size, leaves):
    if size == 1:
        return [[leaf] for leaf in leaves]
    return [
        [operator, *left, *right]
        for left_size in range(1, size - 1, 2)
        for operator, left, right in itertools.product(
            range(OPERATORS), all_trees(left_size, leaves), all_trees(size - 1 - left_size, leaves)
        )
    ]


def test_a_wide_beam_equals_brute_force():
    decoder, batch = leaning_to_operators(1, lean=1), make_batch([1, 1], seed=4, most_slots=1)
    found = decoder.beam_search(*batch.inputs, beam_size=600, n_best=600, max_length=6)
    for b, hypotheses in enumerate(found):
        leaves = range(OPERATORS, OPERATORS + CONSTANTS + int(batch.number_mask[b].sum()))
        reference, expected = machine(decoder, batch, b), {}
        with torch.no_grad():
            for tree in (tree for size in (1, 3, 5) for tree in all_trees(size, leaves)):
                expected[tuple(tree)] = (
                    reference.teacher_force(tree)[0].log_softmax(1)[range(len(tree)), tree].sum().item()
                )
        assert len(hypotheses) == len(expected)
        assert {tuple(h.symbols): h.score for h in hypotheses} == pytest.approx(expected, abs=1e-4)
        assert all(better.score >= worse.score for better, worse in itertools.pairwise(hypotheses))


@pytest.mark.parametrize("max_length", [1, 2, 3, 8, 111])
def test_a_decoder_that_never_wants_a_leaf_still_finishes(max_length):
    decoder, batch = leaning_to_operators(0, lean=300), make_batch([1, 1])
    with torch.no_grad():
        beams = [machine(decoder, batch, b).beam_search(1, max_length) for b in range(2)]
    for (found,), (expected,) in zip(decoder.beam_search(*batch.inputs, 1, 1, max_length), beams, strict=True):
        assert len(found.symbols) == max_length - (max_length + 1) % 2
        assert found.score == pytest.approx(expected.score, rel=1e-4)


def test_a_problem_does_not_depend_on_its_batch(torch_device, trained):
    decoder, batch, _ = trained
    decoder, batch = copy.deepcopy(decoder).to(torch_device), batch.to(torch_device)
    many = batch.only(list(range(6)) * 40)
    together = decoder.beam_search(*many.inputs, n_best=2)
    for b in range(6):
        (alone,) = decoder.beam_search(*batch.only([b]).inputs, n_best=2)
        for found in together[b::6]:
            assert_same(found, alone)


def test_only_hypotheses_that_matter_are_expanded(trained, monkeypatch):
    decoder, batch, _ = trained
    monkeypatch.setitem(FREE_ROWS, "cpu", 0)
    encoded = Encoded.from_padded(*batch.inputs)
    best, whole_beam = (decoder.search(encoded, 5, n_best, 15) for n_best in (1, 5))
    assert sum(len(found[0].symbols) for found in best.hypotheses) <= best.rows < whole_beam.rows / 2


def test_hypotheses_that_are_about_as_likely_are_expanded_in_one_round(monkeypatch):
    """The operators are equally likely, as are the leaves, and the length limit allows one operator."""
    monkeypatch.setitem(FREE_ROWS, "cpu", 0)
    decoder, batch = leaning_to_operators(0, lean=5, sharpness=0), make_batch([1], most_slots=0)
    found = decoder.search(Encoded.from_padded(*batch.inputs), 3, 1, 3)
    assert (found.rows, found.rounds) == (7, 3)


def test_a_problem_without_leaves_has_no_expression():
    decoder, batch = make_decoder(constants=0), make_batch([1], most_slots=0)
    assert decoder.beam_search(*batch.inputs, max_length=7) == [[]]


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_search_under_autocast_scores_its_result_like_float32(device, trained, dtype):
    decoder, batch, beams = trained
    decoder, batch = copy.deepcopy(decoder).to(device), batch.to(device)
    with torch.autocast(device.type, dtype):
        found = decoder.beam_search(*batch.inputs, max_length=15)
    assert [best.score for (best,) in found] == pytest.approx([beam[0].score for beam in beams[5]], abs=0.15)


def rounded(decoder):
    own = copy.deepcopy(decoder)
    own.round_weights()
    return own


def test_rounded_weights_find_the_references_best_trees_with_scores_near_its(trained):
    decoder, batch, beams = trained
    found = [own[0] for own in rounded(decoder).beam_search(*batch.inputs, 5, 1, 15)]
    assert [one.symbols for one in found] == [list(beam[0].symbols) for beam in beams[5]]
    assert 1e-4 < max(abs(one.score - beam[0].score) for one, beam in zip(found, beams[5], strict=True)) < 0.1


def test_rounded_weights_sample_and_give_one_result_in_any_batch_or_autocast(trained):
    decoder, batch = rounded(trained[0]), trained[1]
    together = decoder.beam_search(*batch.inputs, 5, 1, 15)
    for b, (best,) in enumerate(together):
        ((alone,),) = decoder.beam_search(*batch.only([b]).inputs, 5, 1, 15)
        assert (alone.symbols, alone.score) == (best.symbols, pytest.approx(best.score, abs=1e-4))
    with torch.autocast("cpu"):
        cast = pickle.loads(pickle.dumps(decoder)).beam_search(*batch.inputs, 5, 1, 15)
    assert [own[0].symbols for own in cast] == [own[0].symbols for own in together]
    coldest = decoder.sample(*batch.inputs, samples=1, temperature=1e-6, max_length=15)
    greedy = decoder.beam_search(*batch.inputs, 1, 1, 15)
    assert [own[0].symbols for own in coldest] == [own[0].symbols for own in greedy]


def test_rounded_weights_replace_the_parameters_so_that_neither_goes_stale(trained):
    decoder, batch = rounded(rounded(trained[0])), trained[1]
    assert not list(decoder.parameters())
    assert any(isinstance(module, Int8Linear) for module in decoder.modules())  # By which a Solver refuses to save.
    with pytest.raises(RuntimeError, match="Unexpected key"):
        decoder.load_state_dict(trained[0].state_dict())
    for use in decoder.to_gts, lambda: decoder(*batch.inputs, batch.targets):
        with pytest.raises(RuntimeError, match="rounded to int8"):
            use()
