"""The native search against the uncached reference."""

from dataclasses import replace

import pytest
import torch
from host_reads import Watch
from pointer_cases import CONSTANTS, make_decoder, make_memory, references

from esib_fast.decoders.arena import FREE_ROWS, Beam
from esib_fast.decoders.pointer.arena import END, EQUALS
from esib_fast.decoders.pointer.search import search
from esib_fast.encoder import PackedTokens

TOKENS, SLOTS = [7, 1, 35], [3, 0, 1]


def assert_same(found, expected, tolerance=1e-4):
    assert [steps for steps, _ in found] == [steps for steps, _ in expected]
    assert [score for _, score in found] == pytest.approx([score for _, score in expected], abs=tolerance)


@pytest.mark.emulated
def test_each_back_end_equals_the_reference(device):
    decoder, memory = make_decoder(device=device, seed=1), make_memory(TOKENS, SLOTS, device=device)
    found = search(decoder, memory, Beam(3, 3, 6)).hypotheses
    for own, reference in zip(found, references(decoder, memory), strict=True):
        assert_same(own, reference.beam_search(3, 6))
    assert max(len(steps) for own in found for steps, _ in own) > 3


@pytest.mark.parametrize(("seed", "beam_size", "max_length"), [(0, 1, 9), (1, 2, 2), (2, 3, 12), (3, 5, 7), (4, 12, 4)])
def test_every_n_best_and_round_width_gives_the_references_beam(torch_device, monkeypatch, seed, beam_size, max_length):
    decoder = make_decoder(seed=seed, device=torch_device, ending=seed % 2)
    memory = make_memory(TOKENS, SLOTS, seed=seed, device=torch_device)
    expected = [reference.beam_search(beam_size, max_length) for reference in references(decoder, memory)]
    for free_rows in 0, 1000:
        monkeypatch.setitem(FREE_ROWS, torch_device.type, free_rows)
        for n_best in range(1, beam_size + 1):
            found = search(decoder, memory, Beam(beam_size, n_best, max_length)).hypotheses
            for own, beam in zip(found, expected, strict=True):
                assert_same(own, beam[:n_best])
                assert all(len(steps) < max_length and steps[-1].operator == EQUALS for steps, _ in own)


def test_a_wide_beam_equals_brute_force(torch_device):
    decoder, memory = make_decoder(device=torch_device), make_memory([5], [1], device=torch_device)
    (reference,) = references(decoder, memory)

    def endings(steps, score):
        for step, own in reference.offers(steps, 3):
            yield from [(steps, score + own)] if step[0] == END else endings((*steps, step), score + own)

    with torch.no_grad():
        everything = sorted(endings((), 0.0), key=lambda one: -one[1])
    (found,) = search(decoder, memory, Beam(2000, 2000, 3)).hypotheses
    assert len(found) == len(everything) > 1000
    assert dict(found) == pytest.approx(dict(everything), abs=1e-4)


def test_ties_go_to_the_earlier_parent_operator_and_operand(device):
    decoder, memory = make_decoder(device=device), make_memory([4], [2], device=device)
    with torch.no_grad():
        for module in decoder.operator_head, decoder.first_query, decoder.second_query:
            module.weight.zero_()
            module.bias.zero_()
    (found,), (reference,) = search(decoder, memory, Beam(4, 4, 5)).hypotheses, references(decoder, memory)
    assert_same(found, reference.beam_search(4, 5))


def test_a_result_does_not_depend_on_the_batch(torch_device):
    decoder, memory = make_decoder(seed=2, device=torch_device), make_memory(TOKENS, SLOTS, device=torch_device)
    together = search(decoder, memory, Beam(3, 2, 20)).hypotheses
    parts = zip(memory.tokens.split(TOKENS), memory.numbers.split(SLOTS), strict=True)
    for b, (tokens, numbers) in enumerate(parts):
        packing = PackedTokens.build([[0] * len(tokens)], torch_device)
        alone = replace(memory, tokens=tokens, packing=packing, numbers=numbers, slots=memory.slots[b : b + 1])
        assert_same(search(decoder, alone, Beam(3, 2, 20)).hypotheses[0], together[b])


def test_solved_problems_get_no_more_rows(monkeypatch):
    monkeypatch.setitem(FREE_ROWS, "cpu", 0)
    decoder, memory = make_decoder(ending=20), make_memory(TOKENS, SLOTS)
    with torch.no_grad():
        decoder.operator_head.bias[END] += 20
    found = search(decoder, memory, Beam(3, 1, 30))
    assert found.rounds == 2
    assert found.rows < 3 * len(TOKENS)  # Beside each one's two steps, a few that are about as likely.


@pytest.mark.emulated
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_under_autocast_scores_are_close_and_weights_never_stale(device, dtype):
    decoder, memory = make_decoder(device=device, ending=3), make_memory([6, 3], [2, 1], device=device)
    for _ in range(2):
        with torch.autocast(device.type, dtype):
            found = search(decoder, memory, Beam(2, 1, 3)).hypotheses
        expected = search(decoder, memory, Beam(2, 1, 3)).hypotheses
        assert [own[0][1] for own in found] == pytest.approx([own[0][1] for own in expected], abs=0.25)
        with torch.no_grad():
            decoder.first_query.weight.mul_(-3)
    assert decoder.constants.dtype == torch.float32


def test_logits_that_are_not_finite_name_their_problem(device):
    memory = make_memory(TOKENS, SLOTS, device=device)
    with torch.no_grad():
        memory.tokens[-1] = torch.nan
    with pytest.raises(FloatingPointError, match="problem 2"):
        search(make_decoder(device=device), memory, Beam(3, 1, 8))


def test_a_round_reads_the_device_once():
    decoder, memory = make_decoder(seed=1), make_memory(TOKENS, SLOTS)
    with Watch("cpu") as watch:
        search(decoder, memory, Beam(3, 1, 8))
    rounds = watch.launches["esib_fast::pointer_select"]
    assert watch.reads == ["tolist"] * rounds + ["cpu", "numpy", "numpy"]
    assert rounds > 3


def test_a_symbol_names_only_the_problems_own_operands():
    found = search(make_decoder(seed=2), make_memory(TOKENS, SLOTS), Beam(8, 8, 10)).hypotheses
    for own, slots in zip(found, SLOTS, strict=True):
        assert all(max(step[1:]) < CONSTANTS + slots + i for steps, _ in own for i, step in enumerate(steps))
