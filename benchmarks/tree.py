"""The tree decoder alone against MWPToolkit's, in float32, with the same weights and inputs."""

import copy
import statistics
from typing import Any

import peer
import torch
import tree_peer
from contest import Contest
from workload import Inputs, Workload

from esib_fast.esib.decoder import MAX_LENGTH
from esib_fast.esib.inputs import Encoded

BEAM_SIZE = 5
_DROPOUT = 0.5


def _search_contest(workload: Workload, problems: int, batched: bool) -> Contest:
    decoder, rival = workload.decoder, tree_peer.Peer.like(workload.decoder, _DROPOUT)
    inputs, _ = workload.encode(workload.held_out(8 if workload.tiny else problems))
    singles = [inputs.alone(b) for b in range(len(inputs.root))]
    batches, their_batches = [inputs] if batched else singles, [rival.prepare(one) for one in singles]

    def ours() -> list[Any]:
        return [best for batch in batches for (best,) in decoder.beam_search(*batch, beam_size=BEAM_SIZE)]

    def judge(own: list[Any], other: list[Any]) -> dict[str, Any]:
        counts = tree_peer.compare_searches(own, other, decoder.operator_count)
        rows = sum(decoder.search(Encoded.from_padded(*batch), BEAM_SIZE, 1, MAX_LENGTH).rows for batch in batches)
        return {
            "agreement": counts["same"] / len(own),
            "problems": len(own),
            **counts,
            "mean_length": statistics.fmean(len(best.symbols) for best in own),
            "rows_per_problem": rows / len(own),
            **workload.describe(),
        }

    decoder.beam_search(*batches[0])
    rival.search(their_batches[0], BEAM_SIZE)
    return Contest(
        ours, lambda: [rival.search(one, BEAM_SIZE) for one in their_batches], peer.NAME, judge, baseline_repeats=1
    )


def tree_decode(workload: Workload) -> Contest:
    """Beam search over 256 held-out problems at once. The peer can only take them one by one."""
    return _search_contest(workload, 256, batched=True)


def tree_latency(workload: Workload) -> Contest:
    """The same, one problem at a time on both sides."""
    return _search_contest(workload, 256, batched=False)


def tree_train(workload: Workload) -> Contest:
    """Forward and backward, down to the decoder's inputs, on 8 shuffled batches of 16 with dropout 0.5."""
    decoder, rival = copy.deepcopy(workload.decoder), tree_peer.Peer.like(workload.decoder, _DROPOUT)
    decoder.dropout = _DROPOUT
    batches = [workload.encode(examples) for examples in workload.shuffled_batches(1 if workload.tiny else 8, 16)]

    errors = []
    with torch.no_grad():  # Both are still in evaluation mode: under dropout they would draw different masks.
        for inputs, targets in batches:
            own, (other, _) = decoder(*inputs, targets).logits, rival(rival.prepare(inputs), targets)
            gaps = torch.where(own.isneginf(), 0, own - other).abs()
            errors += [gaps[b, : len(target)].max().item() for b, target in enumerate(targets)]

    def with_gradients(inputs: Any) -> Any:
        floats = {name: getattr(inputs, name).detach().requires_grad_() for name in ("root", "tokens", "numbers")}
        return inputs._replace(**floats)

    their_batches = [(rival.prepare(inputs), targets) for inputs, targets in batches]

    def ours(batches: list[tuple[Inputs, Any]] = batches) -> None:
        for inputs, targets in batches:
            decoder.train().zero_grad()
            decoder(*with_gradients(inputs), targets).loss.backward()

    def baseline(batches: list[tuple[tree_peer.PeerBatch, Any]] = their_batches) -> None:
        for inputs, targets in batches:
            rival.train().zero_grad()
            rival(with_gradients(inputs), targets)[1].backward()

    figures = {
        "agreement": statistics.fmean(error < 1e-4 for error in errors),
        "largest_logit_error": max(errors),
        "batches": len(batches),
        "mean_length": statistics.fmean(len(target) for _, targets in batches for target in targets),
        **workload.describe(),
    }
    ours(batches[:1])
    baseline(their_batches[:1])
    return Contest(ours, baseline, peer.NAME, lambda *_: figures)
