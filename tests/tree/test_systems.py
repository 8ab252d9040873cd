"""Trees that are systems of equations: the search and sampling write only well-formed ones."""

import copy
import re
from collections import Counter
from contextlib import nullcontext
from itertools import product

import pytest
import torch
from scipy.stats import chisquare
from tree_cases import machine, make_batch, make_decoder

from esib_fast import TreeDecoder
from esib_fast.decoders.tree.grammar import require_well_formed
from esib_fast.reference.tree import Grammar

SYMBOLS = {"equals": 3, "separator": 1, "unknowns": (4, 6)}
SIZES = {"operators": 4, "constants": 3}
GRAMMAR = Grammar(**SYMBOLS)


def is_well_formed(symbols):
    """By rewriting, which shares nothing with the kernel or the reference. `n` has no unknown, and `u` may have one."""
    text = "".join({3: "=", 1: ";", 0: "o", 2: "o", 4: "u", 6: "u"}.get(symbol, "n") for symbol in symbols)
    for _ in symbols:
        text = re.sub("o[nu][nu]", "u", text) if not re.search("onn", text) else text.replace("onn", "n")
    return bool(re.fullmatch("n|(;=[nu][nu])*=[nu][nu]", text))


def eager_for_signs(seed):
    """It prefers `;`, then `=`, wherever it stands."""
    decoder = make_decoder(seed=seed, sharpness=2.0, **SIZES, **SYMBOLS).requires_grad_(False)
    decoder.operator_bias += torch.tensor([1.0, 4.0, 1.0, 3.0])
    return decoder


@pytest.mark.parametrize("max_length", [1, 2, 3, 6, 7, 8, 10, 11, 17])
@pytest.mark.parametrize("seed", range(2))
def test_the_search_equals_the_reference(device, seed, max_length):
    decoder, batch = eager_for_signs(seed), make_batch([1] * 3, seed=seed)
    found = copy.deepcopy(decoder).to(device).beam_search(*batch.to(device).inputs, 4, 4, max_length)
    for b, own in enumerate(found):
        with torch.no_grad():
            expected = machine(decoder, batch, b, grammar=GRAMMAR).beam_search(4, max_length)
        assert [one.symbols for one in own] == [list(state.symbols) for state in expected]
        assert [one.score for one in own] == pytest.approx([state.score for state in expected], abs=2e-4)
        assert all(is_well_formed(one.symbols) and len(one.symbols) <= max_length for one in own)


@pytest.mark.emulated
def test_a_greedy_search_writes_as_many_equations_as_fit(device):
    decoder, batch = eager_for_signs(0), make_batch([1] * 2)
    decoder.operator_bias += torch.tensor([-50, 50, -50, 0])
    for (best,) in decoder.to(device).beam_search(*batch.to(device).inputs, 1, 1, 12):
        assert is_well_formed(best.symbols)
        assert (best.symbols.count(1), best.symbols.count(3)) == (2, 3)


def test_a_wide_beam_finds_every_well_formed_tree():
    decoder, batch = eager_for_signs(1), make_batch([1], most_slots=0)
    (found,) = decoder.beam_search(*batch.inputs, 500, 500, 5)
    # Of 1, 3 and 5 symbols: 1, 2 and 8 expressions of the one plain constant; 9 and 2 * 54 equations.
    assert len({tuple(one.symbols) for one in found}) == 1 + 2 + 8 + 9 + 108
    assert all(is_well_formed(one.symbols) for one in found)


def test_samples_are_well_formed_and_have_the_reference_chances():
    decoder, batch = eager_for_signs(2), make_batch([1], most_slots=0)
    (found,) = decoder.sample(*batch.inputs, 6000, 2.0, 7, torch.Generator().manual_seed(0))
    with torch.no_grad():
        chances = machine(decoder, batch, 0, grammar=GRAMMAR).chances(2.0, 7)
    counts = Counter(tuple(one.symbols) for one in found)
    assert all(map(is_well_formed, counts))
    seen, expected = Counter(), Counter()
    for state, chance in chances.items():
        kind = state.symbols if chance * len(found) >= 5 else "rare"
        seen[kind] += counts[state.symbols]
        expected[kind] += chance * len(found)
    assert seen.total() == len(found)
    assert {kind[0] for kind in seen} >= {1, 3}
    assert chisquare(list(seen.values()), list(expected.values())).pvalue > 1e-3


def test_long_samples_are_well_formed(device):
    decoder, batch = eager_for_signs(3).to(device), make_batch([1] * 4).to(device)
    found = [one.symbols for own in decoder.sample(*batch.inputs, 100, 3.0, 24) for one in own]
    assert len(found) == 400
    assert all(is_well_formed(symbols) and len(symbols) <= 24 for symbols in found)
    assert max(symbols.count(1) for symbols in found) >= 3


@pytest.mark.parametrize(
    ("symbols", "message"),
    [
        ({"separator": 1}, "need equals"),
        ({"equals": 4}, "equals has 4, but needs the symbol of an operator"),
        ({"equals": 1, "separator": 1}, "separator has 1.* no other role"),
        ({"equals": 1, "unknowns": [2]}, "unknowns has 2, but needs the symbol of a constant.* 4 or more, and below 7"),
    ],
)
def test_a_symbol_of_the_wrong_kind_is_refused(symbols, message):
    with pytest.raises(ValueError, match=message):
        TreeDecoder(8, **SIZES, **symbols)


def test_a_target_that_the_search_could_not_write_is_refused():
    decoder = eager_for_signs(0)
    with pytest.raises(ValueError, match=r"targets\[0\]\[1\] cannot be 1"):
        decoder(*make_batch([1]).inputs, torch.tensor([[1, 1, 3, 4, 5, 3, 4, 5, 3, 4, 5]]))
    trees = [[[4], [5]]]
    for size in range(3):
        halves = [left + right for k in range(size + 1) for left, right in product(trees[k], trees[size - k])]
        trees.append([[operator, *rest] for operator in (0, 1, 3) for rest in halves])
    for tree in (one for own in trees for one in own):
        with nullcontext() if is_well_formed(tree) else pytest.raises(ValueError, match="cannot be"):
            require_well_formed([tree], decoder.roles, 4)


def test_a_gts_model_of_systems_keeps_to_the_grammar():
    decoder, inputs = eager_for_signs(0).eval(), make_batch([1] * 2).inputs
    same = TreeDecoder.from_gts(*decoder.to_gts(), **SYMBOLS)
    assert same.beam_search(*inputs, max_length=9) == decoder.beam_search(*inputs, max_length=9)
