"""The same weights give the same logits and expressions as MWPToolkit's GTS."""

import pytest
import torch
from peers.tree_peer import Peer
from torch.testing import assert_close
from tree_cases import CONSTANTS, OPERATORS, make_batch, make_decoder

from esib_fast import TreeDecoder
from esib_fast.bench.agreement import same_hypotheses
from esib_fast.bench.baselines import Padded
from esib_fast.decoders.arena import Beam


@pytest.fixture(scope="module")
def trained(peer_installed):
    """The peer, half trained by its own code, with its batch."""
    torch.manual_seed(0)
    peer = Peer(19, 7, OPERATORS, CONSTANTS, 0.0, torch.device("cpu"))
    batch = make_batch([5, 1, 9, 3, 7, 5, 3, 7] * 2, ambiguous=0)
    inputs = Padded(*(x.detach().nan_to_num() for x in batch.inputs))
    optimizer = torch.optim.Adam(peer.parameters(), 0.02)
    for _ in range(25):
        optimizer.zero_grad()
        peer(peer.prepare(inputs), batch.targets)[1].backward()
        optimizer.step()
    return peer, inputs, batch.targets


def test_logits_and_loss_equal_the_peers(trained):
    peer, inputs, targets = trained
    own = TreeDecoder.from_gts(*peer.state_dicts())(*inputs, targets)
    logits, loss = peer(peer.prepare(inputs), targets)
    for b, target in enumerate(targets):
        real = slice(len(target)), slice(OPERATORS + CONSTANTS + int(inputs.number_mask[b].sum()))
        assert_close(own.logits[b][real], logits[b][real], atol=1e-4, rtol=0)
    assert_close(own.loss, loss)


@pytest.mark.parametrize("beam_size", [1, 5])
def test_best_expressions_equal_the_peers(trained, beam_size):
    peer, inputs, targets = trained
    found = TreeDecoder.from_gts(*peer.state_dicts()).beam_search(*inputs, beam_size)
    own, theirs = [(best.symbols, best.score) for (best,) in found], []
    for b in range(len(targets)):
        batch = peer.prepare(Padded(*(x[b : b + 1] for x in inputs)))
        theirs += peer.read(batch, peer.search(batch, Beam(beam_size, 1, 45)))
    counts = same_hypotheses(own, theirs)
    assert counts["different"] == 0
    assert counts["same"] >= 15
    assert max(len(symbols) for symbols, _ in own) >= 7
    assert same_hypotheses(own[1:], theirs[:-1])["different"] > 10


def test_from_gts_copies_the_weights(trained):
    peer, _, _ = trained
    decoder = TreeDecoder.from_gts(*peer.state_dicts())
    assert not {p.data_ptr() for p in decoder.parameters()} & {p.data_ptr() for p in peer.parameters()}
    assert all(parameter.requires_grad for parameter in decoder.parameters())


def test_the_peer_loads_to_gts_strictly_and_gives_our_logits(trained):
    _, inputs, targets = trained
    decoder, peer = make_decoder(), Peer(19, 7, OPERATORS, CONSTANTS, 0.0, torch.device("cpu"))
    modules = peer.gts.decoder, peer.gts.node_generater, peer.gts.merge
    for module, state in zip(modules, decoder.to_gts(), strict=True):
        module.load_state_dict(state, strict=True)
    own, (logits, loss) = decoder(*inputs, targets), peer(peer.prepare(inputs), targets)
    real = own.logits.isfinite() & (own.logits != 0)
    assert_close(own.logits[real], logits[real], atol=1e-4, rtol=0)
    assert_close(own.loss, loss)


def test_from_gts_names_the_wrong_argument(trained):
    prediction, generate, merge = trained[0].state_dicts()
    with pytest.raises(ValueError, match=r"generate lacks 'embeddings\.weight'"):
        TreeDecoder.from_gts(prediction, merge, generate)
    with pytest.raises(ValueError, match=r"merge\['merge_g\.bias'\] must have shape \[19\]"):
        TreeDecoder.from_gts(prediction, generate, merge | {"merge_g.bias": torch.zeros(3)})
    with pytest.raises(TypeError, match="prediction must be a state dict"):
        TreeDecoder.from_gts(trained[0].gts.decoder, generate, merge)
