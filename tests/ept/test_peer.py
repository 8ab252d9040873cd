"""The search against MWPToolkit's EPT, an implementation that shares no line with ours or with the reference."""

import pytest
import torch
from peers.pointer_peer import Peer
from pointer_cases import make_memory

from esib_fast import PointerDecoder
from esib_fast.bench.networks import pointer_inputs
from esib_fast.decoders.arena import Beam
from esib_fast.decoders.pointer.arena import END, EQUALS
from esib_fast.decoders.pointer.search import search


def test_best_hypotheses_and_scores_equal_the_peers(peer_installed):
    torch.manual_seed(0)
    decoder, memory = PointerDecoder(768, 2, 3, heads=12), make_memory([7, 2, 11, 5], [3, 1, 5, 2], width=768)
    with torch.no_grad():
        decoder.operator_head.bias[[END, EQUALS]] += torch.tensor([4.0, 3.0])
    rival = Peer(decoder)
    batch = rival.prepare(pointer_inputs(memory))
    expected = rival.read(batch, rival.search(batch, Beam(3, 1, 6)))
    found = [best for (best,) in search(decoder, memory, Beam(3, 1, 6)).hypotheses]
    assert [steps for steps, _ in found] == [steps for steps, _ in expected]
    assert [score for _, score in found] == pytest.approx([score for _, score in expected], abs=1e-4)
